"""Chromium, for the PDF and the tests."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

PATIENCE = 300_000  # ms: a busy machine can take minutes to lay out a long page


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The one named in CHROMIUM, or on the path, or else Playwright's own."""
    names = (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, (shutil.which(name) for name in names if name)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
