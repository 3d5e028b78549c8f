"""Give jobs to a worker's process, and stop it if it takes too much time or memory."""

import contextlib
import json
import queue
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

import psutil

PATIENCE = 4  # the limit is on the processor's time, so a busy machine is fair; this is for sleep
TICK = 0.2
LONGEST_REPLY = 10_000  # bytes


class ProcessStopped(Exception):
    """The process is of no more use, for a reason that is told to the student."""


class WatchedProcess:
    def __init__(
        self,
        command: list[str],
        folder: Path,
        environment: dict[str, str],
        gigabytes: float,
        stop: threading.Event,
    ) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # In a session of its own, or the instructor's Ctrl-C would look like a student's error.
        self.child = psutil.Popen(
            command, cwd=folder, env=environment, start_new_session=True, **pipes
        )
        self.folder, self.gigabytes, self.stop = folder, gigabytes, stop
        self.jobs, self.replies = queue.SimpleQueue[bytes](), queue.SimpleQueue[bytes]()
        threading.Thread(target=self._relay, daemon=True).start()

    def ask(self, job: dict[str, Any], seconds: float) -> str:
        self.jobs.put(json.dumps(job).encode() + b"\n")
        started, before = time.monotonic(), None
        while not self.stop.is_set():
            with contextlib.suppress(queue.Empty):
                if reply := self.replies.get(timeout=TICK):
                    return reply[:-1].decode(errors="replace").replace("\r", "\n")
                raise ProcessStopped("It made Python crash or quit.")
            used, size = self._usage()
            before = used if before is None else before
            if size > self.gigabytes * 2**30:
                raise ProcessStopped(
                    f"It was stopped for using over {self.gigabytes:g} GB of memory."
                )
            if used - before > seconds or time.monotonic() - started > PATIENCE * seconds:
                raise ProcessStopped(
                    f"It was stopped after {seconds:g} s. Is there an endless loop?"
                )
        raise InterruptedError

    def close(self) -> None:
        self.jobs.put(b"")
        for each in self._family():
            with contextlib.suppress(psutil.Error):
                each.kill()
        self.child.wait()

    def _relay(self) -> None:
        """In a thread, since a student's code can block either pipe."""
        with contextlib.suppress(OSError), self.child.stdout as replies, self.child.stdin as jobs:
            for job in iter(self.jobs.get, b""):
                jobs.write(job)
                jobs.flush()
                self.replies.put(replies.readline(LONGEST_REPLY))
        self.replies.put(b"")

    def _usage(self) -> tuple[float, int]:
        """Seconds and bytes. Files count as memory, so that a loop cannot fill the disk."""
        seconds = size = 0
        for each in self._family():
            with contextlib.suppress(psutil.Error):
                seconds += sum(each.cpu_times()[:4])
                size += each.memory_info().rss
        with contextlib.suppress(OSError, RecursionError):
            size += sum(path.lstat().st_size for path in self.folder.rglob("*"))
        return seconds, size

    def _family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            return [*self.child.children(recursive=True), self.child]
        return [self.child]
