"""Whose each file is, and which of a student's counts: worked out afresh from the evidence."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from xfkit.course.collecting import File, digest
from xfkit.course.roster import Student, plain
from xfkit.errors import InputError

SAME_TIME = 60  # seconds: a platform dates the files of a zip as it packs them
COPY_NUMBER = re.compile(r"(?: ?\((\d+)\)|[-_ ]v?(\d\d?))(?=\.ipynb$|\.zip/)")


@dataclass(eq=False)
class Person:
    name: str
    names: set[str] = field(default_factory=set)  # each way that it may be spelt
    numbers: set[str] = field(default_factory=set)  # and user names and addresses
    listed: Student | None = None
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    key: str = ""  # for folders and nbgrader's addresses

    @property
    def account(self) -> str:
        return next((file.account for file in self.files if not file.owner and file.account), "")

    @property
    def versions(self) -> list[File]:
        """Their notebooks, without exact copies."""
        copies = _grouped((file for file in self.files if not file.problem), lambda f: f.digest)
        return [max(each, key=lambda f: (f.chosen, f.time, -f.number)) for each in copies.values()]

    @cached_property
    def latest(self) -> list[File]:
        """One counts. With more, the instructor must choose."""
        own = self.versions
        return [file for file in own if not any(_outranks(other, file) for other in own)] or own

    @property
    def counted(self) -> File | None:
        return self.latest[0] if len(self.latest) == 1 else None


def owners(files: list[File], roster: list[Student]) -> list[Person]:
    """All on the roster, and all who sent something. The surer evidence is used first."""
    people = [Person(s.name, _spellings(s.name), _id_forms(*s.numbers), s) for s in roster]
    free = [file for file in files if not file.dropped and not file.owner]
    _by_account(people, [file for file in free if file.account])
    _by_signature(people, _by_folder(people, [file for file in free if not file.account]))
    people = [each for each in people if each.listed or each.files]
    _join_to_signers(people)
    for file in files:
        if file.owner and not file.dropped:
            _give(people, [file], find(people, file.owner), file.owner)
    taken = set()
    for person in sorted(people, key=lambda p: min((f.number for f in p.files), default=0)):
        person.files.sort(key=lambda file: file.number)
        person.notes += _doubts(people, person)
        if person.files:
            key = _key(person)
            person.key = f"{key}-{person.files[0].number}" if key in taken else key
            taken.add(person.key)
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


def _give(people: list[Person], files: list[File], fits: list[Person], name: str) -> Person:
    """To the one who fits. Otherwise they are a row of their own, and displace nobody's work."""
    if len(fits) != 1:
        person = Person(name or files[0].path, set() if fits else _spellings(name))
        if fits or not name:
            names = " or ".join(each.name for each in list(dict.fromkeys(fits))[:3])
            doubt = f"may belong to {names}" if fits else "has nothing to say whose it is"
            person.notes.append(f"{files[0]} {doubt}. {_ask(files[0])}")
        people.append(person)
        fits = [person]
    fits[0].files += files
    return fits[0]


def _ask(file: File) -> str:
    return f"Settle it with --decide {file.number}=STUDENT, or {file.number}=drop."


def _by_account(people: list[Person], files: list[File]) -> None:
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
        rivals = sum(theirs == fits and other >= strength for theirs, other in claims.values())
        person = _give(people, own, fits if rivals == 1 else fits * 2, first.name or account)
        person.numbers |= _id_forms(account)
        person.names |= {name for alias in first.aliases for name in _spellings(alias)}
        if not (person.listed or first.name):
            person.name = first.signed or account


def _by_folder(people: list[Person], files: list[File]) -> list[File]:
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


def _by_signature(people: list[Person], files: list[File]) -> None:
    for file in files:
        if plain(file.signed) and not find(people, file.signed):
            people.append(Person(file.signed, _spellings(file.signed)))
    for file in files:
        same = (file.digest, file.called)
        twins = [p for p in people if any((f.digest, f.called) == same for f in p.files)]
        signers, called = find(people, file.signed), find(people, file.called)
        named = [person for person in signers if person in called] or signers + called
        fits = find(people, file.place) or (twins if len(twins) == 1 else named)
        _give(people, [file], fits, "" if fits else file.called)


def _join_to_signers(people: list[Person]) -> None:
    """An unknown account or folder is its signer's, unless that could displace another's work."""
    claims = {}
    for person in people:
        signers = {each for file in person.versions for each in find(people, file.signed)}
        if not (person.listed or person.notes) and len(signers) == 1 and person not in signers:
            claims[person] = signers.pop()
    for person, signer in claims.items():
        first = person.versions[0]
        if not (first.account or first.folder) or signer not in people:
            continue
        label = first.name or first.folder
        # A user name says little against a signature. A full name does.
        vague = not label or (
            " " not in label and not first.aliases and first.account in ("", label)
        )
        unopposed = not signer.versions and list(claims.values()).count(signer) == 1
        unmasked = not label and first.digest in [file.digest for file in signer.files]
        alike = [each for each in people if each is not person and _akin(label, each.name)]
        akin = alike == [signer] and not (person.account and signer.account)
        if (vague and unopposed) or unmasked or akin:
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
    if not (person.listed or person.notes) and any(each.listed for each in people):
        notes.append(f"Not on the roster. {_ask(person.files[0])}")
    return notes


def _outranks(a: File, b: File) -> bool:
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


def _numbered(file: File) -> tuple[str, int]:
    """Browsers and platforms number the copies of a name: lab1 (2), lab1-2."""
    path = re.sub(r"(?<=\d)_\d{3,}_", "_", file.path)  # Canvas numbers each upload too
    match = COPY_NUMBER.search(path)
    return COPY_NUMBER.sub("", path), int(match[1] or match[2]) if match else 0


def _key(person: Person) -> str:
    """From their first file alone, so that it is the same with any roster, and in any lab."""
    file = next((file for file in person.files if not file.owner), None)
    if file and (old := next((f.old_key for f in person.files if not f.owner and f.old_key), "")):
        return old
    name, account = person.name, file.account if file else ""
    if file:
        folder = file.folder if not file.signed or _akin(file.folder, name) else ""
        name = file.name or account or folder or file.signed or file.called
    readable = re.sub("[^a-z0-9]", "", plain(name))[:24] or "student"
    account = account if name or not file else file.digest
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


def _grouped(files: Iterable[File], by: Callable[[File], str]) -> dict[str, list[File]]:
    groups = defaultdict(list)
    for file in files:
        groups[by(file)].append(file)
    return groups
