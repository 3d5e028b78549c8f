"""Lecture slides for a part of the book, from its executed chapters: one offline file.

A slide is a chapter's question, an equation, a definition in code, a prediction, a figure, or what
to remember. The prose around each becomes the speaker's notes.
"""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

TEMPLATE = Path(__file__).with_name("slides.html")
KATEX = Path(__file__).parents[1] / "book" / "_static" / "katex"
LONGEST_CODE = 24  # lines
MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin, double_inline=True)


@dataclass
class Slide:
    title: str
    body: str
    notes: str = ""


def deck(title: str, chapters: Sequence[NotebookNode]) -> str:
    sections = "\n".join(
        f"<section><h2>{MARKDOWN.renderInline(slide.title)}</h2>"
        f"<div class='body'>{slide.body}</div><aside>{_html(slide.notes)}</aside></section>"
        for chapter in chapters
        for slide in slides(chapter)
    )
    parts = {
        "TITLE": escape(title),
        "STYLES": _katex_styles() + HtmlFormatter().get_style_defs(".highlight"),
        "KATEX": (files("sphinxcontrib") / "katex.min.js").read_text(encoding="utf-8"),
        "SLIDES": sections,
    }
    return re.sub(r"@([A-Z]+)@", lambda m: parts[m[1]], TEMPLATE.read_text(encoding="utf-8"))


def slides(chapter: NotebookNode) -> list[Slide]:
    made: list[Slide] = []
    title, said = "", ""  # the prose since the last slide
    for kind, text in _pieces(chapter):
        if kind == "heading" or text == "":
            if made:
                made[-1].notes += said
            title, said = text, ""
            if title in ("Exercises", "Sources"):
                break
        elif kind == "prose" and not _stands_alone(text, title, first=not made):
            said += f"{text}\n\n"
        else:
            if kind == "equation":  # with the sentence that leads up to it
                text = re.split(r"(?<=[.?]) (?=[A-Z])|\n\n", said.strip())[-1] + f"\n\n{text}"
            made.append(Slide(title, text if kind == "html" else _html(text), said))
            said = ""
    return made


def _stands_alone(text: str, title: str, first: bool) -> bool:
    question = first and re.fullmatch(r"\*\*.*\?\*\*", text, re.S)
    return bool(question) or text.startswith(("> **Predict", "|")) or title == "What to remember"


def _pieces(chapter: NotebookNode) -> Iterator[tuple[str, str]]:
    for cell in chapter.cells:
        tags = set(cell.metadata.get("tags", []))
        if cell.cell_type == "markdown":
            for text in re.split(r"\n{2,}", re.sub(r"(?s)```.*?```", "", cell.source)):
                if heading := re.fullmatch(r"#+ (.*)", text.strip()):
                    yield "heading", heading[1]
                elif text.strip() and "xf-buttons" not in text:
                    yield "equation" if text.startswith("$$") else "prose", text.strip()
        elif "remove-cell" not in tags:
            defines = re.match(r"(@.*\n)*(def|class) ", cell.source)
            folded = tags & {"hide-input", "remove-input"}
            if defines and not folded and len(cell.source.splitlines()) <= LONGEST_CODE:
                yield "html", highlight(cell.source, PythonLexer(), HtmlFormatter())
            for output in cell.outputs:
                if shown := output.get("data", {}).get("text/html"):
                    yield (
                        "html",
                        re.sub(r'<p class="xf-still">.*?</p>|<style>.*</style>', "", shown),
                    )


def _html(markdown: str) -> str:
    """Without links, which would lead nowhere from a file that travels alone."""
    return re.sub(r"</?a\b[^>]*>", "", MARKDOWN.render(markdown))


def _katex_styles() -> str:
    def embedded(match: re.Match[str]) -> str:
        font = base64.b64encode((KATEX / match[1]).read_bytes()).decode()
        return f'src:url(data:font/woff2;base64,{font}) format("woff2")'

    styles = (KATEX / "katex.min.css").read_text(encoding="utf-8")
    return re.sub(r"src:url\((fonts/[^)]*\.woff2)\)[^;}]*", embedded, styles)
