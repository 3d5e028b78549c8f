"""The stages of a lab's check: shapes, then values, then gradients. Properties are its own.

Inputs are float32, as in a student's own trials, and random, since a new layer's zeros and ones
hide mistakes. A check's yardstick is a slow definition, with a switch for each likely mistake.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from xfkit.labs.checking import Answer, WrongAnswer, compare

TOLERANCE = 2e-4


def require(condition: Any, diagnosis: str) -> None:
    if not condition:
        raise WrongAnswer(diagnosis)


def close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, atol=TOLERANCE)


def untouched(answer: Answer, *inputs: Any) -> Any:
    """The answer's result. It must leave its inputs as they were."""
    given = [x.clone() if isinstance(x, Tensor) else x for x in inputs]
    result = answer(*given)
    kept = all(x.equal(y) for x, y in zip(inputs, given, strict=True) if isinstance(x, Tensor))
    require(kept, "It changed a tensor that it was given. Make a new one.")
    return result


def tensors(result: Any, **shapes: tuple[int, ...]) -> list[Tensor]:
    """The several tensors that an answer returns, each of the shape that goes with its name."""
    several = isinstance(result, tuple | list) and len(result) == len(shapes)
    require(several and all(map(torch.is_tensor, result)), f"Return {' and '.join(shapes)}.")
    for found, (name, shape) in zip(result, shapes.items(), strict=True):
        require(found.shape == shape, f"The shape of {name} is {tuple(found.shape)}, not {shape}.")
    return [found.detach().float() for found in result]


def same_values(
    answer: Answer, definition: Callable[..., Any], inputs: tuple, mistakes: dict[str, str]
) -> None:
    """`mistakes` maps each `slip` that the definition can make to its diagnosis."""
    wrong = {diagnosis: definition(*inputs, slip=slip) for slip, diagnosis in mistakes.items()}
    compare(untouched(answer, *inputs), definition(*inputs), wrong, TOLERANCE)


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
            torch.allclose(ours, right, rtol=1e-3, atol=10 * TOLERANCE),
            f"The values are right, but the gradient of {name} is not. Is something detached?",
        )
