"""Every file that was handed in for a lab. None is replaced or removed, nor are its marks."""

import copy
import re
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath
from typing import Any

from xfkit.course.collecting import File, digest, on_platform, user_name
from xfkit.course.roster import plain
from xfkit.errors import InputError
from xfkit.files import read_versioned, versioned, write_files

FORMAT_VERSION = 2
EVIDENCE = ("account", "name", "aliases", "time", "folder", "called", "packed")


class Ledger:
    def __init__(self, root: Path, lab: str) -> None:
        self.path, self.store = root / "ledgers" / f"{lab}.json", root / "received" / lab
        kept: dict[str, Any] = {}
        if self.path.exists():
            old = re.search(rb'"format_version":\s*1\b', self.path.read_bytes()[:200])
            kept = read_versioned(self.path, "ledger", 1 if old else FORMAT_VERSION)
        try:
            self.files = [File(**each) for each in kept.get("files", [])]
        except TypeError as error:
            raise InputError(f"{self.path} is damaged ({error}). Copy it again.") from error
        self.rules: str = kept.get("rules", "")  # under which the solutions were last tried
        self.turn: int = kept.get("turn", 0) + 1
        self.table: str = kept.get("table", "")  # the digest of the CSV as it was written
        self.entered: dict[str, int] = kept.get("entered", {})  # the file in nbgrader, by key
        # Format 1 kept one notebook for each student, and only the digests of their others.
        self.lost: dict[str, int] = kept.get("lost", {})
        for key, student in kept.get("students", {}).items():
            self._inherit(key, student, root / "submitted" / key / lab / f"{lab}.ipynb")

    def save(self) -> None:
        content = {
            name: getattr(self, name) for name in ("rules", "turn", "table", "entered", "lost")
        }
        content["files"] = [asdict(file) for file in self.files]
        write_files(
            self.path.parent, {self.path.name: versioned("ledger", FORMAT_VERSION, content)}
        )

    def file(self, number: int) -> File:
        if number not in range(1, len(self.files) + 1):
            raise InputError(f"There is no file {number!r}. {self.store}.csv lists them.")
        return self.files[number - 1]

    def content(self, file: File) -> bytes:
        path = self.store / f"{file.digest}.ipynb"
        if not path.is_file() or digest(content := path.read_bytes()) != file.digest:
            raise InputError(f"{path} is lost or damaged. Give the export with {file.path} again.")
        return content

    def receive(self, new: File, content: bytes) -> File:
        """A file that comes again is the same file, with the same marks and decisions."""
        if not new.problem:
            self._keep(content)
        if known := next((old for old in self.files if _is_again(old, new)), None):
            known.signed, known.answered, known.problem = new.signed, new.answered, new.problem
            # Format 1 kept too little. But a notebook that replaced another may hold its marks.
            if known.old_key and not any(" replaced " in note for note in known.old_notes):
                vars(known).update({name: getattr(new, name) for name in EVIDENCE})
            return known
        for old in self.files:  # format 1 had only a note of an unusable file
            if not old.digest and any(note.startswith(f"{new.path} ") for note in old.old_notes):
                old.dropped = True
        new = replace(new, number=len(self.files) + 1, arrival=self.turn)
        if new.digest in self.lost:
            heir = self.file(self.lost[new.digest])
            new.arrival = -1
            if "Check the marks given by hand." in heir.old_notes:  # they were given to this
                new.by_hand = copy.deepcopy(heir.by_hand)
        self.files.append(new)
        return new

    def decide(self, number: int, what: str) -> None:
        file = self.file(number)
        match what.strip():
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
            write_files(self.store, {path.name: content})
        return path.stem

    def _inherit(self, key: str, old: dict[str, Any], notebook: Path) -> None:
        name, account, path = old["name"], old["account"], old["file"]
        if "_" in account:
            name = account = user_name(account)
        file = File(path, "", account, name if account else "", signed=old["typed"], answered=1)
        file.number, file.old_key, file.old_notes = len(self.files) + 1, key, old["notes"]
        file.time, file.faults = on_platform(path).get("time", ""), old["faults"]
        if not account and name != path and plain(name) != plain(file.signed):
            file.folder = name
        if path:
            file.digest = (
                self._keep(notebook.read_bytes()) if notebook.exists() else old["seen"][-1]
            )
            self.entered[key] = file.number
            if "/" not in path and any(f"{path} replaced " in note for note in file.old_notes):
                file.chosen, self.turn = 1, 2  # it may have been given by itself, in a past turn
        else:
            file.path, file.problem = name, "is no usable notebook"
        self.lost |= {each: file.number for each in old["seen"] if each != file.digest}
        self.files.append(file)


def _is_again(old: File, new: File) -> bool:
    if old.digest != new.digest or PurePosixPath(old.path).name != PurePosixPath(new.path).name:
        return False
    if old.place and new.place and old.place != new.place:
        return False
    same_sender = (old.account, old.folder, old.time) == (new.account, new.folder, new.time)
    inherited = bool(old.old_key) and not old.aliases  # with aliases, it is a group member's
    return same_sender or (old.path == new.path and (old.account == new.account or inherited))
