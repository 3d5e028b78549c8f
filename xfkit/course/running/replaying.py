"""Play a notebook from the top, and run each test where the student ran its check.

A test that fails there is run again at the end, as the student could have run it.
"""

import secrets
from collections.abc import Collection, Iterator
from typing import Any

from xfkit.course.running.process import ProcessStopped, WatchedProcess
from xfkit.course.running.statements import needed
from xfkit.course.running.submissions import Attempt, Submission

BRIEF_LIMIT = 5  # seconds, for an experiment that ignores the worker's interrupt
MOST_CUT = 25  # experiments, after which only what the answers are seen to need is run
CUT = "KeyboardInterrupt"
TOO_EARLY = ("NameError", "ModuleNotFoundError", "FileNotFoundError")


class Replay:
    """It outlives a process that is stopped: the next one leaves out whatever stopped that."""

    def __init__(
        self, submission: Submission, places: Collection[int], lent: Collection[str], seconds: float
    ) -> None:
        self.submission, self.written, self.seconds = submission, submission.written, seconds
        self.lent, self.passwords = lent, {place: secrets.token_hex() for place in places}
        self.attempts = {place: submission.attempts[place] for place in places}
        self.needed = {i for both in self.attempts.values() for each in both for i in each.needs}
        self.left_out = {
            i
            for i, each in enumerate(self.written)
            if (each.source in submission.experiments and i not in self.needed)
            or any(names and names <= {*lent} for names in (each.binds, each.changes))
        }
        self.errors: dict[int, str] = {}
        self.cut: list[str] = []
        self.tried: dict[Attempt, str] = {}
        self.results: dict[int, tuple[Attempt, str]] = {}

    def first_job(self) -> dict[str, Any]:
        """All that the worker is told of the lab."""
        lab = self.submission.lab
        setup, end = lab.cells("setup"), max(lab.cells("answer"), default=0)
        # Without the answers that are being tested, so that they cannot be had from what is lent.
        tested = {name for place in self.attempts for name in self.submission.tested[place]}
        others = [
            s
            for s in lab.solutions
            if s.cell <= end and not (s.cell in lab.tests or s.binds & tested)
        ]
        return {
            "setup": [cell.source for cell in setup.values()],
            "imports": [s.source for s in lab.solutions if s.imports and s.cell in lab.tests],
            "tests": {
                place: {
                    "code": lab.source.cells[place].source,
                    "setup": [cell.source for i, cell in setup.items() if i < place],
                    "password": password,
                }
                for place, password in self.passwords.items()
            },
            "lent": {
                name: [others[i].source for i in sorted(needed(others, [name], len(others)))]
                for name in self.lent
            },
        }

    def play(self, process: WatchedProcess) -> None:
        for step in self._steps():
            if isinstance(step, int):
                self._run(process, step)
            elif step not in self.tried:
                job = {"test": str(step.place), "answers": dict(step.answers)}
                try:
                    reply = process.ask(job, self.seconds) or "It failed."
                except ProcessStopped as stop:
                    self._record(step, str(stop))
                    last = self.attempts[step.place][-1]
                    if last.needs == step.needs:  # it would only be stopped again
                        self.tried[last] = str(stop)
                    raise
                self._record(step, "" if reply == self.passwords[step.place] else reply)

    def _steps(self) -> Iterator[int | Attempt]:
        """Statements and tests, until there is nothing left to find out."""
        for i in range(len(self.written) + 1):
            yield from (first for first, _ in self.attempts.values() if first.until == i)
            if not self.waiting():
                return
            if i < len(self.written):
                yield i
        # Cells that were run out of order: each may now have what it lacked.
        before = None
        while (early := [i for i in sorted(self.needed) if self._too_early(i)]) != before:
            yield from (before := early)
        yield from self.waiting()

    def waiting(self) -> list[Attempt]:
        """The last attempt at each test that is not settled."""
        unsolved = (last for first, last in self.attempts.values() if self.tried.get(first) != "")
        return [last for last in unsolved if last not in self.tried]

    def _too_early(self, i: int) -> bool:
        later = (j for j in self.needed if j > i and not self.errors.get(j))
        replaced = any(self.written[j].binds & self.written[i].binds for j in later)
        return self.errors.get(i, "").startswith(TOO_EARLY) and not replaced

    def _run(self, process: WatchedProcess, i: int) -> None:
        statement, brief = self.written[i], i not in self.needed
        if i in self.left_out or (brief and len(self.cut) >= MOST_CUT):
            return
        job = {"code": statement.magic + statement.source, "brief": brief}
        try:
            self.errors[i] = process.ask(job, BRIEF_LIMIT if brief else self.seconds)
        except ProcessStopped as stop:
            self.errors[i] = str(stop)
            self.left_out.add(i)
            raise
        if self.errors[i].startswith(CUT):
            self.cut.append(statement.source.splitlines()[0][:80])
            self.left_out.add(i)

    def _record(self, attempt: Attempt, fault: str) -> None:
        """An error on the way to an answer is told only if the answer then fails."""
        errors = [self.errors[i] for i in sorted(attempt.needs) if self.errors.get(i)]
        if fault.startswith("There is no answer") and errors:
            fault = errors[-1]
        elif fault:
            fault = "\n".join([fault, *errors[:1]])
        if fault and self.cut:
            fault += f"\nTaken for experiments, and not run to the end: {'; '.join(self.cut[:3])}"
        self.tried[attempt], self.results[attempt.place] = fault, (attempt, fault)
