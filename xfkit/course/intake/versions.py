"""Which of one student's notebooks is their last."""

import re

from xfkit.course.intake.received import ReceivedFile

SAME_TIME = 60  # seconds: a platform dates the files of a zip as it packs them
COPY_NUMBER = re.compile(r"(?: ?\((\d+)\)|[-_ ]v?(\d\d?))(?=\.ipynb$|\.zip/)")


def distinct(files: list[ReceivedFile]) -> list[ReceivedFile]:
    """The notebooks, without exact copies."""
    ranked = sorted(files, key=lambda file: (file.chosen, file.time, -file.number))
    kept = {file.digest: file for file in ranked if not file.problem}
    return sorted(kept.values(), key=lambda file: file.number)


def latest(files: list[ReceivedFile]) -> list[ReceivedFile]:
    """One notebook, or several if nothing says which of them is the last."""
    own = distinct(files)
    return [file for file in own if not any(_outranks(other, file) for other in own)] or own


def _outranks(a: ReceivedFile, b: ReceivedFile) -> bool:
    if a.chosen != b.chosen:  # a choice holds against all that had come by then
        chosen, other = (a, b) if a.chosen > b.chosen else (b, a)
        if chosen.chosen >= other.arrival:
            return chosen is a
    if bool(a.answered) != bool(b.answered):
        return bool(a.answered)
    if a.time and b.time and a.time != b.time:
        return a.time > b.time
    dated = a.packed and b.packed and (a.account, a.folder) == (b.account, b.folder)
    gap = a.packed - b.packed if dated and abs(a.packed - b.packed) > SAME_TIME else 0
    if a.arrival != b.arrival:  # only a platform's dates can be compared between exports
        trusted = gap and a.account and min(a.arrival, b.arrival) > 0
        return gap > 0 if trusted else a.arrival > b.arrival
    (name, number), (other_name, other_number) = _numbered(a), _numbered(b)
    signs = [gap, number - other_number if name == other_name else 0]
    return max(signs) > 0 and min(signs) >= 0


def _numbered(file: ReceivedFile) -> tuple[str, int]:
    """Browsers and platforms number the copies of a name: lab1 (2), lab1-2."""
    path = re.sub(r"(?<=\d)_\d{3,}_", "_", file.path)  # Canvas numbers each upload too
    match = COPY_NUMBER.search(path)
    return COPY_NUMBER.sub("", path), int(match[1] or match[2]) if match else 0
