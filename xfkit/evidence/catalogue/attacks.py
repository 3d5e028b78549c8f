"""Attempts to beat the baseline with the standard model alone, for the same FLOPs.

Each attempt gets one run on the search's seed. Those that come out well ahead there, and the best
of all in any case, then get three other seeds and the test split.
"""

import math
from dataclasses import replace

from xfkit.evidence.catalogue.setups import Setup, baseline_plan, baseline_setup, flops_of, plan_of
from xfkit.evidence.experiments.search import Find, Plan
from xfkit.evidence.experiments.trials import SEARCH_SEED
from xfkit.training.tuned import rounded

PROMISING = 0.015  # nats ahead on one seed: half of what counts as a win
SEEDS = (1, 2, 3)
IN_THE_CHAPTER = {"48x4": "64 wide, 2 deep"}  # where it led by 0.025, on a seed of its own


def changes(base: Setup) -> dict[str, Setup]:
    width, heads, depth, rate = (
        base[name] for name in ("width", "heads", "depth", "learning_rate")
    )
    head_size = width // heads

    def shape(more_heads: int, blocks: int, **more: float) -> tuple[str, Setup]:
        wide = width + more_heads * head_size
        name = f"{wide} wide, {blocks} deep" + "".join(f", {k} {v}" for k, v in more.items())
        return name, {"width": wide, "heads": heads + more_heads, "depth": blocks, **more}

    def times(name: str, *factors: float) -> dict[str, Setup]:
        values = (rounded(factor * base[name]) for factor in factors)
        return {f"{name} {value:g}": {name: value} for value in values}

    shapes = [shape(0, 2), shape(0, 3), shape(0, depth + 2), shape(-1, depth), shape(1, depth)]
    shapes += [shape(1, 2), shape(1, 3), shape(2, 2), shape(0, depth, mlp_ratio=2)]
    shapes += [shape(1, depth, mlp_ratio=2)]
    batch, (first, second) = base["batch_size"], base["betas"]
    return (
        dict(shapes)
        | {f"heads {count}": {"heads": count} for count in (2, 2 * heads)}
        | {f"batch_size {rows}": {"batch_size": rows} for rows in (batch // 2, 2 * batch)}
        | times("learning_rate", 0.5, 1.5)
        | times("embedding_factor", 0.25, 4)
        | times("head_factor", 1 / 3, 3)
        | times("gain_factor", 0.3, 3)
        | times("weight_decay", 0, 3)
        | {f"betas {first}, {beta}": {"betas": (first, beta)} for beta in (0.95, 0.999)}
        | {f"betas 0.95, {second}": {"betas": (0.95, second)}}
        | times("warm_up", 0.25, 4)
        | {"no level stretch": {"cooldown": 1, "learning_rate": round(1.5 * rate, 4)}}
        | {"GPT-2's start": {"init": "gpt2", "embedding_factor": 1, "learning_rate": rate / 2}}
        | {"branches start at zero": {"branch_gain": 0}}
    )


def first_round(profile: str) -> list[Plan]:
    """The baseline, then each attempt."""
    base = baseline_setup(profile)
    attempts: dict[str, Setup] = {"the baseline": {}} | changes(base)
    return [plan_of(name, base | change, flops_of(base)) for name, change in attempts.items()]


def plans(profile: str, find: Find) -> list[Plan]:
    """The first round, and once that is recorded, the baseline and the finalists on more seeds."""
    base, *attempts = everyone = first_round(profile)
    runs = {plan.name: find(plan.trial) for plan in everyone}
    if not all(runs.values()):
        return everyone
    loss = {name: run.val_loss or math.inf for name, run in runs.items() if run}
    best, *rest = sorted(attempts, key=lambda plan: loss[plan.name])
    ahead = [name for name in loss if loss[name] < loss[base.name] - PROMISING]
    finalists = [best, *(p for p in rest if p.name in (*ahead, IN_THE_CHAPTER.get(profile)))]
    again = [replace(baseline_plan(profile), name=base.name), *finalists]
    return everyone + [replace(plan, seeds=SEEDS) for plan in again]


def is_final(plan: Plan) -> bool:
    return plan.seeds != (SEARCH_SEED,)
