"""The files in a folder or zip of submissions."""

import contextlib
import io
import itertools
import re
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from xfkit.errors import InputError

LARGEST = 50 * 2**20  # bytes in one file
MOST_FILES = 20_000
CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini", "__pycache__", "xfkit-runs"}
DAMAGED = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError)


@dataclass(frozen=True)
class ExportedFile:
    path: str  # within the export
    content: bytes = b""
    problem: str = ""  # why it could not be read
    packed: float = 0  # the date that the archive gives it, in seconds


def read_export(export: Path) -> list[ExportedFile]:
    """Nothing is unpacked onto the disk. A zip that a student handed in is opened too."""
    if not export.exists():
        raise InputError(f"There is no {export}. Give the folder or zip of submissions.")
    files = (file for each in _files(export) for file in _opened(each))
    if len(found := list(itertools.islice(files, MOST_FILES + 1))) > MOST_FILES:
        raise InputError(f"{export} has over {MOST_FILES:,} files. Is it the right one?")
    if not found:
        raise InputError(f"{export} has no files in it.")
    return found


def _files(export: Path) -> Iterator[ExportedFile]:
    if export.is_dir():
        for path in sorted(export.rglob("*")):
            if path.is_file() and _wanted(name := _tidy(path.relative_to(export).as_posix())):
                # As in a student's repository. It could have a solution graded, and shown to them.
                if "/" in name and not path.resolve().is_relative_to(export.resolve()):
                    yield ExportedFile(name, problem="is a link to a file outside the export")
                    continue
                try:
                    yield _read(name, path.open("rb"))
                except OSError as error:
                    yield ExportedFile(name, problem=f"cannot be read ({error.strerror})")
    elif export.suffix.lower() == ".ipynb":
        try:
            yield _read(_tidy(export.name), export.open("rb"))
        except OSError as error:
            raise InputError(f"Cannot read {export}: {error.strerror}.") from error
    else:
        try:
            yield from _members(zipfile.ZipFile(export), "")
        except DAMAGED as error:
            raise InputError(f"{export} is not a whole zip. Download it again.") from error


def _opened(file: ExportedFile) -> list[ExportedFile]:
    if file.problem or not file.path.lower().endswith(".zip"):
        return [file]
    with contextlib.suppress(*DAMAGED):
        archive = zipfile.ZipFile(io.BytesIO(file.content))
        if sum(member.file_size for member in archive.infolist()) > 4 * LARGEST:
            return [ExportedFile(file.path, problem="unpacks to over 200 MB")]
        return list(_members(archive, file.path + "/")) or [file]
    return [ExportedFile(file.path, problem="is a damaged zip")]


def _members(archive: zipfile.ZipFile, prefix: str) -> Iterator[ExportedFile]:
    with archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            name = member.filename
            if not member.flag_bits & 0x800:  # macOS writes UTF-8 without saying so
                with contextlib.suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            name = _tidy(name.replace("\\", "/"))
            if not name.endswith("/") and _wanted(name):
                dated = member.date_time[0] > 1980  # a zip's earliest year stands for no date
                packed = time.mktime((*member.date_time, 0, 0, 0)) if dated else 0
                try:
                    yield replace(_read(prefix + name, archive.open(member)), packed=packed)
                except DAMAGED:
                    yield ExportedFile(prefix + name, problem="is damaged, or needs a password")


def _read(name: str, file: IO[bytes]) -> ExportedFile:
    with file:
        content = file.read(LARGEST + 1)
    if len(content) > LARGEST:
        return ExportedFile(name, problem="is over 50 MB")
    return ExportedFile(name, content)


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _wanted(name: str) -> bool:
    return not any(part in CLUTTER or re.match(r"\.[^.]", part) for part in name.split("/"))
