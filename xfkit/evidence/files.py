"""Results as single files, for other programs to open."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from xfkit.errors import InputError
from xfkit.training.folders import Folder, write_files


def save_file(path: Folder, content: bytes) -> None:
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give the name of a file.")
    write_files(file.parent, {file.name: content})


def save_csv(path: Folder, rows: Sequence[Mapping[str, object]]) -> None:
    table = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    table.writeheader()
    table.writerows({column: _as_text(cell) for column, cell in row.items()} for row in rows)
    save_file(path, text.getvalue().encode("utf-8-sig", "replace"))  # the mark tells Excel


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
