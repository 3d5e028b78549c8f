"""A student's notebook: read forgivingly, and lined up with the lab, with or without metadata."""

import ast
import builtins
import contextlib
import difflib
import json
import re
from dataclasses import dataclass
from typing import Any

from nbformat import NotebookNode, from_dict

from xfkit.course.running.statements import Statement, needed, parsed, statements
from xfkit.course.sources import Lab, cell_id, role

MOST_CELLS = 2000
ALIKE = 0.6  # the share of its text that a cell must keep, to count as an edit of the lab's
MARKUP = re.compile(r"\A#+ (?=def |class )|^```.*", re.M)  # a heading's, and a fence


class UnusableFile(Exception):
    """Why a file cannot be graded, as the end of a sentence that begins with its name."""


def read_cells(content: bytes) -> list[NotebookNode]:
    """Not through nbformat, which refuses notebooks that Jupyter and Colab open."""
    try:
        cells = json.loads(content)["cells"]  # from bytes, json detects a BOM and UTF-16
        if len(cells) > MOST_CELLS:
            raise UnusableFile(f"has over {MOST_CELLS:,} cells")
        return [_cell(cell) for cell in cells]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cut = b'"cells"' in content[:20_000]
        raise UnusableFile("is a damaged notebook" if cut else "is not a notebook") from None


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


@dataclass(frozen=True)
class Attempt:
    """A run of one of the lab's test cells, after the first `until` of a student's statements."""

    place: int
    until: int
    answers: tuple[tuple[str, str], ...]  # the test's name for each, and the student's expression
    names: frozenset[str]  # in those expressions
    needs: frozenset[int]  # statements
    last: bool  # the two may be alike in all else


class Submission:
    """`places[i]` is the student's cell that stands for the lab's cell i, where there is one.

    All parsing is done here: it is not safe in the threads that grade.
    """

    def __init__(self, lab: Lab, content: bytes) -> None:
        self.lab, self.cells, self.names = lab, read_cells(content), lab.names()
        self.notes: list[str] = []  # for the marker
        stubs = (each.source for each in lab.handed if each.cell in lab.cells("answer"))
        blanks = {source for source in stubs if "NotImplementedError" in source}
        self._find_answers_in_text(blanks)
        everything = statements(self.cells)
        self.written = [each for each in everything if each.source not in blanks]
        self._check_which_lab(everything)
        self.places: dict[int, int] = {}
        self._line_up(everything)
        self.experiments = self._experiments()
        self.tested = {
            place: self.names & {name for s in lab.solutions if s.cell == place for name in s.uses}
            for place in lab.tests
        }
        self.attempts = {place: self._attempts(place) for place in self.tested}
        self.at_end: list[int] = []  # once it is run, the tests that their last attempt settled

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
        return len(self.names & {name for each in self.written for name in each.binds})

    @property
    def graded(self) -> list[Attempt]:
        return [last if i in self.at_end else first for i, (first, last) in self.attempts.items()]

    def slips_under(self, test: int, faults: dict[int, str]) -> list[str]:
        """The other answers that this one uses, and that fail their own tests.

        Not a later one that is blank, or that uses this one: then neither would do any work.
        """
        failed = {
            name
            for place, names in self.tested.items()
            if faults[place]
            and (place < test or (self.attempts[place][1].needs and not self._uses(place, test)))
            for name in names
            if name in self._uses(test, place)
        }
        return sorted(failed - self.tested[test])

    def _uses(self, test: int, other: int) -> set[str]:
        needs = [self.written[i] for attempt in self.attempts[test] for i in attempt.needs]
        return self.tested[other] & {name for each in needs for name in each.uses}

    def _check_which_lab(self, everything: list[Statement]) -> None:
        title = words(self.lab.handout.cells[0].source)
        has_title = any(words(cell.source) == title for cell in self.cells)
        if not (has_title or any(each.binds & self.names for each in everything)):
            heading = next((c.source for c in self.cells if c.source.startswith("# ")), "")
            begins = f' (it begins "{heading.splitlines()[0][2:80]}")' if heading else ""
            raise UnusableFile(f"is not {self.lab.name}{begins}")

    def _experiments(self) -> set[str]:
        """The lab's own code, less what an answer might need unseen: a magic, or an import."""
        answers = self.lab.cells("answer")
        ours = {
            each.source
            for each in (*self.lab.solutions, *self.lab.handed)
            if each.cell not in answers and not re.match(r"get_ipython|from .* \*", each.source)
        }
        used = {name for each in self.written if each.source not in ours for name in each.uses}
        return ours - {each.source for each in self.written if each.imports and each.binds & used}

    def _attempts(self, test: int) -> tuple[Attempt, Attempt]:
        """Where the student last called its check, on whatever they gave it; and at the end."""
        ours = [each for each in self.lab.solutions if each.cell == test and each.uses]
        checks = dict(s.call for s in ours if s.call[1] and not hasattr(builtins, s.call[0]))
        cell = next((self.places[i] for i in sorted(self.places) if i >= test), len(self.cells))
        until = sum(each.cell <= cell for each in self.written)
        plain = {name: name for name in sorted(self.tested[test])}
        given = dict(plain)
        for i, each in enumerate(self.written):
            if each.call[1] and checks.get(each.call[0], "") in plain:
                until, given[checks[each.call[0]]] = i, each.call[1]
                self.experiments.add(each.source)
            elif any(each.source == check.source and check.uses & {*plain} for check in ours):
                until = i

        def attempt(until: int, answers: dict[str, str], last: bool) -> Attempt:
            names = frozenset(n for code in answers.values() for s in parsed(code) for n in s.uses)
            needs = frozenset(needed(self.written, names, until))
            return Attempt(test, until, tuple(answers.items()), names, needs, last)

        renamed = not any(each.binds & {*plain} for each in self.written)
        at_end = attempt(len(self.written), given if renamed else plain, last=True)
        return attempt(until, given, last=False), at_end

    def _find_answers_in_text(self, blanks: set[str]) -> None:
        """One key turns a code cell into Markdown, or into a raw cell."""
        made = {n for s in statements(self.cells) if s.source not in blanks for n in s.binds}
        ours = {words(cell.source) for cell in self.lab.handout.cells}
        ids = {cell_id(cell) for cell in self.lab.cells("answer").values()}
        for cell in self.cells:
            if cell.cell_type == "code" or words(cell.source) in ours:
                continue
            found = [s for s in parsed(MARKUP.sub("", cell.source)) if s.source not in blanks]
            names = self.names & {name for each in found for name in each.binds}
            where = f"A text cell has an answer to {', '.join(sorted(names))}"
            if names - made and not found[0].broken:
                cell.cell_type, cell.source = "code", MARKUP.sub("", cell.source)
                self.notes.append(f"{where}. It was graded as code.")
            elif names - made or (names and cell_id(cell) in ids):
                self.notes.append(f"{where}, and was not graded. Look at it.")

    def _line_up(self, everything: list[Statement]) -> None:
        """By the surest sign first: the metadata, an answer's name, the text, a similar text."""
        template = self.lab.handout.cells
        for i, ours in enumerate(template):
            if cell_id(ours):
                self._claim(i, [j for j, c in enumerate(self.cells) if cell_id(c) == cell_id(ours)])
        for i in self.lab.cells("answer"):
            names = self.lab.names(i)
            self._claim(i, [each.cell for each in everything if each.binds & names])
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
