"""Run a submission's tests, each student in a sandbox of their own."""

import contextlib
import shutil
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xfkit.course.running import sandbox
from xfkit.course.running.process import ProcessStopped, WatchedProcess
from xfkit.course.running.replaying import Replay
from xfkit.course.running.submissions import Attempt, Submission
from xfkit.course.sources import Lab, notebook_bytes
from xfkit.errors import InputError

WORKER = Path(__file__).with_name("worker.py")
START_SECONDS = 120
SPARE_STARTS = 10  # for statements that stop the process, beside two for each test


@dataclass(frozen=True)
class Autograder:
    seconds: float  # for each test
    gigabytes: float
    unconfined: bool = False
    hidden: Sequence[Path] = ()  # even if they lie among Python's own files
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if not self.unconfined:
            sandbox.check()

    def try_the_solutions(self, lab: Lab) -> None:
        """A broken check, or too tight a limit, must not become a class of zeros."""
        for place, fault in self.faults(Submission(lab, notebook_bytes(lab.source))).items():
            if fault:
                test = lab.tests[place]
                raise InputError(f"{lab.path.name}'s own solution fails the test {test}. {fault}")

    def faults(self, submission: Submission) -> dict[int, str]:
        """For each of the lab's test cells, what went wrong, or "" if nothing did."""
        results = self._results(submission, submission.attempts)
        faults = {place: results[place][1] for place in submission.attempts}
        for place in [place for place, fault in faults.items() if fault]:
            if lent := submission.slips_under(place, faults):
                # In a new sandbox, of which only "passed" is believed: it holds solutions.
                again = self._results(submission, [place], lent)[place]
                if again[1]:
                    faults[place] += f"\nMend {' and '.join(lent)} first, though that is not all."
                else:
                    results[place], faults[place] = again, ""
        submission.at_end = [place for place, (attempt, _) in results.items() if attempt.last]
        return faults

    def _results(
        self, submission: Submission, places: Collection[int], lent: Collection[str] = ()
    ) -> dict[int, tuple[Attempt, str]]:
        replay, cause = Replay(submission, places, lent, self.seconds), ""
        for _ in range(2 * len(places) + SPARE_STARTS):
            try:
                if replay.waiting():
                    with self._started(replay) as process:
                        replay.play(process)
            except ProcessStopped as stop:
                cause = str(stop)
        return {each.place: (each, cause) for each in replay.waiting()} | replay.results

    @contextlib.contextmanager
    def _started(self, replay: Replay) -> Iterator[WatchedProcess]:
        lab = replay.submission.lab
        with contextlib.ExitStack() as stack:
            folder, checks = _temporary(stack), _temporary(stack)
            for path in lab.private_files:
                (checks / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(lab.path.parent / path, checks / path)
            private = {
                Path(path.parts[0]).stem for path in lab.private_files if path.suffix == ".py"
            }
            packages = sandbox.located({"xfkit", *lab.imports} - private)
            command = [sys.executable, "-P", str(WORKER)]
            if not self.unconfined:
                hidden = [*self.hidden, lab.path.parent, lab.path]
                command = [*sandbox.prefix(folder, [checks, *packages], hidden), *command]
            environment = sandbox.environment(folder, packages)
            process = WatchedProcess(command, folder, environment, self.gigabytes, self.stop)
            stack.callback(process.close)
            job = replay.first_job() | {"checks": str(checks), "guarded": ["xfkit", *private]}
            try:
                error = process.ask(job, START_SECONDS)
            except ProcessStopped as stop:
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
