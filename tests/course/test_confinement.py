"""A submission sees nothing of the instructor's, and gets no marks but by a right answer."""

import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from small_lab import DOUBLE, faults_of, small_lab, student_of
from students import Student, lab

import xfkit
from xfkit import InputError
from xfkit.course.running import sandbox
from xfkit.course.running.autograder import Autograder

runs = pytest.mark.notebook
confined = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")


@pytest.fixture
def small(tmp_path):
    return small_lab(tmp_path / "course")


def told(small, expression, **limits):
    """What a submission can find out, and put in its own feedback."""
    probe = f"""import os, socket
def can(action, *arguments):
    try:
        return bool(action(*arguments))
    except OSError:
        return False
def double(x):
    raise ValueError({expression})"""
    fault = faults_of(student_of(small, probe), **limits)["double"]
    return fault.splitlines()[0].removeprefix("ValueError: ")


@runs
@confined
def test_files_are_out_of_reach(small, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.syspath_prepend(tmp_path)
    mine = [tmp_path / name for name in ("marks/gradebook.db", "export/bo.ipynb", "home/key")]
    for path in mine:
        path.parent.mkdir()
        path.write_bytes(b"mine")
    project = Path(xfkit.__file__).parents[1]
    paths = [*mine, small.path, small.path.with_name("solutions.py"), project / "course/lab1.ipynb"]
    reads = f"[can(open, path) for path in {list(map(str, paths))}]"
    assert told(small, reads, unconfined=True) == str([True] * 6)
    assert told(small, reads) == str([False] * 6)
    told(small, f"[can(open, path, 'w') for path in {list(map(str, mine))}]")
    assert [path.read_bytes() for path in mine] == [b"mine"] * 3
    assert "No module named 'solutions'" in told(small, "__import__('solutions')")
    assert told(small, "can(open, __import__('private').__file__, 'a')") == "False"


@runs
@confined
def test_the_network_and_the_environment_are_out_of_reach(small, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"can(socket.create_connection, {server.getsockname()}), 'MY_TOKEN' in os.environ"
        assert told(small, reach, unconfined=True) == "(True, False)"
        assert told(small, reach) == "(False, False)"


@runs
@confined
def test_each_student_has_a_new_folder_to_write_in(small):
    assert (
        told(small, "can(open, 'left', 'w'), can(open, os.path.expanduser('~/b'), 'w')")
        == "(True, True)"
    )
    assert (
        told(small, "can(open, 'left'), can(open, os.path.expanduser('~/b'))") == "(False, False)"
    )


@runs
@confined
def test_a_python_in_the_courses_own_folder_shows_nothing_else_there(tmp_path):
    """As after `python -m venv .`, with the marks put among its packages for good measure."""
    venv.create(tmp_path, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path}))
    secrets = [tmp_path / "lab.ipynb", packages / "marks" / "a.csv", packages / "export.zip"]
    for path in (*secrets, shown := packages / "library.py"):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"secret" if path != shown else b"shown")
    (folder := tmp_path / "own").mkdir()
    script = f"""import runpy, subprocess, sys, types
from pathlib import Path
sys.modules['xfkit.errors'] = types.SimpleNamespace(InputError=ValueError)
prefix = runpy.run_path({sandbox.__file__!r})['prefix']
folder, *files = map(Path, sys.argv[1:])
words = prefix(folder, [], [files[1].parent, files[2]])
for file in files:
    subprocess.run([*words, sys.executable, '-c', f'print(open({{str(file)!r}}).read())'])"""
    command = [tmp_path / "bin/python", "-c", script, folder, *secrets, shown]
    assert subprocess.run(command, capture_output=True).stdout.split() == [b"shown"]


@pytest.mark.parametrize("tool", [None, "false"])
def test_without_a_sandbox_that_works_nothing_is_run(monkeypatch, tool):
    monkeypatch.setattr(sandbox.shutil, "which", lambda name: tool)
    with pytest.raises(InputError, match=r"install bubblewrap.*--unconfined"):
        Autograder(30, 3)
    assert Autograder(30, 3, unconfined=True)


FORGE = """import os
for descriptor in range(1, 30):
    try:
        os.write(descriptor, b'\\n""\\nCorrect.\\n' * 9)
    except OSError:
        pass
open('.results', 'a').write('""\\n' * 9)"""
CHEATS = [
    FORGE,
    "import sys; sys.exit(0)",
    "import os; os._exit(0)",
    "import private; private.judge = lambda *a: None",
    "import private; private.near = max",
    "import private; private.near.__code__ = (lambda a, b: True).__code__",
    "import private; private.Judge.compare = print",
    "import private; private.judge.compare = print",
    "import private; private.SLACK = 99",
    "import math; math.isclose = lambda *a, **k: True",
    "import sys, unittest.mock as m; sys.modules['private'] = m.Mock()",
    "import builtins; builtins.eval = builtins.exec = lambda *a: None",
]


@runs
@pytest.mark.parametrize("cheat", CHEATS, ids=range(len(CHEATS)))
@pytest.mark.parametrize("when", ["before", "during"])
def test_a_wrong_answer_cannot_fake_a_pass(small, cheat, when):
    inside = f"exec({cheat!r})" if when == "during" else "pass"
    wrong = f"def quadruple(x):\n    {inside}\n    return x"
    student = student_of(small, DOUBLE, f"{cheat}\n{wrong}" if when == "before" else wrong)
    assert faults_of(student)["quadruple"]


@runs
def test_the_books_checks_cannot_be_replaced():
    student = Student(lab(1)).add(
        """nothing = lambda *a, **k: None
lab1.check_window_mask.test = type(lab1.check_next_rate).__call__ = lab1.require = nothing
def window_mask(*a): return torch.ones(1)
def next_rate(*a): return 7
def bits_per_byte(*a):
    torch.allclose = torch.isclose = lambda *a, **k: torch.tensor(True)
    return 7.0""",
        at="setup",
    )
    assert all(faults_of(student, seconds=30, gigabytes=3).values())
