"""How a model is trained: AdamW and its schedule. One object carries it to the optimiser."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn

from xfkit.errors import check_count, check_number, check_seed

ALWAYS_STORED = ("steps", "learning_rate", "seed")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """With the model and the task, all that decides a run's result."""

    steps: int
    learning_rate: float  # at its peak
    seed: int = 0  # of the order of batches
    skip: int = 0  # the batches at the start of that order, which the model has seen already
    weight_decay: float = 0.1
    betas: tuple[float, float] = (0.9, 0.99)
    warm_up: float = 0.05  # of the steps
    clip_norm: float = 1.0

    def __post_init__(self) -> None:
        check_count("steps", self.steps)
        check_count("skip", self.skip, least=0)
        check_seed(self.seed)
        for name in ("learning_rate", "weight_decay", "warm_up", "clip_norm"):
            check_number(name, getattr(self, name))

    @property
    def description(self) -> dict[str, Any]:
        """For stored files. It leaves defaults out, so that a new field renames no stored run."""
        return {
            name: value
            for name, value in vars(self).items()
            if name in ALWAYS_STORED or value != getattr(Recipe, name)
        }

    @classmethod
    def from_description(cls, stored: dict[str, Any]) -> Self:
        return cls(**{f.name: stored[f.name] for f in dataclasses.fields(cls) if f.name in stored})

    def rate(self, step: int) -> float:
        """At `step`, counted from 1: a straight line up to the peak, then one down."""
        peak = max(1, round(self.warm_up * self.steps))
        share = min(step / peak, (self.steps + 1 - step) / (self.steps + 1 - peak))
        return self.learning_rate * share

    def optimiser(self, model: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            parameter_groups(model, self.weight_decay), betas=self.betas, fused=True
        )


def parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """Matrices decay. Gains and biases do not: zero is no natural resting place for them.

    A module lists in `no_decay` its attributes that hold gains in the shape of a matrix.
    """
    exempt = tuple(
        f"{path}.{attribute}.".lstrip(".")
        for path, module in model.named_modules()
        for attribute in getattr(module, "no_decay", ())
    )
    matrices: list[nn.Parameter] = []
    gains: list[nn.Parameter] = []
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim < 2 or f"{name}.".startswith(exempt)
        (gains if is_gain else matrices).append(parameter)
    return [
        {"params": matrices, "weight_decay": weight_decay},
        {"params": gains, "weight_decay": 0.0},
    ]


def default_learning_rate(width: int) -> float:
    """Near the standard model's best at width 96. Wider models take smaller steps."""
    return 6e-3 * min(1, 96 / width)
