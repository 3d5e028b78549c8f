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
from xfkit.training.folders import write_files

FORMGRADER = Path(nbgrader.__file__).parent / "server_extensions" / "formgrader"
CONFIG = (
    b"# nbgrader takes the folder in which Jupyter is started for the course.\nc = get_config()\n"
)


class Book:
    """One lab's part of the folder. A student is known by a `key` that is safe in any path."""

    def __init__(self, root: Path, lab: Lab) -> None:
        self.root, self.lab, self.file = root, lab, f"{lab.name}.ipynb"
        self.url = f"sqlite:///{root.absolute() / 'gradebook.db'}"
        if not (root / "nbgrader_config.py").exists():
            write_files(root, {"nbgrader_config.py": CONFIG})
        with _scripts_on_path(), Gradebook(self.url) as book:
            book.update_or_create_assignment(lab.name)
        handout = lab.convert(self._about(""))
        write_files(root / "source" / lab.name, {self.file: notebook_bytes(lab.source)})
        write_files(root / "release" / lab.name, {self.file: notebook_bytes(handout)})
        self.exporter = HTMLExporter(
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
        page, _ = self.exporter.from_notebook_node(notebook, {"nbgrader": self._about(key)})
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
