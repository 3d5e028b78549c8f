"""Run a submission's tests in a process that is watched, and start another if one is stopped."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from xfkit.course.submissions import Submission
from xfkit.errors import InputError

WORKER = Path(__file__).with_name("worker.py")
ENVIRONMENT = {
    "NBGRADER_EXECUTION": "autograde",
    "OMP_NUM_THREADS": "1",
    "MPLBACKEND": "Agg",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONDONTWRITEBYTECODE": "1",
}
PATIENCE = 4  # the limit is on the processor's time, so a busy machine is fair; this is for sleep
START_SECONDS = 300
TICK = 0.05


@dataclass(frozen=True)
class Runner:
    seconds: float  # for each test
    gigabytes: float
    unconfined: bool = False
    hidden: Sequence[Path] = ()
    stop: threading.Event = field(default_factory=threading.Event)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop.set()

    def faults(self, submission: Submission) -> dict[int, str]:
        """For each of the lab's test cells, what went wrong, or "" if nothing did."""
        lab = submission.lab
        tests = [
            submission.code[place]
            | {"setup": [cell.source for i, cell in lab.cells("setup").items() if i < place]}
            | {"test": test.source}
            for place, test in lab.cells("test").items()
        ]
        found: list[str] = []
        while len(found) < len(tests):
            found += self._attempt(lab.path.parent, tests[len(found) :])
        return dict(zip(lab.cells("test"), found, strict=True))

    def _attempt(self, source_folder: Path, tests: list[dict[str, Any]]) -> list[str]:
        """The results up to and including the test that ended the process, if one did."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            job, results = Path(folder, ".job"), Path(folder, ".results")
            job.write_text(json.dumps([str(source_folder), tests]), encoding="utf-8")
            results.touch()
            quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            command = [sys.executable, str(WORKER), str(job), str(results)]
            process = psutil.Popen(command, cwd=folder, env=os.environ | ENVIRONMENT, **quiet)
            try:
                cause = self._watch(process, results, len(tests))
            finally:
                for each in _family(process):
                    with contextlib.suppress(psutil.Error):
                        each.kill()
                process.wait()
            lines = _lines(results)
        if not lines:
            raise InputError(
                "The lab's read-only cells did not run, so nobody can be graded. They must be "
                "plain Python that runs by itself, and fit in the memory limit."
            )
        if "fault" in lines[0]:
            raise InputError(f"The lab's read-only cells failed. {lines[0]['fault']}")
        return [*lines[1:], cause][: len(tests)]

    def _watch(self, process: psutil.Popen, results: Path, count: int) -> str:
        done, since, spent = 0, time.monotonic(), 0.0
        while process.poll() is None and done <= count:
            if self.stop.wait(TICK):
                raise InterruptedError
            with contextlib.suppress(psutil.Error):
                used = sum(process.cpu_times()[:2])
                if (now := len(_lines(results))) > done:
                    done, since, spent = now, time.monotonic(), used
                if (
                    sum(each.memory_info().rss for each in _family(process))
                    > self.gigabytes * 2**30
                ):
                    return f"It was stopped for using over {self.gigabytes:g} GB of memory."
                waited = time.monotonic() - since
                late = used - spent > self.seconds or waited > PATIENCE * self.seconds
                if late if done else waited > START_SECONDS:
                    return f"It was stopped after {self.seconds:g} s. Is there an endless loop?"
        return "It made Python crash or quit."


def _family(process: psutil.Popen) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return [*process.children(recursive=True), process]
    return [process]


def _lines(results: Path) -> list[Any]:
    return [json.loads(line) for line in results.read_bytes().split(b"\n")[:-1]]
