"""The book's visual language: one colour for each architecture, and plain axes."""

from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression

WIDTH = 6.0  # inches: narrow enough that the text survives a phone's screen
INK, FAINT = "#222222", "#767676"

# After the palettes of Okabe and Ito and of Paul Tol, made for readers with colour blindness.
COLOURS = {
    "pre-ln": "#444444",
    "post-ln": "#882255",
    "parallel": "#8A8A8A",
    "no-skip": "#B87E00",
    "skipinit": "#CC6677",
    "restricted": "#117733",
    "sas": "#3A9AD1",
    "sas-p": "#005A96",
    "sas-p-nonorm": "#AA4499",
    "tokenformer": "#D55E00",
    "altup": "#008A64",
    "recycled-altup": "#B9558D",
    "sameup": "#7A9A01",
    "summed": "#997700",
    "sequence-altup": "#008A64",
    "strided": "#997700",
    "pooled": "#8A8A8A",
}
# In a diagram, each slot has the colour of the paper that changes it.
PROJECTION, BLOCK, STREAM = COLOURS["tokenformer"], COLOURS["sas-p"], COLOURS["altup"]


def colour(name: str) -> str:
    """An architecture's colour, the same in every chapter. Other names are purple."""
    return COLOURS.get(name, "#6A51A3")


def canvas(rows: int = 1, columns: int = 1, height: float = 3.2, **grid: Any) -> tuple[Figure, Any]:
    """Like `plt.subplots`, in the book's style. The figure shows only through `Picture`."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained", facecolor="white")
    axes = figure.subplots(rows, columns, **grid)
    for ax in figure.axes:
        plain_axes(ax)
    return figure, axes


def plain_axes(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT)
    return ax


def heatmap(ax: Axes, matrix: Any, title: str, limit: float, key: str | None = None) -> None:
    """Blue above zero and red below, out to `limit`. Rows and columns count from 1.

    `key` labels a colour bar.
    """
    rows, columns = matrix.shape
    extent = (0.5, columns + 0.5, rows + 0.5, 0.5)
    image = ax.imshow(matrix, cmap="RdBu", vmin=-limit, vmax=limit, extent=extent)
    ax.set_title(title, color=COLOURS.get(title, INK), weight="bold" if title in COLOURS else None)
    ax.spines[:].set_visible(True)
    ax.spines[:].set_color(FAINT)
    ax.locator_params(integer=True, nbins=4)
    if key:
        ax.figure.colorbar(image, cax=ax.inset_axes((1.05, 0, 0.05, 1)), label=key)


def label_ends(ax: Axes, ends: dict[str, float], colours: dict[str, str] | None = None) -> None:
    """Name lines at the right edge, at the heights in `ends`, moved apart where they collide."""
    to_axes = ax.transScale + ax.transLimits
    ax.autoscale_view()
    heights = {name: to_axes.transform((ax.get_xlim()[1], y))[1] for name, y in ends.items()}
    heights = {name: np.nan_to_num(height, nan=1) for name, height in heights.items()}  # diverged
    names = sorted(heights, key=heights.__getitem__)
    room = 0.085 * np.arange(len(names))  # that the labels below each one take
    # The least movement, up or down, that keeps them in order and apart.
    lowest = isotonic_regression(np.clip([heights[name] for name in names], 0, 1) - room).x
    for name, height in zip(names, np.maximum(lowest, 0.03) + room, strict=True):
        shade = (colours or {}).get(name) or colour(name)
        place: dict[str, Any] = {"transform": ax.transAxes, "va": "center", "parse_math": False}
        ax.text(1.015, height, name, color=shade, weight="bold", **place)


def label_point(ax: Axes, name: str, point: tuple[float, float]) -> None:
    """Name a line beside a point, on a side that is clear of every line, if there is one."""
    look: dict[str, Any] = {"color": colour(name), "weight": "bold", "parse_math": False}
    label = ax.annotate(name, point, (0, 0), textcoords="offset points", va="center", **look)
    cast(Figure, ax.figure).draw_without_rendering()  # settles the layout, so it can be measured
    lines = [line.get_transform().transform_path(line.get_path()) for line in ax.lines]
    for offset, align in (((8, 0), "left"), ((-2, -14), "right"), ((8, 20), "left")):
        label.set(position=offset, ha=align)
        box = label.get_window_extent()
        inside = ax.bbox.contains(box.x0, box.y0)
        if inside and not any(line.intersects_bbox(box, filled=False) for line in lines):
            return
