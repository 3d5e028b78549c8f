"""Every file that was handed in for a lab. None is replaced or removed, nor are its marks."""

import copy
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

from xfkit.course.intake import format1
from xfkit.course.intake.received import ReceivedFile
from xfkit.course.sources import digest
from xfkit.errors import InputError
from xfkit.files import read_json, read_versioned, save_file, versioned

FORMAT_VERSION = 2
DECISIONS = ("count", "drop", "undo")  # any other names a student


class Ledger:
    def __init__(self, root: Path, lab: str) -> None:
        self.path, self.store = root / "ledgers" / f"{lab}.json", root / "received" / lab
        kept: dict[str, Any] = {}
        if self.path.exists():
            old = read_json(self.path, "Copy it again.").get("format_version") == 1
            kept = read_versioned(self.path, "ledger", 1 if old else FORMAT_VERSION)
        self.rules: str = kept.get("rules", "")  # under which the solutions were last tried
        self.turn: int = kept.get("turn", format1.TURN) + 1
        self.table: str = kept.get("table", "")  # the digest of the CSV as it was written
        self.entered: dict[str, int] = kept.get("entered", {})  # the file in nbgrader, by key
        try:
            self.files = [ReceivedFile(**each) for each in kept.get("files", [])]
            for key, student in kept.get("students", {}).items():
                self._inherit(key, student, root / "submitted" / key / lab / f"{lab}.ipynb")
        except (TypeError, LookupError, AttributeError) as error:
            raise InputError(f"{self.path} is damaged ({error}). Copy it again.") from error

    def save(self) -> None:
        content = {name: getattr(self, name) for name in ("rules", "turn", "table", "entered")}
        content["files"] = [asdict(file) for file in self.files]
        save_file(self.path, versioned("ledger", FORMAT_VERSION, content))

    def file(self, number: int) -> ReceivedFile:
        if number not in range(1, len(self.files) + 1):
            raise InputError(f"There is no file {number!r}. {self.store}.csv lists them.")
        return self.files[number - 1]

    def content(self, file: ReceivedFile) -> bytes:
        path = self.store / f"{file.digest}.ipynb"
        if not path.is_file() or digest(content := path.read_bytes()) != file.digest:
            raise InputError(f"{path} is lost or damaged. Give the export with {file.path} again.")
        return content

    def receive(self, new: ReceivedFile, content: bytes) -> ReceivedFile:
        """A file that comes again is the same file, with the same marks and decisions."""
        if not new.problem:
            self._keep(content)
        if known := next((old for old in self.files if _is_again(old, new)), None):
            known.signed, known.answered, known.problem = new.signed, new.answered, new.problem
            format1.fill_in(known, new)
            return known
        new = copy.deepcopy(new)  # the members of a group must not share their marks
        new.number, new.arrival = len(self.files) + 1, self.turn
        format1.recognise(new, self.files)
        self.files.append(new)
        return new

    def decide(self, number: int, what: str) -> None:
        file = self.file(number)
        match what:
            case "drop":
                file.dropped = True
            case "undo":
                file.owner, file.dropped, file.chosen = "", False, 0
            case "count":
                if file.problem:
                    raise InputError(f"{file} cannot count: it {file.problem}.")
                file.dropped, file.chosen = False, self.turn
            case student:
                file.owner, file.dropped = student, False

    def _keep(self, content: bytes) -> str:
        path = self.store / f"{digest(content)}.ipynb"
        if not path.is_file() or path.read_bytes() != content:
            save_file(path, content)
        return path.stem

    def _inherit(self, key: str, student: dict[str, Any], notebook: Path) -> None:
        graded = self._keep(notebook.read_bytes()) if notebook.exists() else ""
        self.files.append(file := format1.converted(key, student, graded))
        file.number = len(self.files)
        if not file.problem:
            self.entered[key] = file.number


def _is_again(old: ReceivedFile, new: ReceivedFile) -> bool:
    if old.digest != new.digest or PurePosixPath(old.path).name != PurePosixPath(new.path).name:
        return False
    if old.export and new.export and old.export != new.export:
        return False
    same_sender = (old.account, old.folder, old.time) == (new.account, new.folder, new.time)
    inherited = bool(old.old_key) and not old.aliases  # with aliases, it is a group member's
    return same_sender or (old.path == new.path and (old.account == new.account or inherited))
