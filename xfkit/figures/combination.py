"""One of the eight ways to combine the three papers: its diagram, its costs and its curves."""

from collections.abc import Mapping

from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.measures.costs import cost
from xfkit.figures.blocks import BLOCKS, TOP, wiring
from xfkit.figures.display import Picture
from xfkit.figures.results import draw_seeds, frame_curves, mean_curve
from xfkit.figures.sketch import Sketch
from xfkit.figures.style import FAINT, STREAM, colour, plain_axes
from xfkit.models.parts import canonical

HEIGHT, FLOOR = 5.6, -0.75
AS_PATTENTION = {f"$W^{m}$": f"Pat$^{m}$" for m in "QKVP"} | {"MLP": "Pat"}


def combination(name: str, comparison: Comparison, speeds: Mapping[str, float]) -> Picture:
    """A model against the comparison's baseline, with its curves if it is an arm there.

    `speeds` has each model's tokens a second.
    """
    name, baseline, sketch = canonical(name), comparison.baseline, Sketch(HEIGHT)
    sketch.ax.set_ylim(FLOOR, FLOOR + HEIGHT)
    told = _diagram(sketch, name.split("+"))
    settings = comparison.summary()["arms"][0]["settings"]

    def costs(model: str) -> list[float]:
        counted = cost(model, **settings)
        return [counted.parameters, counted.flops, speeds[model]]

    own = costs(name)
    shares = [ours / theirs for ours, theirs in zip(own, costs(baseline), strict=True)]
    words = [
        f"{own[0] / 1e6:.2f}M parameters",
        f"{own[1] / 1e6:.2f}M FLOPs a token",
        f"{own[2]:,.0f} tokens a second",
    ]
    bars = plain_axes(sketch.figure.add_axes((0.6, 0.71, 0.38, 0.22)))
    bars.barh(range(3), shares, 0.32, color=colour(name))
    for row, (share, label) in enumerate(zip(shares, words, strict=True)):
        bars.text(0.02, row - 0.3, f"{label}, × {share:.2f}", size=9)
        bars.plot([1, 1], [row - 0.13, row + 0.2], color="black", lw=1.5)
    bars.set(xlim=(0, 1.5), ylim=(2.4, -0.7), yticks=[])
    bars.set_xticks([1], [baseline])
    bars.set_title(name, color=colour(name), weight="bold", size=11, loc="right")

    ax = plain_axes(sketch.figure.add_axes((0.6, 0.09, 0.38, 0.54)))
    curves = {each: mean_curve(comparison.runs(each)) for each in comparison.names}
    ax.plot(*curves[baseline], "--", color=FAINT, label=f"{baseline}, mean")
    if name in curves:
        draw_seeds(ax, comparison.runs(name), "each seed", color=colour(name), lw=1)
        ends = f"It ends at {curves[name][1][-1]:.2f}, against {curves[baseline][1][-1]:.2f}"
    else:
        ends = "It has no recorded runs"
        ax.text(0.97, 0.8, ends, transform=ax.transAxes, ha="right", color=colour(name), size=9)
    losses = [loss for _, curve in curves.values() for loss in curve[1:]]
    frame_curves(ax, min(losses), max(losses))
    return Picture(sketch.figure, f"{name}: {told} {'; '.join(words)}. {ends}.")


def _diagram(sketch: Sketch, parts: list[str]) -> str:
    block = "sas-p" if "sas-p" in parts else "pre-ln"
    told, x, idle = f"{BLOCKS[block]}.", 1.6 if block == "sas-p" else 1.35, 0.2
    sketch.left = 0.05
    if "tokenformer" in parts:
        sketch.wording = AS_PATTENTION
        told += " Each matrix, and the whole MLP, is a Pattention."
    wiring(sketch, block)
    sketch.line((x, -0.3), (x, 0.1))
    if "altup" not in parts:
        sketch.box(x, -0.4, "stream", 0.9, STREAM)
        sketch.box(x, TOP + 0.14, "stream", 0.9, STREAM)
        return told
    sketch.box(x, -0.4, "active slice", 0.95, STREAM)
    sketch.box(0.4, -0.4, "idle slice", 0.8, STREAM)
    sketch.arrow((idle, -0.3), (idle, TOP), colour=STREAM, weight=2)
    sketch.box(1.05, TOP + 0.14, "predict and correct", 2.1, STREAM)
    for lane in (idle, x):
        sketch.arrow((lane, TOP + 0.2), (lane, TOP + 0.6), colour=STREAM, weight=2)
    return told + " An idle slice passes the block, and both slices are corrected."
