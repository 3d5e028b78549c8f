"""An instructor's own lab. It does without torch, so that a student is graded in a second."""

import sys

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from students import Student

from xfkit.course.running.autograder import Autograder
from xfkit.course.running.submissions import Submission
from xfkit.course.sources import Lab

SETUP = """import math


def check_double(answer):
    assert math.isclose(answer(4), 8), "Not twice."
"""
PRIVATE = """import math  # important: not the solutions

SLACK = 1e-9


def near(first, second):
    return math.isclose(first, second, abs_tol=SLACK) and all([abs(first) < 99])


class Judge:
    def __call__(self, answer, wanted):
        self.compare(answer(5), wanted)

    def compare(self, found, wanted):
        assert near(found, wanted), "Not for 5."


judge = Judge()
"""
EXERCISES = {  # the solution, and the test
    "double": ("return _secret_two() * x", "check_double(double)"),
    "quadruple": (
        "return double(double(x))",
        "### BEGIN HIDDEN TESTS\nimport private\n"
        "private.judge(quadruple, 20)\n### END HIDDEN TESTS",
    ),
}
DOUBLE, QUADRUPLE = "def double(x): return 2 * x", "def quadruple(x): return double(double(x))"
WRONG = "def double(x): return 3 * x"


def _graded(cell, name, **flags):
    unset = dict.fromkeys(("grade", "solution", "locked", "task"), False)
    cell.metadata["nbgrader"] = unset | flags | {"grade_id": name, "schema_version": 3}
    return cell


def small_lab(folder, **solutions):
    cells = [new_markdown_cell("# A small lab"), new_code_cell('import sys\nSTUDENT = ""')]
    cells.append(_graded(new_code_cell(SETUP), "setup", locked=True))
    for name, (usual, test) in EXERCISES.items():
        solution = solutions.get(name, usual)
        answer = f"def {name}(x):\n    ### BEGIN SOLUTION\n    {solution}\n    ### END SOLUTION"
        if name == "double":
            answer += "\n### BEGIN SOLUTION\ndef _secret_two(): return 2\n### END SOLUTION"
        cells.append(_graded(new_code_cell(answer), f"{name}-answer", solution=True))
        cells.append(_graded(new_code_cell(test), name, grade=True, locked=True, points=2))
    cells.append(_graded(new_markdown_cell("Why?"), "why", grade=True, solution=True, points=3))
    folder.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells), folder / "small.ipynb")
    (folder / "private.py").write_text(PRIVATE, encoding="utf-8")
    (folder / "solutions.py").write_text(DOUBLE, encoding="utf-8")
    return Lab(folder / "small.ipynb")


def student_of(lab, double=DOUBLE, quadruple="def quadruple(x): return 4 * x", above=(), below=()):
    """The two answer cells, and cells that are added above the first and below the last."""
    student = Student(lab, "Ann")
    student.cell("double-answer").source = double
    student.cell("quadruple-answer").source = quadruple
    for source in reversed(above):
        student.add(source, at="setup")
    for source in reversed(below):
        student.add(source, at="quadruple")
    return student


def runner(**limits):
    return Autograder(
        **{"seconds": 10, "gigabytes": 1, "unconfined": sys.platform == "win32"} | limits
    )


def faults_of(student, **limits):
    """By the name of the test."""
    submission = Submission(student.lab, bytes(student))
    faults = runner(**limits).faults(submission)
    return {student.lab.tests[place]: text for place, text in faults.items()}
