"""The student's page: nbgrader's own, but it waits for the marker, and shows comments as text."""

import functools
from pathlib import Path

import nbformat
import nbgrader
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CSSHTMLHeaderPreprocessor
from nbgrader.preprocessors import GetGrades

from xfkit.course.marks.gradebook import NbgraderCourse
from xfkit.files import save_file

FORMGRADER = Path(nbgrader.__file__).parent / "server_extensions" / "formgrader"
EDITS = {  # to nbgrader's template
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


def write_feedback(course: NbgraderCourse, key: str) -> str:
    """Gives the page's place in the folder."""
    notebook = nbformat.read(course.path("autograded", key), as_version=4)
    resources = {"nbgrader": course.address(key), "marks": course.marks(key)}
    page, _ = _exporter().from_notebook_node(notebook, resources)
    save_file(path := course.path("feedback", key).with_suffix(".html"), page.encode())
    return path.relative_to(course.root).as_posix()


@functools.cache
def _exporter() -> HTMLExporter:
    template = (FORMGRADER / "templates/feedback/index.html.j2").read_text(encoding="utf-8")
    for theirs, ours in EDITS.items():
        template = template.replace(theirs, ours)
    return HTMLExporter(
        raw_template=template,
        filters={"mark": lambda mark: "not marked yet" if mark is None else round(float(mark), 2)},
        template_name="feedback",
        extra_template_basedirs=[str(FORMGRADER / "templates")],
        extra_template_paths=[str(FORMGRADER / "static/node_modules/bootstrap/dist/css")],
        default_preprocessors=[],
        preprocessors=[GetGrades, CSSHTMLHeaderPreprocessor],
    )
