"""The checks of lab 4: variations on AltUp's step, and how a speed-up is read off."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from xfkit.labs.checking import Answer, check, compare
from xfkit.labs.stages import close, require, same_gradients, same_values, tensors, untouched
from xfkit.models.altup import altup_step

Layer = Callable[[Tensor], Tensor]
STEP = {
    "prediction": "The layer was given the prediction, not the old block.",
    "transposed": "P is transposed: row i makes the prediction of slice i.",
    "old": "The surprise is measured from the prediction, not from the old block.",
}


def _layer() -> Layer:
    weight = torch.randn(4, 4)
    return lambda x: torch.tanh(x @ weight)


def _predicted(x: Tensor, P: Tensor, slip: str) -> list[Tensor]:
    rows = P.T if slip == "transposed" else P
    return [torch.stack([p * each for p, each in zip(row, x, strict=True)]).sum(0) for row in rows]


def _surprise(x: Tensor, h: list[Tensor], layer: Layer, a: int, slip: str) -> Tensor:
    return layer((h if slip == "prediction" else x)[a]) - (x if slip == "old" else h)[a]


@check
def check_channel_step(answer: Answer) -> None:
    """answer(x, layer, P, g, active)"""

    def definition(x: Tensor, layer: Layer, P: Tensor, g: Tensor, a: int, slip: str = "") -> Tensor:
        h = _predicted(x, P, slip)
        corrected = [a] if slip == "active only" else range(len(x))
        surprise = _surprise(x, h, layer, a, slip)
        return torch.stack([h[i] + (i in corrected) * g[i] * surprise for i in range(len(x))])

    mistakes = STEP | {"active only": "Every slice is corrected, not only the active one."}
    x, layer, P, g = torch.randn(3, 2, 5, 4), _layer(), torch.randn(3, 3), torch.randn(3, 4)
    for active in (1, 2):
        same_values(answer, definition, (x, layer, P, g, active), mistakes)
    same_gradients(answer, definition, x=x, layer=layer, P=P, g=g, active=1)
    calls: list[Tensor] = []

    def counted(given: Tensor) -> Tensor:
        calls.append(given)
        return layer(given)

    answer(x, counted, P, g, 1)
    require(len(calls) == 1, "The layer is the costly part. Call it once.")
    require(calls[0].numel() == x[0].numel(), "The layer is the costly part. Give it one slice.")


@check
def check_several_step(answer: Answer) -> None:
    """answer(x, layers, P, G, actives)"""

    def definition(
        x: Tensor, layers: list[Layer], P: Tensor, G: Tensor, actives: list[int], slip: str = ""
    ) -> Tensor:
        h = new = _predicted(x, P, slip)
        for m, a in enumerate(actives[: 1 if slip == "first" else None]):
            surprise = _surprise(x, new if slip == "in turn" else h, layers[m], a, slip)
            new = [each + G[i, m] * surprise for i, each in enumerate(new)]
        return torch.stack(new)

    mistakes = STEP | {
        "first": "Only the first layer's surprise is used.",
        "in turn": "Measure every surprise from the predictions, before any is corrected.",
    }
    x, P = torch.randn(4, 2, 5, 4), torch.randn(4, 4)
    for actives in ([3, 1], [2], [0, 3, 2]):
        layers, G = [_layer() for _ in actives], torch.randn(4, len(actives))
        same_values(answer, definition, (x, layers, P, G, actives), mistakes)
    same_gradients(answer, definition, x=x, layers=layers, P=P, G=G, actives=actives)


@check
def check_bypass(answer: Answer) -> None:
    """answer(Ps, Gs, schedule)"""

    def by_running(Ps: Tensor, Gs: Tensor, schedule: list[list[int]], slip: str = "") -> Tensor:
        x = torch.eye(4)
        for n in range(len(Ps))[:: -1 if slip == "reversed" else 1]:
            h = new = _predicted(x, Ps[n], "")
            for m, a in enumerate([] if slip == "no G" else schedule[0 if slip == "same" else n]):
                surprise = _surprise(x, h, torch.zeros_like, a, slip)
                new = [each + Gs[n, i, m] * surprise for i, each in enumerate(new)]
            x = torch.stack(new)
        return x

    mistakes = {
        "reversed": "The steps are multiplied in the wrong order: the first acts first.",
        "no G": "A layer that returns zero is still a surprise, so G takes part.",
        "same": "The active slices change with the step.",
        "old": STEP["old"],
    }
    for schedule in ([[0, 1], [3, 2], [1, 3]], [[2]]):
        L, M = len(schedule), len(schedule[0])
        inputs = 0.6 * torch.randn(L, 4, 4), 0.6 * torch.randn(L, 4, M), schedule
        same_values(answer, by_running, inputs, mistakes)


@check
def check_rescaled(answer: Answer) -> None:
    """answer(P, g, scales)"""
    x, layer, P, g = torch.randn(3, 2, 5, 4), _layer(), torch.randn(3, 3), torch.randn(3)
    scales = torch.tensor([1.5, 1, 0.3]) + torch.tensor([1, 0, 0.3]) * torch.rand(3)
    new_P, new_g = tensors(untouched(answer, P, g, scales), P=(3, 3), g=(3,))

    def works(s: Tensor, gains: Tensor) -> bool:
        s = s[:, None, None, None]
        before = altup_step(x, layer, P, gains, 1)
        return close(altup_step(s * x, layer, new_P, new_g * gains.bool(), 1), s * before)

    if not works(scales, g):
        require(not works(1 / scales, 0 * g), "That P is for slices divided by the scales.")
        require(not works(scales, 0 * g), "P is right. A larger slice needs a larger correction.")
        require(False, "P must undo the scale of what it reads, and apply that of what it writes.")


@check
def check_speed_up(answer: Answer) -> None:
    """answer(dense, ours)"""
    unit = 1 + float(torch.rand(()))
    dense = [(16 * unit, 3.9), (unit, 4.5), (4 * unit, 4.1)]

    def inside(latency: float, loss: float) -> float:
        found = answer(list(dense), (latency * unit, loss))
        require(found is not None, "It returned None for a loss within the range, or at its end.")
        return found

    equal = 4 * 4**0.75  # a loss of 3.95 is three quarters of the way from 4 to 16
    mistakes = {
        "That is the ratio of the latencies. Subtract 1.": equal / 5,
        "That is the share of time saved. Divide by our latency instead.": 1 - 5 / equal,
        "Interpolate the logarithm of the latency.": 13 / 5 - 1,
        "Use the two dense models on either side of our loss.": math.pow(16, 11 / 12) / 5 - 1,
        "The share of the way is measured from the wrong end.": 4 * 4**0.25 / 5 - 1,
    }
    compare(inside(5, 3.95), equal / 5 - 1, mistakes)
    compare(inside(4, 4.3), -0.5, {})
    compare(inside(8, 3.9), 1, {})
    for loss in (3.8, 4.6):
        beyond = answer(list(dense), (5 * unit, loss))
        require(beyond is None, "No dense model brackets this loss. Return None: do not guess.")
