"""The class list, as a spreadsheet or a course platform saves it, and who on it is whom."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from xfkit.data.encodings import open_text
from xfkit.errors import InputError

LARGEST = 10 * 2**20
HEADINGS = {  # of the columns that tell students apart, without spaces or capitals
    "first": "(first|given|fore)name",
    "last": "(last|family|sur)name",
    "name": "(student|full)?name|student|姓名",
    "number": r"(student|sis|user|sisuser|sislogin|login|orgdefined)?(id|number|no)(number)?"
    "|user(name)?|login|email(address)?|identifier|学号",
}


def plain(name: str) -> str:
    """Without case, accents on Latin letters, spaces or punctuation, which platforms drop."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(c for c in re.sub("[\u0300-\u036f]", "", letters) if _is_letter(c))


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM"


@dataclass(frozen=True, eq=False)
class Student:
    name: str
    names: frozenset[str]  # each way that it may be spelt
    numbers: tuple[str, ...]  # and user names and addresses


def read_roster(path: Path, encoding: str | None = None) -> list[Student]:
    """A table with a column of names or of IDs, or a plain list with one on each line."""
    if not path.is_file() or path.stat().st_size > LARGEST:
        raise InputError(f"The roster {path} is not a file of under 10 MB. Give a CSV.")
    with open_text(path, encoding) as file:
        lines = [kept for line in file if (kept := line.replace("\x1a", "")).strip()]
    try:
        tables = [list(csv.reader(lines, delimiter=d, skipinitialspace=True)) for d in ",;\t|"]
    except csv.Error as error:
        raise InputError(f"{path}: {error}. Check its quotes.") from None
    headed = [rows[top:] for rows in tables for top in range(min(10, len(rows)))]
    header, *rows = max(headed, key=lambda rows: sum(map(bool, _kinds(rows[0]))), default=[[]])
    if not any(kinds := _kinds(header)):
        if any(line.count(mark) > (mark == ",") for line in lines for mark in ",;\t|"):
            raise InputError(f'{path} needs a column with the heading "name" or "id".')
        header, kinds, rows = [], ["name"], [[line.strip().strip('"')] for line in lines]
    elif len(header) == 1:
        rows = [[", ".join(row)] for row in rows]
    found = (_student(kinds, row) for row in rows if row != header)
    if not (students := [each for each in found if plain(each.name) not in ("", "pointspossible")]):
        raise InputError(f"The roster {path} has no students.")
    return students


def find(roster: list[Student], name: str, account: str, typed: str) -> list[Student]:
    """Those who fit. A platform's number comes last, since it may not be the roster's kind."""

    def with_id(students: list[Student], clue: str) -> list[Student]:
        return [s for s in students if clue and any(clue in _id_forms(n) for n in s.numbers)]

    for clue in map(plain, (name, typed)):
        if fits := with_id(roster, clue) or [s for s in roster if clue in s.names]:
            return with_id(fits, account) or fits
    return with_id(roster, account) if len(account) > 3 else []  # a short one may be a row's


def spellings(name: str) -> frozenset[str]:
    parts = name.replace(",", " ").split()  # the family name may come first or last
    return frozenset(plain("".join(parts[i:] + parts[:i])) for i in range(len(parts))) - {""}


def _id_forms(number: str) -> tuple[str, str]:
    return plain(number).removeprefix("participant"), plain(number.partition("@")[0])


def _kinds(header: list[str]) -> list[str]:
    return [
        next((kind for kind, form in HEADINGS.items() if re.fullmatch(form, plain(cell))), "")
        for cell in header
    ]


def _student(kinds: list[str], row: list[str]) -> Student:
    cells = [(kind, " ".join(cell.split())) for kind, cell in zip(kinds, row, strict=False)]
    own = dict(reversed(cells))
    numbers = tuple(cell for kind, cell in cells if kind == "number" and cell)
    first, last = own.get("first") or own.get("name", ""), own.get("last", "")
    name = first if last in first.split() else f"{first} {last}".strip()
    if "first" in own and not last:
        name = own.get("name") or first
    return Student(name or next(iter(numbers), ""), spellings(name), numbers)
