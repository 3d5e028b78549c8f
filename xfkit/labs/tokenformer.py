"""The checks of the exercises on softmax, patches, growth and new tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.labs.checking import Answer, require
from xfkit.labs.stages import call, compare, on_shapes, random
from xfkit.models.tokenformer import pattention


@on_shapes
def check_softmax_slopes(answer: Answer, N: int) -> None:
    """answer(scores)"""
    scores = random(N)
    s = scores.softmax(dim=0)
    mistakes = {
        "Each score is in every denominator too, so the matrix is not diagonal.": s.diag(),
        "That is only the diagonal. Raising one score lowers the other weights.": (s - s**2).diag(),
        "A larger denominator makes a weight smaller: check the sign.": s.diag() + s.outer(s),
    }
    compare(call(answer, scores), s.diag() - s.outer(s), mistakes)


@on_shapes
def check_patches(answer: Answer, patch: int, B: int, rows: int, columns: int) -> None:
    """answer(images, patch)"""
    images = random(B, rows * patch, columns * patch)
    right = F.unfold(images[:, None], patch, stride=patch).mT
    by_columns = right.unflatten(1, (rows, columns)).transpose(1, 2).flatten(1, 2)
    mistakes = {
        "These are strips of pixels, not squares.": images.reshape(right.shape),
        "The patches run down the columns. Read along the rows.": by_columns,
    }
    compare(call(answer, images, patch), right, mistakes)


@on_shapes
def check_net2net(answer: Answer, T: int, D: int, D2: int, N: int) -> None:
    """answer(first, second, chosen)"""
    x, first, second = random(T, D), random(N, D), random(D2, N)
    chosen = torch.randperm(N)[[0, 1, 0, *range(2, N // 2)]]
    source = torch.cat([torch.arange(N), chosen])
    copies = source.bincount()[source]

    def mlp(first: Tensor, second: Tensor) -> Tensor:
        return F.gelu(x @ first.T) @ second.T

    wider = call(answer, first, second, chosen)
    rows, columns = first[source], second[:, source]
    shapes = isinstance(wider, tuple | list) and [w.shape for w in wider]
    wanted = "Return two matrices, of shapes (N + extra, D) and (D2, N + extra)."
    require(shapes == [rows.shape, columns.shape], wanted)
    mistakes = {
        "A copied unit now counts more than once.": mlp(rows, columns),
        "A unit may be copied more than once.": mlp(rows, columns / copies.clamp(max=2)),
        "GeLU is not linear: divide the outgoing weights.": mlp(rows / copies[:, None], columns),
    }
    compare(mlp(*wider), mlp(first, second), mistakes)
    copied = wider[0].equal(rows)
    require(copied, "The function is kept, but the new units are not copies of the chosen.")


@on_shapes
def check_top_values(answer: Answer, k: int, T: int, D: int, others: int) -> None:
    """answer(weights, values, k)"""
    weights, values = random(T, k + others), random(k + others, D)

    def keeping(ranks: Tensor) -> Tensor:
        return weights * (ranks >= ranks.topk(k).values[:, -1:])

    right = keeping(weights.abs())
    mistakes = {
        "Choose by size: a large negative weight counts too.": keeping(weights) @ values,
        "The chosen weights have lost their signs.": right.abs() @ values,
        "That uses all the weights.": weights @ values,
    }
    compare(call(answer, weights, values, k), right @ values, mistakes)


@on_shapes
def check_merge_that_adds(answer: Answer, count: int, T: int, D: int, others: int, D2: int) -> None:
    """answer(x, keys, values, count)"""
    x, keys, values = random(T, D), random(N := count + others, D), random(N, D2)

    def added(tau: float | None) -> Tensor:
        parts = slice(count), slice(count, N)
        return torch.add(*(pattention(x, keys[part], values[part], tau) for part in parts))

    mistakes = {
        "The two sets still share one norm.": pattention(x, keys, values),
        "Each set needs its own tau, not that of all the tokens.": added(N**0.5),
        "Tau is missing.": added(1),
    }
    compare(call(answer, x, keys, values, count), added(None), mistakes)
