"""Whose each file is: worked out afresh from the clues, the surest first."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from xfkit.course.intake import versions
from xfkit.course.intake.received import ReceivedFile
from xfkit.course.intake.roster import ListedStudent, plain
from xfkit.course.sources import digest
from xfkit.errors import InputError

Files = list[ReceivedFile]


@dataclass(eq=False)
class Person:
    """A row of the marks: a student, or the unknown sender of some files."""

    name: str
    names: set[str] = field(default_factory=set)  # each way that it may be spelt
    numbers: set[str] = field(default_factory=set)  # and user names and addresses
    listed: ListedStudent | None = None
    files: Files = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    key: str = ""  # for folders and nbgrader's addresses

    @property
    def account(self) -> str:
        return next((file.account for file in self.files if not file.owner and file.account), "")

    @property
    def versions(self) -> Files:
        return versions.distinct(self.files)

    @cached_property
    def latest(self) -> Files:
        return versions.latest(self.files)

    @property
    def counted(self) -> ReceivedFile | None:
        return self.latest[0] if len(self.latest) == 1 else None


def owners(files: Files, roster: list[ListedStudent]) -> list[Person]:
    """All on the roster, and all who sent something."""
    people = [Person(s.name, _spellings(s.name), _id_forms(*s.numbers), s) for s in roster]
    files = [file for file in files if not file.dropped]
    undecided = [file for file in files if not file.owner]
    _by_account(people, [file for file in undecided if file.account])
    loose = _by_folder(people, [file for file in undecided if not file.account])
    marked = [file for file in files if file.marked]
    _by_name(people, loose, marked)
    people = [each for each in people if each.listed or each.files]
    _join_to_signers(people, marked)
    for file in (file for file in files if file.owner):
        _give(people, [file], find(people, file.owner), file.owner)
    keys = set()
    for person in sorted((p for p in people if p.files), key=_first_number):
        person.files.sort(key=lambda file: file.number)
        person.notes += _doubts(people, person)
        key = _key(person)
        person.key = f"{key}-{_first_number(person)}" if key in keys else key
        keys.add(person.key)
    return people


def find(people: list[Person], clue: str) -> list[Person]:
    number, names = plain(clue).removeprefix("participant"), _spellings(clue)
    return [p for p in people if number in p.numbers] or [p for p in people if names & p.names]


def check_student(people: list[Person], clue: str) -> None:
    """With a roster, an unknown name is taken for a slip. Without, it is a new student."""
    fits = find(people, clue)
    if len(fits) > 1:
        raise InputError(f"Several students fit {clue!r}. Give an ID that only one of them has.")
    if not plain(clue) or (not fits and any(each.listed for each in people)):
        raise InputError(f"No student fits {clue!r}. Give a name or an ID, or count, drop or undo.")


def _give(
    people: list[Person], files: Files, fits: list[Person], name: str, sure: bool = True
) -> Person:
    """To the one who surely fits. Otherwise they are a new row, and displace nobody's work."""
    if len(fits) == 1 and sure:
        person = fits[0]
    else:
        people.append(person := Person(name or files[0].path, set() if fits else _spellings(name)))
        if fits or not name:
            names = " or ".join(each.name for each in list(dict.fromkeys(fits))[:3])
            doubt = f"may belong to {names}" if fits else "has nothing to say whose it is"
            person.notes.append(f"{files[0]} {doubt}. {_ask(files[0])}")
    person.files += files
    return person


def _ask(file: ReceivedFile) -> str:
    return f"Settle it with --decide {file.number}=STUDENT, or {file.number}=drop."


def _by_account(people: list[Person], files: Files) -> None:
    accounts, claims = _grouped(files, lambda file: file.account), {}
    for account, (first, *_) in accounts.items():
        numbered = [p for p in people if p.numbers & _id_forms(account, *first.aliases)]
        named = next(filter(None, (find(people, n) for n in (first.name, *first.aliases))), [])
        both = [person for person in named if person in numbered]
        fits = both or named + numbered * (len(account) > 3)  # a short one may be a row's number
        claims[account] = fits, (bool(both), -first.arrival)
    for account, own in accounts.items():
        (fits, strength), first = claims[account], own[0]
        # Two accounts are two students, so only the better claim to a name holds.
        as_good = sum(theirs == fits and other >= strength for theirs, other in claims.values())
        person = _give(people, own, fits, first.name or account, sure=as_good == 1)
        person.numbers |= _id_forms(account)
        person.names |= {name for alias in first.aliases for name in _spellings(alias)}
        if not (person.listed or first.name):
            person.name = first.signed or account


def _by_folder(people: list[Person], files: Files) -> Files:
    """Gives back those that are in no student's folder, such as one that several have signed."""
    loose = []
    for folder, own in _grouped(files, lambda file: plain(file.folder)).items():
        name = own[0].folder
        signers = [f.signed or (f.called if find(people, f.called) else "") for f in own]
        shared = len({min(_spellings(each)) for each in signers if plain(each)}) > 1
        fits = find(people, name)
        if folder and (fits or not shared or any(_akin(name, each) for each in signers)):
            _give(people, own, fits, name)
        else:
            loose += own
    return loose


def _by_name(people: list[Person], files: Files, marked: Files) -> None:
    """Loose files, by the export's name, their own, and the one that they are signed with."""
    for file in files:
        if plain(file.signed) and not find(people, file.signed):
            people.append(Person(file.signed, _spellings(file.signed)))
    for file in files:
        same = (file.digest, file.called)
        twins = [p for p in people if any((f.digest, f.called) == same for f in p.files)]
        signers, called = find(people, file.signed), find(people, file.called)
        agreed = [p for p in signers if p in called or (not called and _akin(p.name, file.called))]
        if fits := find(people, file.export) or (twins if len(twins) == 1 else agreed):
            _give(people, [file], fits, "")
        elif len(signers) == 1 and not called:
            sure = not _would_displace(file, signers[0], people, marked)
            if sure and any(other.digest != file.digest for other in signers[0].versions):
                signers[0].notes.append(
                    f"Only its signature says that file {file.number} is theirs."
                )
            _give(people, [file], signers, "", sure)
        else:
            _give(people, [file], signers + called, "" if signers or called else file.called)


def _would_displace(
    file: ReceivedFile, signer: Person, people: list[Person], marked: Files
) -> bool:
    """After pair work, a signature may be the partner's. It does not outweigh their marked work."""
    return any(
        old.arrival < file.arrival
        and old.digest != file.digest
        and (old in signer.files or signer in find(people, old.owner or old.signed))
        for old in marked
    )


def _join_to_signers(people: list[Person], marked: Files) -> None:
    """An unknown account or folder is its signer's, unless that could displace another's work."""
    claims = {}
    for person in (each for each in people if not (each.listed or each.notes)):
        signers = {each for file in person.versions for each in find(people, file.signed)}
        if len(signers) == 1 and person not in signers:
            claims[person] = signers.pop()
    timely = {
        p: s for p, s in claims.items() if not _would_displace(p.versions[0], s, people, marked)
    }
    for person, signer in claims.items():
        first = person.versions[0]
        if not (first.account or first.folder) or signer not in people:
            continue
        label = first.name or first.folder
        # A user name says little against a signature. A full name does.
        is_user_name = " " not in label and not first.aliases and first.account in ("", label)
        unopposed = not signer.versions and [p for p in timely if timely[p] is signer] == [person]
        unmasked = not label and first.digest in [file.digest for file in signer.files]
        alike = [each for each in people if each is not person and _akin(label, each.name)]
        akin = alike == [signer] and not (person.account and signer.account)
        if ((is_user_name or not label) and unopposed) or unmasked or akin:
            if label and not akin:
                signer.notes.append(f"{first} came from {label}, and is here by its signature.")
            signer.files += person.files
            signer.numbers |= person.numbers
            people.remove(person)


def _doubts(people: list[Person], person: Person) -> list[str]:
    notes = []
    for file in person.versions:
        signers = find(people, file.signed)
        agrees = person in signers if signers else _akin(person.name, file.signed)
        if plain(file.signed) and not file.owner and not agrees:
            notes.append(f"{file} is signed {file.signed}, and is not counted as theirs.")
    asked = any("--decide" in note for note in person.notes)
    if not (person.listed or asked) and any(each.listed for each in people):
        notes.append(f"Not on the roster. {_ask(person.files[0])}")
    return notes


def _first_number(person: Person) -> int:
    return min(file.number for file in person.files)


def _key(person: Person) -> str:
    """From their first file alone, so that it is the same with any roster, and in any lab."""
    undecided = [file for file in person.files if not file.owner]
    if old_keys := [file.old_key for file in undecided if file.old_key]:
        return old_keys[0]
    name, account = person.name, ""
    for file in undecided[:1]:
        folder = file.folder if not file.signed or _akin(file.folder, name) else ""
        name = file.name or file.account or folder or file.signed or file.called
        account = file.account if name else file.digest
    readable = re.sub("[^a-z0-9]", "", plain(name))[:24] or "student"
    return f"{readable}-{digest(f'{plain(name) or name} {account}'.encode())[:8]}"


def _spellings(name: str) -> set[str]:
    parts = re.findall(r"[^\s,_]+", name)  # the family name may come first or last
    return {plain("".join(parts[i:] + parts[:i])) for i in range(len(parts))} - {""}


def _id_forms(*numbers: str) -> set[str]:
    forms = (plain(form) for number in numbers for form in (number, number.partition("@")[0]))
    return {form.removeprefix("participant") for form in forms} - {""}


def _akin(one: str, other: str) -> bool:
    """One is the other with some names left out."""
    a, b = ({plain(word) for word in re.split(r"[\s,_.-]", n)} - {""} for n in (one, other))
    return bool(a and b) and (a <= b or b <= a)


def _grouped(files: Files, by: Callable[[ReceivedFile], str]) -> dict[str, Files]:
    groups = defaultdict(list)
    for file in files:
        groups[by(file)].append(file)
    return groups
