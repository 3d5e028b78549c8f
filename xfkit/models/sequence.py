"""Sequence-AltUp (Baykal et al., 2023), and its two rivals: encoders that compute fewer tokens.

A window is `stride` tokens in a row, and its first is its anchor. All three run two layers on
every token and the rest on one for each window, so they cost about the same. We could not check
the equations against the paper's text, and the starting gains are our own.
"""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.errors import InputError, check_count
from xfkit.models.config import Config
from xfkit.models.context import Context
from xfkit.models.standard import Stream

FULL_LAYERS = 2


class Strided(Stream):
    """The first and last layers see every token. Between them, only the anchors change."""

    encoders_only = True

    def __init__(self, config: Config, blocks: Iterable[nn.Module], *, stride: int = 4) -> None:
        super().__init__(config, blocks)
        check_count("stride", stride)
        self.stride = stride

    def forward(self, x: Tensor, context: Context) -> Tensor:
        _check_right_padded(context.keep)
        first, *middle, last = self.blocks
        x, short = first(x, context), context.every(self.stride)
        for index, layer in enumerate(middle):
            x = self.update(index, x, layer(x[:, :: self.stride], short))
        return last(x, context)

    def update(self, index: int, x: Tensor, computed: Tensor) -> Tensor:
        """(B, T, D), and the layer's output at the anchors -> (B, T, D)."""
        return x.slice_scatter(computed, dim=1, step=self.stride)

    def spread(self, windows: Tensor, length: int) -> Tensor:
        """Give each token its window's vector."""
        return windows.repeat_interleave(self.stride, dim=1)[:, :length]


class SequenceAltUp(Strided):
    """Predict each token from itself and its anchor, compute the anchors, and correct them all."""

    no_decay = ("gains",)

    def __init__(self, config: Config, blocks: Iterable[nn.Module], *, stride: int = 4) -> None:
        super().__init__(config, blocks, stride=stride)
        # From this start, every token of a window receives its anchor's update.
        middle = max(0, len(self.blocks) - FULL_LAYERS)
        self.gains = nn.Parameter(torch.tensor([1.0, 0, 1]).repeat(middle, 1))

    def update(self, index: int, x: Tensor, computed: Tensor) -> Tensor:
        own, of_anchor, correct = self.gains[index]
        anchors = x[:, :: self.stride]
        surprise = computed - (own + of_anchor) * anchors
        return own * x + self.spread(of_anchor * anchors + correct * surprise, x.shape[1])


class Pooled(Strided):
    """After the first two layers, each window is replaced by the mean of its real tokens."""

    def forward(self, x: Tensor, context: Context) -> Tensor:
        _check_right_padded(context.keep)
        for layer in self.blocks[:FULL_LAYERS]:
            x = layer(x, context)
        length, short = x.shape[1], context.every(self.stride)
        real = torch.ones_like(x[..., :1]) if context.keep is None else context.keep[..., None]
        x = self._totals(x * real) / self._totals(real.to(x.dtype)).clamp(min=1)
        for layer in self.blocks[FULL_LAYERS:]:
            x = layer(x, short)
        return self.spread(x, length)

    def _totals(self, x: Tensor) -> Tensor:
        whole = F.pad(x, (0, 0, 0, -x.shape[1] % self.stride))
        return whole.unflatten(1, (-1, self.stride)).sum(dim=2)


def _check_right_padded(keep: Tensor | None) -> None:
    if keep is not None and not keep.is_meta and (keep[:, 1:] & ~keep[:, :-1]).any():
        raise InputError(
            "This stream counts its windows from the first position, so padding before a real "
            "token would change them. Pad on the right."
        )


PARTS = {"stream": {"sequence-altup": SequenceAltUp, "strided": Strided, "pooled": Pooled}}
