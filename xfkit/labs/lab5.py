"""The checks of lab 5: the tools of a small study, and the student's own part."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.evidence.audits import audit
from xfkit.labs.checking import Answer, check, compare
from xfkit.labs.stages import require
from xfkit.models.parts import PARTS, build
from xfkit.models.registration import register
from xfkit.models.standard import Stream

SIZES: dict[str, Any] = {"vocab_size": 64, "width": 48, "depth": 3, "heads": 3, "context": 32}


@check
def check_lookahead(answer: Answer) -> None:
    """answer(layer, x)"""
    x = torch.randn(1, 9, 4)

    def ahead(x: Tensor, by: int) -> Tensor:
        return F.pad(x, (0, 0, -by, by))

    def one_position(x: Tensor) -> Tensor:
        return x + ahead(x, 2) * (torch.arange(9) == 5)[:, None]

    cases = [
        (lambda x: x.cumsum(dim=1), 0, "This layer sees only the past, which is no leak."),
        (lambda x: x + ahead(x, 1), 1, "This layer reads the next token, and no further."),
        (lambda x: ahead(x, 1) + ahead(x, 3), 3, "Report the furthest that it sees."),
        (one_position, 2, "This layer leaks at a single position. Try them all."),
        (
            lambda x: x + ahead(F.layer_norm(x, (4,)), 1),
            1,
            "A norm hides an even shift. Use noise.",
        ),
        (lambda x: x - x.mean(dim=1, keepdim=True), 8, "The first token hears the last here."),
        (lambda x: x + ahead(x, 1).detach(), 1, "A leak need not have a gradient. Change inputs."),
    ]
    require(answer(torch.tanh, x.clone()) is not None, "It returned None. With no leak, return 0.")
    for layer, wanted, diagnosis in cases:
        require(answer(layer, x.clone()) == wanted, diagnosis)


@check
def check_matched_width(answer: Answer) -> None:
    """answer(count, target, heads)"""
    heads = int(torch.randint(3, 6, ()))

    def count(width: int) -> int:
        require(
            width > 0 and width % heads == 0, "Only a positive multiple of `heads` can be built."
        )
        return 7 * width**2 + 100 * width

    low, high = count(20 * heads), count(21 * heads)
    for target, multiple, diagnosis in [
        (low, 20, "One width has exactly the target, and it was missed."),
        (high - 9, 21, "The nearest width may be a little over the target."),
        (low + 9, 20, "The nearest width may be a little under the target."),
        (1, 1, "No width is as small as this target, so return the smallest."),
    ]:
        require(answer(count, target, heads) == multiple * heads, diagnosis)


@check
def check_seeds_needed(answer: Answer) -> None:
    """answer(spread, reach)"""
    unit = 0.01 * (1 + float(torch.rand(())))
    cases = [  # spread over reach; the seeds; and those by the normal, one side, and n for n - 1
        (1.0, 7, 4, 5, 6),
        (2.5, 27, 25, 19, 27),
        (0.05, 2, 2, 2, 2),
    ]
    for ratio, right, normal, one_side, degrees in cases:
        mistakes = {
            "That uses 1.96. With few seeds, Student's t is far larger.": normal,
            "A 95% interval leaves 2.5% on each side.": one_side,
            "With n seeds there are n - 1 degrees of freedom.": degrees,
            "One seed gives no interval.": 1,
        }
        compare(answer(ratio * unit, unit), right, mistakes)


@check
def check_holm(answer: Answer) -> None:
    """answer(p_values, level)"""
    level = 0.05 + 0.05 * float(torch.rand(()))
    cases = [  # p-values, in levels; those that survive; and why
        ([0.1, 0.9, 3.0], [1, 0, 0], "Passing the level alone is not enough among several."),
        ([0.2, 0.4, 0.9], [1, 1, 1], "The bar eases with each success. That is Bonferroni's."),
        ([0.2, 0.6, 0.8], [1, 0, 0], "Stop at the first failure: the later ones fail too."),
        ([3.0, 0.1, 2.0, 0.3], [0, 1, 0, 1], "Test the smallest first, but keep the given order."),
    ]
    for p_values, wanted, diagnosis in cases:
        found = answer([p * level for p in p_values], level)
        require(hasattr(found, "__len__"), "Return a list, with True or False for each p-value.")
        require(list(found) == wanted, diagnosis)


@contextlib.contextmanager
def _registered(part: Any) -> Iterator[str]:
    slot = (
        "stream" if issubclass(part, Stream) else "projection" if hasattr(part, "map") else "block"
    )
    register(slot, name := "under-check")(part)
    try:
        yield name
    finally:
        del PARTS[slot][name]


@check
def check_own_part(answer: Answer) -> None:
    """The answer is the class of a block, a stream or a projection."""
    require(isinstance(answer, type), "Give the class itself.")
    ids = torch.randint(SIZES["vocab_size"], (2, 16))
    with _registered(answer) as name:
        ours, baseline = (build(each, seed=0, **SIZES) for each in (name, "pre-ln"))
        logits = ours(ids)  # a blank says so here: the audit would call it a crash
        found = audit(name, **SIZES)
    require(found.passed, f"The audit found a fault.\n{found}")

    def shapes(model: torch.nn.Module) -> list[torch.Size]:
        return [parameter.shape for parameter in model.parameters()]

    if shapes(ours) == shapes(baseline) and torch.allclose(logits, baseline(ids), atol=1e-5):
        for model in (ours, baseline):  # they start alike, but may still learn differently
            model.train()(ids).square().sum().backward()
        pairs = zip(ours.parameters(), baseline.parameters(), strict=True)
        alike = (a.grad is not None and a.grad.allclose(b.grad, atol=1e-3) for a, b in pairs)  # type: ignore[arg-type]
        require(not all(alike), "This is the baseline. Change something.")
