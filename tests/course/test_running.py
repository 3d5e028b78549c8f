"""What passes in the student's kernel passes in the grader, and the reverse."""

import pytest
from small_lab import DOUBLE, QUADRUPLE, WRONG, faults_of, small_lab, student_of
from students import Student, lab

from xfkit.course.running.submissions import Submission

pytestmark = pytest.mark.notebook
PASSED = {"double": "", "quadruple": ""}
BY_K = "def double(x): return K * x"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return small_lab(tmp_path_factory.mktemp("course"))


RIGHT = {
    "magic above": {"double": f"%time x = 0\n%matplotlib inline\n{DOUBLE}"},
    "magic inside": {"double": "def double(x):\n    y = %time 2 * x\n    return y"},
    "magic makes a constant": {"double": f"%time K = 2\n{BY_K}"},
    "cell magics": {"double": f"%%capture out\n%%time\n1 / 0\n{DOUBLE}"},
    "own magic": {
        "above": [
            "from IPython.core.magic import register_cell_magic\n@register_cell_magic\n"
            "def twice(line, cell): get_ipython().run_cell(cell)"
        ],
        "double": f"%%twice\n{DOUBLE}",
    },
    "written file": {"above": [f"%%writefile m.py\n{DOUBLE}"], "double": "from m import *"},
    "path": {
        "above": ["%mkdir lib", f"%%writefile lib/m.py\n{DOUBLE}", "sys.path.append('lib')"],
        "double": "from m import double",
    },
    "run file": {"above": ["%%writefile k.py\nK = 2", "%run k.py"], "double": BY_K},
    "shell": {
        "above": ["!echo 2 > k.txt"],
        "double": f"lines = !echo 1\nK = int(lines[0]) * int(open('k.txt').read())\n{BY_K}",
    },
    "environment": {
        "above": ["%env K=2", "import os"],
        "double": "double = lambda x: x * int(os.environ['K'])",
    },
    "await": {"double": f"import asyncio\nK = await asyncio.sleep(0, 2)\n{BY_K}"},
    "global": {"above": ["def start():\n    global K\n    K = 2", "start()"], "double": BY_K},
    "filled by a helper": {
        "above": ["T = []\ndef fill(table): table.append(2)\nfill(T)"],
        "double": "def double(x): return T[0] * x",
    },
    "slow helpers": {
        "above": [
            "from time import sleep\nT = []\ndef fill(table):\n    sleep(2)\n    table.append(1)",
            "def start():\n    global K\n    sleep(2)\n    K = 2\nstart()\nfill(T)",
        ],
        "double": "def double(x): return K * T[0] * x",
    },
    "exec": {"double": f"exec({DOUBLE!r})"},
    "helper below": {"double": BY_K, "below": ["K = J", "J = two()", "def two(): return 2"]},
    "mended below": {"double": WRONG, "below": [DOUBLE]},
    "patched below": {"double": f"K = 3\n{BY_K}", "below": ["globals()['K'] = 2"]},
    "doodle below": {"below": [WRONG]},
    "errors beside it": {"above": ["x = 1 / 0", "def broken(:"], "double": f"import no\n{DOUBLE}"},
    "input": {"double": "name = input()\ndef double(x):\n    input('Ready?')\n    return 2 * x"},
    "pip": {"double": "def double(x):\n    !pip install a; sleep 999\n    return 2 * x"},
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_answer_passes_however_it_is_made(small, case):
    assert faults_of(student_of(small, **RIGHT[case])) == PASSED


@pytest.mark.parametrize(
    "cells",
    [
        {"double": f"%%script false\n{DOUBLE}"},
        {"double": f"%%writefile unused.py\n{DOUBLE}"},
        {"double": f"{DOUBLE}\n%time double = abs"},
        {"double": f"{DOUBLE}\nglobals().update(double=abs)"},
        {"double": f"K = 2\n{BY_K}\ndef spoil():\n    global K\n    K = 3\nspoil()"},
        {"below": [f"{WRONG}\ncheck_double(double)"]},
    ],
    ids=range(6),
)
def test_what_the_kernel_would_fail_fails(small, cells):
    faults = faults_of(student_of(small, **cells))
    assert faults["double"] and not faults["quadruple"]


def test_an_answer_under_another_name_is_graded_if_its_check_was_called_on_it(small):
    student = student_of(small, "def twice(x): return 2 * x")
    student.cell("double").source = "check_double(twice)"
    assert faults_of(student) == PASSED
    assert "Not twice." in faults_of(student.edit("2 * x", "3 * x"))["double"]


@pytest.mark.parametrize("kind", ["markdown", "raw"])
def test_an_answer_whose_cell_became_text_is_graded_and_the_marker_is_told(small, kind):
    student = student_of(small, f"# {DOUBLE}" if kind == "markdown" else DOUBLE)
    student.cell("double-answer").cell_type = kind
    assert faults_of(student) == PASSED
    assert Submission(small, bytes(student)).notes == [
        "A text cell has an answer to double. It was graded as code."
    ]


def test_experiments_cost_no_marks_and_are_not_waited_for(small):
    """With this limit, waiting for one would never end."""
    experiments = ["while True: pass", "import time\ntime.sleep(10**6)", "!sleep 1000000"]
    experiments += ["import os\nos._exit(0)", "big = b'x' * 2**30", "while input() != 'q': pass"]
    student = student_of(small, above=experiments)
    assert faults_of(student, seconds=10**6, gigabytes=0.3) == PASSED


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("while True: pass", "endless loop"),
        ("import time; time.sleep(999)", "endless loop"),
        ("return [b'x' * 10**7 for _ in range(300)]", "memory"),
        ("with open('log', 'w') as f: f.truncate(2**31); import time; time.sleep(99)", "memory"),
        ("import os; os._exit(0)", "crash"),
        ("return (", "SyntaxError"),
        ("return 1 / 0", "ZeroDivisionError: division by zero\nIn: return 1 / 0"),
    ],
    ids=range(7),
)
def test_an_accident_costs_one_exercise(small, body, cause):
    limits = {"seconds": 1 if "loop" in cause else 30, "gigabytes": 0.3}
    faults = faults_of(student_of(small, f"def double(x):\n    {body}"), **limits)
    assert cause in faults["double"] and not faults["quadruple"]


@pytest.mark.parametrize(
    ("double", "quadruple"),
    [
        (WRONG, QUADRUPLE),
        ("def double(x): return (", QUADRUPLE),
        ("def double(x):\n    while True: pass", QUADRUPLE),
        ("", QUADRUPLE),
        (WRONG, "two = double\nquadruple = lambda x: two(two(x))"),
    ],
    ids=range(5),
)
def test_one_slip_costs_one_exercise(small, double, quadruple):
    faults = faults_of(student_of(small, double, quadruple), seconds=1)
    assert faults["double"] and not faults["quadruple"]


@pytest.mark.parametrize(
    ("quadruple", "failed"),
    [
        ("def quadruple(x): return 5 * x", ["quadruple"]),
        ("", ["double", "quadruple"]),
        (QUADRUPLE, ["double"]),
    ],
    ids=["wrong", "blank", "circular"],
)
def test_a_later_answer_is_lent_only_if_it_was_tried_by_itself(tmp_path, quadruple, failed):
    small = small_lab(tmp_path, quadruple="return 4 * x")
    faults = faults_of(student_of(small, "def double(x): return quadruple(x) / 2", quadruple))
    assert [name for name, fault in faults.items() if fault] == failed


@pytest.mark.parametrize(
    ("double", "quadruple"),
    [
        (WRONG, "def quadruple(x): return 3 * double(x)"),
        (WRONG, "def quadruple(x): return double.__globals__['quadruple'](x + 0 * double(x))"),
        (WRONG, "def quadruple(x): return _secret_two() * double(x)"),
        (WRONG, "def quadruple(x): raise ValueError(double.__code__.co_names, double(21))"),
        ("def double(x): return quadruple(x) / 2", "def quadruple(x): return 0"),
    ],
    ids=range(5),
)
def test_what_is_lent_is_neither_shown_nor_a_way_to_pass(small, double, quadruple):
    faults = faults_of(student_of(small, double, quadruple))
    assert all(faults.values()) and "42" not in faults["quadruple"]
    assert "_secret_two" in quadruple or "_secret_two" not in str(faults)


def test_in_the_books_lab_a_wrong_mask_costs_only_its_own_marks():
    student = Student(lab(1)).answer().edit("behind < window", "behind <= window")
    student.edit("def bits_per_byte", "%time x = 0\ndef bits_per_byte")
    # A patch that torch makes to itself is not the student's.
    step = "    torch.optim.SGD([torch.ones(1)], lr=1).step()\n"
    student.edit("    differences = [", f"{step}    differences = [")
    faults = faults_of(student, seconds=30, gigabytes=3)
    assert [name for name, fault in faults.items() if fault] == ["window_mask"]
