import functools
import http.server
import os
import threading
from pathlib import Path

import build_book
import pytest
from browsing import PATIENCE, chromium
from playwright.sync_api import expect
from stamping import Edition

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def executed():
    """source -> its copy after papermill has run it under the smoke profile."""
    return build_book.execute_all("smoke", build_book.ROOT / "_build" / "executed")


@pytest.fixture(scope="session")
def site_folder(request, tmp_path_factory):
    """The one in BOOK_SITE, or the smoke profile's, built as for a repository on GitHub."""
    if given := os.environ.get("BOOK_SITE"):
        return Path(given).resolve()
    edition = Edition("https://github.com/OWNER/NAME", "c0ffee")
    out = tmp_path_factory.mktemp("site")
    return build_book.build_site(request.getfixturevalue("executed"), out, edition)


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


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched
