"""The checks of the exercises on AltUp's relatives, and on fitting it to a trained model."""

import torch
from torch import Tensor

from xfkit.labs.checking import Answer
from xfkit.labs.stages import call, compare, on_shapes, random


@on_shapes
def check_read_copies(answer: Answer, K: int, outputs: int, D: int) -> None:
    """answer(weight, K)"""
    weight = random(outputs, D)
    mistakes = {
        "Each copy gives the whole answer, so their sum is K times too large.": weight.repeat(1, K),
        "The copies lie end to end, not interleaved.": weight.repeat_interleave(K, dim=1) / K,
    }
    compare(call(answer, weight, K), weight.repeat(1, K) / K, mistakes)


@on_shapes
def check_match_size(answer: Answer, B: int, T: int, D: int) -> None:
    """answer(new, reference)"""
    new, reference = random(B, T, D), 4 * random(B, T, D)
    new[0, 0], new[1, 1] = 0, 1e-3 * new[1, 1]  # both are below the floor

    def ratio(*axes: int) -> Tensor:
        wanted, found = (x.square().mean(axes, keepdim=True) for x in (reference, new))
        return wanted / found.clamp(min=1e-5)

    mistakes = {
        "That is the ratio of the mean squares. Take its root.": new * ratio(2),
        "Each token needs its own factor.": new * ratio(0, 1, 2).sqrt(),
    }
    compare(call(answer, new, reference), new * ratio(2).sqrt(), mistakes)


@on_shapes
def check_balance_loss(answer: Answer, n: int, tokens: int) -> None:
    """answer(scores)"""
    scores = random(tokens, n) - 9 * (torch.arange(n) == n - 1)  # nobody chooses the last
    load = (scores == scores.amax(dim=1, keepdim=True)).double().mean(dim=0)
    product = load @ scores.softmax(dim=1).mean(dim=0)
    mistakes = {
        "Multiply by the number of experts.": product,
        "f is a share of the tokens, not a count.": n * tokens * product,
        "These are scores. Take each token's softmax first.": n * load @ scores.mean(dim=0),
    }
    compare(call(answer, scores), n * product, mistakes)


@on_shapes
def check_window_means(answer: Answer, k: int, B: int, count: int, D: int) -> None:
    """answer(x, keep, k)"""
    x, lengths = random(B, count * k, D), torch.tensor([count * k, *range(k + 1, k + B)])
    keep = torch.arange(count * k) < lengths[:, None]
    windows, real = x.view(B, count, k, D), keep.view(B, count, k, 1)
    totals, counts = (windows * real).sum(dim=2), real.sum(dim=2).clamp(min=1)
    mistakes = {
        "Divide by the number of real tokens, not by k.": totals / k,
        "The padding is still in the sum.": windows.sum(dim=2) / counts,
    }
    compare(call(answer, x, keep, k), totals / counts, mistakes)
