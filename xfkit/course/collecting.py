"""What an export says of each of its files: who sent it, and when. Nothing is decided here."""

import contextlib
import hashlib
import itertools
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from xfkit.course.exports import Upload, uploads
from xfkit.course.sources import Lab
from xfkit.course.submissions import Submission, Unusable
from xfkit.errors import InputError

PLATFORMS = [  # an `account` is one student's alone, which a name may not be
    r"(Participant|(?P<name>.+?))_(?P<account>\d+)_assignsubmission_.*",  # Moodle
    r"(?P<attempt>.+_.+)_attempt_(?P<time>[\d-]{19}).*",  # Blackboard
    r"(?P<account>\d+)-\d+ - (?P<name>.+?) ?- (?P<time>((?! - ).)*\d{4}.*?)( - .*)?",  # Brightspace
    r"(?i)(late_)?anon_(late_)?(?P<account>[a-z\d]+)_(\d+_.+|(link|text)\.html)",  # Canvas
    r"(?i)(?!lab\d)(?P<name>[^_]*)_(late_)?(?P<account>\d\d+)_(\d{3,}_.+\.\w+|(link|text)\.html)",
]
DAYS = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%Y-%m-%d")
TIMES = ["%Y-%m-%d-%H-%M-%S", *map(" ".join, itertools.product(DAYS, ("%I:%M %p", "%H:%M")))]
RECEIPT = re.compile(r".+_attempt_[\d-]+\.txt|index\.html|submission_metadata\.yml")
NOBODY = re.compile(r"(?i)late|on.?time|(re)?submissions?|(lab|week|section|submission)[ _-]?\d+")
FILLER = r"copy of|\(\d+\)|\.ipynb|\b(my|final|draft|late|untitled\d*|solutions?|answers?|v\d+)\b"


@dataclass
class File:
    """One file that was handed in, and all that is known of it."""

    path: str  # within the export
    digest: str
    # What the platform says of the sender.
    account: str = ""
    name: str = ""
    aliases: list[str] = field(default_factory=list)
    time: str = ""
    # What else there is to go by.
    folder: str = ""
    place: str = ""  # the name of an export that held no other notebook
    called: str = ""  # the file's name, less the lab's
    signed: str = ""
    packed: float = 0
    answered: int = 0
    problem: str = ""  # why it cannot be graded, as the end of a sentence
    # Its place in the ledger. A turn is one call of `grade`.
    number: int = 0
    arrival: int = 0  # a turn
    old_key: str = ""  # from format 1, as are `old_notes`
    old_notes: list[str] = field(default_factory=list)
    # The instructor's decisions.
    owner: str = ""
    dropped: bool = False
    chosen: int = 0  # a turn
    # Its result.
    rules: str = ""  # under which it was graded
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    by_hand: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"File {self.number}, {self.path},"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def collect(lab: Lab, export: Path) -> list[tuple[File, bytes]]:
    """A group's file is listed once for each member."""
    everything = uploads(export)
    receipts = [each for each in everything if _is_receipt(PurePosixPath(each.path))]
    senders = {name: who for each in receipts for name, who in _senders(each).items()}
    place = export.absolute().parent.name if export.suffix.lower() == ".ipynb" else export.stem
    found = []
    for upload in (each for each in everything if each not in receipts):
        path = f"{upload.path}/{place}" if len(everything) == 1 else upload.path
        known = _content(lab, upload) | on_platform(path)
        parts = (part.partition("_attempt_")[0] for part in path.split("/"))
        listed = [known | who for part in parts for who in senders.get(part, [])]
        found += [(File(**each), upload.content) for each in listed or [known]]
    _note_folders([file for file, _ in found], place)
    return found


def on_platform(path: str) -> dict[str, Any]:
    for part, pattern in itertools.product(path.split("/"), PLATFORMS):
        if match := re.fullmatch(pattern, part):
            found = match.groupdict("")
            if attempt := found.pop("attempt", ""):
                found["name"] = found["account"] = user_name(attempt)
            return found | {"time": _iso(found.get("time", ""))}
    return {}


def user_name(attempt: str) -> str:
    """From Blackboard's TITLE_USER. Either may have underscores, but a title ends in its number."""
    return re.sub(r"(?i)^(.*(lab|[ _-])\d\d?|[^_]*)_", "", attempt)


def _iso(time: str) -> str:
    """Brightspace neither pads the hour nor marks where it ends: 115 PM is 1:15."""
    time = re.sub(r"(?i)\s(\d\d?)[:_.]?(\d\d)\s*([ap]m)?$", r" \1:\2 \3", time.replace(",", ""))
    for form in TIMES:
        with contextlib.suppress(ValueError):
            return datetime.strptime(time.strip(), form).isoformat()
    return ""


def _is_receipt(path: PurePosixPath) -> bool:
    """The platform's own file, and not one of that name in a student's folder or zip."""
    theirs = on_platform(str(path.parent)) or re.search(r"submission_\d+", str(path.parent))
    return bool(RECEIPT.fullmatch(path.name)) and not theirs


def _senders(receipt: Upload) -> dict[str, list[dict[str, Any]]]:
    """Who is behind a name in the export, by Blackboard's receipt or Gradescope's list."""
    name = PurePosixPath(receipt.path).name.partition("_attempt_")[0]
    if name != "submission_metadata.yml":
        match = re.match(r".*?: *(.+) \((\S+)\)", receipt.content.decode(errors="replace"))
        if not (match and name.endswith(f"_{match[2]}")):
            return {}
        return {name: [{"name": match[2], "account": match[2], "aliases": [match[1]]}]}
    try:
        return {
            folder: [_submitter(who, entry.get(":created_at", "")) for who in entry[":submitters"]]
            for folder, entry in yaml.load(receipt.content, yaml.BaseLoader).items()  # all as text
            if entry.get(":submitters")
        }
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, RecursionError) as error:
        cause = receipt.problem or "is damaged"
        raise InputError(f"The export's {receipt.path} {cause}. Download it again.") from error


def _submitter(who: dict[str, str], time: str) -> dict[str, Any]:
    aliases = [who[kind] for kind in (":sid", ":email", ":name") if who.get(kind)]
    time = time[:19].replace(" ", "T")
    return {"name": who[":name"], "account": aliases[0], "aliases": aliases, "time": time}


def _content(lab: Lab, upload: Upload) -> dict[str, Any]:
    stem = PurePosixPath(re.sub(r"(?i)\.zip/.*", ".zip", upload.path)).stem.replace("_", " ")
    title = "[ -]?".join(map(re.escape, re.findall(r"[A-Za-z]+|\d+", lab.name)))
    called = " ".join(re.sub(rf"(?i){title}(-\d+)?|{FILLER}", " ", stem).split()).strip(" -")
    found: dict[str, Any] = {"path": upload.path, "digest": digest(upload.content)}
    found |= {"called": called, "packed": upload.packed}
    if upload.problem:
        return found | {"problem": upload.problem}
    try:
        submission = Submission(lab, upload.content)
    except Unusable as error:
        link = re.search(r"(?i)(_link\.html|\.url|\.webloc)$", upload.path)
        return found | {
            "problem": "is a link, and no notebook: ask for the file" if link else str(error)
        }
    return found | {"signed": submission.student, "answered": submission.answered}


def _note_folders(files: list[File], place: str) -> None:
    """A folder around the whole export is nobody's name, unless all in it is one student's."""
    notebooks = [file for file in files if not file.problem] or files
    paths = [file.path.split("/")[:-1] for file in notebooks]
    around = len(list(itertools.takewhile(lambda n: len(set(n)) == 1, zip(*paths, strict=False))))
    signatures = {file.signed for file in notebooks}
    alone = len(notebooks) == 1 or (len(signatures) == 1 and "" not in signatures)
    alone &= any(len(path) == around for path in paths)
    shared = paths[0][: max(0, around - alone)] if paths else []
    for file in (file for file in files if not file.account):
        folders = re.sub(r"(?i)\.zip/.*", "", file.path).split("/")[:-1]
        file.folder = next((f for f in folders if f not in shared and not NOBODY.fullmatch(f)), "")
        file.place = place if alone and not file.folder else ""
