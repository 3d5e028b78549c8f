# A push to main replaces the latest edition. A tag adds an edition that never changes.
name: Publish
on:
  push:
    branches: [main]
    tags: ["*"]
  workflow_dispatch:
permissions:
  contents: write
concurrency:
  group: publish-${{ github.ref }}

jobs:
  publish:
    if: github.ref_type == 'tag' || github.ref_name == 'main'
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - name: Install the Chinese font that the PDF's glossary needs
        run: sudo apt-get update && sudo apt-get install -y fonts-noto-cjk
      - run: python scripts/publish.py --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$TAG"
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
