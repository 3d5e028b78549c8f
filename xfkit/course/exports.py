"""The files in a folder or zip of submissions, and whose the course platform says they are."""

import contextlib
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import IO, Any

from xfkit.errors import InputError

LARGEST = 50 * 2**20  # bytes in one file
MOST_FILES = 20_000
CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini", "__pycache__", "xfkit-runs"}
RECEIPT = re.compile(r".*_attempt_[\d-]+\.txt|index\.html")
PLATFORMS = [  # an `account` is one student's alone, which a name may not be
    r"(?P<name>.+?)_(?P<account>\d+)_assignsubmission_.*",  # Moodle
    r"(?P<account>.+_(?P<name>[^_]+))_attempt_(?P<time>[\d-]{19}).*",  # Blackboard
    r"(?P<account>\d+)-\d+ - (?P<name>.+?) ?- (?P<time>.+?)( - .*)?",  # Brightspace
    r"(?P<name>[^_]*)_(?:LATE_|late_)?(?P<account>\d{2,})_\d{3,}_.+",  # Canvas
]
TIMES = ("%Y-%m-%d-%H-%M-%S", "%b %d, %Y %I%M %p")
NOBODY = re.compile(r"(?i)(late|on.?time|(re)?submissions?|(lab|week|section)[ _-]?\d+)")
DAMAGED = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError)


@dataclass(frozen=True)
class Upload:
    path: str  # within the export
    content: bytes = b""
    problem: str = ""  # why it could not be read
    name: str = ""  # the student's, where the export gives it
    account: str = ""  # on the platform
    time: str = ""  # in ISO form


def uploads(export: Path) -> list[Upload]:
    """Nothing is unpacked onto the disk. A zip that a student handed in is opened too."""
    if not export.exists():
        raise InputError(f"There is no {export}. Give the folder or zip of submissions.")
    found: list[Upload] = []
    for upload in _files(export):
        if len(found) > MOST_FILES:
            raise InputError(f"{export} has over {MOST_FILES:,} files. Is it the right one?")
        found.append(upload)
    found = [each for each in found if not RECEIPT.fullmatch(PurePosixPath(each.path).name)]
    if not found:
        raise InputError(f"{export} has no files in it.")
    paths = [PurePosixPath(each.path).parts for each in found]
    paths = [p for p in paths if len(p) > 1 or p[0].endswith((".ipynb", ".zip"))] or paths
    shared = 0  # folders around the whole export, which are nobody's name
    least = 2 if len(paths) == 1 else 1  # a lone file's own folder may be its owner's
    while all(len(p) > shared + least and p[shared] == paths[0][shared] for p in paths):
        shared += 1
    return [
        replace(file, **_on_platform(file.path) or _by_folder(each.path, shared))
        for each in found
        for file in _opened(each)
    ]


def _on_platform(path: str) -> dict[str, Any]:
    for part in path.split("/"):
        for pattern in PLATFORMS:
            if match := re.fullmatch(pattern, part):
                return match.groupdict() | {"time": _iso(match.groupdict().get("time", ""))}
    return {}


def _by_folder(path: str, shared: int) -> dict[str, Any]:
    folders = path.split("/")[shared:-1]
    return {"name": next((name for name in folders if not NOBODY.fullmatch(name)), "")}


def _iso(time: str) -> str:
    for form in TIMES:
        with contextlib.suppress(ValueError):
            return datetime.strptime(time, form).isoformat()
    return ""


def _files(export: Path) -> Iterator[Upload]:
    if export.is_dir():
        for path in sorted(export.rglob("*")):
            if path.is_file() and _wanted(name := _tidy(path.relative_to(export).as_posix())):
                try:
                    yield _read(name, path.open("rb"))
                except OSError as error:
                    yield Upload(name, problem=f"cannot be read ({error.strerror})")
    elif export.suffix.lower() == ".ipynb":
        yield _read(_tidy(export.name), export.open("rb"))
    else:
        try:
            yield from _members(zipfile.ZipFile(export), "")
        except DAMAGED as error:
            raise InputError(f"{export} is not a whole zip. Download it again.") from error


def _opened(upload: Upload) -> list[Upload]:
    if upload.problem or not upload.path.lower().endswith(".zip"):
        return [upload]
    with contextlib.suppress(*DAMAGED):
        archive = zipfile.ZipFile(io.BytesIO(upload.content))
        if sum(member.file_size for member in archive.infolist()) > 4 * LARGEST:
            return [Upload(upload.path, problem="unpacks to over 200 MB")]
        return list(_members(archive, upload.path + "/")) or [upload]
    return [Upload(upload.path, problem="is a damaged zip")]


def _members(archive: zipfile.ZipFile, prefix: str) -> Iterator[Upload]:
    with archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            name = member.filename
            if not member.flag_bits & 0x800:  # macOS writes UTF-8 without saying so
                with contextlib.suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            name = _tidy(name.replace("\\", "/"))
            if not name.endswith("/") and _wanted(name):
                try:
                    yield _read(prefix + name, archive.open(member))
                except DAMAGED:
                    yield Upload(prefix + name, problem="is damaged, or needs a password")


def _read(name: str, file: IO[bytes]) -> Upload:
    with file:
        content = file.read(LARGEST + 1)
    return (
        Upload(name, content) if len(content) <= LARGEST else Upload(name, problem="is over 50 MB")
    )


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _wanted(name: str) -> bool:
    return not any(part in CLUTTER or re.match(r"\.[^.]", part) for part in name.split("/"))
