"""Ledgers of format 1, which kept one notebook for each student, and only notes of the others."""

import copy
from typing import Any

from xfkit.course.intake.clues import sender_in, user_name
from xfkit.course.intake.received import ReceivedFile
from xfkit.course.intake.roster import plain

TURN = 1  # stands for all its calls of `grade`
CLUES = ("account", "name", "aliases", "time", "folder", "called", "packed")


def converted(key: str, student: dict[str, Any], digest: str) -> ReceivedFile:
    """A student's graded notebook, or else a stand-in that bears the notes on their files."""
    name, account, path = student["name"], student["account"], student["file"]
    if "_" in account:  # Blackboard's, with the assignment's title
        name = account = user_name(account)
    file = ReceivedFile(path, "", account, name if account else "", signed=student["typed"])
    file.old_key, file.old_notes, file.faults = key, student["notes"], student["faults"]
    file.time, file.answered = sender_in(path).get("time", ""), 1
    if not account and name != path and plain(name) != plain(file.signed):
        file.folder = name
    if not path:
        file.path, file.problem = name, "is no usable notebook"
        return file
    file.digest = digest or student["seen"][-1]
    file.old_versions = [each for each in student["seen"] if each != file.digest]
    if "/" not in path and any(f"{path} replaced " in note for note in file.old_notes):
        file.chosen = TURN  # it may have been given by itself
    return file


def fill_in(known: ReceivedFile, again: ReceivedFile) -> None:
    """The clues that were not kept. But a notebook that replaced another may hold its marks."""
    if known.old_key and not any(" replaced " in note for note in known.old_notes):
        vars(known).update({name: getattr(again, name) for name in CLUES})


def recognise(new: ReceivedFile, files: list[ReceivedFile]) -> None:
    """A file that was seen then, and not kept, is not late work."""
    for old in files:
        if not old.digest and any(note.startswith(f"{new.path} ") for note in old.old_notes):
            old.dropped = True  # its stand-in
        if new.digest in old.old_versions:
            new.arrival = -1
            if "Check the marks given by hand." in old.old_notes:  # they were given to this
                new.by_hand = copy.deepcopy(old.by_hand)
