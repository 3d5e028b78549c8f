"""The checks of lab 5: the tools of a small study, and the student's own part."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.evidence.measures.audits import audit
from xfkit.labs.checking import Answer, Check, require
from xfkit.labs.stages import between, call, compare, exercise
from xfkit.models.parts import PARTS, build
from xfkit.models.registration import add_part
from xfkit.models.standard import Stream

SIZES: list[dict[str, Any]] = [
    {"vocab_size": 67, "width": 48, "depth": 3, "heads": 4, "context": 32},
    {"vocab_size": 101, "width": 40, "depth": 2, "heads": 5, "context": 22},
]


@exercise
def check_lookahead(answer: Answer, D: int, T: int) -> None:
    x = torch.randn(1, T := T + 4, D)
    x[0, 1] = 0  # as padding is

    def ahead(x: Tensor, by: int) -> Tensor:
        return F.pad(x, (0, 0, -by, by))

    def only_at(position: int, by: int) -> Answer:
        return lambda x: x + ahead(x, by) * (torch.arange(T) == position)[:, None]

    def normed(x: Tensor) -> Tensor:
        return ahead(F.normalize(x - x.mean(dim=-1, keepdim=True), dim=-1), 2)

    cases = [
        (lambda x: x.cumsum(dim=1), 0, "This layer sees only the past, which is no leak."),
        (lambda x: x + ahead(x, 1), 1, "This layer reads the next token, and no further."),
        (lambda x: x + 0.05 * ahead(x, 1), 1, "A faint leak counts. Allow only for rounding."),
        (lambda u: -ahead((u - x).abs(), 1), 1, "An output that falls has moved too."),
        (lambda x: ahead(x, 1) * torch.eye(D)[-1], 1, "A leak into one channel counts."),
        (lambda x: ahead(x, 1) + ahead(x, 3), 3, "Report the furthest that it sees."),
        (only_at(T - 4, 2), 2, "This layer leaks at a single position. Try them all."),
        (normed, 2, "A norm hides an even shift or scaling. Use noise."),
        (lambda x: x - x.mean(dim=1, keepdim=True), T - 1, "The first token hears the last here."),
        (lambda x: x + ahead(x, 1).detach(), 1, "A leak need not have a gradient. Change inputs."),
        (only_at(0, 1), 1, "A token of zeros stays as it is when multiplied. Add noise."),
        (lambda x: ahead(x, -1), 0, "This layer reads only the token before. Return 0."),
    ]
    require(call(answer, torch.tanh, x) is not None, "It returned None. With no leak, return 0.")
    for layer, wanted, diagnosis in cases:
        require(call(answer, layer, x) == wanted, diagnosis)


@exercise
def check_matched_width(answer: Answer, heads: int, steps: int) -> None:
    def count(width: int) -> int:
        require(width > 0 and width % heads == 0, "A width is a positive multiple of `heads`.")
        return 7 * width**2 + 100 * width

    low, high = count(steps * heads), count((steps + 1) * heads)
    for target, multiple, diagnosis in [
        (low, steps, "One width has exactly the target, and it was missed."),
        (high - 9, steps + 1, "The nearest width may be a little over the target."),
        (low + 9, steps, "The nearest width may be a little under the target."),
        (1, 1, "No width is as small as this target, so return the smallest."),
    ]:
        require(answer(count, target, heads) == multiple * heads, diagnosis)


@exercise
def check_seeds_needed(answer: Answer) -> None:
    unit = between(0.01, 0.02)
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


@exercise
def check_holm(answer: Answer) -> None:
    level = between(0.05, 0.1)
    cases = [  # p-values, in levels; those that survive; and why
        ([0.1, 0.9, 3.0], [1, 0, 0], "Passing the level alone is not enough among several."),
        ([0.2, 0.4, 0.9], [1, 1, 1], "The bar eases with each success. That is Bonferroni's."),
        ([0.2, 0.6, 0.8], [1, 0, 0], "Stop at the first failure: the later ones fail too."),
        ([3.0, 0.1, 2.0, 0.3], [0, 1, 0, 1], "Test the smallest first, but keep the given order."),
        ([1.0, 0.5], [1, 1], "A p-value that equals its bar survives."),
    ]
    for p_values, wanted, diagnosis in cases:
        found = answer([p * level for p in p_values], level)
        require(hasattr(found, "__len__"), "Return a list, with True or False for each p-value.")
        require(list(found) == wanted, diagnosis)


@Check
def check_own_part(answer: Any) -> None:
    """The answer is the class of a block, a stream or a projection."""
    require(isinstance(answer, type), "Give the class itself.")
    other = "projection" if hasattr(answer, "map") else "block"
    slot = "stream" if issubclass(answer, Stream) else other
    add_part(slot, name := "under-check", answer)
    try:
        for sizes in SIZES:
            ids = torch.randint(sizes["vocab_size"], (3, 14))
            ours, baseline = (build(each, seed=0, **sizes) for each in (name, "pre-ln"))
            logits = ours(ids)  # a blank says so here: the audit would call it a crash
            require(found := audit(name, **sizes), f"The audit found a fault.\n{found}")
    finally:
        del PARTS[slot][name]
    shapes = [[each.shape for each in model.parameters()] for model in (ours, baseline)]
    if shapes[0] == shapes[1] and torch.allclose(logits, baseline(ids), atol=1e-5):
        for model in (ours, baseline):  # they start alike, but may still learn differently
            model.train()(ids).square().sum().backward()
        pairs = zip(ours.parameters(), baseline.parameters(), strict=True)
        alike = (a.grad is not None and a.grad.allclose(b.grad, atol=1e-3) for a, b in pairs)  # type: ignore[arg-type]
        require(not all(alike), "This is the baseline. Change something.")


check_own_part.graded_name = "Mine"
