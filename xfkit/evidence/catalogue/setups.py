"""A run of the testbed, from one flat dictionary of choices and a budget of FLOPs."""

import functools
from dataclasses import replace
from typing import Any

from xfkit.defaults import DEFAULT_PROFILE, SCORED_TOKENS
from xfkit.evidence.experiments.lengths import LENGTHS
from xfkit.evidence.experiments.search import Plan
from xfkit.evidence.experiments.trials import SEARCH_SEED, Trial
from xfkit.evidence.measures.costs import cost
from xfkit.training.profiles import find_profile
from xfkit.training.recipe import RECIPE_SETTINGS, Recipe
from xfkit.training.tuned import tuned_recipe

Setup = dict[str, Any]  # the model's settings, the recipe's, and `batch_size`
OF_THE_RECIPE = (*RECIPE_SETTINGS, "learning_rate", "steps")
OWN = "rate of "  # a key such as "rate of alpha beta" holds those tensors' own factor
SEEDS = (1, 2, 3, 4, 5)

_cost = functools.cache(cost)  # a search prices one model many times


def plan_of(
    name: str,
    setup: Setup,
    flops: float | None = None,
    seeds: tuple[int, ...] = (SEARCH_SEED,),
    data: str = "prose",
    **fields: Any,
) -> Plan:
    """With no search. `flops` take the place of the setup's `steps`; `fields` are the Trial's."""
    settings = {key: value for key, value in setup.items() if value is not None}
    architecture, init = settings.pop("architecture", "pre-ln"), settings.pop("init", "scaled")
    batch_size = settings.pop("batch_size")
    recipe = {name: settings.pop(name) for name in OF_THE_RECIPE if name in settings}
    recipe["own_factors"] = {
        tensor: setup[key] for key in setup if key.startswith(OWN) for tensor in key.split()[2:]
    }
    settings = {key: value for key, value in settings.items() if not key.startswith(OWN)}
    counted = _cost(architecture, **settings)
    if flops is not None:
        step = counted.training_flops * batch_size * settings["context"]
        recipe["steps"] = round(flops / step)
    trial = Trial(
        architecture=architecture,
        settings=settings,
        init=init,
        batch_size=batch_size,
        recipe=Recipe(**recipe),
        scored_tokens=SCORED_TOKENS,
        precision="float32",
        by_name=True,
        data=data,
        **fields,
    )
    return Plan(
        name=name,
        trial=trial,
        starts={},
        seeds=seeds,
        parameters=counted.parameters,
        flops_per_token=counted.training_flops,
        tuned_before=True,
    )


def flops_of(setup: Setup) -> int:
    plan = plan_of("", setup)
    return plan.flops_per_token * plan.trial.tokens


def baseline_setup(profile: str, **changes: Any) -> Setup:
    """What `xfkit train pre-ln` does at this profile, with any other sizes."""
    row = find_profile(profile)
    sizes = row.sizes | {"vocab_size": row.vocab_size, "batch_size": row.batch_size} | changes
    recipe = tuned_recipe(sizes["width"], embedding_std=1, steps=row.steps)
    return {name: getattr(recipe, name) for name in OF_THE_RECIPE} | sizes


def baseline_plan(profile: str, seeds: tuple[int, ...] = SEEDS, **changes: Any) -> Plan:
    """At every length."""
    return plan_of("pre-ln", baseline_setup(profile, **changes), seeds=seeds, lengths=LENGTHS)


def unless_tuned(plan: Plan) -> Plan:
    """Without its search, if it is the baseline whose recipe a far longer one has found."""
    tuned = baseline_plan(DEFAULT_PROFILE).trial
    same = replace(plan.trial, lengths=LENGTHS, precision=tuned.precision).key == tuned.key
    return replace(plan, starts={}, tuned_before=True) if same else plan
