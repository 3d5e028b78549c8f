"""The process in the sandbox: an IPython shell for one student's code, and the lab's tests.

Its first line of input is the lab. Each later one is a job, which it answers with a line. The
answer to a test that passes is that test's password, which came before any of the student's code.
"""

import ast
import builtins
import contextlib
import gc
import json
import os
import re
import runpy
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

LONGEST = 1500  # characters of a message
BRIEF, BRIEF_WAIT = 0.2, 1.5  # seconds of the processor, and of the clock
INSTALLER = re.compile(r"\b(pip3?|conda|(micro)?mamba|apt(-get)?)\b.* (un)?(install|update)\b")


class StudentShell(InteractiveShell):
    def system(self, command: str) -> None:
        if not INSTALLER.search(command):
            self.system_raw(command)

    def enable_gui(self, gui: Any = None) -> None:
        """`%matplotlib` calls it."""

    def showtraceback(self, *args: Any, **options: Any) -> None:
        """Nobody would see it, and it is slow."""

    def compiled(self, cell: str) -> CodeType:
        code = self.transform_cell(cell)
        return compile(code, "<lab>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def described(error: BaseException) -> str:
    if type(error).__name__ == "WrongAnswer":
        return str(error)[:LONGEST] or "It is wrong."
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame.line for frame in frames if frame.filename.startswith("<ipython-input")]
    if isinstance(error, SyntaxError):
        own.append((error.text or "").strip())
    words = error.msg if isinstance(error, SyntaxError) else error
    return (f"{type(error).__name__}: {words}" + (f"\nIn: {own[-1]}" if own else ""))[:LONGEST]


@contextlib.contextmanager
def briefly() -> Iterator[None]:
    """Interrupt what takes long, but never an import: half a module would break the checks."""
    spent, started = time.process_time(), time.monotonic()

    def interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal spent, started
        if time.process_time() - spent > BRIEF or time.monotonic() - started > BRIEF_WAIT:
            spent, started = time.process_time(), time.monotonic()
            if not any(
                "importlib._" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)
            ):
                raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def prepared(lab: dict[str, Any]) -> Callable[[dict[str, Any]], str]:
    """Load all that the tests need, and give the function that does a job."""
    sys.path[:] = [lab["checks"], *sys.path, ""]
    shell = StudentShell.instance(config=Config(HistoryManager={"enabled": False}))
    wait_for = shell.loop_runner
    builtins.input = lambda prompt="": ""

    def run(code: CodeType, scope: dict[str, Any]) -> None:
        if waiting := eval(code, scope):
            wait_for(waiting)

    def scope_of(cells: list[str]) -> dict[str, Any]:
        scope = {"__name__": "__main__", "get_ipython": shell.get_ipython}
        for cell in cells:
            run(shell.compiled(cell), scope)
        return scope

    # A test has names of its own, and is handed only the answers: an edited check is unused.
    tests = {
        place: (shell.compiled(test["code"]), scope_of(test["setup"]), test["password"])
        for place, test in lab["tests"].items()
    }
    for cell in lab["setup"]:
        run(shell.compiled(cell), shell.user_ns)
    for statement in lab["imports"]:
        with contextlib.suppress(Exception):  # the test will tell
            scope_of([statement])
    lent = {}
    for name, solution in lab["lent"].items():
        with contextlib.suppress(Exception):  # it is built on the answer that is being tested
            lent[name] = scope_of([*lab["setup"], *solution])[name]
    # Not imported, so that it is not among the modules that a student can ask for.
    guard = runpy.run_path(str(Path(__file__).with_name("guarding.py")))["Guard"](lab["guarded"])

    def do(job: dict[str, Any]) -> str:
        shell.user_ns.update(lent)
        if "code" in job:
            with briefly() if job["brief"] and os.name == "posix" else contextlib.nullcontext():
                shell.run_cell(job["code"]).raise_error()
            return ""
        code, scope, password = tests[job["test"]]
        try:
            scope.update({name: shell.ev(given) for name, given in job["answers"].items()})
        except NameError as error:
            return f"There is no answer called {error.name}."
        guard.restore()
        for _ in range(2):  # a library may patch another when it is first used, but only then
            run(code, scope)
            if not guard.restore():
                return password
        return "It replaces part of its check, or of a library that the check uses."

    return do


def main() -> None:
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    gc.disable()  # until the imports are over, much of whose time would go on it
    gc.set_threshold(20_000)
    do = None
    for line in jobs:
        try:
            if do:
                reply = do(json.loads(line))
            else:
                do, reply = prepared(json.loads(line)), ""
                gc.freeze()
                gc.enable()
        except BaseException as error:
            reply = described(error)
        replies.write(reply.replace("\n", "\r").encode(errors="replace") + b"\n")


if __name__ == "__main__":
    main()
