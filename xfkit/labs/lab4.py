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
    """answer(Ps, gs)"""

    def by_running(Ps: Tensor, gs: Tensor, slip: str = "") -> Tensor:
        x, order = torch.eye(3)[:, None, None], range(len(Ps))
        block = torch.clone if slip == "identity" else torch.zeros_like
        for layer in order[:: -1 if slip == "reversed" else 1]:
            g, active = gs[layer] * (slip != "no g"), 0 if slip == "same" else layer % 3
            x = altup_step(x, block, Ps[layer], g, active)
        return x[:, 0, 0]

    mistakes = {
        "reversed": "The layers are multiplied in the wrong order: the first acts first.",
        "no g": "A block that returns zero is still a surprise, so g takes part.",
        "identity": "These blocks return their input. They should return zero.",
        "same": "The active slice changes with the layer.",
    }
    for depth in (4, 1):
        inputs = 0.7 * torch.randn(depth, 3, 3), 0.7 * torch.randn(depth, 3)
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
    right = 8 / 5 - 1  # a loss of 4.0 is half way from 4 to 16, which in the logarithm is 8
    mistakes = {
        "That is the ratio of the latencies. Subtract 1.": 8 / 5,
        "That is the share of time saved. Divide by our latency, not the dense one's.": 1 - 5 / 8,
        "Interpolate the logarithm of the latency.": 10 / 5 - 1,
        "Use the two dense models on either side of our loss.": math.pow(16, 5 / 6) / 5 - 1,
    }
    compare(answer(list(dense), (5 * unit, 4.0)), right, mistakes)
    compare(answer(list(dense), (4 * unit, 4.3)), -0.5, {})
    for loss in (3.8, 4.6):
        beyond = answer(list(dense), (5 * unit, loss))
        require(beyond is None, "No dense model brackets this loss. Return None: do not guess.")
    compare(answer(list(dense), (8 * unit, 3.9)), 1, {})
