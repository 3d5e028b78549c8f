"""`xfkit grade`: from a course platform's export to marks and feedback, resumably."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import filelock
from tqdm import tqdm

from xfkit.course.collecting import File, collect, digest
from xfkit.course.gradebook import Book
from xfkit.course.handmarks import HandMarks
from xfkit.course.ledger import Ledger
from xfkit.course.marked import marked_copy
from xfkit.course.marks import empty_row, listing, table
from xfkit.course.owners import Person, check_student, owners
from xfkit.course.platforms import for_platform
from xfkit.course.roster import Roster, read_roster
from xfkit.course.running import Runner
from xfkit.course.sources import Lab, cell_id, notebook_bytes
from xfkit.course.submissions import Submission, Unusable
from xfkit.errors import InputError, check_count, check_number, check_switch, warn
from xfkit.files import Folder, cannot_write, save_csv, save_file
from xfkit.version import __version__

Job = tuple[Person, File, Submission]


def grade(
    source: Folder,
    submissions: Folder | None = None,
    out: Folder = "marks",
    *,
    roster: Folder | None = None,
    encoding: str | None = None,
    decide: Mapping[int, str] | Iterable[tuple[int, str]] = (),
    seconds: float = 30,
    gigabytes: float = 3,
    workers: int | None = None,
    unconfined: bool = False,
    progress: bool = True,
) -> list[dict[str, Any]]:
    """Grade a folder, zip or notebook against a lab's source. Returns the rows of `out`/LAB.csv.

    Each test gets `seconds` and `gigabytes`, in a sandbox unless it is `unconfined`.
    Call it again to resume, to add late work, or to take in the marks given by hand since.
    `decide` gives a file's number, and its student, or "count", "drop" or "undo".
    """
    check_number("seconds", seconds, least=1)
    check_number("gigabytes", gigabytes, least=0.5)
    check_switch("unconfined", unconfined)
    workers = min(4, os.cpu_count() or 1) if workers is None else workers
    check_count("workers", workers)
    lab, root = Lab(source), Path(out).expanduser()
    export, listed = (None if p is None else Path(p).expanduser() for p in (submissions, roster))
    _check_apart(root, lab, export, listed)
    class_list = read_roster(listed, encoding) if listed else Roster([], [])
    arrivals = collect(lab, export) if export else []
    rules = f"{lab.digest} {seconds:g} {gigabytes:g} {__version__}"
    hidden = [path for path in (root, export, listed) if path]
    with (
        Runner(seconds, gigabytes, unconfined=unconfined, hidden=hidden) as runner,
        _alone_in(root),
    ):
        ledger = Ledger(root, lab.name)
        if ledger.rules != rules:
            _try_the_solutions(lab, runner)
        hand, ledger.rules = HandMarks(root, lab, ledger), rules
        hand.take_in()
        for file, content in arrivals:
            file = ledger.receive(file, content)
            if export and export.suffix.lower() == ".ipynb" and not file.problem:
                ledger.decide(file.number, "count")  # it was given by itself
        if not ledger.files:
            raise InputError(f"Nothing has been handed in for {lab.name}. Give the submissions.")
        for number, what in decide.items() if isinstance(decide, Mapping) else decide:
            if what.strip() not in ("count", "drop", "undo"):
                check_student(owners(ledger.files, class_list.students), what)
            ledger.decide(number, what)
        ledger.save()
        people, jobs = _plan(hand, class_list)
        book = Book(root, lab)
        _run(jobs, runner, book, hand, workers, progress)
        return _report(people, book, ledger, class_list, progress)


def _check_apart(root: Path, lab: Lab, export: Path | None, roster: Path | None) -> None:
    inside = any(p and p.resolve().is_relative_to(root.resolve()) for p in (export, lab.path))
    if inside or (export and root.resolve().is_relative_to(export.resolve())):
        raise InputError(f"Keep {root} apart from the submissions and the source: choose another.")
    ours = [(root / each / f"{lab.name}.csv").resolve() for each in ("", "upload", "received")]
    if roster and roster.resolve() in ours:
        raise InputError(f"The roster {roster} would be written over. Keep it somewhere else.")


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


def _plan(hand: HandMarks, roster: Roster) -> tuple[list[Person], list[Job]]:
    """Everyone, and the notebooks that count but are not in nbgrader under the present rules."""
    ledger, jobs = hand.ledger, []
    people = owners(ledger.files, roster.students)
    hand.keep_only({person.key: person.counted.number for person in people if person.counted})
    ledger.save()
    for person in people:
        file = person.counted
        if file and (person.key not in ledger.entered or file.rules != ledger.rules):
            try:
                jobs.append((person, file, Submission(hand.lab, ledger.content(file))))
            except Unusable as error:  # the lab has changed since it came
                file.problem = str(error)
                return _plan(hand, roster)
    return people, jobs


def _run(
    jobs: list[Job], runner: Runner, book: Book, hand: HandMarks, workers: int, progress: bool
) -> None:
    ledger, pool = hand.ledger, ThreadPoolExecutor(workers)
    tests = {place: str(cell_id(cell)) for place, cell in book.lab.cells("test").items()}

    def faults(file: File, submission: Submission) -> dict[int, str]:
        if file.rules == ledger.rules:
            return {place: file.faults.get(name, "") for place, name in tests.items()}
        return runner.faults(submission)

    try:
        started = {pool.submit(faults, *job[1:]): job for job in jobs}
        bar = tqdm(as_completed(started), "grading", len(jobs), leave=False, disable=not progress)
        for future in bar:
            (person, file, submission), found = started[future], future.result()
            book.enter(
                person.key, person.name, ledger.content(file), marked_copy(submission, found)
            )
            if person.key not in ledger.entered:
                hand.carry_over(submission, file, person.files)
                hand.put_back(person.key, file)
            file.faults = {tests[place]: text for place, text in found.items() if text}
            file.rules, file.notes = ledger.rules, submission.notes
            ledger.entered[person.key] = file.number
            ledger.save()
    finally:
        runner.stop.set()
        pool.shutdown(cancel_futures=True)


def _report(
    people: list[Person], book: Book, ledger: Ledger, roster: Roster, progress: bool
) -> list[dict[str, Any]]:
    rows, name, empty = table(people, book, progress), f"{book.lab.name}.csv", empty_row(book.lab)
    path = book.root / name
    if path.is_file() and (mark := digest(old := path.read_bytes())) != ledger.table:
        save_file(aside := book.root / "edited" / f"{path.stem}-{mark[:8]}.csv", old)
        if ledger.table:
            warn(f"{path} had been edited, and is kept as {aside}. Give marks in Formgrader.")
    save_csv(path, list(rows.values()) or [dict.fromkeys(empty)])
    ledger.table = digest(path.read_bytes())
    ledger.save()
    save_csv(book.root / "received" / name, listing(ledger.files, people))
    totals = {
        p.listed: row["total"] for p, row in rows.items() if p.listed and row["total"] is not None
    }
    if roster.rows and (upload := for_platform(roster, book.lab.name, totals, empty["out of"])):
        save_file(book.root / "upload" / name, upload)
    else:
        (book.root / "upload" / name).unlink(missing_ok=True)  # its marks would be out of date
    return list(rows.values())
