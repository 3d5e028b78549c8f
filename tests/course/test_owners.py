"""Whose each file of an export is, and which one counts. No student's code is run here."""

import sys
import unicodedata

import pytest
from students import Student, folder_of, lab, zipped

from xfkit import InputError
from xfkit.course.intake import exports
from xfkit.course.intake.clues import collect
from xfkit.course.intake.ledger import Ledger
from xfkit.course.intake.owners import owners
from xfkit.course.intake.roster import read_roster

LAB = lab(1)
BLANK, DONE, PARTLY = (
    bytes(s) for s in (Student(LAB), Student(LAB).answer(), Student(LAB).answer(0))
)
ATTEMPT = "{}_attempt_2026-03-01-09-30-00".format
GRADESCOPE = b"""---
submission_1001:
  :submitters:
  - :name: Ann Lee
    :sid: 0123
    :email: ann@example.org
  :created_at: 2026-03-01 09:30:00.000000000 Z
  :history: []
submission_1002:
  :submitters:
  - :name: Bo Chen
    :sid:
    :email: bo@example.org
  - :name: Cy Dow
    :sid: '0125'
    :email: cy@example.org
"""


def signed(name, text="Mine."):
    return bytes(Student(LAB, name).answer(0).write(text))


@pytest.fixture
def hand_in(tmp_path):
    """Each call is a later export. Gives everyone who has files, by name."""

    def receive(files, roster="", dates=None, name="export"):
        (export := tmp_path / f"{name}.zip").write_bytes(zipped(files, dates))
        (tmp_path / "class.csv").write_text(roster, encoding="utf-8")
        ledger = Ledger(tmp_path / "marks", "lab1")
        for file, content in collect(LAB, export):
            ledger.receive(file, content)
        ledger.save()
        students = read_roster(tmp_path / "class.csv").students if roster else []
        people = [each for each in owners(ledger.files, students) if each.files]
        assert len({each.key for each in people}) == len(people)
        return {
            each.name + "'" * [p.name for p in people[:i]].count(each.name): each
            for i, each in enumerate(people)
        }

    return receive


def counted(people):
    return {name: each.counted and each.counted.path for name, each in people.items()}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("leeann_LATE_4021_998877_lab1-1.ipynb", "leeann"),
        ("_4021_998877_lab1.ipynb", "4021"),
        ("Ann Lee_77_assignsubmission_file/lab1 (1).ipynb", "Ann Lee"),
        ("Ann Lee_77_assignsubmission_file_lab1.ipynb", "Ann Lee"),
        (ATTEMPT("Lab_1_alee3") + "_my_lab1.ipynb", "alee3"),
        (ATTEMPT("assignment_jane_doe") + "_lab1.ipynb", "jane_doe"),
        ("4021-5566 - Ann Lee-Ng - Mar 1, 2026 930 AM/lab1.ipynb", "Ann Lee-Ng"),
        ("week 1/أحمد/lab1.ipynb", "أحمد"),
        (unicodedata.normalize("NFD", "Zoë\\lab1.ipynb"), "Zoë"),
        ("Copy of Lab 1 - Ann Lee.ipynb", "Ann Lee"),
        ("ann_lab1_final.ipynb.txt", "ann"),
        ("lab1 (1).ipynb", "lab1 (1).ipynb"),
    ],
)
def test_whose_it_is(hand_in, path, name):
    clutter = {"__MACOSX/._lab1.ipynb": b"x", "a/.ipynb_checkpoints/lab1.ipynb": BLANK}
    people = hand_in({path: DONE} | clutter)
    assert list(people) == [name] and people[name].counted.answered == 5


@pytest.mark.parametrize(
    "paths",
    [
        ("Tuesday/a.ipynb", "Tuesday/b.ipynb", "grades.csv"),
        ("late/a.ipynb", "late/b.ipynb", "Cy/lab1.pdf"),
        ("Ann/lab_1_20231234_a.ipynb", "Bo/lab_1_20235678_b.ipynb"),
        ("lab1_2026_100231_ann.ipynb", "lab1_2026_100232_bo.ipynb"),
        [ATTEMPT(f"Lab 1_{user}_lee") + "_lab1.ipynb" for user in ("ann", "bo")],
        [f"王伟_{n}_assignsubmission_file_/lab1.ipynb" for n in (1, 2)],
        ("lab1.ipynb", "lab1 (1).ipynb"),
        ("final.ipynb", "final (1).ipynb"),
    ],
)
def test_two_students_never_share_a_row(hand_in, paths):
    people = hand_in(dict(zip(paths, (DONE, PARTLY, b"other"), strict=False)))
    assert [len(each.versions) for each in people.values() if each.versions] == [1, 1]


def test_names_are_found_in_a_shared_folder_and_in_a_zip_within_the_folder(hand_in):
    files = {f"tuesday/{n}.ipynb": signed(name) for n, name in enumerate(("Ann", "Bo"))}
    files["wednesday/all.zip"] = zipped({"cy_12_345_lab1.ipynb": DONE, "di_13_346_a.ipynb": DONE})
    assert sorted(hand_in(files)) == ["Ann", "Bo", "cy", "di"]


@pytest.mark.parametrize("roster", ["", "Name\nAnn Lee\nBo\n", "Name\nAnn Lee\n"])
@pytest.mark.parametrize("first", ["Ann Lee/lab1.ipynb", "a.ipynb", "leeann_12_345_lab1.ipynb"])
@pytest.mark.parametrize("late", ["Bo/lab1.ipynb", "bo_13_346_lab1.ipynb"])
def test_a_partners_signature_does_not_move_work(hand_in, roster, first, late):
    hand_in({first: signed("Ann Lee")}, roster)
    people = hand_in({late: signed("Ann Lee", "Bo's.")}, roster).values()
    notes = {each.counted.path: " ".join(each.notes) for each in people}
    assert notes[first] == "" and "is signed Ann Lee" in notes[late]


def test_a_folder_with_only_one_students_work_is_theirs(hand_in):
    roster = "Name\nAnn\nBo\nCy\n"
    hand_in({"Ann/lab1.ipynb": signed("Ann")}, roster)
    hand_in({f"Bo/lab1{n}.ipynb": signed("Ann", n) for n in ("", " (1)")}, roster)
    people = hand_in({"lab1.ipynb": signed("Ann", "Cy's.")}, roster, name="Cy")
    assert counted(people) == {
        "Ann": "Ann/lab1.ipynb",
        "Bo": "Bo/lab1 (1).ipynb",
        "Cy": "lab1.ipynb",
    }


def test_a_file_named_for_one_student_and_signed_by_another_is_asked_about(hand_in):
    hand_in({"Ann/lab1.ipynb": signed("Ann"), "Bo/lab1.ipynb": signed("Bo")})
    people = hand_in({"lab1 Bo.ipynb": signed("Ann", "Whose?")})
    assert [len(each.files) for each in people.values()] == [1, 1, 1]
    assert "may belong to Ann or Bo. Settle it with --decide 3=" in people["lab1 Bo.ipynb"].notes[0]


def test_a_part_of_a_name_that_two_students_share_is_neithers(hand_in):
    roster = "Ann Lee\nBo Lee\n"
    hand_in({"a.ipynb": signed("Ann Lee")}, roster)
    people = hand_in({"Lee/lab1.ipynb": signed("Ann Lee", "Bo's.")}, roster)
    assert counted(people) == {"Ann Lee": "a.ipynb", "Lee": "Lee/lab1.ipynb"}


def test_work_by_mail_joins_that_from_the_platform(hand_in):
    hand_in({"leeann_12_345_lab1.ipynb": signed("Ann Lee"), "Bo/lab1.ipynb": signed("Bo Chen")})
    people = hand_in({"a.ipynb": signed("Ann Lee", "New."), "b.ipynb": signed("Bo Chen", "New.")})
    assert counted(people) == {"leeann": "a.ipynb", "Bo Chen": "b.ipynb"}


def test_namesakes_are_told_apart_by_id_or_asked_about(hand_in):
    files = {f"lial_{n}_345_lab1.ipynb": signed("Al Li", str(n)) for n in (17, 18)}
    people = hand_in(files, "name,id\nAl Li,18\nAl Li,17\n").values()
    assert [(each.listed.numbers[0], each.account) for each in people] == [("18",) * 2, ("17",) * 2]
    for roster in ("Al Li\nAl Li\n", "Al Li\n"):
        for each in hand_in(files, roster).values():
            assert not each.listed and "may belong to Al Li" in each.notes[0]


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("Sep 24, 2024 115 PM", "Sep 24, 2024 926 PM"),
        ("Sep 24, 2024 1205 AM", "Sep 24, 2024 101 AM"),
        ("Sep 24, 2024 1259 PM", "Sep 24, 2024 100\u202fPM"),
        ("Sep 24, 2024 1159 PM", "October 1, 2024 9_05 AM"),
        ("24 September 2024 959", "24 September 2024 1315"),
    ],
)
def test_brightspaces_times(hand_in, early, late):
    first, last = (f"40-5 - Di Ng - {time}/lab1.ipynb" for time in (early, late))
    assert counted(hand_in({first: DONE, last: PARTLY})) == {"Di Ng": last}


def test_a_blank_copy_replaces_nothing(hand_in):
    attempt = "Lab 1_bo_attempt_2026-03-0{}-09-30-00_lab1.ipynb".format
    files = {attempt(1): DONE, attempt(2): PARTLY, attempt(3): BLANK, "cy/lab1.ipynb": BLANK}
    files["cy/work.zip"] = zipped({"inner/lab1.ipynb": DONE})
    assert counted(hand_in(files)) == {"bo": attempt(2), "cy": "cy/work.zip/inner/lab1.ipynb"}


@pytest.mark.parametrize(
    ("first", "last", "days", "told"),
    [
        ("Di/lab1.ipynb", "Di/lab1 (1).ipynb", (1, 1), True),
        ("Di/lab1 (9).ipynb", "Di/lab1 (10).ipynb", (1, 1), True),
        ("di_40_901_lab1.ipynb", "di_40_902_lab1-1.ipynb", (1, 1), True),
        ("Di/b.ipynb", "Di/a.ipynb", (1, 2), True),
        ("Di/b.ipynb", "Di/a.ipynb", (1, 1), False),
        ("Di/lab1.ipynb", "Di/lab1 (1).ipynb", (2, 1), False),
    ],
)
def test_without_a_time_the_later_counts_or_neither(hand_in, first, last, days, told):
    files = {first: DONE, last: PARTLY, "Ed/lab1.ipynb": DONE}
    people = hand_in(files, "Di\nEd\n", dict(zip(files, days, strict=False)))
    assert counted(people)["Di"] == (last if told else None) and len(people["Di"].files) == 2


def test_an_older_export_given_later_changes_nothing(hand_in):
    path = "Di_7_assignsubmission_file/lab1.ipynb"
    hand_in({path: PARTLY}, dates={path: 9})
    assert hand_in({path: DONE}, dates={path: 2})["Di"].counted.answered == 1


def test_a_blackboard_student_has_her_own_row_and_one_key(hand_in, tmp_path):
    roster = "Last Name,First Name,Username\nDoe,Jane,jane_doe\nDoe,John,doe\n"
    keys = set()
    for title in ("assignment", "Lab_1", "Lab 2", "first_lab"):
        files = {ATTEMPT(f"{title}_jane_doe") + "_lab1.ipynb": DONE}
        if title == "first_lab":  # only the receipt can tell where this title ends
            files[ATTEMPT(f"{title}_jane_doe") + ".txt"] = b"Name: Jane Doe (jane_doe)\r\n"
        people = hand_in(files, roster)
        assert list(people) == ["Jane Doe"] and len(people["Jane Doe"].files) == 1
        keys.add(people["Jane Doe"].key)
        (tmp_path / "marks/ledgers/lab1.json").unlink()
    assert len(keys) == 1


def test_canvas_links_and_anonymous_names(hand_in):
    roster = "Name\nAnn Lee\nBo Chen\nCy Dow\n"
    files = {"leeann_4824_link.html": b"<a href=x>", "anon_aB3xZ_901_lab1.ipynb": signed("Bo Chen")}
    files |= {"LATE_anon_77kqp_902_lab1.ipynb": signed("Cy Dow"), "anon_q1w2e_903_a.ipynb": DONE}
    people = hand_in(files, roster)
    assert list(people) == ["Ann Lee", "Bo Chen", "Cy Dow", "q1w2e"]
    assert "is a link" in people["Ann Lee"].files[0].problem
    people = hand_in({"chenbo_4825_901_lab1.ipynb": signed("Bo Chen")}, roster)  # once unmasked
    assert len(people) == 4 and people["Bo Chen"].counted.path.startswith("anon_")


@pytest.mark.parametrize("roster", ["", "Name,ID\nAnnabel Lee,0123\nBo Chen,\nCy Dow,0125\n"])
def test_gradescope_with_a_group(hand_in, roster):
    files = {"submission_1001/lab1.ipynb": DONE, "submission_1002/lab1.ipynb": signed("Bo Chen")}
    files |= {"submission_metadata.yml": GRADESCOPE}
    people = hand_in({f"assignment_7_export/{path}": v for path, v in files.items()}, roster)
    answered = {name: each.counted.answered for name, each in people.items()}
    assert answered == {"Annabel Lee" if roster else "Ann Lee": 5, "Bo Chen": 1, "Cy Dow": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="A link needs an administrator there")
def test_a_link_out_of_the_export_is_not_followed(tmp_path):
    folder_of(tmp_path, {"bo/lab1.ipynb": DONE, "ann/notes.txt": b""})
    (tmp_path / "ann/lab1.ipynb").symlink_to(LAB.path)
    (ann, content), _, (bo, _) = collect(LAB, tmp_path)
    assert "outside the export" in ann.problem and not content and not bo.problem


def test_only_the_platforms_own_list_of_submitters_is_read(hand_in):
    own = zipped({"submission_metadata.yml": b"[", "lab1.ipynb": DONE})
    assert hand_in({"leeann_12_345_work.zip": own})["leeann"].counted
    with pytest.raises(InputError, match=r"submission_metadata\.yml is damaged"):
        hand_in({"submission_metadata.yml": b"[", "submission_1/lab1.ipynb": DONE})


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("lab1.ipynb", b"", "is not a notebook"),
        ("lab1.ipynb", b"<html>", "is not a notebook"),
        ("lab1.ipynb", b"[" * 10**5, "is not a notebook"),
        ("lab1.ipynb", DONE[:3000], "is a damaged notebook"),
        ("lab1.ipynb", b'{"cells": [3]}', "is a damaged notebook"),
        ("lab1.ipynb", bytes(Student(lab(2))), 'is not lab1 (it begins "Lab 2'),
        ("lab1.ipynb", b" " * 200_001, "is over"),
        ("lab1.zip", b"PK", "is a damaged zip"),
    ],
    ids=range(8),
)
def test_an_unusable_file_is_reported(tmp_path, monkeypatch, name, content, problem):
    monkeypatch.setattr(exports, "LARGEST", 200_000)
    export = folder_of(tmp_path, {f"ann/{name}": content, "bo/lab1.ipynb": DONE})
    (ann, _), (bo, _) = collect(LAB, export)
    assert (ann.folder, bo.folder, bo.problem) == ("ann", "bo", "") and problem in ann.problem
