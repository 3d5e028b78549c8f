"""The texts in files of records: JSON Lines, and tables as spreadsheets save them."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from xfkit.errors import InputError, warn

USUAL_FIELDS = ("text", "content", "body", "document")
LOOKAHEAD = 50  # records that are read before the field is chosen
LONGEST_RECORD = 2**26  # characters: a record, unlike a plain file, is held in memory whole
SEPARATORS = "\t;,|"
NO_CELLS = re.compile(rf'(sep=)?[{SEPARATORS}"\s]*')  # "sep=;" is a hint to Excel
QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
SENTENCE = re.compile(r"( \S+){4}|.{40}|[\n。，]")  # rather than a heading
SURROGATE = re.compile("[\ud800-\udfff]")  # half a character, which JSON can escape

Records = Iterator[tuple[int, dict[str, Any]]]  # each with the line on which it starts


def record_texts(file: TextIO, name: str, suffix: str, field: str | None) -> Iterator[str]:
    """The text of each record. A warning names the lines whose text is missing or broken."""
    records = FORMATS[suffix](file, name, field)
    if not (first := list(islice(records, LOOKAHEAD))):
        return
    chosen = _choose_field([record for _, record in first], name, field)
    skipped = []
    for line, record in chain(first, records):
        if not isinstance(text := record.get(chosen), str | None):
            raise InputError(f"{name}, line {line}: {chosen!r} is not text. Name it with --field.")
        if chosen not in record and FORMATS[suffix] is _json_records:
            raise InputError(f"{name}, line {line}, has no field {chosen!r}. Mend or remove it.")
        if chosen not in record or SURROGATE.search(text or ""):
            skipped.append(line)
        elif text:
            yield text
    if skipped:
        lines = ", ".join(f"line {line}" for line in skipped[:10]) + ", ..." * (len(skipped) > 10)
        warn(
            f"Skipped {len(skipped):,} of the records in {name}, whose {chosen!r} is missing or "
            f"has half a character: {lines}"
        )


def _lines(file: TextIO, name: str) -> Iterator[str]:
    file.seek(0)
    while line := file.readline(LONGEST_RECORD):
        if len(line) == LONGEST_RECORD:
            raise InputError(f"{name} has a line of over {LONGEST_RECORD:,} characters. Split it.")
        yield line.lstrip("\ufeff").rstrip("\x1a")  # files joined end to end keep their marks


def _json_records(file: TextIO, name: str, field: str | None) -> Records:
    for number, line in enumerate(_lines(file, name), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except RecursionError:
            raise InputError(f"{name}, line {number}, is nested too deeply. Remove it.") from None
        except ValueError:
            record = None
        if not isinstance(record, dict | str):
            raise InputError(
                f"{name}, line {number}, is not a JSON object. JSON Lines has one on each line."
            )
        yield number, {"text": record} if isinstance(record, str) else record


def _table_records(file: TextIO, name: str, field: str | None) -> Records:
    top, headings = _headings(list(islice(_lines(file, name), LOOKAHEAD)), field)
    if top:
        print(f"Reading {name} from its headings on line {top + 1}.", file=sys.stderr)
    separator = max(SEPARATORS, key=QUOTED.sub("", headings).count)
    if separator not in headings and not name.lower().endswith((".tsv", ".tsv.gz")):
        separator = "\0"  # one column, whose commas are text

    def lines() -> Iterator[str]:
        return islice(_lines(file, name), top, None)

    # Tab-separated text often has no quoting. Where every line is a whole row, quotes are text.
    tabs = headings.count("\t")
    bare = separator == "\t" and all(s.count("\t") == tabs for s in lines() if s.strip())
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    quoting: Any = csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL
    rows = csv.reader(
        lines(), delimiter=separator, quoting=quoting, skipinitialspace=not bare, strict=True
    )
    header: list[str] = []
    line = top + 1
    try:
        for row in rows:
            row = list(map(_unquoted, row)) if bare else row
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("a quoted cell takes in other rows")
            if not header:
                header = _checked_header(row, name, field)
            elif any(map(str.strip, row[len(header) :])):
                raise InputError(
                    f"{name}, line {line}, has {len(row)} cells under {len(header)} headings. "
                    f"Put text that contains {separator!r} in double quotes."
                )
            elif any(map(str.strip, row)) and row != header:  # joined files repeat the header
                yield line, dict(zip(header, row, strict=False))
            line = top + rows.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: {error}. Check its quotes: a cell that opens with one must "
            "close with one, and those inside it are doubled."
        ) from None


def _headings(lines: list[str], field: str | None) -> tuple[int, str]:
    """The first line; or the one that names the text, if only titles of one cell are above it."""
    filled = [(at, line) for at, line in enumerate(lines) if not NO_CELLS.fullmatch(line)]
    for at, line in filled[:10]:
        cells = [cell.strip(' "\n') for cell in re.split(f"[{SEPARATORS}]", line)]
        if _named(cells, field) is not None:
            return at, line
        if sum(map(bool, cells)) > 1:
            break
    return filled[0] if filled else (len(lines), "")


def _checked_header(row: list[str], name: str, field: str | None) -> list[str]:
    named = _named(row, field)
    if named is None and (not any(row[1:]) or (not field and any(map(SENTENCE.search, row)))):
        raise InputError(
            f"{name} starts with {max(row, key=len)[:40]!r}, which may be a heading, a title or "
            "text. Start it with the columns' headings, and name the text's with --field."
        )
    for heading in filter(None, [named] if named else row):
        if row.count(heading) > 1:
            raise InputError(f"{name} has two columns named {heading!r}. Rename one.")
    return row


def _unquoted(cell: str) -> str:
    return whole[1].replace('""', '"') if (whole := QUOTED.fullmatch(cell)) else cell


def _named(keys: list[str], field: str | None) -> str | None:
    """The key that is `field` or, with none given, a usual name for text."""
    wanted = [field.strip().casefold()] if field else USUAL_FIELDS
    return next((key for each in wanted for key in keys if key.strip().casefold() == each), None)


def _choose_field(records: list[dict[str, Any]], name: str, field: str | None) -> str:
    """The named field; or one with a usual name; or one that is by far the longest."""
    # Dates and identifiers can be long too, but are mostly not letters.
    letters = {key: 0 for record in records for key in record}
    for key, value in chain.from_iterable(record.items() for record in records):
        letters[key] += sum(map(str.isalpha, value)) if isinstance(value, str) else 0
    named, longest = _named(list(letters), field), max(letters, key=letters.__getitem__, default="")
    most, least = letters.get(longest, 0), 15 * len(records)  # under which it may be a label
    stands_out = most > max(3 * (sum(letters.values()) - most), least)
    if named is not None and (field or not stands_out or letters[named] > least):
        return named
    if named is None and stands_out and not field:
        if not longest:
            raise InputError(f"The text in {name} has no heading. Put one row of headings first.")
        print(f"Reading the field {longest!r} of {name}.", file=sys.stderr)
        return longest
    problem = f"has no field {field!r}" if field else "has no field that is clearly the text"
    if named is not None:
        problem = f"has a field {named!r}, but far more text in {longest!r}"
    listed = ", ".join(repr(key[:30]) for key in islice(letters, 12))
    raise InputError(f"{name} {problem}. Name one of {listed} with --field.")


FORMATS: dict[str, Callable[[TextIO, str, str | None], Records]] = {
    ".jsonl": _json_records,
    ".ndjson": _json_records,
    ".csv": _table_records,
    ".tsv": _table_records,
}
