"""Pictures, sliders and tables as self-contained HTML: no kernel, no script files, no network."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from itertools import compress, product
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from xfkit.errors import InputError

DOTS_PER_INCH = 170
MOST_FRAMES = 60
# Its own white ground, so that it reads the same on a dark page.
IMAGE_STYLE = "width:100%;max-width:660px;background:#fff;border-radius:6px;margin:0 auto"
SHOW_FRAME = (
    "const box=this.closest('.xf-slider'),frames=box.querySelectorAll('img'),"
    "label=frames[this.value].dataset.label;"
    "frames.forEach((frame,i)=>frame.style.display=i==this.value?'block':'none');"
    "box.querySelector('b').textContent=label;this.setAttribute('aria-valuetext',label)"
)
SHOW_CHOICE = (  # the switches spell the frame's number in binary
    "const box=this.closest('.xf-switches'),"
    "chosen=[...box.querySelectorAll('input')].reduce((n,each)=>2*n+each.checked,0);"
    "box.querySelectorAll('img').forEach((frame,i)=>frame.style.display=i==chosen?'block':'none')"
)


class Picture:
    """A figure, with the words that stand in for it when it cannot be seen."""

    def __init__(self, figure: Figure, alt: str) -> None:
        if not alt.strip():
            raise InputError("A picture needs alt text: say in a sentence what it shows.")
        self.alt = alt
        full, small = io.BytesIO(), io.BytesIO()
        figure.savefig(full, format="png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 0})
        paletted = Image.open(full).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        paletted.save(small, format="png", optimize=True)  # a third of the size
        self.png = small.getvalue()

    def tag(self, visible: bool = True, label: str = "") -> str:
        return (
            f'<img src="data:image/png;base64,{base64.b64encode(self.png).decode()}" '
            f'alt="{escape(self.alt)}" data-label="{escape(label)}" '
            f'style="{IMAGE_STYLE};display:{"block" if visible else "none"}">'
        )

    def _repr_html_(self) -> str:
        return self.tag()

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return f"<Picture: {self.alt}>"


class Slider:
    """One picture for each value, drawn now, and a control that switches between them."""

    def __init__(
        self, draw: Callable[[Any], Picture], values: Iterable[Any], label: str, start: int = 0
    ) -> None:
        chosen = [value for value, _ in zip(values, range(MOST_FRAMES + 1), strict=False)]
        if not 1 <= len(chosen) <= MOST_FRAMES:
            raise InputError(f"A slider takes 1 to {MOST_FRAMES} values: each is a stored picture.")
        if not 0 <= start < len(chosen):
            raise InputError(f"start must be an index into the {len(chosen)} values, not {start}.")
        self.label, self.start = label, start
        self.frames = [(str(value), draw(value)) for value in chosen]

    def _repr_html_(self) -> str:
        images = "".join(
            picture.tag(index == self.start, value)
            for index, (value, picture) in enumerate(self.frames)
        )
        label, value = escape(self.label), escape(self.frames[self.start][0])
        return (
            f'<div class="xf-slider" style="max-width:660px;margin:0 auto">{images}'
            f'<div style="margin-top:.5em">{label}: <b>{value}</b></div>'
            f'<input type="range" min="0" max="{len(self.frames) - 1}" value="{self.start}" '
            f'aria-label="{label}" aria-valuetext="{value}" autocomplete="off" '
            f'style="width:100%;height:2em;accent-color:#0072B2" oninput="{escape(SHOW_FRAME)}">'
            "</div>"
        )

    def _repr_png_(self) -> bytes:
        return self.frames[self.start][1].png

    def __repr__(self) -> str:
        return f"<Slider: {self.label}, {len(self.frames)} frames>"


class Switches:
    """A checkbox for each label, and a picture for each combination, drawn now. All start on.

    `draw` is given the labels that are on.
    """

    def __init__(self, draw: Callable[[list[str]], Picture], labels: Sequence[str]) -> None:
        if not 2 <= 2 ** len(labels) <= MOST_FRAMES:
            raise InputError("There can be 1 to 5 switches: each combination is a stored picture.")
        self.labels = list(labels)
        states = product((False, True), repeat=len(labels))
        self.frames = [draw(list(compress(labels, state))) for state in states]

    def _repr_html_(self) -> str:
        boxes = "".join(
            '<label style="display:inline-block;padding:.5em .8em;margin:0;cursor:pointer">'
            f'<input type="checkbox" checked autocomplete="off" onchange="{escape(SHOW_CHOICE)}" '
            f'style="accent-color:#0072B2"> {escape(label)}</label>'
            for label in self.labels
        )
        last = len(self.frames) - 1
        images = "".join(frame.tag(index == last) for index, frame in enumerate(self.frames))
        return f'<div class="xf-switches" style="text-align:center">{boxes}{images}</div>'

    def _repr_png_(self) -> bytes:
        return self.frames[-1].png

    def __repr__(self) -> str:
        return f"<Switches: {', '.join(self.labels)}>"


class ClaimName(str):
    """Text in a table, which the book's site links to the card of the claim with this `id`."""

    id: str


class Table:
    """Rows that share their keys. Counts get thousands separators, other numbers three decimals."""

    def __init__(self, rows: Sequence[Mapping[str, object]]) -> None:
        self.cells = [list(rows[0]), *([_cell(row[key]) for key in rows[0]] for row in rows)]

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            sides = ["left"] + ["right"] * (len(cells) - 1)
            return "".join(
                f'<{tag} style="text-align:{side};padding:.25em .8em">{_html(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{line('td', cells)}</tr>" for cells in self.cells[1:])
        head = f"<thead><tr>{line('th', self.cells[0])}</tr></thead>"
        return f'<table class="xf-table">{head}<tbody>{body}</tbody></table>'

    def __repr__(self) -> str:
        return "\n".join("  ".join(cells) for cells in self.cells)


def _html(cell: str) -> str:
    if isinstance(cell, ClaimName):
        return f'<span data-claim="{escape(cell.id)}">{escape(cell)}</span>'
    return escape(cell)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:z,.3f}"
    return f"{value:,}" if type(value) is int else str(value)
