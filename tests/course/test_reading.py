"""Exports, rosters and notebooks as they really arrive. No student's code is run here."""

import json
import unicodedata
from pathlib import Path

import nbformat
import pytest
from students import Student, folder_of, lab, zipped

from xfkit import InputError
from xfkit.course import exports
from xfkit.course.collecting import collect
from xfkit.course.marked import ELSEWHERE, marked_copy
from xfkit.course.marks import Ledger
from xfkit.course.roster import find, read_roster
from xfkit.course.sources import cell_id
from xfkit.course.submissions import Submission

LAB = lab(1)
BLANK, DONE = bytes(Student(LAB)), bytes(Student(LAB).answer())


def collected(tmp_path, files):
    (tmp_path / "export.zip").write_bytes(zipped(files))
    return list(collect(LAB, tmp_path / "export.zip").values())


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("leeann_LATE_4021_998877_lab1-1.ipynb", "leeann"),
        ("_4021_998877_lab1.ipynb", "4021"),
        ("Ann Lee_77_assignsubmission_file/lab1 (1).ipynb", "Ann Lee"),
        ("Ann Lee_77_assignsubmission_file_lab1.ipynb", "Ann Lee"),
        ("Lab_1_alee3_attempt_2026-03-01-09-30-00_my_lab1.ipynb", "alee3"),
        ("4021-5566 - Ann Lee-Ng - Mar 1, 2026 930 AM/lab1.ipynb", "Ann Lee-Ng"),
        ("week 1/أحمد/lab1.ipynb", "أحمد"),
        (unicodedata.normalize("NFD", "Zoë\\lab1.ipynb"), "Zoë"),
        ("Copy of Lab 1 - Ann Lee.ipynb", "Ann Lee"),
        ("ann_lab1.ipynb.txt", "ann"),
        ("lab1 (1).ipynb", "lab1 (1).ipynb"),
    ],
)
def test_whose_it_is(tmp_path, path, name):
    clutter = {"__MACOSX/._lab1.ipynb": b"x", "a/.ipynb_checkpoints/lab1.ipynb": BLANK}
    (entry,) = collected(tmp_path, {path: DONE} | clutter)
    assert entry.name == name and len(entry.usable) == 1


def test_namesakes_stay_apart_and_the_right_version_comes_first(tmp_path):
    attempt = "Lab 1_bo_attempt_2026-03-0{}-09-30-00".format
    partly = Student(LAB).answer(0)
    files = {f"王伟_{n}_assignsubmission_file_/lab1.ipynb": DONE for n in (1, 2)}
    files |= {attempt(1) + "_lab1.ipynb": DONE, attempt(2) + "_lab1.ipynb": partly}
    files |= {attempt(3) + "_lab1.ipynb": BLANK, "40-5 - Di - Mar 2, 2026 930 AM/a.ipynb": partly}
    files |= {"40-5 - Di - Feb 9, 2026 1130 PM/a.ipynb": DONE}
    files |= {attempt(2) + ".txt": b"a receipt", "cy/lab1.ipynb": BLANK}
    files |= {"cy/work.zip": zipped({"inner/lab1 (1).ipynb": DONE})}
    found = [(e.name, e.usable[0][1].answered, e.notes) for e in collected(tmp_path, files)]
    assert found == [("Di", 1, []), ("bo", 1, []), ("cy", 5, []), ("王伟", 5, []), ("王伟", 5, [])]


@pytest.mark.parametrize(
    "paths",
    [
        ("Tuesday/a.ipynb", "Tuesday/b.ipynb", "grades.csv"),
        ("late/a.ipynb", "late/b.ipynb", "Cy/lab1.pdf"),
        ("Ann/lab_1_20231234_a.ipynb", "Bo/lab_1_20235678_b.ipynb"),
        [f"Lab 1_{user}_lee_attempt_2026-03-01-09-30-00_lab1.ipynb" for user in ("ann", "bo")],
        ("lab1.ipynb", "lab1 (1).ipynb"),
    ],
)
def test_two_students_never_share_a_row(tmp_path, paths):
    entries = collected(tmp_path, dict(zip(paths, (DONE, BLANK, b"other"), strict=False)))
    assert [len(entry.usable) for entry in entries if entry.usable] == [1, 1]


def test_names_are_found_in_a_shared_folder_and_in_a_zip_within_the_folder(tmp_path):
    files = {f"tuesday/{n}.ipynb": Student(LAB, name) for n, name in enumerate(("Ann", "Bo"))}
    files["wednesday/all.zip"] = zipped({"cy_12_345_lab1.ipynb": DONE, "di_13_346_a.ipynb": DONE})
    assert [entry.name for entry in collected(tmp_path, files)] == ["Ann", "Bo", "cy", "di"]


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
def test_an_unusable_file_is_reported_by_name(tmp_path, monkeypatch, name, content, problem):
    monkeypatch.setattr(exports, "LARGEST", 200_000)
    export = folder_of(tmp_path, {f"ann/{name}": content, "bo/lab1.ipynb": DONE})
    ann, bo = collect(LAB, export).values()
    assert bo.usable and not ann.usable and f"ann/{name} {problem}" in ann.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_on_windows_is_the_same(encoding):
    saved = DONE.decode().replace("\\n", "\\r\\n").encode(encoding)
    test = max(LAB.cells("test"))
    assert Submission(LAB, saved).code[test] == Submission(LAB, DONE).code[test]


def result(student):
    """What `window_mask` gives for a student, when only the code that it needs is run."""
    code = Submission(LAB, bytes(student)).code[min(LAB.cells("test"))]["code"]
    exec("\n".join(code), scope := {})
    return scope["window_mask"]()


@pytest.mark.parametrize(
    "cells",
    [
        ["def window_mask(): return helper()", "def helper(): return 7"],
        ["%%time\nimport math as m\ndef window_mask(): return m.isqrt(49)\n1 / 0"],
        ["t = []", "for i in range(8): t.append(i)", "window_mask = lambda: t[-1]"],
        [
            "from math import *",
            "!ls\nN = {}\nN['n'] = 49",
            "def window_mask(): return sqrt(N['n'])",
        ],
        ["x = 1 / 0", "def window_mask():\n    x = 7\n    return x", "def broken(:"],
        ["def window_mask(): return 6", "def window_mask(): return 7"],
        ["try:\n    import n\nexcept ImportError:\n    n = 7\nwindow_mask = n.__int__"],
    ],
)
def test_an_answer_brings_what_it_needs_and_nothing_else(cells):
    student = Student(LAB)
    for source in reversed(cells):
        student.add(source, at="setup")
    student.add("def window_mask(): return 'a later doodle'\nhelper = N = t = 1 / 0", at=-1)
    assert result(student) == 7


def test_an_answer_that_was_mended_and_checked_again_further_down_counts():
    student = Student(LAB).add("def window_mask(): return 6", at="setup")
    student.add("def window_mask(): return 7\nlab1.check_window_mask(window_mask)", at=-1)
    assert result(student) == 7


def marked(student):
    notebook = marked_copy(Submission(LAB, bytes(student)), dict.fromkeys(LAB.cells("test"), ""))
    nbformat.validate(notebook)
    return notebook


def essays(student):
    return [c.source for c in marked(student).cells if cell_id(c) in ("prediction", "write-up")]


def test_written_answers_are_found_wherever_they_were_typed():
    blank = "YOUR ANSWER HERE"
    assert essays(Student(LAB).through_colab()) == [blank, blank]
    retyped = Student(LAB).add("Mine.", "write-up", "markdown").delete("write-up")
    assert essays(retyped.through_colab()) == [blank, "Mine."]
    assert essays(Student(LAB).add("It will be worse", "prediction"))[0] == "It will be worse"
    in_the_prompt = Student(LAB).edit("earns nothing.", "earns nothing. Three tokens.")
    assert essays(in_the_prompt.through_colab()) == ["Three tokens.", blank]
    assert essays(Student(LAB).add("My write-up.", kind="markdown")) == [ELSEWHERE] * 2
    assert essays(Student(LAB).add("print('It was worse.')", "write-up")) == [blank, ELSEWHERE]


def test_a_pasted_picture_is_kept_and_a_lost_one_is_text():
    student = Student(LAB).write("![a](attachment:图.png) ![b](attachment:lost.png)")
    student.cell("write-up").attachments = {"图.png": {"image/png": "aGk="}}
    assert "![a](data:image/png;base64,aGk=) ![b] (attachment" in essays(student)[1]


def test_plots_are_kept_and_markup_is_not():
    student = Student(LAB).write("<script>1</script> [a](javascript:1) $a<b$")
    student.edit("    windows = [", "    print('edited')\n    windows = [")
    plot = {"image/png": "aGk=", "text/html": "<script>2</script>"}
    table = {"text/plain": "a table", "text/html": "<script>3</script>"}
    cell = next(cell for cell in student.notebook.cells if "edited" in cell.source)
    cell.outputs = [nbformat.v4.new_output("display_data", data) for data in (plot, table)]
    text = json.dumps(marked(student.through_colab()))
    assert text.count("aGk=") == text.count("a table") == text.count("windows = [") == 1
    assert "<script" not in text and "](java" not in text and "$a< b$" in text


@pytest.mark.parametrize(
    "text",
    [
        "Zoë Lee\n王伟\n",
        "Lee, Zoë\n王伟\n",
        "No.,Name,Surname\n54,Zoë,Lee\n55,王,伟\n",
        "name\r\nZoë Lee\r\n\r\n王伟\r\n",
        'Student,ID,Section\n"    Points Possible",,\n"Lee, Zoë",7,A\n王伟,8,A\n',
        "My class;;\nLast name;First name;Email address\nLee;Zoë;zl@example.org\n王;伟;\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_roster_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "class.csv").write_bytes(text.encode(encoding))
    zoe, wei = roster = read_roster(tmp_path / "class.csv")
    for clues in (("leezoe", "", ""), ("ZOË LEE", "55", ""), ("x.ipynb", "", "Zoe Lee")):
        assert find(roster, *clues) == [zoe]
    assert find(roster, "王伟", "", "") == [wei] and find(roster, "Lee", "", "") == []


def test_ids_tell_namesakes_apart_and_an_unclear_roster_is_refused(tmp_path):
    (path := tmp_path / "class.csv").write_bytes(b"name,id\nAl Li,7\nAl Li,8\n")
    roster = read_roster(path)
    assert find(roster, "lial", "8", "") == roster[1:] and find(roster, "lial", "", "") == roster
    path.write_bytes(b"a;b;c\n1;2;3\n")
    with pytest.raises(InputError, match='the heading "name" or "id"'):
        read_roster(path)


def test_a_ledger_of_format_1_still_opens():
    (own,) = Ledger(Path(__file__).parents[1] / "stored" / "ledger-1", "lab4").students.values()
    assert (own.name, own.file, own.seen) == ("李雷", "李雷/lab4 (1).ipynb", ["aa", "bb"])
    assert own.faults == {"rescaled": "It is still blank."} and len(own.notes) == 1


def test_a_line_break_in_a_name_is_a_space(tmp_path):
    (path := tmp_path / "class.csv").write_bytes(b'Name,ID\r\n"Ann\r\nLee",1\r\n')
    assert [student.name for student in read_roster(path)] == ["Ann Lee"]
