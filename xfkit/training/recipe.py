"""How a model is trained: the optimiser, each kind of tensor's rate, and the schedule."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn

from xfkit.errors import (
    InputError,
    check_choice,
    check_count,
    check_number,
    check_seed,
    check_switch,
)

ALWAYS_STORED = ("steps", "learning_rate", "seed")
OPTIMISERS = ("adamw", "muon")
FACTORS = ("embedding_factor", "head_factor", "gain_factor")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """With the model and the task, all that decides a run's result.

    The defaults are safe for any model: one rate, which falls from the end of the warm-up.
    `tuned_recipe` gives the one that trains a new model best.
    """

    steps: int
    learning_rate: float  # of the matrices, at its peak
    seed: int = 0  # of the order of batches
    skip: int = 0  # the batches at the start of that order, which the model has seen already
    optimiser: str = "adamw"  # or "muon", for the matrices alone
    embedding_factor: float = 1  # these three rates are multiples of the matrices'
    head_factor: float = 1
    gain_factor: float = 1
    own_factors: dict[str, float] | None = None  # further multiples, by a part of a tensor's name
    weight_decay: float = 0.1
    betas: tuple[float, float] = (0.9, 0.99)
    warm_up: float = 0.05  # the share of the steps in which the rate rises
    cooldown: float = 1  # and that in which it falls, if the warm-up leaves so many
    clip_norm: float = 1.0
    raise_tau: bool = False  # in the warm-up, to suit the tokens that a grown Pattention now has

    def __post_init__(self) -> None:
        check_count("steps", self.steps)
        check_count("skip", self.skip, least=0)
        check_seed(self.seed)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_number("learning_rate", self.learning_rate)
        for name in (*FACTORS, "weight_decay", "warm_up", "cooldown", "clip_norm"):
            check_number(name, value := getattr(self, name), least=1e-6 * (name in FACTORS))
            object.__setattr__(self, name, float(value))  # so that 4 and 4.0 name the same run
        if max(self.warm_up, self.cooldown) > 1:
            raise InputError("warm_up and cooldown are shares of the steps, from 0 to 1.")
        pair = isinstance(self.betas, tuple | list) and len(self.betas) == 2
        if not (pair and all(isinstance(b, int | float) and 0 <= b < 1 for b in self.betas)):
            raise InputError(f"betas must be two numbers from 0 to under 1, not {self.betas!r}.")
        object.__setattr__(self, "betas", tuple(map(float, self.betas)))  # JSON gives a list
        check_switch("raise_tau", self.raise_tau)
        if not isinstance(own := {} if self.own_factors is None else self.own_factors, dict):
            raise InputError(f'own_factors must be like {{"keys": 0.1}}, not {own!r}.')
        for name, factor in own.items():
            check_number(f"own_factors[{name!r}]", factor, least=1e-6)
        changed = {str(name): float(factor) for name, factor in own.items() if factor != 1}
        object.__setattr__(self, "own_factors", changed or None)

    @property
    def description(self) -> dict[str, Any]:
        """For stored files. It leaves defaults out, so that a new field renames no stored run."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if name in ALWAYS_STORED or value != getattr(Recipe, name)
        }

    @classmethod
    def from_description(cls, stored: dict[str, Any]) -> Self:
        return cls(**{f.name: stored[f.name] for f in dataclasses.fields(cls) if f.name in stored})

    @property
    def first_at_peak(self) -> int:
        return max(1, round(self.warm_up * self.steps))

    @property
    def last_at_peak(self) -> int:
        return max(self.first_at_peak, self.steps - round(self.cooldown * self.steps))

    def rate(self, step: int) -> float:
        """At `step`, counted from 1: a straight line up, a level stretch, and a line down."""
        rising = step / self.first_at_peak
        falling = (self.steps + 1 - step) / (self.steps + 1 - self.last_at_peak)
        return self.learning_rate * min(rising, 1, falling)

    def shortened(self, share: float) -> Self:
        """A run of that share of the steps, which is the same as this one until it cools."""
        steps = max(self.first_at_peak, round(share * self.steps))
        return dataclasses.replace(self, steps=steps, warm_up=self.first_at_peak / steps)

    def optimisers(self, model: nn.Module) -> list[torch.optim.Optimizer]:
        """Each group's `factor` is its multiple of the rate. A step decays all but gains alike."""
        tensors, own = parameter_groups(model), self._own_factors(model)
        factors = {"matrices": 1, "embedding": self.embedding_factor, "head": self.head_factor}
        groups: dict[str, dict[tuple[str, float], dict[str, Any]]] = {"muon": {}, "adamw": {}}
        for kind, usual in (factors | {"gains": self.gain_factor}).items():
            for tensor in tensors[kind]:
                optimiser = self.optimiser if (kind, tensor.ndim) == ("matrices", 2) else "adamw"
                factor = usual * own[tensor]
                decay = 0.0 if kind == "gains" else self.weight_decay / factor
                empty = {"params": [], "factor": factor, "weight_decay": decay}
                groups[optimiser].setdefault((kind, factor), empty)["params"].append(tensor)
        made: list[torch.optim.Optimizer] = []
        if muon := list(groups["muon"].values()):
            # Scaled to the size of AdamW's steps, so that the same rates suit both.
            made.append(torch.optim.Muon(muon, adjust_lr_fn="match_rms_adamw"))
        if adamw := list(groups["adamw"].values()):
            made.append(torch.optim.AdamW(adamw, betas=self.betas, fused=True))
        return made

    def _own_factors(self, model: nn.Module) -> dict[nn.Parameter, float]:
        parts = {tensor: name.split(".") for name, tensor in model.named_parameters()}
        known = sorted({part for name in parts.values() for part in name if not part.isdigit()})
        for part in (own := self.own_factors or {}):
            check_choice("tensor", part, known)
        return {t: math.prod(own.get(part, 1) for part in name) for t, name in parts.items()}


# What a caller may choose beside the steps, the rate and the seed.
RECIPE_SETTINGS = tuple(
    field.name for field in dataclasses.fields(Recipe) if field.name not in (*ALWAYS_STORED, "skip")
)


def parameter_groups(model: nn.Module) -> dict[str, list[nn.Parameter]]:
    """Any model's tensors, as "embedding", "head", "gains" and "matrices".

    Gains and biases do not decay: zero is no natural resting place for them. A module lists in
    `no_decay` its attributes that hold gains in the shape of a matrix.
    """
    exempt = tuple(
        f"{path}.{attribute}.".lstrip(".")
        for path, module in model.named_modules()
        for attribute in getattr(module, "no_decay", ())
    )
    tables = [each for each in model.modules() if isinstance(each, nn.Embedding)]
    head = _head(model, tables)
    groups: dict[str, list[nn.Parameter]] = {
        "embedding": [],
        "head": [],
        "gains": [],
        "matrices": [],
    }
    for name, parameter in model.named_parameters():
        if parameter.ndim < 2 or f"{name}.".startswith(exempt):
            kind = "gains"
        elif any(parameter is table.weight for table in tables):
            kind = "embedding"
        else:
            kind = "head" if parameter is getattr(head, "weight", None) else "matrices"
        groups[kind].append(parameter)
    return groups


def _head(model: nn.Module, tables: list[nn.Embedding]) -> object:
    """Its `head`, or else its last linear layer, if that has an output for each token."""
    if hasattr(model, "head"):
        return model.head
    layers = [each for each in model.modules() if isinstance(each, nn.Linear)]
    scores_tokens = layers and tables and layers[-1].out_features == tables[0].num_embeddings
    return layers[-1] if scores_tokens else None


def default_learning_rate(width: int) -> float:
    """Near the standard model's best at width 96. Wider models take smaller steps."""
    return 6e-3 * min(1, 96 / width)
