"""What an export says of each of its files: who sent it, and when. Nothing is decided here."""

import contextlib
import itertools
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from xfkit.course.intake.exports import ExportedFile, read_export
from xfkit.course.intake.received import ReceivedFile
from xfkit.course.running.submissions import Submission, UnusableFile
from xfkit.course.sources import Lab, digest
from xfkit.errors import InputError

PLATFORMS = [  # how Moodle, Blackboard, Brightspace and Canvas (anonymous or not) name a file
    r"(Participant|(?P<name>.+?))_(?P<account>\d+)_assignsubmission_.*",
    r"(?P<attempt>.+_.+)_attempt_(?P<time>[\d-]{19}).*",
    r"(?P<account>\d+)-\d+ - (?P<name>.+?) ?- (?P<time>((?! - ).)*\d{4}.*?)( - .*)?",
    r"(?i)(late_)?anon_(late_)?(?P<account>[a-z\d]+)_(\d+_.+|(link|text)\.html)",
    r"(?i)(?!lab\d)(?P<name>[^_]*)_(late_)?(?P<account>\d\d+)_(\d{3,}_.+\.\w+|(link|text)\.html)",
]
DAYS = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%Y-%m-%d")
TIMES = ["%Y-%m-%d-%H-%M-%S", *map(" ".join, itertools.product(DAYS, ("%I:%M %p", "%H:%M")))]
RECEIPT = re.compile(r".+_attempt_[\d-]+\.txt|index\.html|submission_metadata\.yml")
LINK = re.compile(r"(?i)(_link\.html|\.url|\.webloc)$")
NOBODY = re.compile(r"(?i)late|on.?time|(re)?submissions?|(lab|week|section|submission)[ _-]?\d+")
FILLER = r"copy of|\(\d+\)|\.ipynb|\b(my|final|draft|late|untitled\d*|solutions?|answers?|v\d+)\b"
Sender = dict[str, Any]  # some of a ReceivedFile's account, name, aliases and time


def collect(lab: Lab, export: Path) -> list[tuple[ReceivedFile, bytes]]:
    """A group's file is listed once for each member."""
    everything = read_export(export)
    receipts = [each for each in everything if _is_receipt(PurePosixPath(each.path))]
    senders = {name: who for each in receipts for name, who in _senders(each).items()}
    title = export.absolute().parent.name if export.suffix.lower() == ".ipynb" else export.stem
    found = []
    for exported in (each for each in everything if each not in receipts):
        # One student's download from a platform has their name on the export itself.
        path = f"{exported.path}/{title}" if len(everything) == 1 else exported.path
        file = replace(_examined(lab, exported), **sender_in(path))
        parts = (part.partition("_attempt_")[0] for part in path.split("/"))
        members = [replace(file, **who) for part in parts for who in senders.get(part, [])]
        found += [(each, exported.content) for each in members or [file]]
    _note_folders([file for file, _ in found], title)
    return found


def sender_in(path: str) -> Sender:
    """What a platform has put into the name of a file, or of a folder around it."""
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
    theirs = sender_in(str(path.parent)) or re.search(r"submission_\d+", str(path.parent))
    return bool(RECEIPT.fullmatch(path.name)) and not theirs


def _senders(receipt: ExportedFile) -> dict[str, list[Sender]]:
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


def _submitter(who: dict[str, str], time: str) -> Sender:
    aliases = [who[kind] for kind in (":sid", ":email", ":name") if who.get(kind)]
    time = time[:19].replace(" ", "T")
    return {"name": who[":name"], "account": aliases[0], "aliases": aliases, "time": time}


def _examined(lab: Lab, exported: ExportedFile) -> ReceivedFile:
    """What the file's own name and content say."""
    path, content = exported.path, exported.content
    file = ReceivedFile(path, digest(content), packed=exported.packed, problem=exported.problem)
    stem = PurePosixPath(re.sub(r"(?i)\.zip/.*", ".zip", path)).stem.replace("_", " ")
    title = "[ -]?".join(map(re.escape, re.findall(r"[A-Za-z]+|\d+", lab.name)))
    file.called = " ".join(re.sub(rf"(?i){title}(-\d+)?|{FILLER}", " ", stem).split()).strip(" -")
    try:
        submission = Submission(lab, content)
        file.signed, file.answered = submission.student, submission.answered
    except UnusableFile as error:
        link = "is a link, and no notebook: ask for the file" if LINK.search(path) else ""
        file.problem = file.problem or link or str(error)
    return file


def _note_folders(files: list[ReceivedFile], export: str) -> None:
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
        file.export = export if alone and not file.folder else ""
