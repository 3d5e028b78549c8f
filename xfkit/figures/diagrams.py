"""Diagrams of the whole model and of single layers. Data flows upwards; weights are orange."""

from xfkit.errors import check_choice
from xfkit.figures.display import Picture
from xfkit.figures.sketch import NODE_RADIUS, Sketch
from xfkit.figures.style import BLOCK, FAINT, INK, PROJECTION, STREAM


def anatomy() -> Picture:
    """A Transformer at three magnifications, one for each replaceable part."""
    sketch = Sketch(4.6)
    headings = [
        (STREAM, "Stream", "What travels from\nblock to block?", "AltUp"),
        (
            BLOCK,
            "Block",
            "How are attention\nand the MLP wired?",
            "Simplifying\nTransformer Blocks",
        ),
        (PROJECTION, "Projection", "How does a token\nmeet the weights?", "Tokenformer"),
    ]
    for x, (shade, part, question, paper) in zip((0.95, 3, 5.05), headings, strict=True):
        sketch.text(x, 4.38, part, shade, size=13, weight="bold")
        sketch.text(x, 4.02, question)
        sketch.text(x, 0.27, paper, shade, weight="bold")

    sketch.line((0.95, 1.15), (0.95, 3.1), colour=STREAM, lw=13, solid_capstyle="butt")
    sketch.text(0.95, 0.68, "tokens", FAINT)
    sketch.step(0.95, 0.77, 1.08, "embedding", 1.2)
    for y in (1.6, 2.12, 2.64):
        sketch.box(0.95, y, "block", 1.0, BLOCK)
    sketch.box(0.95, 3.16, "norm, head", 1.2)
    sketch.arrow((0.95, 3.3), (0.95, 3.48))
    sketch.text(0.95, 3.57, "next token", FAINT)

    sketch.panel(3, 2.12, 1.7, 3.0, BLOCK)
    sketch.arrow((3.6, 0.72), (3.6, 3.54), colour=STREAM, weight=2.2)
    for y, name in ((0.9, "attention"), (2.2, "MLP")):
        sketch.arrow((3.6, y), (2.8, y), (2.8, y + 0.14))
        sketch.box(2.8, y + 0.28, "norm", 0.95)
        sketch.step(2.8, y + 0.4, y + 0.72, name, 0.95, PROJECTION)
        sketch.arrow((2.8, y + 0.8), (2.8, y + 1.05), (3.6 - NODE_RADIUS, y + 1.05))
        sketch.node(3.6, y + 1.05)

    sketch.panel(5.05, 2.12, 1.7, 3.0, PROJECTION)
    sketch.line((5.05, 0.75), (5.05, 1.0))
    sketch.line((4.55, 1.0), (5.55, 1.0))
    for x, name in ((4.55, "Q"), (5.05, "K"), (5.55, "V")):
        sketch.step(x, 1.0, 1.4, f"$W^{name}$", 0.42, PROJECTION)
        sketch.arrow((x, 1.5), (x, 1.9))
    sketch.box(5.05, 2.14, "tokens attend\nto tokens", 1.42, height=0.48)
    sketch.step(5.05, 2.3, 2.88, "$W^P$", 0.42, PROJECTION)
    sketch.arrow((5.05, 3.0), (5.05, 3.5))

    for x, y, to, shade in ((1.45, 2.12, 2.15, BLOCK), (3.28, 1.62, 4.2, PROJECTION)):
        for side in (-1, 1):
            ends = (x, y + 0.13 * side), (to, 2.12 + 1.47 * side)
            sketch.line(*ends, colour=shade, lw=0.8, ls=":")
    return Picture(
        sketch.figure,
        "A Transformer at three magnifications. The stream runs from the embedding through the "
        "blocks to the head; AltUp changes it. A block wires norms, attention and an MLP to the "
        "stream; Simplifying Transformer Blocks changes it. Inside attention and the MLP, "
        "projections multiply each token by weights; Tokenformer changes them.",
    )


def pattention_diagram() -> Picture:
    """A linear layer beside the Pattention that replaces it."""
    sketch = Sketch(3.5)
    for x, title, shade in ((0.85, "linear layer", INK), (2.95, "Pattention", PROJECTION)):
        sketch.text(x, 3.3, title, shade, size=12, weight="bold")
        sketch.text(x, 0.2, "token: $D$ numbers")
        sketch.text(x, 2.95, "$D$ numbers")
        sketch.arrow((x, 0.32), (x, 2.82))
    sketch.box(0.85, 1.55, "$W$\n$D \\times D$", 0.9, PROJECTION, height=0.9)
    for y, words in ((0.8, "score each key"), (1.55, "normalise, GeLU"), (2.3, "mix the values")):
        sketch.box(2.95, y, words, 1.45)
    sketch.text(3.03, 1.17, "$N$ scores", FAINT, ha="left", size=9)
    sketch.text(3.03, 1.92, "$N$ weights", FAINT, ha="left", size=9)
    for y, name in ((0.8, "keys"), (2.3, "values")):
        sketch.arrow((4.15, y), (3.68, y))
        for column in range(7):
            shade, strength = (PROJECTION, 0.35) if column < 5 else (FAINT, 0)
            sketch.panel(4.3 + 0.23 * column, y, 0.15, 0.7, shade, strength)
        sketch.text(4.76, y + (0.5 if y > 1 else -0.5), f"$N$ {name}", PROJECTION)
    sketch.line((4.3, 1.15), (4.3, 1.95), colour=PROJECTION, ls=":")
    sketch.text(4.38, 1.55, "one parameter\ntoken", PROJECTION, ha="left", size=9)
    sketch.text(5.62, 1.55, "room\nto grow", FAINT, size=9)
    return Picture(
        sketch.figure,
        "A linear layer multiplies a token by a D by D matrix. Pattention scores the token against "
        "N keys, normalises the scores, applies GeLU, and mixes N values. A key and its value are "
        "one parameter token. More can be added without changing the input or output width.",
    )


def altup_diagram(stage: str = "correct", numbers: dict[str, float] | None = None) -> Picture:
    """One AltUp layer with two slices, worked up to "start", "predict", "compute" or "correct".

    `numbers` may give a value to show for x0, x1, h0, h1, y, surprise, new0 and new1.
    """
    stages = ["start", "predict", "compute", "correct"]
    check_choice("stage", stage, stages)
    sketch, reached = Sketch(3.7), stages.index(stage)
    layer, lanes = 1.0, (2.75, 4.45)

    def state(step: int, x: float, y: float, key: str, symbol: str, shade: str = STREAM) -> None:
        known = step <= reached
        value = "" if not numbers else f" = {numbers[key]:g}" if known else " = ?"
        sketch.box(x, y, f"${symbol}${value}", 1.2, shade if known else FAINT, height=0.32)

    def weight(step: int) -> str:
        return "bold" if step == reached else "normal"

    for index, x in enumerate(lanes):
        state(0, x, 0.5, f"x{index}", f"x^{index}")
        sketch.text(x, 0.17, ("the active slice", "the other slice")[index], FAINT)
        state(1, x, 1.6, f"h{index}", f"h^{index}")
        inward = 0.25 if index == 0 else -0.25
        sketch.arrow((x, 0.66), (x, 1.44))
        sketch.arrow((x + inward, 0.66), (lanes[1 - index] - inward, 1.44))
    sketch.text(4.75, 1.05, "1 predict:\nmix by $P$", ha="left", weight=weight(1))

    sketch.arrow((2.15, 0.5), (layer, 0.5), (layer, 0.84))
    sketch.box(layer, 1.0, "block", 1.2, BLOCK, height=0.32)
    sketch.arrow((layer, 1.16), (layer, 1.44))
    state(2, layer, 1.6, "y", "y", BLOCK)
    sketch.text(layer, 0.32, "2 compute", weight=weight(2))

    sketch.arrow((layer, 1.76), (layer, 2.14))
    sketch.arrow((2.15, 1.7), (layer + 0.4, 2.14))
    state(3, layer, 2.3, "surprise", "y - h^0", BLOCK)
    sketch.text(layer, 2.6, "the surprise", FAINT)
    sketch.line((1.6, 2.3), (lanes[1] - 0.5, 2.3), colour=BLOCK)
    for index, x in enumerate(lanes):
        sketch.arrow((x - 0.5, 2.3), (x - 0.5, 2.7), (x - NODE_RADIUS, 2.7), colour=BLOCK)
        sketch.text(x - 0.55, 2.55, rf"$\times\,g_{index}$", BLOCK, ha="right")
        sketch.line((x, 2.22), (x, 2.38), colour="white", lw=7)  # a crossing, not a join
        sketch.arrow((x, 1.76), (x, 3.14))
        sketch.node(x, 2.7)
        state(3, x, 3.3, f"new{index}", rf"x^{index}_{{new}}")
    sketch.text(4.75, 2.6, "3 correct:\nscale by $g$", ha="left", weight=weight(3))
    told = [
        "An AltUp layer starts from two slices, x0 and x1; x0 is active.",
        "Predict: each prediction h mixes both slices.",
        "Compute: the block turns the old x0 into y.",
        "Correct: y minus h0, scaled by g, is added to each prediction.",
    ]
    return Picture(sketch.figure, " ".join(told[: reached + 1]))
