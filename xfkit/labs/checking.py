"""What every exercise's check shares: seeded inputs, and feedback that names the likely mistake."""

import functools
import os
import textwrap
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from xfkit.models.parts import seeded

Answer = Callable[..., Any]


class WrongAnswer(AssertionError):
    """Raised by a check. Its message names the likely mistake."""

    def _render_traceback_(self) -> list[str]:  # IPython shows this in place of a traceback
        return [f"Not yet. {self}"]


class Check:
    """Passes, raises WrongAnswer, or says that the exercise is still blank."""

    __name__: str

    def __init__(self, test: Callable[[Answer], None]) -> None:
        functools.update_wrapper(self, test)
        self.test, self.passed = test, False

    def __call__(self, answer: Answer, *, seed: int = 0) -> None:
        self.passed = False
        try:
            with seeded(seed), torch.enable_grad():
                self.test(answer)
        except NotImplementedError:
            if os.environ.get("NBGRADER_EXECUTION"):  # a grader sees only errors
                raise WrongAnswer("It is still blank, or needs an exercise that is.") from None
            print("Still to do.")
        else:
            self.passed = True
            print("Correct.")


def check(test: Callable[[Answer], None]) -> Check:
    """A decorator for a function that takes an answer, and raises WrongAnswer if it is wrong."""
    return Check(test)


def solved(*checks: Check) -> bool:
    """Whether these checks passed when they were last run. If not, it says which are left."""
    if left := [each.__name__.removeprefix("check_") for each in checks if not each.passed]:
        print(textwrap.fill(f"Still to do: {', '.join(left)}.", 78))
    return not left


def random(*shape: int) -> Tensor:
    return torch.randn(*shape, dtype=torch.float64)


def call(answer: Answer, *inputs: Any) -> Any:
    """On copies, so that an answer that works in place cannot move the goal."""
    return answer(*(x.clone() if isinstance(x, Tensor) else x for x in inputs))


def compare(actual: Any, expected: Any, mistakes: dict[str, Any], tolerance: float = 1e-5) -> None:
    """Raise WrongAnswer unless `actual` is close to `expected`.

    `mistakes` maps a diagnosis to the value that the mistake would give.
    """
    if actual is None:
        raise WrongAnswer("The function returned None: is the `return` missing?")
    try:
        actual = torch.as_tensor(actual, dtype=torch.float64)
    except (TypeError, ValueError):
        raise WrongAnswer(f"Return a number or a tensor, not a {type(actual).__name__}.") from None
    expected = torch.as_tensor(expected, dtype=torch.float64)

    def equals(other: Any) -> bool:
        other = torch.as_tensor(other, dtype=torch.float64)
        return actual.shape == other.shape and torch.allclose(
            actual, other, 1e-6, tolerance, equal_nan=True
        )

    if equals(expected):
        return
    for diagnosis, value in mistakes.items():
        if equals(value):
            raise WrongAnswer(diagnosis)
    if actual.shape != expected.shape:
        raise WrongAnswer(f"The shape is {tuple(actual.shape)}, not {tuple(expected.shape)}.")
    if not actual.isfinite().all():
        raise WrongAnswer("The result has NaN or infinity in it: is something divided by zero?")
    raise WrongAnswer(f"The result is off by up to {(actual - expected).abs().max():,.4g}.")
