"""A folder that nbgrader takes for one of its own courses, so that its Formgrader can open it."""

import contextlib
import os
import re
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
import nbgrader
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CSSHTMLHeaderPreprocessor
from nbformat import NotebookNode
from nbgrader.api import Gradebook
from nbgrader.preprocessors import GetGrades, SaveAutoGrades

from xfkit.course.sources import Lab, notebook_bytes
from xfkit.files import write_files

FORMGRADER = Path(nbgrader.__file__).parent / "server_extensions" / "formgrader"
CONFIG = b"""
# Added by xfkit. These two buttons would run the students' code unconfined, and replace their marks
# and feedback. nbgrader makes its exporter before it touches a file.
from nbconvert import Exporter


class UseXfkitGrade(Exporter):
    def __init__(self, **options):
        raise SystemExit("Nothing was changed. Run `xfkit grade` for marks and feedback.")


c = get_config()
c.Autograde.exporter_class = c.GenerateFeedback.exporter_class = UseXfkitGrade
"""
UNMARKED = "not marked yet"
EDITS = {  # to nbgrader's feedback page
    "resources.nbgrader.score | float | round(2)": (
        "(none if none in resources.marks.values() else resources.nbgrader.score) | mark"
    ),
    "cell.metadata.nbgrader.score | float | round(2)": (
        "resources.marks[cell.metadata.nbgrader.grade_id] | mark"
    ),
    "{{ cell.metadata.nbgrader.comment | markdown2html | strip_files_prefix }}": (
        '<span style="white-space: pre-wrap">{{ cell.metadata.nbgrader.comment | e }}</span>'
    ),
}


class Book:
    """One lab's part of the folder. A student is known by a `key` that is safe in any path."""

    def __init__(self, root: Path, lab: Lab) -> None:
        self.root, self.lab, self.file = root, lab, f"{lab.name}.ipynb"
        self.url = f"sqlite:///{root.absolute() / 'gradebook.db'}"
        config = root / "nbgrader_config.py"
        settings = config.read_bytes() if config.exists() else b""
        if b"UseXfkitGrade" not in settings:
            write_files(root, {config.name: settings + CONFIG})
        with _scripts_on_path(), Gradebook(self.url) as book:
            book.update_or_create_assignment(lab.name)
        handout = lab.convert(self._about(""))
        write_files(root / "source" / lab.name, {self.file: notebook_bytes(lab.source)})
        write_files(root / "release" / lab.name, {self.file: notebook_bytes(handout)})
        page = (FORMGRADER / "templates/feedback/index.html.j2").read_text(encoding="utf-8")
        for theirs, ours in EDITS.items():
            page = page.replace(theirs, ours)
        self.exporter = HTMLExporter(
            raw_template=page,
            filters={"mark": lambda mark: UNMARKED if mark is None else round(float(mark), 2)},
            template_name="feedback",
            extra_template_basedirs=[str(FORMGRADER / "templates")],
            extra_template_paths=[str(FORMGRADER / "static/node_modules/bootstrap/dist/css")],
            default_preprocessors=[],
            preprocessors=[GetGrades, CSSHTMLHeaderPreprocessor],
        )

    def path(self, step: str, key: str) -> Path:
        return self.root / step / key / self.lab.name / self.file

    def enter(self, key: str, name: str, original: bytes, marked: NotebookNode) -> None:
        """nbgrader keeps marks given by hand apart from these, and prefers them."""
        # SQLAlchemy warns of the way in which nbgrader adds a submission. It works.
        with warnings.catch_warnings(action="ignore"), Gradebook(self.url) as book:
            book.update_or_create_student(key, last_name=re.sub("[<>\"'&\\\\]", " ", name))
            book.update_or_create_submission(self.lab.name, key)
        SaveAutoGrades().preprocess(marked, {"nbgrader": self._about(key)})
        for step, content in (("submitted", original), ("autograded", notebook_bytes(marked))):
            write_files(self.path(step, key).parent, {self.file: content})

    def marks(self, key: str) -> dict[str, float | None]:
        """By cell. None is a mark that waits for the marker."""
        with Gradebook(self.url) as book:
            grades = book.find_submission_notebook(self.lab.name, self.lab.name, key).grades
            return {
                g.name: None if g.manual_score is None and g.auto_score is None else g.score
                for g in grades
            }

    def marked_by_hand(self, key: str) -> bool:
        with Gradebook(self.url) as book:
            grades = book.find_submission_notebook(self.lab.name, self.lab.name, key).grades
            return any(grade.manual_score is not None for grade in grades)

    def feedback(self, key: str) -> str:
        """Write the student's page, and give its place in the folder."""
        notebook = nbformat.read(self.path("autograded", key), as_version=4)
        resources = {"nbgrader": self._about(key), "marks": self.marks(key)}
        page, _ = self.exporter.from_notebook_node(notebook, resources)
        path = self.path("feedback", key).with_suffix(".html")
        write_files(path.parent, {path.name: page.encode()})
        return path.relative_to(self.root).as_posix()

    def _about(self, key: str) -> dict[str, Any]:
        name = self.lab.name
        return {"db_url": self.url, "assignment": name, "notebook": name, "student": key}


@contextlib.contextmanager
def _scripts_on_path() -> Iterator[None]:
    """nbgrader runs `alembic` to make a database, and an environment need not be activated."""
    before = os.environ.get("PATH", "")
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + before
    try:
        yield
    finally:
        os.environ["PATH"] = before
