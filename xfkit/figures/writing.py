"""The reader's text in a figure: its tokens, and what language models make of it."""

import textwrap
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from matplotlib.axes import Axes

from xfkit.figures.display import Picture
from xfkit.figures.style import canvas, colour
from xfkit.models.generation import generate
from xfkit.models.networks import Network

SHOWN, NEW_TOKENS, COLUMNS = 4, 20, 33


def prompt_ids(model: Network, text: str, most: int = 14) -> torch.Tensor:
    """(1, T): the text's last tokens, on the model's device. No text gives a document's start."""
    spaced = text.strip() and f" {text.strip()}"  # a whole word's token begins with a space
    ids = model.tokenizer.encode(spaced)[-min(most, model.config.context) :]
    return torch.tensor([ids or [model.tokenizer.boundary]], device=model.embedding.weight.device)


def label_tokens(ax: Axes, model: Network, ids: torch.Tensor) -> None:
    """Name a `heatmap`'s rows after the (1, T) tokens."""
    labels = [model.tokenizer.label(token) for token in ids[0].tolist()]
    ax.set_yticks(range(1, len(labels) + 1), labels, size=9, parse_math=False)


def loss_line(logits: torch.Tensor, ids: torch.Tensor) -> str:
    """The loss of (T, vocab_size) logits on (1, T) tokens, as a caption."""
    if ids.shape[1] < 2:
        return "One token is too few for a loss"
    return f"The sentence's loss is {F.cross_entropy(logits[:-1], ids[0, 1:]):.3f}"


@torch.no_grad()
def continuations(models: Mapping[str, Network], text: str, temperature: float = 0.7) -> Picture:
    """A row for each model, which must have a `tokenizer`. All draw by the same random numbers."""
    figure, grid = canvas(len(models), 2, 0.2 + 1.2 * len(models), squeeze=False, sharex="col")
    told = []
    for (left, right), (name, model) in zip(grid, models.items(), strict=True):
        ids, tokenizer = prompt_ids(model, text, most=40), model.tokenizer
        top = (model(ids)[0, -1] / max(temperature, 1e-6)).softmax(dim=-1).cpu().topk(SHOWN)
        shade = colour(model.recipe.architecture)
        bars = left.barh(range(SHOWN, 0, -1), top.values.tolist(), color=shade)
        left.bar_label(bars, [f"{chance:.0%}" for chance in top.values], padding=3, size=9)
        labels = [tokenizer.label(token) for token in top.indices]
        left.set_yticks(range(SHOWN, 0, -1), labels, parse_math=False)
        left.set(xticks=[], xmargin=0.2, frame_on=False)
        left.set_title(name, color=shade, weight="bold", loc="left", size=11, parse_math=False)
        written = generate(model, ids, NEW_TOKENS, temperature, seed=0)[0, ids.shape[1] :]
        lines = textwrap.fill(_printable("…" + tokenizer.decode(written)), COLUMNS, max_lines=4)
        right.text(0, 1, lines, va="top", size=9, parse_math=False, in_layout=False)
        right.set_axis_off()
        told.append(f"{name} favours {labels[0].strip()}")
    return Picture(figure, f"The next token's chances, and a continuation: {'; '.join(told)}.")


def _printable(text: str) -> str:
    """The figures' font lacks most scripts."""
    return "".join(c if " " <= c <= "~" or c == "…" else " " if c.isspace() else "?" for c in text)
