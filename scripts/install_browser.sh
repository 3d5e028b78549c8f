#!/bin/sh
# The grader's tests need bubblewrap on Linux. The site's need npm, and Chromium: one that is
# named or installed, else Debian's, else Playwright's.
set -eu

from_apt() {
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null && apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1"
}

if [ "$(uname)" = Linux ] && ! command -v bwrap >/dev/null && ! from_apt bubblewrap; then
    echo "The grader's tests will fail until you install bubblewrap: sudo apt install bubblewrap" >&2
fi

command -v npm >/dev/null || from_apt npm || true  # without it, the build says what to install

[ -n "${CHROMIUM:-}" ] && exit 0
for name in chromium-headless-shell chromium chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit 0
done
grep -qs '^ID=debian' /etc/os-release && from_apt chromium-headless-shell ||
    "$1" -m playwright install chromium
