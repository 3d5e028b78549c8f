"""The marker's copy and the student's page."""

import json

import nbformat
import pytest
from nbgrader.api import Gradebook
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from small_lab import DOUBLE, QUADRUPLE, WRONG, runner, small_lab, student_of
from students import Student, lab
from traitlets.config.loader import PyFileConfigLoader

from xfkit.course.marks.feedback import write_feedback
from xfkit.course.marks.gradebook import NbgraderCourse
from xfkit.course.marks.marked import ELSEWHERE, NOT_GRADED, marked_copy
from xfkit.course.running.submissions import Submission
from xfkit.course.sources import cell_id

LAB = lab(1)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return small_lab(tmp_path_factory.mktemp("course"))


def marked(student, run=False):
    submission = Submission(student.lab, bytes(student))
    faults = runner().faults(submission) if run else dict.fromkeys(student.lab.cells("test"), "")
    nbformat.validate(notebook := marked_copy(submission, faults))
    return notebook


def named(notebook, name):
    return next(cell for cell in notebook.cells if cell_id(cell) == name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_on_windows_is_the_same(encoding):
    done = bytes(Student(LAB).answer())
    saved = done.decode().replace("\\n", "\\r\\n").encode(encoding)
    assert Submission(LAB, saved).written == Submission(LAB, done).written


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
    student.edit('PROFILE = "laptop"', 'PROFILE = "laptop"\nprint("edited")')
    plot = {"image/png": "aGk=", "text/html": "<script>2</script>"}
    table = {"text/plain": "a table", "text/html": "<script>3</script>"}
    cell = next(cell for cell in student.notebook.cells if "edited" in cell.source)
    cell.outputs = [nbformat.v4.new_output("display_data", data) for data in (plot, table)]
    text = json.dumps(marked(student.through_colab()))
    assert text.count("aGk=") == text.count("a table") == text.count("edited") == 1
    assert "<script" not in text and "](java" not in text and "$a< b$" in text


@pytest.mark.parametrize("cell", ["setup", "double-answer", "double", "quadruple"])
@pytest.mark.parametrize("typed", ["# It is linear.", '"""It is linear."""'])
def test_a_written_answer_in_any_code_cell_sends_the_marker_to_look(small, cell, typed):
    student = student_of(small)
    assert named(marked(student), "why").source == "YOUR ANSWER HERE"
    student.cell(cell).source += f"\n{typed}"
    notebook = marked(student)
    assert named(notebook, "why").source in (ELSEWHERE, typed)
    assert "It is linear." in json.dumps(notebook)


def test_text_of_an_older_handout_is_not_taken_for_the_students():
    student = Student(LAB).edit(" Being right earns nothing.", "")
    assert essays(student) == ["YOUR ANSWER HERE"] * 2


def test_code_among_words_in_a_text_cell_is_pointed_out(small):
    student = student_of(small, f"I think that it's this:\n\n```python\n{DOUBLE}\n```")
    student.cell("double-answer").cell_type = "markdown"
    (note,) = Submission(small, bytes(student)).notes
    assert "double, and was not graded" in note and DOUBLE in json.dumps(marked(student))


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("first", "second", "graded"),
    [
        (DOUBLE, WRONG, DOUBLE),
        (WRONG, DOUBLE, DOUBLE),
        (DOUBLE, f"{WRONG}\ncheck_double(double)", WRONG),
    ],
    ids=range(3),
)
@pytest.mark.parametrize("metadata", [True, False])
def test_of_two_definitions_the_graded_one_is_the_answer(small, first, second, graded, metadata):
    student = student_of(small, first, below=[second])
    notebook = marked(student if metadata else student.through_colab(), run=True)
    other = WRONG if graded == DOUBLE else DOUBLE
    assert named(notebook, "double-answer").source.splitlines()[0] == graded
    assert (named(notebook, "double").outputs[0].output_type == "error") == (graded == WRONG)
    assert [c.source for c in notebook.cells if other in c.source] == [NOT_GRADED + other]


def test_two_answers_in_one_cell_are_both_shown(small):
    student = student_of(
        small, f"{DOUBLE}\n{QUADRUPLE}", Student(small).cell("quadruple-answer").source
    )
    assert QUADRUPLE in named(marked(student), "quadruple-answer").source


@pytest.mark.notebook
def test_an_answer_that_uses_a_wrong_one_points_at_it(small):
    (result,) = named(marked(student_of(small, WRONG, QUADRUPLE), run=True), "quadruple").outputs
    assert result.text.startswith("Correct. It uses double")


@pytest.fixture(scope="module")
def book(tmp_path_factory, small):
    """In a folder that already has its settings, as an older version's does."""
    root = tmp_path_factory.mktemp("marks")
    (root / "nbgrader_config.py").write_bytes(b"c = get_config()\nc.Mine.kept = 1")
    student, book = student_of(small), NbgraderCourse(root, small)
    student.cell("why").source = "Because."
    book.enter_lab()
    book.enter("ann", "Ann", bytes(student), marked(student))
    return book


def test_the_page_waits_for_the_marker_and_keeps_every_word_of_a_comment(book):
    page = (book.root / write_feedback(book, "ann")).read_text(encoding="utf-8")
    assert page.count("Score: not marked yet / 3.0") == 2 and "Score: not marked yet / 7.0" in page
    assert "Score: 0" not in page and "Score: 2.0 / 2.0" in page
    with Gradebook(book.url) as marks:
        marks.find_grade("why", "small", "small", "ann").manual_score = 0
        marks.find_comment(
            "why", "small", "small", "ann"
        ).manual_comment = "Use <more seeds>, 2*3*4"
        marks.db.commit()
    page = (book.root / write_feedback(book, "ann")).read_text(encoding="utf-8")
    assert "not marked" not in page and "Score: 0.0 / 3.0" in page and "Score: 4.0 / 7.0" in page
    assert "Use &lt;more seeds&gt;, 2*3*4" in page


def test_formgraders_buttons_refuse_and_change_nothing(book):
    config = PyFileConfigLoader(str(book.root / "nbgrader_config.py")).load_config()
    api = NbGraderAPI(CourseDirectory(root=str(book.root)), config=config)

    def files():
        return {file: file.read_bytes() for file in book.root.rglob("*") if file.is_file()}

    before = files()
    for button in (api.autograde, api.generate_feedback):
        assert "Run `xfkit grade`" in button("small", "ann")["error"]
    assert files() == before and config.Mine.kept == 1
