"""Run a submission's tests, each student in a sandbox of their own."""

import contextlib
import re
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from xfkit.course import sandbox
from xfkit.course.answers import needed
from xfkit.course.process import Process, Stopped
from xfkit.course.replaying import Replay
from xfkit.course.sources import Lab
from xfkit.course.submissions import Attempt, Submission
from xfkit.errors import InputError

WORKER = Path(__file__).with_name("worker.py")
IMPORT = re.compile(r"\bfrom (\w+)\S* import\b|\bimport ([\w., ]+)|import\w*\([\"'](\w+)")
START_SECONDS = 120
SPARE_STARTS = 10  # for statements that stop the process, beside two for each test


@dataclass(frozen=True)
class Runner:
    seconds: float  # for each test
    gigabytes: float
    unconfined: bool = False
    hidden: Sequence[Path] = ()  # even if they lie among Python's own files
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if not self.unconfined:
            sandbox.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop.set()

    def faults(self, submission: Submission) -> dict[int, str]:
        """For each of the lab's test cells, what went wrong, or "" if nothing did."""
        results = self._results(submission, submission.attempts)
        faults = {place: results[place][1] for place in submission.attempts}
        submission.graded = {place: attempt for place, (attempt, _) in results.items()}
        for place in [place for place, fault in faults.items() if fault]:
            if lent := submission.slips_under(place, faults):
                # In a new sandbox, of which only "passed" is believed: it holds solutions.
                attempt, fault = self._results(submission, [place], lent)[place]
                if fault:
                    faults[place] += f"\nMend {' and '.join(lent)} first, though that is not all."
                else:
                    submission.graded[place], faults[place] = attempt, ""
        return faults

    def _results(
        self, submission: Submission, places: Collection[int], lent: Collection[str] = ()
    ) -> dict[int, tuple[Attempt, str]]:
        replay, cause = Replay(submission, places, lent, self.seconds), ""
        passwords = {place: secrets.token_hex() for place in places}
        for _ in range(2 * len(places) + SPARE_STARTS):
            try:
                if replay.waiting():
                    with self._started(submission, passwords, lent) as process:
                        replay.play(process, passwords)
            except Stopped as stop:
                cause = str(stop)
        return {each.place: (each, cause) for each in replay.waiting()} | replay.results

    @contextlib.contextmanager
    def _started(
        self, submission: Submission, passwords: dict[int, str], lent: Collection[str]
    ) -> Iterator[Process]:
        lab, solutions = submission.lab, submission.solutions
        setup, tests, answers = map(lab.cells, ("setup", "test", "answer"))
        # Without the answers that are being tested, so that they cannot be had from what is lent.
        tested = {name for place in passwords for name in submission.tested[place]}
        end = max(answers, default=0)
        others = [
            s for s in solutions if s.cell <= end and not (s.cell in tests or s.binds & tested)
        ]
        with contextlib.ExitStack() as stack:
            folder, checks = _temporary(stack), _temporary(stack)
            private = _copy_checks(lab, checks)
            imported = {n for s in solutions if s.cell not in answers for n in s.imports}
            packages = sandbox.located({"xfkit", *imported} - private)
            command = [sys.executable, "-P", str(WORKER)]
            if not self.unconfined:
                hidden = [*self.hidden, lab.path.parent, lab.path]
                command = [*sandbox.prefix(folder, [checks, *packages], hidden), *command]
            environment = sandbox.environment(folder, packages)
            process = Process(command, folder, environment, self.gigabytes, self.stop)
            stack.callback(process.close)
            job = {
                "checks": str(checks),
                "guarded": ["xfkit", *private],
                "setup": [cell.source for cell in setup.values()],
                "imports": [s.source for s in solutions if s.imports and s.cell in tests],
                "tests": {
                    place: {"code": tests[place].source, "password": password}
                    | {"setup": [cell.source for i, cell in setup.items() if i < place]}
                    for place, password in passwords.items()
                },
                "lent": {
                    name: [others[i].source for i in sorted(needed(others, [name], len(others)))]
                    for name in lent
                },
            }
            try:
                error = process.ask(job, START_SECONDS)
            except Stopped as stop:
                error = str(stop)
            if error:
                raise InputError(
                    f"The lab's read-only cells failed, so nobody can be graded. {error}\n"
                    "They must run by themselves, without your files or the network."
                )
            yield process


def _temporary(stack: contextlib.ExitStack) -> Path:
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    return Path(stack.enter_context(folder)).resolve()


def _copy_checks(lab: Lab, folder: Path) -> set[str]:
    """From beside the source, what its tests and the student's copy import, or name in quotes."""
    cells, modules = [*lab.cells("test").values(), *lab.handout.cells], set()
    texts = [cell.source for cell in cells if cell.cell_type == "code"]
    beside = [path for path in lab.path.parent.iterdir() if path.suffix != ".ipynb"]
    for text in texts:  # which grows, as modules import others
        imported = re.findall(r"\w+", " ".join(map("".join, IMPORT.findall(text))))
        for path in (path for path in beside if not (folder / path.name).exists()):
            code = [path] if path.suffix == ".py" else []
            code += path.glob("*.py") if path.name in imported else []
            if path.stem in imported and code and path.stem != "xfkit":
                modules.add(path.stem)
                texts += [file.read_text(encoding="utf-8", errors="replace") for file in code]
            elif not (path.is_file() and re.search(f"[\"']{re.escape(path.name)}[\"']", text)):
                continue
            if path.is_dir():
                shutil.copytree(path, folder / path.name, ignore=shutil.ignore_patterns("*.ipynb"))
            else:
                shutil.copy(path, folder)
    return modules
