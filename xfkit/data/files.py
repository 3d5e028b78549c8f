"""Read a file or a folder of the reader's own into one scratch file of clean UTF-8."""

import hashlib
import os
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from io import BufferedRandom
from pathlib import Path
from typing import TextIO

from xfkit.data.records import FORMATS, record_texts
from xfkit.decoding import CHUNK, open_text
from xfkit.errors import InputError, warn

PLAIN = re.compile(
    r"\.(txt|text|md|markdown|rst|tex|org|adoc|py|pyi|c|h|cc|cpp|hpp|cu|cs|java|kt|scala|go|rs|"
    r"swift|js|jsx|ts|tsx|rb|php|pl|lua|r|jl|m|hs|ml|lisp|clj|ex|erl|dart|f90|sh|sql|html|css)"
)
BLANK = " \t\n\x1a"  # the last is the end-of-file mark of old Windows tools


class Spool:
    """Documents end to end in a scratch file, so that memory does not grow with the text."""

    def __init__(self, file: BufferedRandom) -> None:
        self.file = file
        self.ends = array("q")  # the offset after each document

    @property
    def size(self) -> int:
        return self.ends[-1] if self.ends else 0

    def add(self, pieces: Iterable[str]) -> None:
        """One document, without blank ends. An empty one is dropped."""
        start = end = self.size
        for piece in pieces:
            piece = piece.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
            piece = unicodedata.normalize("NFC", piece.lstrip(BLANK) if end == start else piece)
            self.file.write(piece.encode())
            if kept := len(piece.rstrip(BLANK)):
                end = self.file.tell() - (len(piece) - kept)
        if end > start:
            self.ends.append(end)
        if self.file.tell() != end:
            self.file.seek(end)

    def keep_first(self, documents: int) -> None:
        del self.ends[documents:]
        self.file.seek(self.size)

    def digest(self) -> bytes:
        self.file.truncate(self.size)
        self.file.seek(0)
        return hashlib.file_digest(self.file, "sha256").digest() + self.ends.tobytes()

    def spans(self) -> Iterator[tuple[int, int]]:
        start = 0
        for end in self.ends:
            yield start, end
            start = end

    def boundary(self, offset: int) -> int:
        """The next offset that cuts no character, and no word if a space is near."""
        self.file.seek(offset)
        ahead = self.file.read(64)
        cut = re.search(rb"(?<=\S) ", ahead) or re.search(rb"[^\x80-\xbf]", ahead)
        return offset + (cut.start() if cut else len(ahead))

    def read(self, start: int, end: int) -> Iterator[str]:
        while start < end:
            stop = end if end - start <= CHUNK else min(end, self.boundary(start + CHUNK))
            self.file.seek(start)
            yield self.file.read(stop - start).decode()
            start = stop


def read_into(spool: Spool, path: Path, field: str | None, encoding: str | None) -> None:
    """Add the documents under `path`. What a folder holds besides is skipped, with a warning."""
    if not os.path.isdir(path):
        _read_file(spool, path, field, encoding)
        return
    problems, passed_over = [], []
    for file in _walk(path):
        readable = _suffix(file) in FORMATS or PLAIN.fullmatch(_suffix(file))
        if file.name.startswith(".") or not readable or os.path.isdir(file):
            passed_over.append(file.relative_to(path).as_posix())
            continue
        before = len(spool.ends)
        try:
            _read_file(spool, file, field, encoding)
        except InputError as problem:
            spool.keep_first(before)
            problems.append(str(problem))
    if not spool.ends:
        cause = problems[0] if problems else "It reads .txt, .md, source code, .jsonl and .csv."
        raise InputError(f"xfkit found no text to read in {path}. {cause}")
    for message in problems[:20]:
        warn(f"Skipped a file: {message}")
    if problems[20:]:
        warn(f"Skipped {len(problems[20:]):,} more files that could not be read.")
    if passed_over:
        names = ", ".join(passed_over[:20]) + (", ..." if passed_over[20:] else "")
        warn(f"Skipped {len(passed_over):,} hidden, locked, linked or non-text in {path}: {names}")


def _walk(folder: Path) -> Iterator[Path]:
    """Everything in it, in one order on every system. Hidden and linked folders stay shut."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    for entry in entries:
        shut = entry.name.startswith(".") or not os.access(entry, os.R_OK | os.X_OK)
        if not shut and entry.is_dir(follow_symlinks=False):
            yield from _walk(Path(entry))
        else:
            yield Path(entry)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(spool: Spool, path: Path, field: str | None, encoding: str | None) -> None:
    if os.path.exists(path) and not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the text to one first.")
    before = len(spool.ends)
    with open_text(path, encoding) as file:
        if _suffix(path) in FORMATS:
            for text in record_texts(file, str(path), _suffix(path), field):
                spool.add([text])
        else:
            spool.add(_pieces(file))
    if len(spool.ends) == before:
        raise InputError(f"{path} is empty: it has no text.")


def _pieces(file: TextIO) -> Iterator[str]:
    """Cut before the last few characters, where no accent is parted from its letter."""
    held = ""
    while chunk := file.read(CHUNK):
        text = unicodedata.normalize("NFC", held + chunk)
        yield text[:-8]
        held = text[-8:]
    yield held
