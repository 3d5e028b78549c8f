"""Notebooks as they really arrive. No student's code is run here."""

import json

import nbformat
import pytest
from students import Student, lab

from xfkit.course.marked import ELSEWHERE, marked_copy
from xfkit.course.sources import cell_id
from xfkit.course.submissions import Submission

LAB = lab(1)
DONE = bytes(Student(LAB).answer())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_on_windows_is_the_same(encoding):
    saved = DONE.decode().replace("\\n", "\\r\\n").encode(encoding)
    assert Submission(LAB, saved).cells == Submission(LAB, DONE).cells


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
