"""From an export's files to one notebook for each student, with a word on every other file."""

import hashlib
import re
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
    number: str
    usable: list[tuple[Upload, Submission]] = field(default_factory=list)  # the best comes first
    notes: list[str] = field(default_factory=list)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def collect(lab: Lab, export: Path) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for upload in uploads(export):
        submission, problem = None, upload.problem
        try:
            submission = None if problem else Submission(lab, upload.content)
        except Unusable as error:
            problem = str(error)
        typed = submission.student if submission else ""
        name = upload.name or upload.number or typed or _from_file_name(upload.path, lab)
        entry = entries.setdefault(_key(name, upload.number), Entry(name, upload.number))
        if submission:
            entry.usable.append((upload, submission))
        else:
            entry.notes.append(f"{upload.path} {problem}.")
        if name == upload.path:
            entry.notes.append(f"Nothing says whose {upload.path} is.")
    for entry in entries.values():
        # A platform's time says which is the last. Without one, take the fullest.
        entry.usable.sort(key=lambda u: (u[0].time, u[1].answered, len(u[0].content)), reverse=True)
    return entries


def _from_file_name(path: str, lab: Lab) -> str:
    """What is left of it without the lab's name; or if nothing is, the whole of it."""
    stem = PurePosixPath(re.sub(r"(?i)\.zip/.*", ".zip", path)).stem
    title = "[ _-]?".join(map(re.escape, re.findall(r"[A-Za-z]+|\d+", lab.name)))
    rest = re.sub(rf"(?i)copy[ _]of|\(\d+\)|\.ipynb|{title}(-\d+)?", " ", stem)
    return " ".join(rest.replace("_", " ").split()).strip(" -") or path


def _key(name: str, number: str) -> str:
    """For folders and nbgrader's addresses. The digest keeps names in other scripts apart."""
    readable = re.sub("[^a-z0-9]", "", plain(name))[:24] or "student"
    return f"{readable}-{digest(f'{plain(name) or name} {number}'.encode())[:8]}"
