name: Set up the book's environment
description: Python, a CPU build of torch, the pinned requirements, xfkit, a browser and a sandbox.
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
    - if: runner.os == 'Linux'
      shell: bash
      run: |
        sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
        # Ubuntu lets only programs with an AppArmor profile make user namespaces.
        sudo tee /etc/apparmor.d/xfkit-bwrap <<'END'
        abi <abi/4.0>,
        profile xfkit-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }
        END
        sudo apparmor_parser -r /etc/apparmor.d/xfkit-bwrap
        bwrap --unshare-all --ro-bind / / true
