"""From an export's files to one notebook for each student, with a word on every other file."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from xfkit.course.exports import Upload, uploads
from xfkit.course.roster import plain
from xfkit.course.sources import Lab
from xfkit.course.submissions import Submission, Unusable


@dataclass
class Entry:
    """All that one student handed in."""

    name: str
    account: str
    usable: list[tuple[Upload, Submission]] = field(default_factory=list)  # the best comes first
    notes: list[str] = field(default_factory=list)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def collect(lab: Lab, export: Path) -> dict[str, Entry]:
    files = [(upload, _opened(lab, upload)) for upload in uploads(export)]
    signed = defaultdict(set)
    for upload, each in files:
        if isinstance(each, Submission) and each.student:
            signed[upload.name].add(plain(each.student))
    entries: dict[str, Entry] = {}
    for upload, each in files:
        # A folder in which several students have signed their work is not a student's.
        given = upload.name if upload.account or len(signed[upload.name]) < 2 else ""
        typed = each.student if isinstance(each, Submission) else ""
        name = given or upload.account or typed or _from_file_name(upload.path, lab)
        key = _key(name, upload.account) if name else _key("", digest(upload.content))
        entry = entries.setdefault(key, Entry(name or upload.path, upload.account))
        if isinstance(each, str):
            entry.notes.append(f"{upload.path} {each}.")
        else:
            entry.usable.append((upload, each))
        if not name:
            entry.notes.append(f"Nothing says whose {upload.path} is.")
    for entry in entries.values():
        entry.usable.sort(key=_merit, reverse=True)
    return entries


def _opened(lab: Lab, upload: Upload) -> Submission | str:
    """The submission, or what is wrong with the file."""
    try:
        return upload.problem or Submission(lab, upload.content)
    except Unusable as error:
        return str(error)


def _merit(pair: tuple[Upload, Submission]) -> tuple[bool, str, int, int]:
    """The last by the platform's time, unless it is blank. Without a time, the fullest."""
    upload, submission = pair
    return submission.answered > 0, upload.time, submission.answered, len(upload.content)


def _from_file_name(path: str, lab: Lab) -> str:
    """What is left of it without the lab's name."""
    stem = PurePosixPath(re.sub(r"(?i)\.zip/.*", ".zip", path)).stem
    title = "[ _-]?".join(map(re.escape, re.findall(r"[A-Za-z]+|\d+", lab.name)))
    rest = re.sub(rf"(?i)copy[ _]of|\(\d+\)|\.ipynb|{title}(-\d+)?", " ", stem)
    return " ".join(rest.replace("_", " ").split()).strip(" -")


def _key(name: str, account: str) -> str:
    """For folders and nbgrader's addresses. The digest keeps names in other scripts apart."""
    readable = re.sub("[^a-z0-9]", "", plain(name))[:24] or "student"
    return f"{readable}-{digest(f'{plain(name) or name} {account}'.encode())[:8]}"
