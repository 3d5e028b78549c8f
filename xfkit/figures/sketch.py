"""Boxes and arrows on a sheet measured in inches, for the block diagrams."""

from typing import Any

from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from xfkit.figures.style import FAINT, INK, WIDTH

Point = tuple[float, float]
BOX_HEIGHT, NODE_RADIUS = 0.28, 0.1


def tint(colour: str, strength: float) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(colour))


class Sketch:
    """Everything is placed by its centre. `left` shifts what is drawn next; `wording` renames."""

    def __init__(self, height: float) -> None:
        self.figure = Figure(figsize=(WIDTH, height), facecolor="white")
        self.ax = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, height))
        self.ax.set_axis_off()
        self.left = 0.0
        self.wording: dict[str, str] = {}

    def text(self, x: float, y: float, words: str, colour: str = INK, **look: Any) -> None:
        usual: dict[str, Any] = {"ha": "center", "va": "center", "size": 10, "zorder": 5}
        self.ax.text(self.left + x, y, self.wording.get(words, words), color=colour, **usual | look)

    def box(
        self,
        x: float,
        y: float,
        words: str,
        width: float,
        colour: str = FAINT,
        height: float = BOX_HEIGHT,
    ) -> None:
        self.panel(x, y, width, height, colour, strength=0.16, zorder=4)
        self.text(x, y, words)

    def panel(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        colour: str,
        strength: float = 0.04,
        zorder: int = 1,
    ) -> None:
        corner = (self.left + x - width / 2, y - height / 2)
        look: dict[str, Any] = {"fc": tint(colour, strength), "ec": colour, "zorder": zorder}
        self.ax.add_patch(
            FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=0.05", **look)
        )

    def node(self, x: float, y: float) -> None:
        """A sum."""
        self.ax.add_patch(Circle((self.left + x, y), NODE_RADIUS, fc="white", ec=INK, zorder=4))
        self.text(x, y, "+")

    def line(self, *points: Point, colour: str = INK, **look: Any) -> None:
        usual: dict[str, Any] = {"lw": 1.1, "zorder": 2}
        xs, ys = zip(*points, strict=True)
        self.ax.plot([self.left + x for x in xs], ys, color=colour, **usual | look)

    def arrow(self, *points: Point, colour: str = INK, weight: float = 1.1) -> None:
        path = Path([(self.left + x, y) for x, y in points])
        look: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "zorder": 3}
        self.ax.add_patch(FancyArrowPatch(path=path, color=colour, lw=weight, **look))

    def rise(self, x: float, start: float, box_at: float) -> None:
        """An arrow up into the box that is centred at height `box_at`."""
        self.arrow((x, start), (x, box_at - BOX_HEIGHT / 2))

    def step(
        self, x: float, start: float, y: float, words: str, width: float, colour: str = FAINT
    ) -> None:
        """A box at height `y`, with the arrow that rises into it."""
        self.rise(x, start, y)
        self.box(x, y, words, width, colour)
