"""The checks of the exercises on signal propagation, cached decoding and encoders."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.labs.checking import Answer
from xfkit.labs.stages import between, call, compare, on_shapes, random


def _entropy(values: Tensor) -> Tensor:
    return torch.special.entr(values / values.sum()).sum()


@on_shapes
def check_effective_rank(answer: Answer, T: int, D: int) -> None:
    """answer(x)"""
    collapsed = torch.zeros(T, D, dtype=torch.float64).index_fill(1, torch.tensor(0), 2)
    for x in (random(T, D) * torch.arange(1, T + 1)[:, None] + 1, collapsed):
        values = torch.linalg.svdvals(F.normalize(x, dim=-1))
        mistakes = {
            "Give each token length 1 first.": _entropy(torch.linalg.svdvals(x)).exp(),
            "That is the entropy. Take its exponential.": _entropy(values),
            "Share out the singular values, not their squares.": _entropy(values**2).exp(),
            "The sum needs its minus sign.": (-_entropy(values)).exp(),
        }
        compare(call(answer, x), _entropy(values).exp(), mistakes)


@on_shapes
def check_gain_for_growth(answer: Answer, depth: int) -> None:
    """answer(depth, growth, k)"""
    growth, k = between(2.2, 2.8), between(0.1, 0.4)
    squares = {
        "The RMS grows by `growth`, so the mean square by its square.": growth ** (1 / depth) - 1,
        "That is the approximation for a large depth.": 2 * math.log(growth) / depth,
    }
    squared = (growth ** (2 / depth) - 1) / k
    mistakes = {words: math.sqrt(square / k) for words, square in squares.items()}
    mistakes["That is the gain's square."] = squared
    compare(answer(depth, growth, k), math.sqrt(squared), mistakes)


@on_shapes
def check_last_rows(answer: Answer, n: int, E: int, earlier: int) -> None:
    """answer(q, k)"""
    for count in (n, 1):
        q, k = random(count, E), random(T := earlier + n, E)
        mask, identity = torch.full((T, T), -torch.inf).triu(1), torch.eye(T)
        first, last = slice(count), slice(-count, None)
        right, top_mask, top_identity = (
            identity[own] + (q @ k.T / E**0.5 + mask[seen]).softmax(-1) - mask[seen].softmax(-1)
            for own, seen in ((last, last), (last, first), (first, last))
        )
        mistakes = {
            "The mask is that of the first rows. The queries are the last tokens.": top_mask,
            "The identity's ones must be under the last tokens, not the first.": top_identity,
            "C is missing.": right + mask[last].softmax(-1),
        }
        compare(call(answer, q, k), right, mistakes)


@on_shapes
def check_sentence_mean(answer: Answer, D: int, B: int, T: int) -> None:
    """answer(x, keep)"""
    x, keep = random(B, T, D), torch.arange(T) < torch.tensor([T, *range(B - 1)])[:, None]
    total, count = (x * keep[..., None]).sum(dim=1), keep.sum(dim=1, keepdim=True).clamp(min=1)
    mistakes = {
        "The padding is in the mean.": x.mean(dim=1),
        "The padding is in the sum.": x.sum(dim=1) / count,
        "Divide by the number of real tokens, not by T.": total / T,
    }
    compare(call(answer, x, keep), total / count, mistakes)
