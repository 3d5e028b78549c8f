"""Try an answer on several shapes: its result's shape, then its values, then its gradients.

Inputs are random, since a new layer's zeros and ones hide mistakes. In the labs they are float32,
as in a student's own trials, and the yardstick is a slow definition with a switch for each slip.
"""

import functools
import inspect
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xfkit.labs.checking import Answer, Check, WrongAnswer, require
from xfkit.models.parts import expected_parameters

TOLERANCE = 2e-4
# No size is 1, 2, a square, or another or its double. Any two come in both orders. The last row,
# which the seed shuffles, has the even ones.
SHAPES = (3, 5, 7, 11, 13), (17, 13, 11, 7, 5), (6, 8, 10, 14, 18)
TENSORS = (Tensor, torch.nn.Parameter)
SCALARS = {type(None), bool, int, float, str, Fraction, *np.sctypeDict.values()}


def on_shapes(test: Callable[..., None]) -> Check:
    """A check that runs `test(answer, *sizes)` for each row of sizes."""
    count = len(inspect.signature(test).parameters) - 1

    @functools.wraps(test)
    def tried(answer: Answer) -> None:
        for sizes in (*SHAPES[:-1], [SHAPES[-1][i] for i in torch.randperm(5)]):
            test(answer, *sizes[:count])

    del tried.__wrapped__  # or the sizes would show in the check's signature
    return Check(tried)


def exercise(test: Callable[..., None]) -> Check:
    """The same for a lab, in which `check_x` is for the answer called `x`."""

    @functools.wraps(test)
    def graded(answer: Answer, *sizes: int) -> None:
        test(lambda *inputs: ordinary(answer(*inputs)), *sizes)

    check = on_shapes(graded)
    check.graded_name, check.__doc__ = check.exercise, f"answer: the lab's `{check.exercise}`"
    return check


def ordinary(result: Any) -> Any:
    """A copy made of the usual types. An object of one's own could claim to equal anything."""
    for kind in (list, tuple, set, frozenset):
        if isinstance(result, kind):
            return kind(map(ordinary, result))
    if type(result) in TENSORS:
        return torch.clone(result)
    usual = type(result) in SCALARS or (type(result) is np.ndarray and result.dtype != object)
    require(usual, f"Return ordinary numbers, tensors or lists, not a {type(result).__name__}.")
    return result


@functools.cache
def size_of(name: str, **settings: int) -> int:
    return expected_parameters(name, settings | {"heads": 1})[1]


def random(*shape: int) -> Tensor:
    return torch.randn(*shape, dtype=torch.float64)


def between(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, atol=TOLERANCE)


def call(answer: Answer, *inputs: Any, keeps: bool = False) -> Any:
    """On copies, so that an answer cannot move the goal. If it `keeps`, it may not change them."""
    given = [x.clone() if isinstance(x, Tensor) else x for x in inputs]
    result = answer(*given)
    kept = all(x.equal(y) for x, y in zip(inputs, given, strict=True) if isinstance(x, Tensor))
    require(kept or not keeps, "It changed a tensor that it was given. Make a new one.")
    return result


def tensors(result: Any, **shapes: tuple[int, ...]) -> list[Tensor]:
    """The several tensors that an answer returns, each of the shape that goes with its name."""
    several = isinstance(result, tuple | list) and len(result) == len(shapes)
    require(several and all(map(torch.is_tensor, result)), f"Return {' and '.join(shapes)}.")
    for found, (name, shape) in zip(result, shapes.items(), strict=True):
        require(found.shape == shape, f"The shape of {name} is {tuple(found.shape)}, not {shape}.")
    return [found.detach().float() for found in result]


def compare(actual: Any, expected: Any, mistakes: dict[str, Any], tolerance: float = 1e-5) -> None:
    """Raise WrongAnswer unless `actual` is close to `expected`.

    `mistakes` maps a diagnosis to the value that the mistake would give, or to a function for it.
    """
    require(actual is not None, "The function returned None: is the `return` missing?")
    try:
        actual = ordinary(torch.as_tensor(actual, dtype=torch.float64))
    except (TypeError, ValueError):
        raise WrongAnswer(f"Return a number or a tensor, not a {type(actual).__name__}.") from None
    expected = torch.as_tensor(expected, dtype=torch.float64)

    def equals(other: Any) -> bool:
        other = torch.as_tensor(other() if callable(other) else other, dtype=torch.float64)
        return actual.shape == other.shape and actual.allclose(other, 1e-6, tolerance, True)

    if equals(expected):
        return
    for diagnosis, value in mistakes.items():
        require(not equals(value), diagnosis)
    shape, wanted = tuple(actual.shape), tuple(expected.shape)
    require(shape == wanted, f"The shape is {shape}, not {wanted}.")
    if not actual.isfinite().all():
        raise WrongAnswer("The result has NaN or infinity in it: is something divided by zero?")
    raise WrongAnswer(f"The result is off by up to {(actual - expected).abs().max():,.4g}.")


def same_values(
    answer: Answer, definition: Callable[..., Any], inputs: tuple, slips: dict[str, str]
) -> None:
    """`slips` maps each `slip` that the definition can make to its diagnosis."""
    wrong = {words: functools.partial(definition, *inputs, slip=s) for s, words in slips.items()}
    compare(call(answer, *inputs, keeps=True), definition(*inputs), wrong, TOLERANCE)


def same_gradients(answer: Answer, definition: Callable[..., Tensor], **inputs: Any) -> None:
    learned = [n for n, x in inputs.items() if isinstance(x, Tensor) and x.is_floating_point()]
    direction = torch.randn_like(definition(*inputs.values()))

    def gradients(function: Callable[..., Tensor]) -> list[Tensor]:
        leaves = {name: inputs[name].clone().requires_grad_() for name in learned}
        result = function(*(inputs | leaves).values())
        require(getattr(result, "requires_grad", 0), "The values are right, but have no gradient.")
        (result * direction).sum().backward()
        return [torch.zeros_like(x) if x.grad is None else x.grad for x in leaves.values()]

    for name, ours, right in zip(learned, gradients(answer), gradients(definition), strict=True):
        require(
            (ours - right).abs().max() <= 1e-3 * (1 + right.abs().max()),
            f"The values are right, but the gradient of {name} is not. Is something detached?",
        )
