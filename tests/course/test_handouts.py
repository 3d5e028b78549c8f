"""A handout replaces an outdated handout, and nothing else."""

import nbformat
import pytest
from build_book import ROOT
from students import Student, folder_of, lab

from xfkit import InputError, course

LAB = lab(1)


def with_output():
    student = Student(LAB)
    student.cell("setup").outputs = [nbformat.v4.new_output("stream", text="a result")]
    return student


@pytest.mark.parametrize(
    "work",
    [
        lambda: Student(LAB).answer(0),
        lambda: Student(LAB).write(),
        lambda: Student(LAB, "Ann").through_colab(),
        lambda: Student(LAB).add("An idea of mine.", kind="markdown"),
        with_output,
        lambda: bytes(Student(LAB).answer())[:5000],
        LAB.path.read_bytes,
    ],
)
def test_work_is_never_replaced(tmp_path, work):
    folder_of(tmp_path, {"lab1.ipynb": (content := bytes(work()))})
    with pytest.raises(InputError, match=r"lab1\.ipynb .* would be lost"):
        course.hand_out(LAB.path, tmp_path)
    assert (tmp_path / "lab1.ipynb").read_bytes() == content


def test_an_untouched_handout_is_brought_up_to_date(tmp_path):
    edited = LAB.path.read_bytes().replace(b"# Lab 1", b"# Week 1")
    (path,) = course.hand_out(LAB.path, tmp_path / "out")
    course.hand_out(folder_of(tmp_path / "edited", {"lab1.ipynb": edited}), tmp_path / "out")
    assert b"# Week 1" in path.read_bytes()


def test_the_books_handouts_are_up_to_date(tmp_path):
    for path in course.hand_out(ROOT / "course", tmp_path):
        assert path.read_bytes() == (ROOT / "book" / "labs" / path.name).read_bytes()
