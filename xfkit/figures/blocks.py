"""Each block's wiring, and the steps from Pre-LN down. What holds a weight matrix is orange."""

from xfkit.errors import check_choice
from xfkit.evidence.catalogue.ladder import recorded_runs
from xfkit.figures.display import Picture
from xfkit.figures.results import draw_seeds, frame_curves, mean_curve
from xfkit.figures.sketch import NODE_RADIUS, Sketch
from xfkit.figures.style import BLOCK, FAINT, PROJECTION, STREAM, WIDTH, colour, plain_axes

BLOCKS = {
    "pre-ln": "attention with four matrices, then an MLP, each behind a norm and inside a skip",
    "post-ln": "attention, then an MLP, each inside a skip, with a norm after each sum",
    "parallel": "one norm feeds attention and the MLP side by side, inside one skip",
    "no-skip": "Pre-LN with no skip around attention",
    "skipinit": "no skip around attention, which is now shaped attention, with all four matrices",
    "restricted": "as skipinit, but two matrices are the identity plus a small learned change",
    "sas": "shaped attention with only query and key matrices and no skip, then an MLP in a skip",
    "sas-p": "one norm feeds shaped attention and the MLP side by side; they are added; no skip",
    "sas-p-nonorm": "shaped attention and the MLP side by side, added, with no norm and no skip",
}
UNSHAPED = ("pre-ln", "post-ln", "parallel", "no-skip")
LADDER = ("pre-ln", "no-skip", "skipinit", "sas", "sas-p", "sas-p-nonorm")
HEIGHT, TOP = 4.45, 4.08


def block_diagram(*names: str) -> Picture:
    """One or two blocks, side by side."""
    sketch = Sketch(HEIGHT)
    for index, name in enumerate(names):
        sketch.left = WIDTH * (index + 0.5) / len(names) - 1.5
        _block(sketch, name)
    return Picture(sketch.figure, " ".join(f"The {n} block: {BLOCKS[n]}." for n in names))


def ladder_rung(name: str) -> Picture:
    """A block's diagram, its parameters, and its recorded curves beside the rung above."""
    check_choice("rung", name, LADDER)
    sketch, place = Sketch(HEIGHT), LADDER.index(name)
    sketch.left = -0.1
    _block(sketch, name)
    shown = list(dict.fromkeys([LADDER[0], LADDER[max(0, place - 1)], name]))
    runs = {each: recorded_runs(each) for each in shown}
    curves = {each: mean_curve(runs[each]) for each in shown}

    bars = plain_axes(sketch.figure.add_axes((0.72, 0.82, 0.26, 0.13)))
    counts = [runs[each][0].parameters for each in (LADDER[0], name)]
    drawn = bars.barh([1, 0], counts, color=[colour(LADDER[0]), colour(name)])
    bars.bar_label(drawn, [f"{n:,}" for n in counts], label_type="center", color="white", size=9)
    bars.set_yticks([1, 0], [LADDER[0], name], size=9)
    bars.set(xticks=[], xlim=(0, 1.05 * counts[0]))
    bars.set_title("parameters", size=10, pad=2)
    bars.spines["bottom"].set_visible(False)

    ax = plain_axes(sketch.figure.add_axes((0.6, 0.11, 0.38, 0.64)))
    for above in shown[:-1]:
        ax.plot(*curves[above], "--", color=colour(above), lw=1.1, label=f"{above}, mean")
    draw_seeds(ax, runs[name], f"{name}, each seed", color=colour(name), lw=1.3)
    last = [losses[-1] for _, losses in curves.values()]
    frame_curves(ax, min(last), min(last) + 1.2 + 1.3 * (max(last) - min(last)), "upper right")
    ends = ", ".join(f"{each} {curves[each][1][-1]:.2f}" for each in shown)
    told = f"It has {counts[1]:,} parameters. Mean final validation losses: {ends}."
    return Picture(sketch.figure, f"The {name} block: {BLOCKS[name]}. {told}")


def _block(sketch: Sketch, name: str) -> None:
    check_choice("block diagram", name, BLOCKS)
    sketch.text(1.5, 4.27, name, colour(name), size=12, weight="bold")
    wiring(sketch, name)


def wiring(sketch: Sketch, name: str) -> None:
    """Three inches wide, from the input at a height of 0.08 to the output at TOP."""
    side_by_side = name in ("parallel", "sas-p", "sas-p-nonorm")
    (_parallel if side_by_side else _post_ln if name == "post-ln" else _sequential)(sketch, name)


def _attention(sketch: Sketch, x: float, y: float, name: str) -> None:
    """From a fork at height y, to an attention box 0.8 above it, and W^P 1.22 above it."""
    has_matrices = not name.startswith("sas")
    sketch.line((x - 0.52, y), (x + 0.52, y))
    for offset, letter in ((-0.52, "Q"), (0, "K"), (0.52, "V")):
        sketch.rise(x + offset, y, y + 0.8)
        if letter != "V" or has_matrices:
            sketch.box(x + offset, y + 0.29, f"$W^{letter}$", 0.44, PROJECTION)
    if name in UNSHAPED:
        sketch.box(x, y + 0.8, "attention $A$", 1.5, FAINT)
    else:
        sketch.box(x, y + 0.8, r"$\alpha I + \beta A - \gamma C$", 1.5, BLOCK)
    if has_matrices:
        sketch.box(x, y + 1.22, "$W^P$", 0.44, PROJECTION)
    if name == "restricted":
        for dx, dy, letter in ((0.78, 0.29, "V"), (0.26, 1.22, "P")):
            words = rf"$=I+b_{letter}\Delta W$"
            sketch.text(x + dx, y + dy, words, PROJECTION, ha="left", size=9)


def _skip(sketch: Sketch, x: float, start: float, end: float, side: float = 2.45) -> None:
    route = (x, start), (side, start), (side, end), (x + NODE_RADIUS, end)
    sketch.arrow(*route, colour=STREAM, weight=2)
    sketch.node(x, end)
    sketch.text(side + 0.07, (start + end) / 2, "skip", STREAM, ha="left")


def _sequential(sketch: Sketch, name: str) -> None:
    x = 1.35
    sketch.step(x, 0.08, 0.52, "norm", 0.8)
    sketch.line((x, 0.6), (x, 0.8))
    _attention(sketch, x, 0.8, name)
    sketch.step(x, 1.7, 2.85, "norm", 0.8)
    sketch.step(x, 2.9, 3.3, "MLP", 0.8, PROJECTION)
    sketch.arrow((x, 3.4), (x, TOP))
    if name not in UNSHAPED:
        sketch.text(x - 0.08, 3.56, r"$\times\,\beta_{FF}$", ha="right", size=9)
    if name == "pre-ln":
        _skip(sketch, x, 0.2, 2.35)
    _skip(sketch, x, 2.55, 3.76)


def _post_ln(sketch: Sketch, name: str) -> None:
    x = 1.35
    sketch.line((x, 0.08), (x, 0.35))
    _attention(sketch, x, 0.35, name)
    sketch.step(x, 1.25, 2.28, "norm", 0.8)
    sketch.step(x, 2.4, 2.88, "MLP", 0.8, PROJECTION)
    sketch.step(x, 3.0, 3.68, "norm", 0.8)
    sketch.arrow((x, 3.8), (x, TOP))
    _skip(sketch, x, 0.18, 1.88)
    _skip(sketch, x, 2.54, 3.25)


def _parallel(sketch: Sketch, name: str) -> None:
    x, mlp, middle = 1.0, 2.2, 1.6
    sketch.line((middle, 0.08), (middle, 0.95))
    if name != "sas-p-nonorm":
        sketch.step(middle, 0.08, 0.52, "norm", 0.8)
    sketch.line((x, 1.3), (x, 0.95), (mlp, 0.95))
    _attention(sketch, x, 1.3, name)
    sketch.step(mlp, 0.95, 2.1, "MLP", 0.6, PROJECTION)
    for start, side, gain in ((x, -1, "SA"), (mlp, 1, "FF")):
        sketch.arrow((start, 2.2), (start, 3.1), (middle + side * NODE_RADIUS, 3.1))
        if name not in UNSHAPED:
            sketch.text(start - 0.08, 2.65, rf"$\times\,\beta_{{{gain}}}$", ha="right", size=9)
    sketch.node(middle, 3.1)
    sketch.arrow((middle, 3.1), (middle, TOP))
    if name == "parallel":
        _skip(sketch, middle, 0.2, 3.6, side=2.6)
