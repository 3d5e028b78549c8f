"""Open a file as text. Unicode shows itself, and chardet tells the other encodings apart."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from xfkit.errors import InputError

CHUNK = 2**16
EXPANSION = 100  # the most that a gzip may grow, past its first MiB. Text grows 3 to 10 times.
MARKS = {  # UTF-32's first, since it begins like UTF-16's
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
CURE = "Name its encoding with --encoding, or save it as UTF-8."


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """The file as text, unzipped if need be, with every kind of line end read as "\\n".

    `encoding` replaces detection. Unicode files ignore it, so that a folder can hold both kinds.
    """
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown encoding {encoding!r}. Try gb18030, big5, cp1251.") from None
    try:
        chosen = _encoding_of(path, encoding)
        _check_decodes(path, chosen)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None
    if not chosen.startswith("utf-8"):
        print(f"Reading {path} as {chosen}.", file=sys.stderr)
    return io.TextIOWrapper(_open_bytes(path), chosen)


def _open_bytes(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path) if zipped else path.open("rb"))


def _chunks(path: Path) -> Iterator[bytes]:
    most = 2**20 + EXPANSION * path.stat().st_size
    with _open_bytes(path) as file:
        while chunk := file.read(CHUNK):
            if file.tell() > most:
                raise InputError(
                    f"{path} unzips to over {EXPANSION} times its size, which is the limit. "
                    "If it really is text, unzip it first."
                )
            yield chunk


def _encoding_of(path: Path, named: str | None) -> str:
    head = next(_chunks(path), b"")
    for encoding, marks in MARKS.items():
        if head.startswith(marks):
            return encoding
    # The only accent may be on the last line.
    telling = dropwhile(bytes.isascii, _chunks(path))
    sample = b"".join(islice(telling, 3)) or head
    # UTF-16 with no mark, and ISO-2022, can be valid UTF-8 too.
    if _is_utf8(sample, final=len(sample) < 3 * CHUNK) and not re.search(rb"\0|\x1b\$", sample):
        return named if named and sample.isascii() else "utf-8"
    if named:
        return named
    accents = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(_is_utf8, accents)) > len(accents) / 3:
        return "utf-8"  # with stray bytes, whose line will be named. A code page would garble it.

    import chardet  # here, so that `import xfkit` stays light

    # Colab ships 5.2, which misreads a third of the files that 7 reads.
    if [int(part) for part in chardet.__version__.split(".")[:2]] < [7, 1]:
        raise InputError(f"{path} is not UTF-8. {CURE} To detect it: pip install -U chardet")
    if not (found := chardet.detect(sample, prefer_superset=True)["encoding"]):
        raise InputError(f"{path} is a binary file. Give text, plain or gzipped.")
    return codecs.lookup(found).name


def _is_utf8(data: bytes, final: bool = True) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final)
    except UnicodeDecodeError:
        return False
    return True


def _check_decodes(path: Path, encoding: str) -> None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in _chunks(path):
            if "\0" in (text := decoder.decode(chunk)):
                raise InputError(f"{path} is a binary file, or has zero bytes in it. {CURE}")
            line += text.count("\n")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}, is not valid {encoding}. {CURE}") from None
