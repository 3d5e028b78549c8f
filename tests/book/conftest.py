import functools
import http.server
import os
import threading
from pathlib import Path

import build_book
import pytest
from browsing import PATIENCE
from filelock import FileLock
from playwright.sync_api import expect
from site_checks import DESKTOP
from stamping import Edition, find_edition

expect.set_options(timeout=PATIENCE)
CACHE = build_book.ROOT / "_build" / "executed"  # `make book PROFILE=smoke` uses it too
BOOK_SITE = os.environ.get("BOOK_SITE")


@pytest.fixture(scope="session")
def executed():
    """Gives a notebook as papermill left it at the smoke sizes. Each runs once, for all tests."""
    return functools.partial(build_book.execute, profile="smoke", cache=CACHE)


@pytest.fixture(scope="session")
def edition():
    """That of the site: `make book` takes it from _config.yml, where there may be none."""
    if BOOK_SITE:
        return find_edition(build_book.ROOT)
    return Edition("https://github.com/OWNER/NAME", "c0ffee")


@pytest.fixture(scope="session")
def site_folder(edition, tmp_path_factory, worker_id):
    """The one in BOOK_SITE, or the smoke profile's, built as for a repository on GitHub."""
    if BOOK_SITE:
        return Path(BOOK_SITE).resolve()
    copies = build_book.execute_all("smoke", CACHE, workers=1)  # other tests use the cores too
    own = tmp_path_factory.getbasetemp()
    shared = (own if worker_id == "master" else own.parent) / "site"
    with FileLock(shared.with_suffix(".lock")):  # the first worker to ask builds it for all
        if not (built := shared / "built").exists():
            build_book.build_site(copies, shared, edition)
            built.touch()
    return shared / "html"


@pytest.fixture(scope="session")
def site(site_folder):
    """The built site's address, under a sub-path as on most hosts."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=site_folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site_folder.name}/"
        server.shutdown()


@pytest.fixture
def visit(browser, site):
    """Opens pages, and fails if one asks for anything outside the site, missing, or throws."""
    problems, tabs = [], []

    def gate(route):
        if route.request.url.startswith(site):
            route.continue_()
        else:
            problems.append(route.request.url)
            route.abort()

    def open_page(path, viewport=DESKTOP, **device):
        tabs.append(tab := browser.new_page(viewport=viewport, **device))
        tab.set_default_timeout(PATIENCE)
        tab.route("**/*", gate)
        tab.on("response", lambda response: response.ok or problems.append(response.url))
        tab.on("pageerror", lambda error: problems.append(error))
        tab.goto(site + path, wait_until="networkidle")
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert problems == []
