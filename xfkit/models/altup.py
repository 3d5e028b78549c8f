"""Alternating Updates (Baykal et al., NeurIPS 2023, arXiv 2301.13310).

A "block" here is the paper's word: one of the K slices of the widened vector. What the rest of
xfkit calls a block is a "layer". Our own choices: P starts as the identity and g as ones; the
final norm spans all K blocks; Recycled-AltUp ends with the mean, which the norm makes a sum.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from xfkit.errors import InputError, check_count, check_switch
from xfkit.models.config import Config
from xfkit.models.context import Context
from xfkit.models.standard import Stream
from xfkit.models.tensors import check_width

IDLE_SPREAD = 0.1


def altup_step(
    blocks: Tensor, layer: Callable[[Tensor], Tensor], predict: Tensor, correct: Tensor, active: int
) -> Tensor:
    """Predict every block, compute the active one, correct them all: the paper's algorithm 1.

    blocks: (K, B, T, D). predict: (K, K), a row for each destination. correct: (K,).
    The prediction is no matrix product, because mixed precision would round the stream in one.
    """
    predicted = (predict[:, :, None, None, None] * blocks).sum(dim=1)  # 1. predict
    computed = layer(blocks[active])  # 2. compute, from the old block and not its prediction
    return predicted + correct.view(-1, 1, 1, 1) * (computed - predicted[active])  # 3. correct


class AltUp(nn.Module):
    """Layers of one `width` take turns on a stream `k` times as wide: (B, T, k * width) in and out.

    Each layer maps (B, T, width) to the same, with its own skip. It is given any further arguments.
    """

    no_decay = ("predict",)  # gains, though stored as matrices

    def __init__(
        self, layers: Iterable[nn.Module], width: int, k: int = 2, *, train_predict: bool = True
    ) -> None:
        super().__init__()
        check_count("width", width)
        check_count("k", k)
        check_switch("train_predict", train_predict)
        self.blocks, self.k = nn.ModuleList(layers), k  # every stream calls its layers `blocks`
        self.in_width = self.out_width = k * width
        # From this start, every block receives each layer's update.
        self.predict = nn.ParameterList(torch.eye(k) for _ in self.blocks if train_predict)
        self.correct = nn.ParameterList(torch.ones(k) for _ in self.blocks)

    @classmethod
    def as_part(
        cls, config: Config, blocks: Iterable[nn.Module], *, k: int = 2, train_predict: bool = True
    ) -> Self:
        return cls(blocks, config.width, k, train_predict=train_predict)

    def forward(self, x: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        check_width(self, x, self.in_width)
        state = torch.stack(list(self.widen(x)))  # (K, B, T, D)
        for index, layer in enumerate(self.blocks):
            compute = partial(_call, layer, arguments, keywords)
            correct = self.correct[index]
            predict = self.predict[index] if self.predict else torch.ones_like(correct).diag()
            state = altup_step(state, compute, predict, correct, self.active(index))
        return self.narrow(state)

    def active(self, layer: int) -> int:
        return layer % self.k

    def widen(self, x: Tensor) -> Sequence[Tensor]:
        """(B, T, in_width) -> K of (B, T, D)."""
        return x.chunk(self.k, dim=-1)

    def narrow(self, state: Tensor) -> Tensor:
        """(K, B, T, D) -> (B, T, out_width)."""
        return torch.cat(state.unbind(), dim=-1)


def _call(
    layer: nn.Module, arguments: Sequence[Any], keywords: dict[str, Any], x: Tensor
) -> Tensor:
    computed = layer(x, *arguments, **keywords)
    if getattr(computed, "shape", None) != x.shape:  # or the correction might broadcast it
        raise InputError(
            f"{type(layer).__name__} must return one tensor of its input's shape, "
            f"{tuple(x.shape)}, to be a layer of AltUp. Wrap it in a module that does."
        )
    return computed


class SameUp(AltUp):
    """The paper's ablation: every layer computes the same block."""

    def active(self, layer: int) -> int:
        return 0


class RecycledAltUp(AltUp):
    """AltUp on `k` copies of its input, which it averages at the end: (B, T, width) in and out."""

    def __init__(
        self, layers: Iterable[nn.Module], width: int, k: int = 2, *, train_predict: bool = True
    ) -> None:
        super().__init__(layers, width, k, train_predict=train_predict)
        self.in_width = self.out_width = width
        # Copies that are never active would get equal gradients, and stay equal for ever. These
        # gains part them, and leave their mean, and so the function, as it was.
        if (idle := k - len(self.blocks)) > 1:
            for correct in self.correct:
                correct.data[-idle:] += torch.linspace(-IDLE_SPREAD, IDLE_SPREAD, idle)

    def widen(self, x: Tensor) -> Sequence[Tensor]:
        return [x] * self.k

    def narrow(self, state: Tensor) -> Tensor:
        return state.mean(dim=0)


class Summed(Stream):
    """The paper's baseline: AltUp's K tables, but added up into one vector of the usual width."""

    def __init__(self, config: Config, blocks: Iterable[nn.Module], *, k: int = 2) -> None:
        super().__init__(config, blocks)
        check_count("k", k)
        self.k, self.in_width = k, k * config.width

    def forward(self, x: Tensor, context: Context) -> Tensor:
        total = x.unflatten(-1, (self.k, -1)).sum(dim=-2)
        return super().forward(total / self.k**0.5, context)  # it starts as large as one table


PARTS = {
    "stream": {
        "altup": AltUp.as_part,
        "recycled-altup": RecycledAltUp.as_part,
        "sameup": SameUp.as_part,
        "summed": Summed,
    }
}
