"""The labs in a student's kernel: what is left, whose fault it is, and Run All."""

import nbformat
import pytest
from labs.exercises import OF_LABS
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from students import Student, lab

from xfkit import labs

MASK, ATTENTION = OF_LABS["window_mask"].solution, OF_LABS["local_attention"].solution
WIDE_MASK = MASK.replace("< window", "<= window")
OWN_LAB = """
@labs.check
def check_double(answer):
    labs.compare(answer(3), 6, {})
@labs.check
def check_quadruple(answer):
    labs.compare(answer(3), 12, {})
def helper(x): return x + x
def twice(x): return helper(x)
def four_times(x): return twice(twice(x))
check_double(twice)
check_quadruple(four_times)
"""


@pytest.fixture
def run(capsys):
    """Runs cells in one scope, after lab 1's imports, and gives what the last one prints."""
    scope = OF_LABS["window_mask"].scope()

    def run(*cells):
        for cell in cells:
            capsys.readouterr()
            exec(cell, scope)
        return capsys.readouterr().out

    return run


def test_what_is_left_follows_the_present_definitions(run):
    left = "print(labs.solved(lab1.check_window_mask, lab1.check_local_attention))"
    assert run(MASK, ATTENTION, left) == "True\n"  # though no check has been run
    run("lab1.check_window_mask(window_mask)", "lab1.check_local_attention(local_attention)")
    unscaled = ATTENTION.replace("math.sqrt(E)", "2")
    assert run(unscaled, left) == "Still to do: local_attention.\nFalse\n"
    assert run(ATTENTION, WIDE_MASK, left) == "Still to do: window_mask, local_attention.\nFalse\n"
    assert run(MASK, left) == "True\n"


def test_what_is_left_is_the_graded_name_and_not_a_draft(run):
    run(WIDE_MASK, MASK.replace("window_mask", "draft"), "lab1.check_window_mask(draft)")
    assert run("labs.solved(lab1.check_window_mask)") == "Still to do: window_mask.\n"


@pytest.mark.parametrize(
    "edit", ["def helper(x): return x", "twice = lambda x: 1 / 0", "del twice"]
)
def test_an_instructors_checks_follow_the_definitions_too(run, edit):
    left = "print(labs.solved(check_double))"
    assert run(OWN_LAB, left) == "True\n"
    assert run(edit, left) == "Still to do: double.\nFalse\n"


@pytest.mark.parametrize("mask", [WIDE_MASK, "def window_mask(T, window): return 1 / 0"])
@pytest.mark.parametrize(
    "attention",
    [
        ATTENTION,
        "@torch.enable_grad()\n" + ATTENTION,
        "def visible(*sizes): return [window_mask(*sizes) for _ in 'x'][0]\n"
        + ATTENTION.replace("~window_mask", "~visible"),
    ],
    ids=["directly", "decorated", "by a helper"],
)
def test_a_right_answer_points_at_the_wrong_one_that_it_uses(run, mask, attention):
    with pytest.raises(labs.WrongAnswer, match="It uses `window_mask`"):
        run(mask, attention, "lab1.check_local_attention(local_attention)")


def test_it_points_at_a_blank_and_in_an_instructors_lab(run):
    blank = "def window_mask(T, window): raise NotImplementedError"
    assert "`window_mask`" in run(blank, ATTENTION, "lab1.check_local_attention(local_attention)")
    with pytest.raises(labs.WrongAnswer, match="It uses `double`"):
        run(OWN_LAB, "def twice(x): return x", "check_quadruple(four_times)")


def test_an_answer_that_is_right_or_unused_is_not_blamed(run):
    unscaled = ATTENTION.replace(" / math.sqrt(E)", "")
    own_mask = MASK.replace("window_mask", "own"), unscaled.replace("window_mask", "own")
    for cells in ((MASK, unscaled), (WIDE_MASK, *own_mask)):
        with pytest.raises(labs.WrongAnswer, match="root of E"):
            run(*cells, "lab1.check_local_attention(local_attention)")


def run_all(notebook, folder):
    """As Run All does, it stops at the first cell that fails. Gives the outputs."""
    NotebookClient(notebook, coalesce_streams=True).execute(cwd=folder)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("number", "old", "new", "shown", "left", "plots"),
    [
        (1, "extreme / len(sums)", "extreme", "Not yet. That is a count.", "sign_flip", 1),
        (2, "range(depth):", "range(depth)", "SyntaxError", "cosine_after", 2),
        (3, "values / copies", "values / 0 @ copies", "TypeError", "split_tokens", 1),
        (4, "P[actives]) @ total", "P[active]) @ total", "NameError", "bypass", 2),
        (5, "0.975", "0.95", "Not yet. A 95% interval", "seeds_needed", 1),
    ],
)
def test_run_all_gets_past_a_wrong_answer(number, old, new, shown, left, plots, tmp_path):
    student = Student(lab(number)).answer().edit(old, new).edit('"laptop"', '"smoke"')
    for cell in student.notebook.cells:
        cell.metadata.pop("tags", None)  # Colab ignores them
    outputs = run_all(student.notebook, tmp_path)
    assert all(output.output_type != "error" for output in outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == plots
    assert outputs[-1].text == f"Still to do: {left}.\n"
    own = student.cell(f"{left}-answer").outputs + student.cell(left).outputs
    assert shown in own[0].text
    errors = [each for each in outputs if "Traceback" in each.get("text", "")]
    assert all(each in own for each in errors)  # so no experiment has failed unseen


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("grading", "cell", "error"),
    [("", "raise KeyboardInterrupt", ""), ("autograde", "labs.check_top_k(max)", "Error")],
)
def test_an_interrupt_and_a_grader_still_stop_it(grading, cell, error, tmp_path, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", grading)
    cells = map(nbformat.v4.new_code_cell, ["from xfkit import labs\nlabs.keep_going()", cell])
    with pytest.raises(CellExecutionError, match=error or "KeyboardInterrupt"):
        run_all(nbformat.v4.new_notebook(cells=list(cells)), tmp_path)
