"""Marks and comments given by hand. nbgrader has those of the notebook that counts, and the ledger
has those of every notebook, so that they come back with it."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.utils import is_grade, is_solution, is_task

from xfkit.course.collecting import File
from xfkit.course.ledger import Ledger
from xfkit.course.marked import ELSEWHERE, marked_copy
from xfkit.course.sources import Lab, cell_id, role
from xfkit.course.submissions import Submission, Unusable


class HandMarks:
    def __init__(self, root: Path, lab: Lab, ledger: Ledger) -> None:
        self.root, self.lab, self.ledger = root, lab, ledger
        self.database = root.absolute() / "gradebook.db"

    def take_in(self) -> None:
        if not self.database.exists():
            self.ledger.entered.clear()
            return
        with self._opened() as book:
            for key, number in list(self.ledger.entered.items()):
                marks = self.ledger.file(number).by_hand
                try:
                    for record, name in self._fields(book, key):
                        marks.setdefault(record.name, {})[name] = getattr(record, name)
                except MissingEntry:
                    del self.ledger.entered[key]

    def put_back(self, key: str, file: File) -> None:
        with self._opened() as book:
            for record, name in self._fields(book, key):
                if (value := file.by_hand.get(record.name, {}).get(name)) is not None:
                    setattr(record, name, value)
                    if name == "manual_score":
                        record.needs_manual_grade = False
            book.db.commit()

    def keep_only(self, wanted: dict[str, int]) -> None:
        """Take the other notebooks out of nbgrader, and all of them if the lab has other cells now:
        it cannot change the cells of a lab that has submissions."""
        if not self.ledger.entered:
            return
        with self._opened() as book:
            cells = book.find_notebook(self.lab.name, self.lab.name)
            kinds = {"grade": is_grade, "solution": is_solution, "task": is_task, "source": cell_id}
            same = all(
                {each.name for each in getattr(cells, f"{kind}_cells")}
                == {cell_id(cell) for cell in self.lab.handout.cells if is_kind(cell)}
                for kind, is_kind in kinds.items()
            )
            for key, number in list(self.ledger.entered.items()):
                if not same or wanted.get(key) != number:
                    for step in ("feedback", "autograded", "submitted"):
                        shutil.rmtree(self.root / step / key / self.lab.name, ignore_errors=True)
                    book.remove_submission(self.lab.name, key)
                    if not book.find_student(key).submissions:
                        book.remove_student(key)
                    del self.ledger.entered[key]

    def carry_over(self, new: Submission, file: File, others: list[File]) -> None:
        """A mark passes to another version only if the work that it was given for is the same."""
        for other in (each for each in reversed(others) if each is not file and each.by_hand):
            with contextlib.suppress(Unusable):
                old = Submission(self.lab, self.ledger.content(other))
                for cell, _ in _work(old).items() & _work(new).items():
                    marks = file.by_hand.setdefault(cell, {})
                    for name, value in other.by_hand.get(cell, {}).items():
                        marks[name] = value if marks.get(name) is None else marks[name]

    def _opened(self) -> Gradebook:
        return Gradebook(f"sqlite:///{self.database}")

    def _fields(self, book: Gradebook, key: str) -> Iterator[tuple[Any, str]]:
        notebook = book.find_submission_notebook(self.lab.name, self.lab.name, key)
        yield from ((g, name) for g in notebook.grades for name in ("manual_score", "extra_credit"))
        yield from ((comment, "manual_comment") for comment in notebook.comments)


def _work(submission: Submission) -> dict[str, tuple[str, ...]]:
    """For each marked cell: a written answer's text, or all the code so far."""
    cells = marked_copy(submission, dict.fromkeys(submission.lab.cells("test"), "")).cells
    work, everything = {}, tuple(cell.source for cell in cells)
    for i, cell in enumerate(cells):
        if role(cell) == "essay":
            work[str(cell_id(cell))] = everything if ELSEWHERE in cell.source else (cell.source,)
        elif cell_id(cell):
            code = (each.source for each in cells[: i + 1] if role(each) == "answer")
            work[str(cell_id(cell))] = everything if is_task(cell) else tuple(code)
    return work
