"""`xfkit grade`: from a course platform's export to marks and feedback, resumably."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import filelock
from tqdm import tqdm

from xfkit.course.collecting import Entry, collect, digest
from xfkit.course.exports import Upload
from xfkit.course.gradebook import Book
from xfkit.course.marked import marked_copy
from xfkit.course.marks import Ledger, Standing, table
from xfkit.course.roster import read_roster
from xfkit.course.running import Runner
from xfkit.course.sources import Lab, cell_id, notebook_bytes
from xfkit.course.submissions import Submission
from xfkit.errors import InputError, check_count, check_number
from xfkit.evidence.files import save_csv
from xfkit.training.folders import Folder, cannot_write
from xfkit.version import __version__


def grade(
    source: Folder,
    submissions: Folder,
    out: Folder = "marks",
    *,
    roster: Folder | None = None,
    encoding: str | None = None,
    seconds: float = 30,
    gigabytes: float = 3,
    workers: int | None = None,
    progress: bool = True,
) -> list[dict[str, Any]]:
    """Grade a folder or zip against a lab's source. Returns the rows of `out`/LAB.csv.

    THIS RUNS THE STUDENTS' CODE, WITH YOUR RIGHTS. Each test gets `seconds` and `gigabytes`.
    Call it again to resume, to add late work, or to take in the marks given by hand since.
    """
    check_number("seconds", seconds, least=1)
    check_number("gigabytes", gigabytes, least=0.5)
    workers = min(4, os.cpu_count() or 1) if workers is None else workers
    check_count("workers", workers)
    lab, export, root = Lab(source), Path(submissions).expanduser(), Path(out).expanduser()
    if any(path.resolve().is_relative_to(root.resolve()) for path in (export, lab.path)) or (
        root.resolve().is_relative_to(export.resolve())
    ):
        raise InputError(f"Keep {out} apart from the submissions and the source: choose another.")
    students = None if roster is None else read_roster(Path(roster).expanduser(), encoding)
    entries, runner = collect(lab, export), Runner(seconds, gigabytes)
    rules = f"{lab.digest} {seconds:g} {gigabytes:g} {__version__}"
    with _alone_in(root):
        ledger = Ledger(root, lab.name)
        if ledger.rules != rules:
            _try_the_solutions(lab, runner)
        book, ledger.rules = Book(root, lab), rules
        jobs, chosen = dict[str, Upload](), export.suffix == ".ipynb"
        keys = [ledger.key_of(key, entry, entries) for key, entry in entries.items()]
        for key, entry in zip(keys, entries.values(), strict=True):
            standing = ledger.students.setdefault(key, Standing(entry.name, entry.account))
            if upload := _to_grade(entry, standing, chosen):
                jobs[key] = upload
                if standing.file and book.marked_by_hand(key):
                    standing.note("Check the marks given by hand.")
        for key, old in ledger.students.items():  # graded before a check or a limit was changed
            if old.file and old.rules != rules and key not in jobs:
                jobs[key] = Upload(
                    old.file, book.path("submitted", key).read_bytes(), time=old.time
                )
        ledger.save()
        _run(jobs, runner, book, ledger, workers, progress)
        rows = table(ledger, book, students, progress)
        save_csv(root / f"{lab.name}.csv", rows)
    return rows


@contextlib.contextmanager
def _alone_in(root: Path) -> Iterator[None]:
    try:
        root.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(root / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another `xfkit grade` is working in {root}. Wait for it.") from None
    except OSError as error:
        raise cannot_write(root, error) from error
    with held:
        yield


def _try_the_solutions(lab: Lab, runner: Runner) -> None:
    """A broken check, or too tight a limit, must not become a class of zeros."""
    for place, fault in runner.faults(Submission(lab, notebook_bytes(lab.source))).items():
        if fault:
            test = cell_id(lab.source.cells[place])
            raise InputError(f"{lab.path.name}'s own solution fails the test {test}. {fault}")


def _to_grade(entry: Entry, standing: Standing, chosen: bool) -> Upload | None:
    """Note what was handed in, and give what is new. A file `chosen` by itself always counts."""
    standing.note(*entry.notes)
    known = standing.seen[-1:] if chosen and standing.file else standing.seen
    unseen = [pair for pair in entry.usable if digest(pair[0].content) not in known]
    if not unseen:
        return None
    (best, submission), *others = unseen
    if not submission.answered:
        standing.note(f"{best.path} has no code answered. Is it the wrong copy?")
    older = best.time and best.time < standing.time
    passed_over = standing.file and not chosen and (older or not submission.answered)
    for other, _ in unseen if passed_over else others:
        same = other.content == best.content and not passed_over
        kind = "an exact copy" if same else "another version"
        standing.note(f"{other.path} is a duplicate ({kind}), and was not graded.")
        if not same:
            standing.seen.insert(0, digest(other.content))
    if passed_over:
        return None
    if standing.file:
        standing.note(f"{best.path} replaced {standing.file}.")
    return best


def _run(
    jobs: dict[str, Upload],
    runner: Runner,
    book: Book,
    ledger: Ledger,
    workers: int,
    progress: bool,
) -> None:
    pool, cells = ThreadPoolExecutor(workers), book.lab.source.cells
    try:
        work = {key: Submission(book.lab, upload.content) for key, upload in jobs.items()}
        started = {pool.submit(runner.faults, each): key for key, each in work.items()}
        bar = tqdm(as_completed(started), "grading", len(jobs), leave=False, disable=not progress)
        for future in bar:
            key, faults = started[future], future.result()
            own, upload = ledger.students[key], jobs[key]
            book.enter(key, own.name, upload.content, marked_copy(work[key], faults))
            own.file, own.time, own.rules = upload.path, upload.time or own.time, ledger.rules
            own.typed, graded = work[key].student, digest(upload.content)
            own.seen = [*(each for each in own.seen if each != graded), graded]
            own.faults = {str(cell_id(cells[i])): text for i, text in faults.items() if text}
            ledger.save()
    finally:
        runner.stop.set()
        pool.shutdown(cancel_futures=True)
