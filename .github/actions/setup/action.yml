name: Set up the book's environment
description: Python, a CPU build of torch, the pinned requirements, and xfkit.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        cache: pip
    - shell: bash
      run: |
        # On Linux, PyPI's torch is a CUDA build of several GB.
        if [ "$RUNNER_OS" = Linux ]; then
          python -m pip install --no-deps --index-url https://download.pytorch.org/whl/cpu "$(grep '^torch==' requirements.txt)"
        fi
        python -m pip install -r requirements.txt
        python -m pip install --no-deps -e .
        python -m playwright install chromium
