"""The marker's copy: the lab's cells, with the student's answers and plots and the tests' results.

It opens in the marker's browser, so nothing of the student's stays in it as HTML or as a link.
"""

import base64
import copy
import re
from collections.abc import Iterator
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from xfkit.course.running.statements import statements
from xfkit.course.running.submissions import Submission
from xfkit.course.sources import role

PICTURES = ("image/png", "image/jpeg")
LONGEST_OUTPUT = 10_000  # characters
ACTIVE = re.compile(r"<(?=[A-Za-z/!?])|\](?=:|\((?!data:image/(?:png|jpeg);))|\\(?=href)")
REMARKS = re.compile(r"""#.*\w|(?s:"{3}.+?"{3}|'{3}.+?'{3})|["'](?:[^\s"']+ +){4}[^"'\n]+""")
ELSEWHERE = "*Nothing was written here, but there are cells or comments that may hold it.*"
NOT_GRADED = "# Another version was graded, and is shown as the answer.\n"


def marked_copy(submission: Submission, faults: dict[int, str]) -> NotebookNode:
    """`faults` has what went wrong in each test cell, or "" if it passed."""
    notebook, theirs = copy.deepcopy(submission.lab.handout), submission.cells
    graded = {i: _graded_cells(submission, i) for i in submission.lab.cells("answer")}
    added = _added(submission, graded)
    for i, cell in enumerate(notebook.cells):
        own = theirs[submission.places[i]] if i in submission.places else None
        if role(cell) == "essay":
            _write_essay(cell, own, added[i - 1], added[i])
        elif role(cell) == "test":
            cell.outputs = [_result(faults[i], submission.slips_under(i, faults))]
        elif graded.get(i):
            cell.source = "\n\n".join(theirs[j].source for j in graded[i])
            cell.outputs = [output for j in graded[i] for output in _outputs(theirs[j])]
        elif own and own.cell_type == cell.cell_type == "code":
            cell.source, cell.outputs = own.source, _outputs(own)
    stray = any(_is_prose(cell) for cells in added.values() for cell in cells)
    stray |= any(_has_remarks(submission, cell) for cell in theirs if _is_code(cell))
    for i in submission.lab.cells("essay"):  # nbgrader would give a blank zero, unread
        blank = notebook.cells[i].source == submission.lab.handout.cells[i].source
        if blank and (stray or added[i - 1] or added[i]):
            notebook.cells[i].source = ELSEWHERE
    cells = list(map(_harmless, added[-1]))
    for i, cell in enumerate(notebook.cells):
        cells += [cell, *map(_harmless, added[i])]
    notebook.cells = cells
    return notebook


def _graded_cells(submission: Submission, place: int) -> list[int]:
    """The student's cells that hold the version of an answer that was graded, and its patches."""
    cells, names = set(), submission.lab.names(place)
    for attempt in submission.graded:
        if tested := names & submission.tested[attempt.place]:
            renamed = any(dict(attempt.answers)[name] != name for name in tested)
            for name in attempt.names if renamed else tested:
                for each in reversed(submission.written[: attempt.until]):
                    if name in each.binds | each.changes and not (renamed and each.imports):
                        cells.add(each.cell)
                    if name in each.binds and (name not in each.uses or "def " in each.source):
                        break
    return sorted(cells)


def _added(submission: Submission, graded: dict[int, list[int]]) -> dict[int, list[NotebookNode]]:
    """What the student wrote that has no cell in the lab, by the cell that it follows."""
    template, shown = submission.lab.handout.cells, {j for each in graded.values() for j in each}
    added: dict[int, list[NotebookNode]] = {i: [] for i in range(-1, len(template))}
    stands_for, last = {j: i for i, j in submission.places.items()}, -1
    defines = {each.cell for each in submission.written if each.binds & submission.names}
    for j, cell in enumerate(submission.cells):
        last = stands_for.get(j, last)
        ours, cell = template[last], copy.copy(cell)
        if j in shown or (j in stands_for and role(ours) == "essay"):
            continue
        if j in stands_for and _is_code(cell) and _is_code(ours):
            displaced = role(ours) == "test" or graded.get(last)
            if not (displaced and (j in defines or _has_remarks(submission, cell))):
                continue
        elif j in stands_for and not _is_code(ours):
            lines = cell.source.splitlines()
            cell.source = "\n".join(line for line in lines if not line or line not in ours.source)
            for line in sorted(ours.source.splitlines(), key=len, reverse=True):
                cell.source = cell.source.replace(line, "", 1)  # leaves what was typed into it
        cell.source = NOT_GRADED * (j in defines) + cell.source
        if cell.source.strip():
            added[last].append(cell)
    return added


def _is_code(cell: NotebookNode) -> bool:
    return cell.cell_type == "code"


def _has_remarks(submission: Submission, cell: NotebookNode) -> bool:
    """A comment, or a sentence in quotes, that is not the lab's own."""
    lab = submission.lab
    ours = "\n".join(each.source for each in (*lab.handout.cells, *lab.source.cells))
    return any(remark not in ours for remark in REMARKS.findall(cell.source))


def _is_prose(cell: NotebookNode) -> bool:
    """Text may be typed into a code cell, as comments or not."""
    return all(each.broken and not each.binds for each in statements([cell]))


def _write_essay(
    essay: NotebookNode, own: NotebookNode | None, *neighbours: list[NotebookNode]
) -> None:
    """Its own cell, and any text that was added just before or after it."""
    before, after = ([cell for cell in cells if _is_prose(cell)] for cells in neighbours)
    parts = [*before, *([own] if own else []), *after]
    for cells in neighbours:
        cells[:] = [cell for cell in cells if not _is_prose(cell)]
    if text := "\n\n".join(_as_text(part).replace(essay.source, "") for part in parts).strip():
        essay.source = text


def _result(fault: str, slips: list[str]) -> NotebookNode:
    if fault:
        return new_output("error", ename="WrongAnswer", evalue=fault, traceback=[fault])
    hint = f" It uses {' and '.join(slips)}: mend that first. It costs nothing here."
    return new_output("stream", text=f"Correct.{hint if slips else ''}\n")


def _harmless(cell: NotebookNode) -> NotebookNode:
    if cell.cell_type == "code":
        return new_code_cell(cell.source, outputs=_outputs(cell))
    return new_markdown_cell(_as_text(cell))


def _as_text(cell: NotebookNode) -> str:
    """A space breaks a tag or a link, and leaves maths and code as they read."""
    text = cell.source
    for name, data in cell.attachments.items() if isinstance(cell.attachments, dict) else ():
        for kind, picture in _pictures(data):  # inline: nbconvert stops at one that it cannot find
            text = text.replace(f"](attachment:{name})", f"](data:{kind};base64,{picture})")
    return ACTIVE.sub(r"\g<0> ", text)


def _outputs(cell: NotebookNode) -> list[NotebookNode]:
    kept = []
    for output in cell.outputs if isinstance(cell.outputs, list) else ():
        try:
            data = output.get("data") or {}
            text = "".join(output.get("text") or data.get("text/plain") or output.get("evalue", ""))
        except (AttributeError, TypeError):
            continue
        if pictures := dict(_pictures(data)):
            kept.append(new_output("display_data", pictures))
        elif text and output.get("name") != "stderr":  # progress bars
            if len(text) > LONGEST_OUTPUT:
                text = text[:LONGEST_OUTPUT] + "\n[The rest is in the notebook that was handed in.]"
            kept.append(new_output("stream", text=text))
    return kept


def _pictures(data: Any) -> Iterator[tuple[str, str]]:
    for kind in PICTURES:
        try:
            yield kind, base64.b64encode(base64.b64decode("".join(data[kind]))).decode()
        except (LookupError, TypeError, ValueError):
            continue
