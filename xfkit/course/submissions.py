"""A student's notebook: read forgivingly, and lined up with the lab, with or without metadata."""

import ast
import contextlib
import difflib
import json
from typing import Any

from nbformat import NotebookNode, from_dict

from xfkit.course.answers import needed, statements
from xfkit.course.sources import Lab, cell_id, role

MOST_CELLS = 2000
ALIKE = 0.6  # the share of its text that a cell must keep, to count as an edit of the lab's


class Unusable(Exception):
    """Why a file cannot be graded, as the end of a sentence that begins with its name."""


def read_cells(content: bytes) -> list[NotebookNode]:
    """Not through nbformat, which refuses notebooks that Jupyter and Colab open."""
    try:
        cells = json.loads(content)["cells"]  # from bytes, json detects a BOM and UTF-16
        if len(cells) > MOST_CELLS:
            raise Unusable(f"has over {MOST_CELLS:,} cells")
        return [_cell(cell) for cell in cells]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cut = b'"cells"' in content[:20_000]
        raise Unusable("is a damaged notebook" if cut else "is not a notebook") from None


def _cell(cell: dict[str, Any]) -> NotebookNode:
    source = "".join(cell.get("source") or "").replace("\r\n", "\n")
    name = ((cell.get("metadata") or {}).get("nbgrader") or {}).get("grade_id")
    return from_dict(
        {
            "cell_type": "code" if cell["cell_type"] == "code" else "markdown",
            "source": source.encode(errors="replace").decode(),
            "metadata": {"nbgrader": {"grade_id": name}},
            "outputs": cell.get("outputs") or [],
            "attachments": cell.get("attachments") or {},
        }
    )


def words(text: str) -> str:
    return " ".join(text.split())


class Submission:
    """`places[i]` is the student's cell that stands for the lab's cell i, where there is one."""

    def __init__(self, lab: Lab, content: bytes) -> None:
        self.lab, self.cells = lab, read_cells(content)
        everything = statements(self.cells)
        stubs = statements([lab.handout.cells[i] for i in lab.cells("answer")])
        blanks = {each.source for each in stubs if "NotImplementedError" in each.source}
        self.written = [each for each in everything if each.source not in blanks]
        title = words(lab.handout.cells[0].source)
        has_title = any(words(cell.source) == title for cell in self.cells)
        if not (has_title or any(each.binds & lab.names() for each in everything)):
            heading = next((c.source for c in self.cells if c.source.startswith("# ")), "")
            begins = f' (it begins "{heading.splitlines()[0][2:80]}")' if heading else ""
            raise Unusable(f"is not {lab.name}{begins}")
        self.places: dict[int, int] = {}
        self.notes: list[str] = []  # for the marker
        self._line_up()
        # Not left to the grading threads: neither parsing nor hushing warnings is safe in them.
        self.code = {place: self._code_for(place) for place in lab.cells("test")}

    @property
    def student(self) -> str:
        """The name that is typed into the notebook."""
        for each in reversed(self.written):
            if each.binds == {"STUDENT"}:
                with contextlib.suppress(ValueError, SyntaxError):
                    return words(str(ast.literal_eval(each.source.partition("=")[2].strip())))[:100]
        return ""

    @property
    def answered(self) -> int:
        return len(self.lab.names() & {name for each in self.written for name in each.binds})

    def _code_for(self, test: int) -> dict[str, Any]:
        """The answers that one of the lab's test cells calls for, and the code that makes them.

        They are taken as they stood when the student last ran that check.
        """
        used = {name for each in statements([self.lab.source.cells[test]]) for name in each.uses}
        names = sorted(used & self.lab.names())
        until = next((self.places[i] for i in sorted(self.places) if i >= test), len(self.cells))
        calls = {each.source for each in statements([self.lab.handout.cells[test]]) if each.uses}
        until = max([until, *(each.cell for each in self.written if each.source in calls)])
        return {"names": names, "code": [s.source for s in needed(self.written, names, until)]}

    def _line_up(self) -> None:
        """By the surest sign first: an answer's name, the metadata, the text, a similar text."""
        template = self.lab.handout.cells
        for i in self.lab.cells("answer"):
            names = self.lab.names(i)
            self._claim(i, [s.cell for s in reversed(self.written) if s.binds & names])
        for i, ours in enumerate(template):
            if cell_id(ours):
                self._claim(i, [j for j, c in enumerate(self.cells) if cell_id(c) == cell_id(ours)])
        fixed = {i: cell for i, cell in enumerate(template) if role(cell) != "essay"}
        texts = [words(cell.source) for cell in self.cells]
        for i, ours in fixed.items():
            self._claim(i, [j for j, text in enumerate(texts) if text == words(ours.source)])
        for i, ours in fixed.items():
            if i not in self.places:
                likeness = {
                    j: _likeness(ours.source, cell.source)
                    for j, cell in enumerate(self.cells)
                    if cell.cell_type == ours.cell_type and j not in self.places.values()
                }
                ranked = sorted(likeness, key=likeness.__getitem__, reverse=True)
                self._claim(i, [j for j in ranked if likeness[j] > ALIKE])

    def _claim(self, place: int, candidates: list[int]) -> None:
        free = [j for j in candidates if j not in self.places.values()]
        if free and place not in self.places:
            self.places[place] = free[0]


def _likeness(ours: str, theirs: str) -> float:
    """The share of our words that are still there, in order."""
    wanted = ours.split()
    blocks = difflib.SequenceMatcher(None, wanted, theirs.split()[:2000]).get_matching_blocks()
    return sum(block.size for block in blocks) / max(1, len(wanted))
