"""One file that was handed in, and all that is known of it: an entry of the ledger."""

from dataclasses import dataclass, field
from typing import Any

ByHand = dict[str, dict[str, Any]]  # by cell, then by nbgrader's name for the mark or comment


@dataclass(eq=False)
class ReceivedFile:
    path: str  # within the export
    digest: str
    # What the platform says of the sender.
    account: str = ""  # one student's alone, which a name may not be
    name: str = ""
    aliases: list[str] = field(default_factory=list)
    time: str = ""
    # What else there is to go by.
    folder: str = ""
    export: str = ""  # its name, if it held only one student's work
    called: str = ""  # the file's name, less the lab's
    signed: str = ""
    packed: float = 0  # the date that a zip gives it, in seconds
    answered: int = 0
    problem: str = ""  # why it cannot be graded, as the end of a sentence
    # Its place in the ledger. A turn is one call of `grade`.
    number: int = 0
    arrival: int = 0  # a turn
    # The instructor's decisions.
    owner: str = ""
    dropped: bool = False
    chosen: int = 0  # a turn
    # Its result.
    rules: str = ""  # under which it was graded
    faults: dict[str, str] = field(default_factory=dict)
    at_end: list[int] = field(default_factory=list)  # the tests that were settled at the end
    notes: list[str] = field(default_factory=list)
    by_hand: ByHand = field(default_factory=dict)
    marked: bool = False  # it has a total, or the marker has begun on it
    # From a ledger of format 1.
    old_key: str = ""
    old_notes: list[str] = field(default_factory=list)
    old_versions: list[str] = field(default_factory=list)  # digests: the files were not kept

    def __str__(self) -> str:
        return f"File {self.number}, {self.path},"
