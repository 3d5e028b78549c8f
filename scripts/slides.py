"""A written lecture, from course/lectures/, as one reveal.js file that works offline.

Its figures and code come from the executed chapters, and its verdicts from the records.
"""

import ast
import base64
import re
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path

import nbformat
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from xfkit import evidence, figures
from xfkit.errors import InputError, check_choice

ROOT = Path(__file__).parents[1]
LECTURES = ROOT / "course" / "lectures"
TEMPLATE = Path(__file__).with_name("slides.html")
KATEX = ROOT / "book" / "_static" / "katex"
REVEAL = ROOT / "live" / "node_modules" / "reveal.js"
MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin)
SLIDE = re.compile(r"(#+ .*?)\n\nNotes \((\d+) min\): (.*)", re.S)


@dataclass(frozen=True)
class Slide:
    text: str  # Markdown, from its title on
    minutes: int
    notes: str


def lectures() -> list[Path]:
    return sorted(LECTURES.glob("*.md"))


def read(lecture: Path) -> list[Slide]:
    slides = []
    for number, text in enumerate(lecture.read_text(encoding="utf-8").split("\n---\n"), 1):
        if not (parts := SLIDE.fullmatch(text.strip())):
            raise InputError(f"Slide {number} of {lecture.name} needs a title, and timed notes.")
        slides.append(Slide(parts[1], int(parts[2]), parts[3]))
    return slides


def deck(lecture: Path, book: Path) -> str:
    """`book` is a folder of executed chapters."""
    slides = read(lecture)
    scripts = REVEAL / "dist/reveal.js", REVEAL / "dist/plugin/notes.js"
    parts = {
        "SLIDES": "\n".join(_section(slide, book) for slide in slides),
        "TITLE": escape(slides[0].text.partition("\n")[0].removeprefix("# ")),
        "NOTICE": _text(REVEAL / "LICENSE"),
        "STYLES": _text(REVEAL / "dist/reveal.css")
        + _katex_styles()
        + HtmlFormatter().get_style_defs(".highlight"),
        "SCRIPTS": "\n".join(map(_text, scripts))
        + (files("sphinxcontrib") / "katex.min.js").read_text(encoding="utf-8"),
    }
    return re.sub(r"@([A-Z]+)@", lambda mark: parts[mark[1]], _text(TEMPLATE))


def _section(slide: Slide, book: Path) -> str:
    def included(line: re.Match[str]) -> str:
        kind, *names = line[1].split()
        if kind == "claims":
            return _claims(names)
        cells = nbformat.read(book / f"{names[0]}.ipynb", as_version=4).cells
        code = [cell for cell in cells if cell.cell_type == "code"]
        return {"figure": _figure, "code": _definition}[kind](code, names[1])

    html = re.sub(r"<p>@(.*)</p>", included, MARKDOWN.render(slide.text))
    title, body = html.split("\n", 1)
    vote = " vote" * slide.text.startswith("## Vote")
    return (
        f'<section data-timing="{60 * slide.minutes}"><div class="page{vote}">{title}'
        f'<div class="body">{body}</div></div><aside class="notes">'
        f"<p><b>{slide.minutes} min.</b> {escape(slide.notes)}</p></aside></section>"
    )


def _figure(cells: list[nbformat.NotebookNode], name: str) -> str:
    """The output of the cell with this id."""
    shown = {
        cell.id: output.data["text/html"]
        for cell in cells
        for output in cell.outputs
        if "text/html" in output.get("data", {})
    }
    check_choice("figure", name, shown)
    html = re.sub(r'<p class="xf-still">.*?</p>|<style>.*</style>', "", shown[name])
    return f'<div class="figure" data-prevent-swipe>{html}</div>'


def _definition(cells: list[nbformat.NotebookNode], name: str) -> str:
    defined = {}
    for cell in cells:
        for node in ast.parse(cell.source).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(each.lineno for each in (node, *node.decorator_list))
                defined[node.name] = cell.source.splitlines()[first - 1 : node.end_lineno]
    check_choice("function or class", name, defined)
    return highlight("\n".join(defined[name]), PythonLexer(), HtmlFormatter())


def _claims(names: list[str]) -> str:
    known = {claim["id"]: claim for claim in evidence.claims()}
    for name in names:
        check_choice("claim", name, known)
    return figures.claims_table([known[name] for name in names])._repr_html_()


def _katex_styles() -> str:
    def embedded(match: re.Match[str]) -> str:
        font = base64.b64encode((KATEX / match[1]).read_bytes()).decode()
        return f'src:url(data:font/woff2;base64,{font}) format("woff2")'

    return re.sub(
        r"src:url\((fonts/[^)]*\.woff2)\)[^;}]*", embedded, _text(KATEX / "katex.min.css")
    )


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
