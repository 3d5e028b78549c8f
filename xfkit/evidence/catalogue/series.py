"""The growth study: a series of four sizes, and the ways to reach a trained model of each.

A size is a standard Transformer with half of a scale's depth, and from half to all of its width.
A Tokenformer keeps one width, and has as many tokens as match each size's parameters.
The first one is starved of tokens, to give it most to gain by growing.
"""

import functools
import math
from dataclasses import replace
from typing import Any

from xfkit.data.corpus import VOCAB_SIZE
from xfkit.defaults import SCORED_TOKENS
from xfkit.errors import InputError
from xfkit.evidence.catalogue.special_runs import NEW_KEYS, NOISE, UNCHANGED, GrowthTrial
from xfkit.evidence.experiments.arms import Arm
from xfkit.evidence.experiments.search import THREE_RUNGS, Plan
from xfkit.evidence.experiments.trials import SEARCH_SEED, Record
from xfkit.evidence.measures import costs
from xfkit.training.profiles import SCALES, Profile
from xfkit.training.recipe import Recipe

HEADS = (3, 4, 5, 6)  # of each size's Transformer, all of one head size
FULL_BUDGET = 3  # in a scale's steps
RESTART = 1 / 4  # of the rate from scratch: where the search for the first later stage's begins

cost = functools.cache(costs.cost)  # each stage's plan prices all the stages before it


def series_settings(
    architecture: str, size: int, profile: Profile, starved: bool = True
) -> dict[str, Any]:
    """Arguments for `build`: "pre-ln" or "tokenformer" at one of the four sizes.

    A `starved` Tokenformer has the second size's width, so at the first, its embeddings leave room
    for hardly any tokens. Otherwise it has the first's width, and starts in the usual proportions.
    """
    head_size, depth = 2 * round(profile.width / HEADS[-1] / 2), math.ceil(profile.depth / 2)
    shared = {"depth": depth, "context": profile.context, "vocab_size": VOCAB_SIZE}
    own, fixed = (
        shared | {"width": HEADS[n] * head_size, "heads": HEADS[n]} for n in (size, starved)
    )
    if architecture == "pre-ln":
        return own
    lacking = cost("pre-ln", **own).parameters - cost("pre-ln", **fixed).parameters
    each = 16 * fixed["width"] * depth  # a token in each map, and four in each MLP
    return fixed | {"tokens": max(2, round(0.75 * fixed["width"] + lacking / each))}


class StagedArm(Arm):
    """An arm that trains at a `size` for a `share` of the full budget, from scratch or `after`
    another. With `as_costly_as`, its steps make its FLOPs, earlier stages included, that one's.
    """

    def __init__(
        self,
        architecture: str,
        name: str,
        size: int,
        share: float = 1,
        after: "StagedArm | None" = None,
        as_costly_as: "StagedArm | None" = None,
        starved: bool = True,
    ) -> None:
        super().__init__(architecture, name)
        if after and architecture == "pre-ln" and HEADS[size] % HEADS[after.size]:
            raise InputError(f"{name} cannot be cloned: its width is no multiple of the last.")
        self.size: int = size
        self.share, self.after, self.as_costly_as = share, after, as_costly_as
        self.starved: bool = after.starved if after else starved

    def sizes(self, profile: Profile) -> dict[str, Any]:
        return series_settings(self.architecture, self.size, profile, self.starved)

    @property
    def stages(self) -> list["StagedArm"]:
        """From the one that starts from scratch, to this one."""
        return [*(self.after.stages if self.after else []), self]

    def steps(self, profile: Profile) -> int:
        if self.as_costly_as is None:
            return max(1, round(self.share * FULL_BUDGET * profile.steps))
        left = self.as_costly_as.flops(profile) - (self.after.flops(profile) if self.after else 0)
        return max(1, round(left / self._step_flops(profile)))

    def flops(self, profile: Profile) -> int:
        """Of all its stages."""
        return sum(stage.steps(profile) * stage._step_flops(profile) for stage in self.stages)

    def _step_flops(self, profile: Profile) -> int:
        counted = cost(self.architecture, **self.sizes(profile))
        return counted.training_flops * profile.batch_size * profile.context

    def plan(self, scale: str, data: str, seeds: int, winners: list[Record]) -> Plan:
        """`winners` won the small scale's searches: the architecture's own, then each stage's.

        From scratch, it keeps the start that won. After a stage, it tries each way to carry on.
        """
        profile, guide = SCALES[scale], winners[len(self.stages) - 1]
        settings = self.sizes(profile)
        narrower = SCALES["small"].width / profile.width
        starts, rate, before = [guide.init], guide.learning_rate * narrower, None
        if self.after:
            before = self.after.plan(scale, data, seeds, winners).trial
            before = replace(before, init=guide.init).with_recipe(learning_rate=rate)
            ways = NEW_KEYS if self.architecture == "tokenformer" else NOISE
            starts = [UNCHANGED] if self.size == self.after.size else list(ways)
            rate *= 1 if self.after.after else RESTART
        trial = GrowthTrial(
            architecture=self.architecture,
            settings=settings,
            init=starts[0],
            data=data,
            batch_size=profile.batch_size,
            recipe=Recipe(steps=self.steps(profile), learning_rate=rate, seed=SEARCH_SEED),
            scored_tokens=SCORED_TOKENS,
            precision="float32",
            after=before,
            keeps_weights=self.size < len(HEADS) - 1,
        )
        counted = cost(self.architecture, **settings)
        return Plan(
            name=self.name,
            trial=trial,
            starts=dict.fromkeys(starts, THREE_RUNGS),
            seeds=tuple(range(1, seeds + 1)),
            parameters=counted.parameters,
            flops_per_token=counted.training_flops,
            earlier_flops=self.after.flops(profile) if self.after else 0,
        )
