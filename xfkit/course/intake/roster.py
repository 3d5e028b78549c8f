"""The class list, as a spreadsheet or a course platform saves it."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from xfkit.decoding import open_text
from xfkit.errors import InputError

LARGEST = 10 * 2**20
DELIMITER = re.compile(r"[,;\t|]")
HEADINGS = {  # of the columns that tell students apart, without spaces or capitals
    "first": "(first|given|fore)name",
    "last": "(last|family|sur)name",
    "name": "(student|full)?name|student|姓名",
    "count": "no|nr|number",  # of the rows, or else an ID
    "id": "(student|sis|user|sisuser|orgdefined|matric|roll|reg)?(id|number|no)(number)?"
    "|identifier|学号",
    "login": "user(name)?|(sis)?login(id)?|email(address)?",
}
NO_STUDENT = re.compile(  # without its digits
    "(class|grand|sub)?(totals?|average|mean|median|sum)(numberof)?(students|enrolled)?"
    "|(numberof)?students|count|gesamt|summe|totale|totaal|итого|合计|总计|合計"
    "|pointspossible|studenttest"  # Canvas's own rows
)


def plain(name: str) -> str:
    """Without case, accents on Latin letters, spaces or punctuation, which platforms drop."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    return "".join(c for c in letters if unicodedata.category(c)[0] in "LNM")


@dataclass(frozen=True, eq=False)
class ListedStudent:
    name: str
    numbers: tuple[str, ...]  # and user names and addresses
    cells: dict[str, str]  # their row, by heading


@dataclass(frozen=True)
class Roster:
    students: list[ListedStudent]
    rows: list[dict[str, str]]  # with those that are no student's
    text: str


def read_roster(path: Path, encoding: str | None = None) -> Roster:
    """A table with a column of names or of IDs, or a plain list with one on each line."""
    if not os.path.isfile(path) or path.stat().st_size > LARGEST:
        raise InputError(f"The roster {path} is not a file of under 10 MB. Give a CSV.")
    with open_text(path, encoding) as file:
        lines = [unicodedata.normalize("NFC", line).replace("\x1a", "") for line in file]
    header, rows = _table(path, lines)
    kinds = _kinds(header, list(rows.values()))
    found = {line: _student(header, kinds, row) for line, row in rows.items()}
    table = [each.cells for each in found.values()]
    found = {line: each for line, each in found.items() if not _is_summary(each, rows[line])}
    _check_columns(path, header, kinds, {line: rows[line] for line in found})
    first: dict[object, ListedStudent] = {}
    for line, each in found.items():
        twin = first.setdefault(each.numbers or line, each)
        if twin.name != each.name:
            raise _unclear(path, line, f"{each.name} has the same ID as {twin.name}. Mend one")
    if not first:
        raise InputError(f"The roster {path} has no students.")
    return Roster(list(first.values()), table, "".join(lines))


def _unclear(path: Path, line: int, why: str) -> InputError:
    return InputError(f"{path}, line {line}: {why}.")


def _kind(heading: str) -> str:
    return next((kind for kind, form in HEADINGS.items() if re.fullmatch(form, plain(heading))), "")


def _table(path: Path, lines: list[str]) -> tuple[list[str], dict[int, list[str]]]:
    """The headings, and the rows by the line on which each begins."""
    known = [sum(bool(_kind(cell)) for cell in DELIMITER.split(line)) for line in lines[:20]]
    top = known.index(max(known)) + 1 if any(known) else 0
    heading = lines[top - 1] if top else "name"
    if not (marks := DELIMITER.findall(heading)):  # a plain list, in which a name may have a comma
        rows = {n: [line.strip().strip('"')] for n, line in enumerate(lines, 1) if n > top}
        for n, (text,) in rows.items():
            if re.search(r"[;\t|]|,.*[,\d@]|[\d@].*,", text):
                raise _unclear(path, n, 'this has columns, so one needs the heading "name" or "id"')
        return [heading.strip()], {n: row for n, row in rows.items() if row != [heading.strip()]}
    (_, header), *records = _records(path, lines, top, max(marks, key=marks.count))
    return header, {line: row for line, row in records if row != header}


def _records(path: Path, lines: list[str], top: int, mark: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[top - 1 :], delimiter=mark, skipinitialspace=True, strict=True)
    line = top
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = top + reader.line_num
    except csv.Error:
        raise _unclear(path, line, "a quote is not closed where its cell ends. Mend it") from None


def _kinds(header: list[str], rows: list[list[str]]) -> list[str]:
    """A column that only counts the rows is nobody's ID."""
    kinds = list(map(_kind, header))
    for i, kind in enumerate(kinds):
        numbers = [row[i].lstrip("0") for row in rows if row[i:] and row[i].isdecimal()]
        counts = numbers == [str(n + 1) for n in range(len(numbers))]
        if kind == "count":
            kinds[i] = "" if counts or "id" in kinds else "id"
        elif kind == "id" and numbers and counts and kinds.count("id") > 1:
            kinds[i] = ""
    return kinds


def _student(header: list[str], kinds: list[str], row: list[str]) -> ListedStudent:
    cells = [(kind, " ".join(cell.split())) for kind, cell in zip(kinds, row, strict=False)]
    own = dict(reversed(cells))
    # Brightspace begins each ID with a #, and a spreadsheet may end one with .0.
    ids = (re.sub(r"^#|\.0$", "", cell) for kind, cell in cells if kind in ("id", "login"))
    numbers = tuple(sorted(filter(None, ids), key=lambda number: "@" in number))
    first, last = own.get("first") or own.get("name", ""), own.get("last", "")
    name = first if last in first.split() else f"{first} {last}".strip()
    if "first" in own and not last:
        name = own.get("name") or first
    whole = dict(zip(header, row + [""] * len(header), strict=False))
    return ListedStudent(name or next(iter(numbers), ""), numbers, whole)


def _is_summary(student: ListedStudent, row: list[str]) -> bool:
    label = next((cell for cell in row if cell), "")
    texts = [student.name] if label in student.name else [student.name, label]  # Sum is a surname
    words = (re.sub(r"\d", "", plain(text)) for text in texts)
    return not plain(student.name) or any(map(NO_STUDENT.fullmatch, words))


def _check_columns(
    path: Path, header: list[str], kinds: list[str], rows: dict[int, list[str]]
) -> None:
    """A stray comma or quote moves cells into other columns, and is still valid CSV."""
    width = max(len(header), min(map(len, rows.values()), default=0))
    for line, row in rows.items():
        if len(row) > width or any(row[len(header) :]):
            why = f"it has {len(row)} cells, and the headings {len(header)}"
            raise _unclear(path, line, f"{why}. Put quotes round a name that has a comma")
    for i in (i for i, kind in enumerate(kinds) if kind):
        column = {line: row[i] for line, row in rows.items() if row[i:] and row[i]}
        coded = sum(bool(re.search(r"[\d@]", cell)) for cell in column.values())
        strict = kinds[i] == "id" or "email" in plain(header[i])
        for line, cell in column.items():
            if "\n" in cell and DELIMITER.search(cell):
                raise _unclear(path, line, "a quote takes in the next row too. Close it")
            moved = cell.istitle() and not re.search(r"[\d@]", cell)
            if strict and moved and 2 * coded >= len(column):
                why = f"{cell!r} is unlike the others under {header[i]!r}"
                raise _unclear(path, line, f"{why}. Put quotes round a name that has a comma")
