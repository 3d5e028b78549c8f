"""Chromium, for the PDF and the tests, and Firefox, as a second opinion on the site."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

PATIENCE = 300_000  # ms: a busy machine can take minutes to lay out a long page
# The first has no windows of its own to draw, and opens a page with half the work.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The one named in CHROMIUM, or on the path, or else Playwright's own."""
    names = (os.environ.get("CHROMIUM"), *CHROMIUMS)
    path = next(filter(None, (shutil.which(name) for name in names if name)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextlib.contextmanager
def firefox(name: str) -> Iterator[Browser]:
    """An ordinary Firefox, over WebDriver BiDi. It cannot imitate touch, print or a dark system.

    Playwright 1.66 asks it for a colour scheme all the same, and fails, so our pin is older.
    """
    if not (path := shutil.which(name)):
        raise FileNotFoundError(f"There is no Firefox called {name}.")
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
