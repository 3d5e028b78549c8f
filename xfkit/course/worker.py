"""The process that runs one student's answers: `python worker.py JOB RESULTS`.

It writes a line when it is ready, and one after each test, so that it can be killed at any time.
"""

import json
import linecache
import sys
import traceback
from pathlib import Path
from typing import Any

LONGEST = 1500  # characters of a message


def run(code: str, name: str, scope: dict[str, Any]) -> None:
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    exec(compile(code, name, "exec"), scope)


def described(error: BaseException) -> str:
    if type(error).__name__ == "WrongAnswer":
        return str(error)[:LONGEST]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame.line for frame in frames if frame.filename.startswith("<answer")]
    if isinstance(error, SyntaxError):
        own.append((error.text or "").strip())
    words = error.msg if isinstance(error, SyntaxError) else error
    return (f"{type(error).__name__}: {words}" + (f"\nIn: {own[-1]}" if own else ""))[:LONGEST]


def set_up(cells: list[str]) -> dict[str, Any]:
    scope = {"__name__": "__main__", "display": print}
    for index, code in enumerate(cells):
        run(code, f"<setup {index}>", scope)
    return scope


def fault(test: dict[str, Any]) -> str:
    """The test has names of its own, and is handed only the answers: an edited check is unused."""
    theirs, ours, errors = set_up(test["setup"]), set_up(test["setup"]), []
    for index, code in enumerate(test["code"]):
        try:
            run(code, f"<answer {index}>", theirs)
        except BaseException as error:  # it may not matter: the test will tell
            errors.append(described(error))
    if missing := [name for name in test["names"] if name not in theirs]:
        return errors[-1] if errors else f"There is no answer called {missing[0]}."
    try:
        run(test["test"], "<test>", ours | {name: theirs[name] for name in test["names"]})
    except BaseException as error:
        return "\n".join([described(error), *errors[:1]]).strip() or "It failed."
    return ""


def main(job: str, results: str) -> None:
    folder, tests = json.loads(Path(job).read_bytes())
    sys.path[0] = folder  # the source's, so that hidden tests can import the checks beside it
    with Path(results).open("a", encoding="utf-8", buffering=1) as file:
        try:
            set_up(tests[0]["setup"])
        except BaseException as error:
            print(json.dumps({"fault": described(error)}), file=file)
            return
        print(json.dumps({}), file=file)
        for test in tests:
            print(json.dumps(fault(test)), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
