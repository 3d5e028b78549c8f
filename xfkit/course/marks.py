"""What is known of each student between one grading and the next, and the table of marks."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from nbgrader.utils import is_grade, is_task
from tqdm import tqdm

from xfkit.course.collecting import Entry
from xfkit.course.gradebook import Book
from xfkit.course.roster import Student, find, plain, spellings
from xfkit.course.sources import cell_id, role
from xfkit.errors import InputError
from xfkit.training.folders import read_versioned, versioned, write_files

FORMAT_VERSION = 1


@dataclass
class Standing:
    name: str
    account: str
    typed: str = ""  # the name in the notebook
    file: str = ""  # the one that was graded, if any was
    time: str = ""  # when it was handed in, if the platform says
    rules: str = ""  # under which it was graded
    seen: list[str] = field(default_factory=list)  # digests of their notebooks, the graded last
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, *notes: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))


class Ledger:
    """The marks themselves are in nbgrader's gradebook."""

    def __init__(self, root: Path, lab: str) -> None:
        self.path = root / "ledgers" / f"{lab}.json"
        kept = read_versioned(self.path, "ledger", FORMAT_VERSION) if self.path.exists() else {}
        self.rules: str = kept.get("rules", "")
        self.students = {key: Standing(**each) for key, each in kept.get("students", {}).items()}

    def key_of(self, key: str, entry: Entry, others: Collection[str]) -> str:
        """Work that comes by mail is the same student's as that which came by the platform."""
        names = spellings(entry.name).union(*(spellings(s.student) for _, s in entry.usable))
        same = [
            known
            for known, old in self.students.items()
            if known not in others and not (old.account and entry.account)
            if names & {plain(old.name), plain(old.typed)} and not old.name.endswith(".ipynb")
        ]
        return same[0] if key not in self.students and len(same) == 1 else key

    def save(self) -> None:
        students = {key: asdict(each) for key, each in self.students.items()}
        content = versioned("ledger", FORMAT_VERSION, {"rules": self.rules, "students": students})
        write_files(self.path.parent, {self.path.name: content})


def table(
    ledger: Ledger, book: Book, roster: list[Student] | None, progress: bool
) -> list[dict[str, Any]]:
    """A row for each student. A mark that is not known is None, and never 0."""
    graded = [cell for cell in book.lab.source.cells if is_grade(cell) or is_task(cell)]
    cells = {str(cell_id(cell)): cell for cell in graded}
    tests = [name for name, cell in cells.items() if role(cell) == "test"]
    empty: dict[str, Any] = dict.fromkeys(["student", "id", "status", *cells, "code", "total"])
    empty["out of"] = sum(cell.metadata.nbgrader.points for cell in graded)
    empty |= dict.fromkeys(["notes", "feedback", "feedback page", "file", "key"], "")
    rows, heard = [], list[Student]()
    for key, own in tqdm(ledger.students.items(), "feedback", leave=False, disable=not progress):
        number = own.account if own.account.isdigit() else ""
        row = empty | {"student": own.name, "id": number, "status": "not graded", "key": key}
        notes = list(own.notes)
        if roster is not None:
            fits = find(roster, own.name, own.account, own.typed)
            if len(fits) != 1:
                notes.append(
                    "Several on the roster fit this name." if fits else "Not on the roster."
                )
            else:
                notes += ["This student has another row."] * (fits[0] in heard)
                row |= {"student": fits[0].name, "id": next(iter(fits[0].numbers), number)}
                heard += fits
        if own.file:
            marks = book.marks(key)
            known = [mark for mark in marks.values() if mark is not None]
            row |= marks | {
                "status": "graded" if len(known) == len(marks) else "to be marked",
                "code": sum(marks[name] or 0 for name in tests),
                "total": sum(known) if len(known) == len(marks) else None,
                "feedback": "\n".join(f"{test}: {fault}" for test, fault in own.faults.items()),
                "file": own.file,
            }
            try:
                row["feedback page"] = book.feedback(key)
            except InputError:
                raise
            except Exception as error:  # one student's text must not cost the class its table
                notes.append(f"The feedback page could not be made: {error!r:.200}.")
            others = (o for o in ledger.students.values() if o.file and o is not own)
            if twins := [o.name for o in others if o.seen[-1] == own.seen[-1]]:
                notes.append(f"The same file was handed in by {', '.join(twins[:3])}.")
        rows.append(row | {"notes": " ".join(notes)})
    for student in roster or []:
        if student not in heard:
            number = next(iter(student.numbers), "")
            rows.append(empty | {"student": student.name, "id": number, "status": "missing"})
    return sorted(rows, key=lambda row: row["student"].casefold())
