"""The checks of lab 4: variations on AltUp's step, and how a speed-up is read off."""

import math
from collections.abc import Callable
from unittest.mock import Mock

import torch
from torch import Tensor

from xfkit.labs import stages
from xfkit.labs.checking import Answer, require
from xfkit.labs.stages import between, call, close, compare, exercise
from xfkit.models.altup import altup_step

Layer = Callable[[Tensor], Tensor]
STEP = {
    "prediction": "The layer was given the prediction, not the old block.",
    "transposed": "P is transposed: row i makes the prediction of slice i.",
    "old": "The surprise is measured from the prediction, not from the old block.",
}


def _layer(D: int) -> Layer:
    weight = torch.randn(D, D) / math.sqrt(D)
    return lambda x: torch.tanh(x @ weight)


def _predicted(x: Tensor, P: Tensor, slip: str) -> list[Tensor]:
    return [(x.movedim(0, -1) * row).sum(-1) for row in (P.T if slip == "transposed" else P)]


def _surprise(x: Tensor, h: list[Tensor], layer: Layer, a: int, slip: str) -> Tensor:
    return layer((h if slip == "prediction" else x)[a]) - (x if slip == "old" else h)[a]


@exercise
def check_channel_step(answer: Answer, K: int, B: int, T: int, D: int) -> None:
    def definition(x: Tensor, layer: Layer, P: Tensor, g: Tensor, a: int, slip: str = "") -> Tensor:
        h = _predicted(x, P, slip)
        corrected = [a] if slip == "active only" else range(len(x))
        surprise = _surprise(x, h, layer, a, slip)
        return torch.stack([h[i] + (i in corrected) * g[i] * surprise for i in range(len(x))])

    mistakes = STEP | {"active only": "Every slice is corrected, not only the active one."}
    x, layer, P, g = torch.randn(K, B, T, D), _layer(D), torch.randn(K, K), torch.randn(K, D)
    for active in (1, K - 1, 0):
        stages.same_values(answer, definition, (x, layer, P, g, active), mistakes)
    stages.same_gradients(answer, definition, x=x, layer=layer, P=P, g=g, active=1)
    answer(x, counted := Mock(wraps=layer), P, g, 1)
    require(counted.call_count == 1, "The layer is the costly part. Call it once.")
    narrow = counted.call_args.args[0].numel() == x[0].numel()
    require(narrow, "The layer is the costly part. Give it one slice.")


@exercise
def check_several_step(answer: Answer, B: int, K: int, T: int, D: int) -> None:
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
    x, P = torch.randn(K, B, T, D), torch.randn(K, K)
    for actives in ([K - 1, 1], [2], [0, 4, 2, 3]):
        layers, G = [_layer(D) for _ in actives], torch.randn(K, len(actives))
        stages.same_values(answer, definition, (x, layers, P, G, actives), mistakes)
    stages.same_gradients(answer, definition, x=x, layers=layers, P=P, G=G, actives=actives)


@exercise
def check_bypass(answer: Answer, L: int, K: int) -> None:
    def by_running(Ps: Tensor, Gs: Tensor, schedule: list[list[int]], slip: str = "") -> Tensor:
        x = torch.eye(K)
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
    for steps, M in ((L, 2), (1, 1), (2, 4)):
        schedule = [torch.randperm(K)[:M].tolist() for _ in range(steps)]
        Ps = torch.eye(K) + torch.randn(steps, K, K) / K  # so that a long product stays moderate
        inputs = Ps, 0.3 * torch.randn(steps, K, M), schedule
        stages.same_values(answer, by_running, inputs, mistakes)


@exercise
def check_rescaled(answer: Answer, K: int, B: int, T: int, D: int) -> None:
    x, layer, P, g = torch.randn(K, B, T, D), _layer(D), torch.randn(K, K), torch.randn(K)
    scales = 0.3 + (torch.randperm(K) + torch.rand(K)) * 2 / K
    scales[active := K - 2] = 1
    new_P, new_g = stages.tensors(call(answer, P, g, scales, keeps=True), P=(K, K), g=(K,))

    def works(s: Tensor, gains: Tensor) -> bool:
        s = s[:, None, None, None]
        before = altup_step(x, layer, P, gains, active)
        return close(altup_step(s * x, layer, new_P, new_g * gains.bool(), active) / s, before)

    if not works(scales, g):
        require(not works(1 / scales, 0 * g), "That P is for slices divided by the scales.")
        require(not works(scales, 0 * g), "P is right. A larger slice needs a larger correction.")
        require(False, "P must undo the scale of what it reads, and apply that of what it writes.")


@exercise
def check_speed_up(answer: Answer) -> None:
    unit = between(1, 2)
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
    for latency, loss, same in ((3, 4.4, 4**0.25), (7, 3.9, 16), (3, 4.1, 4), (5, 4.5, 1)):
        compare(inside(latency, loss), same / latency - 1, {})
    for loss in (3.8, 4.6):
        beyond = answer(list(dense), (5 * unit, loss))
        require(beyond is None, "No dense model brackets this loss. Return None: do not guess.")
