import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import xfkit
from xfkit.models.parts import PARTS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=6, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
# For pytest's workers, and the processes that tests start, which all share the cores.
PYTHONPATH = filter(None, [str(Path(__file__).parent / "startup"), os.environ.get("PYTHONPATH")])
os.environ |= {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(PYTHONPATH)}
FIREFOX = os.environ.get("FIREFOX")
MARKED_BY_FIXTURE = {"executed": "notebook", "site_folder": "notebook", "browser": "browser"}
MARKED_BY_FIXTURE |= dict.fromkeys(("sweep", "torchrun", "record"), "slow")


@pytest.fixture(autouse=True)
def _same_start(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setenv("XFKIT_HOME", "")


def pytest_make_parametrize_id(val, argname):
    """Every worker must collect the same ids, and a file's bytes can hold the time (gzip, zip)."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKED_BY_FIXTURE.keys() & set(item.fixturenames):
            item.add_marker(MARKED_BY_FIXTURE[fixture])
        if item.get_closest_marker("gpu") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a CUDA device, and torch finds none"))
        if FIREFOX and (only := item.get_closest_marker("chromium")):
            item.add_marker(pytest.mark.skip(reason=f"only Chromium gives us {only.args[0]}"))


@pytest.fixture
def cache_with_prose(request):
    """A private cache that need not tokenise the prose again."""
    prose = xfkit.data.load_corpus().folder
    shutil.copytree(prose, request.getfixturevalue("private_cache") / prose.name)


@pytest.fixture
def private_cache(tmp_path_factory, monkeypatch):
    """For tests that tokenise text of their own: keep it out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XFKIT_CACHE", str(folder))
    return folder


@pytest.fixture
def unfinished_run(tmp_path_factory):
    """Copies of a run that format 1 stored half way. Never remake it: users have such files."""
    stored = Path(__file__).parent / "stored" / "format-1"
    return lambda: shutil.copytree(stored, tmp_path_factory.mktemp("run") / "run")


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts background jobs with Ctrl-C ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def browser():
    from browsing import chromium, firefox  # the package's other tests do without Playwright

    with firefox(FIREFOX) if FIREFOX else chromium() as launched:
        yield launched


@pytest.fixture
def register(monkeypatch):
    """`register(slot, name, maker)`, undone after the test."""
    for slot, parts in PARTS.items():
        monkeypatch.setitem(PARTS, slot, dict(parts))
    return lambda slot, name, maker: xfkit.register(slot, name)(maker)
