"""The checks of the exercises on AltUp's relatives, and on fitting it to a trained model."""

import torch
from torch import Tensor

from xfkit.labs.checking import Answer, call, check, compare, random


@check
def check_read_copies(answer: Answer) -> None:
    """answer(weight, K)"""
    weight = random(5, 4)
    mistakes = {
        "Each copy gives the whole answer, so their sum is K times too large.": weight.repeat(1, 3),
        "The copies lie end to end, not interleaved.": weight.repeat_interleave(3, dim=1) / 3,
    }
    compare(call(answer, weight, 3), weight.repeat(1, 3) / 3, mistakes)


@check
def check_match_size(answer: Answer) -> None:
    """answer(new, reference)"""
    new, reference = random(2, 3, 5), 4 * random(2, 3, 5)
    new[0, 0] = 0

    def ratio(*axes: int) -> Tensor:
        wanted, found = (x.square().mean(axes, keepdim=True) for x in (reference, new))
        return wanted / found.clamp(min=1e-5)

    mistakes = {
        "That is the ratio of the mean squares. Take its root.": new * ratio(2),
        "Each token needs its own factor.": new * ratio(0, 1, 2).sqrt(),
    }
    compare(call(answer, new, reference), new * ratio(2).sqrt(), mistakes)


@check
def check_balance_loss(answer: Answer) -> None:
    """answer(scores)"""
    scores = random(9, 4) - torch.tensor([0, 0, 0, 9])  # nobody chooses the last
    load = (scores == scores.amax(dim=1, keepdim=True)).double().mean(dim=0)
    product = load @ scores.softmax(dim=1).mean(dim=0)
    mistakes = {
        "Multiply by the number of experts.": product,
        "f is a share of the tokens, not a count.": 4 * 9 * product,
        "These are scores. Take each token's softmax first.": 4 * load @ scores.mean(dim=0),
    }
    compare(call(answer, scores), 4 * product, mistakes)


@check
def check_window_means(answer: Answer) -> None:
    """answer(x, keep, k)"""
    x, keep = random(2, 12, 5), torch.arange(12) < torch.tensor([[12], [5]])
    windows, real = x.view(2, 4, 3, 5), keep.view(2, 4, 3, 1)
    totals, counts = (windows * real).sum(dim=2), real.sum(dim=2).clamp(min=1)
    mistakes = {
        "Divide by the number of real tokens, not by k.": totals / 3,
        "The padding is still in the sum.": windows.sum(dim=2) / counts,
    }
    compare(call(answer, x, keep, 3), totals / counts, mistakes)
