"""Hand out each lab, answer it as three students, collect it, and grade it."""

import csv
import json
import subprocess
import sys
import threading

import pytest
from build_book import ROOT
from nbgrader.api import Gradebook
from students import Student, folder_of, lab, zipped

from xfkit import InputError, course
from xfkit.course import grading, submissions
from xfkit.course.running import Runner

# For each lab: the marks for its first three exercises, and an exercise that is broken, its marks
# and how. Nothing else depends on those.
LABS = {
    1: (7, "sign_flip", 3, "abs(sums[0]) for", "abs(sums[0])) for"),
    2: (7, "decayed", 2, "    return {", "    while True:\n        print('x')\n    return {"),
    3: (
        6,
        "grown_moments",
        2,
        "    usual =",
        "    x = [torch.ones(10**7) for _ in range(99)]\n    usual =",
    ),
    4: (
        8,
        "rescaled",
        2,
        "    return scales[",
        "    __import__('os')._exit(0)\n    return scales[",
    ),
    5: (4, "holm", 1, "    m, survives", "    input('ready?')\n    m, survives"),
}
CAUSES = {1: "SyntaxError", 2: "endless loop", 3: "memory", 4: "crash", 5: "EOFError"}


def by_name(rows):
    return {row["student"]: row for row in rows}


def careless(number):
    this, (_, _, _, old, new) = lab(number), LABS[number]
    student = Student(this).answer().write().edit(old, new)
    first = next(iter(this.cells("answer").values())).metadata.nbgrader.grade_id
    retyped, test = student.cell(first).source, first.removesuffix("-answer")
    student.delete(first).add(retyped, at=test).cell(test).source = "pass  # it kept failing"
    student.add("from google.colab import drive\ndrive.mount('/content/drive')")
    return student.add("!pip install xfkit\nname = input()\nwhile True: pass").through_colab()


@pytest.mark.parametrize("number", LABS)
def test_three_students_get_their_true_marks(number, tmp_path):
    this, (half, broken, cost, _, _) = lab(number), LABS[number]
    (handout,) = course.hand_out(this.path, tmp_path / "handouts")
    assert handout.read_bytes() == (ROOT / "book" / "labs" / handout.name).read_bytes()
    files = {
        f"Good One_1_assignsubmission_file_/lab{number}.ipynb": Student(this).answer().write(),
        f"Half Right_2_assignsubmission_file_/lab{number}.ipynb": Student(this).answer(0, 1, 2),
        f"李雷_3_assignsubmission_file_/lab{number} (1).ipynb": careless(number),
    }
    (export := tmp_path / "export.zip").write_bytes(original := zipped(files))
    rows = course.grade(this.path, export, tmp_path / "marks", seconds=8, gigabytes=1.5)
    good, halfway, hasty = (by_name(rows)[name] for name in ("Good One", "Half Right", "李雷"))
    full = 8 if number == 5 else 12
    assert (good["code"], good["status"], good["total"]) == (full, "to be marked", None)
    assert (halfway["total"], halfway["status"], halfway["out of"]) == (half, "graded", 20)
    assert (hasty["code"], hasty[broken], hasty["write-up"]) == (full - cost, 0, None)
    assert CAUSES[number] in hasty["feedback"] and good["feedback"] == ""
    page = (tmp_path / "marks" / hasty["feedback page"]).read_text(encoding="utf-8")
    assert CAUSES[number] in page and "no difference. (write-up)" in page
    assert "HIDDEN" not in page and "For the marker" not in page
    assert export.read_bytes() == original


def test_no_notebook_is_parsed_in_a_thread(tmp_path, monkeypatch):
    """There, hushing its warnings would undo the main thread's filters."""
    this, threads, parse = lab(4), set(), submissions.statements

    def watched(cells):
        threads.add(threading.current_thread())
        return parse(cells)

    monkeypatch.setattr(submissions, "statements", watched)
    monkeypatch.setattr(Runner, "_attempt", lambda self, folder, tests: [""] * len(tests))
    export = folder_of(tmp_path / "export", {"a.ipynb": Student(this, "Ann").answer()})
    (row,) = course.grade(this.path, export, tmp_path / "marks")
    assert row["code"] == 12 and threads == {threading.main_thread()}


def test_late_work_and_an_interrupt_lose_no_marks(tmp_path, monkeypatch):
    this, out, runs = lab(4), tmp_path / "marks", []

    def faults(self, submission):
        """Quicker than running them: a blank fails, and the rest pass."""
        runs.append(submission.student)
        if runs == ["", "Ann", "Bo"]:
            raise KeyboardInterrupt
        return {i: "" if submission.code[i]["code"] else "Blank." for i in this.cells("test")}

    monkeypatch.setattr(Runner, "faults", faults)
    monkeypatch.setattr(grading, "as_completed", list)  # in the order of starting
    (roster := tmp_path / "class.csv").write_text("Name\nAnn\nBo\nCy\nDi\n", encoding="utf-8")

    def grade(export, **limits):
        return by_name(course.grade(this.path, export, out, roster=roster, workers=1, **limits))

    ann, bo = Student(this, "Ann").answer(0).write(), Student(this, "Bo").answer()
    first = folder_of(tmp_path / "first", {"a.ipynb": ann, "b.ipynb": bo, "c.ipynb": bo})
    with pytest.raises(KeyboardInterrupt):
        grade(first)
    rows = grade(first)
    assert runs == ["", "Ann", "Bo", "Bo"] and "an exact copy" in rows["Bo"]["notes"]
    assert [row["status"] for row in rows.values()] == ["to be marked", "graded", *["missing"] * 2]
    with Gradebook(f"sqlite:///{out / 'gradebook.db'}") as book:
        for cell, mark in (("prediction", 2), ("write-up", 4.5)):
            book.find_grade(cell, "lab4", "lab4", rows["Ann"]["key"]).manual_score = mark
        book.db.commit()
    assert grade(first)["Ann"]["total"] == 9.5 and len(runs) == 4

    late = {"Ann/lab4.ipynb": ann.answer(1), "Bo/lab4.pdf": b"%PDF", "Cy/x.ipynb": Student(lab(3))}
    for export in (folder_of(tmp_path / "late", late), first):  # the old one undoes nothing
        rows = grade(export)
        assert [row["total"] for row in rows.values()] == [12.5, 12, None, None]
    assert "Check the marks given by hand" in rows["Ann"]["notes"] and len(runs) == 5
    assert "Bo/lab4.pdf is not a notebook" in rows["Bo"]["notes"]
    assert rows["Cy"]["status"] == "not graded" and "is not lab4" in rows["Cy"]["notes"]
    assert grade(first, seconds=60)["Ann"]["total"] == 12.5 and runs[5:] == ["", "Ann", "Bo"]
    (blank := tmp_path / "blank.zip").write_bytes(zipped({"bo_12_345_a.ipynb": Student(this)}))
    rows = grade(blank, seconds=60)
    assert rows["Bo"]["total"] == 12 and "the wrong copy" in rows["Bo"]["notes"]
    assert grade(first / "a.ipynb", seconds=60)["Ann"]["total"] == 9.5  # asked for by name


def test_a_private_lab_with_its_own_checks_through_the_command(tmp_path):
    source = Student(this := lab(4))
    source.notebook = this.source
    source.edit("lab4.check_rescaled(rescaled, seed=44)", "import secret\nsecret.test(rescaled)")
    secret = b"def test(answer):\n    assert 'cheat' not in answer.__doc__, 'Caught.'\n"
    private = folder_of(tmp_path / "private [2]", {"week4.ipynb": source, "secret.py": secret})
    formula, markup = '=HYPERLINK("x")', "<img src=x onerror=alert(1)>"
    cheat = Student(lab(4), formula).answer().write(markup).edit("the new P and", "cheat")
    export = folder_of(tmp_path / "export", {"week4 (2).ipynb": cheat, "notes.txt": b"Sorry!"})
    command = [sys.executable, "-m", "xfkit", "grade", private / "week4.ipynb", export, "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    row = by_name(json.loads(done.stdout))[formula]
    assert (row["code"], row["feedback"]) == (10, "rescaled: AssertionError: Caught.")
    with (tmp_path / "marks" / "week4.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [(each["student"], each["code"]) for each in csv.DictReader(file)]
    assert cells == [(f"'{formula}", "10.0"), ("notes", "")]
    page = (tmp_path / "marks" / row["feedback page"]).read_text(encoding="utf-8")
    assert "onerror=alert" in page and markup not in page

    (private / "secret.py").write_text("raise OSError('Oops.')", encoding="utf-8")
    with pytest.raises(InputError, match=r"own solution fails the test rescaled\. OSError: Oops"):
        course.grade(private / "week4.ipynb", export, tmp_path / "marks")


def test_mistakes_in_the_command_are_named(tmp_path):
    source, export = lab(1).path, folder_of(tmp_path / "in", {"cut.zip": b"PK"})
    for arguments, cause in [
        ((ROOT / "book/labs/lab1.ipynb", export), "has no solutions"),
        ((tmp_path / "lab9.ipynb", export), "Cannot read"),
        ((export / "cut.zip", export), "not a notebook"),
        ((source, tmp_path / "nowhere"), "There is no"),
        ((source, export / "cut.zip"), "not a whole zip"),
        ((source, export, export / "marks"), "apart from"),
    ]:
        with pytest.raises(InputError, match=cause):
            course.grade(*arguments)
    with pytest.raises(InputError, match="would be lost"):
        course.hand_out(source, source.parent)
