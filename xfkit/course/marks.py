"""The table of marks, and the list of the files behind it."""

from typing import Any

from nbgrader.utils import is_grade, is_task
from tqdm import tqdm

from xfkit.course.collecting import File
from xfkit.course.gradebook import Book
from xfkit.course.owners import Person
from xfkit.course.sources import Lab, cell_id
from xfkit.errors import InputError


def empty_row(lab: Lab) -> dict[str, Any]:
    """A mark that is not known is None, and never 0."""
    graded = [cell for cell in lab.source.cells if is_grade(cell) or is_task(cell)]
    names = [str(cell_id(cell)) for cell in graded]
    row: dict[str, Any] = dict.fromkeys(["student", "id", "status", *names, "code", "total"])
    row["out of"] = sum(cell.metadata.nbgrader.points for cell in graded)
    return row | dict.fromkeys(["notes", "feedback", "feedback page", "file", "key"], "")


def table(people: list[Person], book: Book, progress: bool) -> dict[Person, dict[str, Any]]:
    tests, rows = [str(cell_id(cell)) for cell in book.lab.cells("test").values()], {}
    ordered = sorted(people, key=lambda person: person.name.casefold())
    for person in tqdm(ordered, "feedback", leave=False, disable=not progress):
        numbers = person.listed.numbers if person.listed else ()
        number = next(iter(numbers), person.account if person.account.isdigit() else "")
        status = "to be decided" if person.latest else "not graded" if person.files else "missing"
        row = empty_row(book.lab) | {"student": person.name, "id": number, "key": person.key}
        notes = _notes(person, people)
        if file := person.counted:
            marks = book.marks(person.key)
            known = [mark for mark in marks.values() if mark is not None]
            status = "graded" if len(known) == len(marks) else "to be marked"
            row |= marks | {
                "code": sum(marks[name] or 0 for name in tests),
                "total": sum(known) if status == "graded" else None,
                "feedback": "\n".join(f"{test}: {fault}" for test, fault in file.faults.items()),
                "file": file.path,
            }
            try:
                row["feedback page"] = book.feedback(person.key)
            except InputError:
                raise
            except Exception as error:  # one student's text must not cost the class its table
                notes.append(f"The feedback page could not be made: {error!r:.200}.")
        rows[person] = row | {"status": status, "notes": " ".join(dict.fromkeys(notes))}
    return rows


def listing(files: list[File], people: list[Person]) -> list[dict[str, Any]]:
    owners = {file.number: person for person in people for file in person.files}
    return [
        {
            "file": file.number,
            "path": file.path,
            "student": owner.name if (owner := owners.get(file.number)) else "",
            "counts": "yes" if owner and owner.counted is file else "no",
            "decided": "drop"
            if file.dropped
            else f"{file.owner} {'count' * bool(file.chosen)}".strip(),
            "signed": file.signed,
            "time": file.time,
            "marks by hand": _by_hand(file),
            "kept as": "" if file.problem else f"{file.digest}.ipynb",
        }
        for file in files
    ]


def _notes(person: Person, people: list[Person]) -> list[str]:
    notes, counted = [*person.notes], person.counted
    if len(person.latest) > 1:
        choices = " or ".join(f"{file.number}=count" for file in person.latest)
        notes.append(f"Nothing says which is the last. Choose with --decide {choices}.")
    for file in person.files:
        notes += file.old_notes
        if file.problem:
            notes.append(f"{file} {file.problem}.")
        elif file is not counted:
            copy = counted and counted.digest == file.digest
            marks = f", which keeps its marks ({text})" if (text := _by_hand(file)) else ""
            what = "an exact copy" if copy else f"another version{marks}"
            notes.append(f"{file} is {what}, and does not count.")
        if not (file.problem or file.answered):
            notes.append(f"{file} has no code answered. Is it the wrong copy?")
    if counted:
        notes += counted.notes
        others = (p for p in people if p is not person and p.counted)
        if twins := [p.name for p in others if p.latest[0].digest == counted.digest]:
            notes.append(f"The same file was handed in by {', '.join(twins[:3])}.")
    return notes


def _by_hand(file: File) -> str:
    scores = {cell: marks.get("manual_score") for cell, marks in file.by_hand.items()}
    return ", ".join(f"{cell} {score:g}" for cell, score in scores.items() if score is not None)
