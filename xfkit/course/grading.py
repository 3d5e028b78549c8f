"""`xfkit grade`: from a course platform's export to marks and feedback, resumably."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from tqdm import tqdm

from xfkit.course.intake.clues import collect
from xfkit.course.intake.ledger import DECISIONS, Ledger
from xfkit.course.intake.owners import check_student, owners
from xfkit.course.intake.received import ReceivedFile
from xfkit.course.intake.roster import Roster, read_roster
from xfkit.course.marks.folder import Job, MarksFolder
from xfkit.course.marks.tables import report
from xfkit.course.running.autograder import Autograder
from xfkit.course.running.submissions import Submission
from xfkit.course.sources import Lab
from xfkit.errors import MOST_AT_ONCE, InputError, check_count, check_number, check_switch
from xfkit.files import Folder, lock, save_file
from xfkit.version import __version__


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
    check_count("workers", workers, most=MOST_AT_ONCE)
    lab, root = Lab(source), Path(out).expanduser()
    export, listed = (None if p is None else Path(p).expanduser() for p in (submissions, roster))
    _check_apart(root, lab, export, listed)
    last_roster = root / "received" / f"{lab.name}-roster.csv"
    listed = listed or (last_roster if last_roster.exists() else None)
    class_list = read_roster(listed, encoding) if listed else Roster([], [], "")
    arrivals = collect(lab, export) if export else []
    hidden = [path for path in (root, export, listed) if path]
    grader = Autograder(seconds, gigabytes, unconfined, hidden)
    if not (held := lock(root / ".lock")):
        raise InputError(f"Another `xfkit grade` is working in {root}. Wait for it.")
    with held:
        ledger = Ledger(root, lab.name)
        if not (ledger.files or arrivals):
            raise InputError(f"Nothing has been handed in for {lab.name}. Give the submissions.")
        if ledger.rules != (rules := f"{lab.digest} {seconds:g} {gigabytes:g} {__version__}"):
            grader.try_the_solutions(lab)
            ledger.rules = rules
        folder = MarksFolder(root, lab, ledger)
        for file, content in arrivals:
            file = ledger.receive(file, content)
            if export and export.suffix.lower() == ".ipynb" and not file.problem:
                ledger.decide(file.number, "count")  # it was given by itself
        for number, what in decide.items() if isinstance(decide, Mapping) else decide:
            if (what := str(what).strip()) not in DECISIONS:
                check_student(owners(ledger.files, class_list.students), what)
            ledger.decide(number, what)
        if listed:
            save_file(last_roster, class_list.text.encode("utf-8-sig"))
        people = owners(ledger.files, class_list.students)
        _run(folder.make_way(people), grader, folder, workers, progress)
        return report(folder, people, class_list, progress)


def _check_apart(root: Path, lab: Lab, export: Path | None, roster: Path | None) -> None:
    inside = any(p and p.resolve().is_relative_to(root.resolve()) for p in (export, lab.path))
    if inside or (export and root.resolve().is_relative_to(export.resolve())):
        raise InputError(f"Keep {root} apart from the submissions and the source: choose another.")
    ours = [(root / each / f"{lab.name}.csv").resolve() for each in ("", "upload", "received")]
    if roster and roster.resolve() in ours:
        raise InputError(f"The roster {roster} would be written over. Keep it somewhere else.")


def _run(
    jobs: list[Job], grader: Autograder, folder: MarksFolder, workers: int, progress: bool
) -> None:
    def faults(file: ReceivedFile, submission: Submission) -> dict[int, str]:
        if file.rules != folder.ledger.rules:
            return grader.faults(submission)
        submission.at_end = file.at_end  # it counts again, or for someone else
        return {place: file.faults.get(name, "") for place, name in folder.lab.tests.items()}

    pool = ThreadPoolExecutor(workers)
    try:
        started = {pool.submit(faults, *job[1:]): job for job in jobs}
        bar = tqdm(as_completed(started), "grading", len(jobs), leave=False, disable=not progress)
        for future in bar:
            folder.enter(started[future], future.result())
    finally:
        grader.stop.set()
        pool.shutdown(cancel_futures=True)
