"""What the testbed must be able to see, before any verdict from it means anything."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from xfkit.defaults import LOSS_MARGIN
from xfkit.evidence.catalogue import attacks, tuning
from xfkit.evidence.catalogue.entrants import RUNGS
from xfkit.evidence.catalogue.invented import bag_plan, task_plan
from xfkit.evidence.catalogue.kinds import Control
from xfkit.evidence.catalogue.setups import baseline_plan, baseline_setup, flops_of, plan_of
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.lengths import LENGTHS
from xfkit.evidence.experiments.search import ArmRuns, Find, Plan
from xfkit.evidence.experiments.verdicts import ERROR_MARGIN

CLEAR_GAIN = 0.05  # nats
SEEDS = (1, 2, 3)
FIVE_SEEDS = (*SEEDS, 4, 5)  # where three left the interval on both sides of the bound


def _leads(baseline: ArmRuns, arm: ArmRuns) -> list[float]:
    """Seed by seed, by how much the arm's test score is the lower. A diverged seed is left out."""
    pairs = zip(baseline.runs, arm.runs, strict=True)
    scores = ((theirs.test_score, ours.test_score) for theirs, ours in pairs)
    return [a - b for a, b in scores if a is not None and b is not None]


def _last_leads(arms: Sequence[ArmRuns]) -> list[float]:
    return _leads(*arms[-2:])  # after any searches


def _smallest_step(arms: Sequence[ArmRuns]) -> list[float]:
    return min(map(_leads, arms, arms[1:]), key=sum)


def _best_attack(arms: Sequence[ArmRuns]) -> list[float]:
    baseline, *finalists = (arm for arm in arms if attacks.is_final(arm.plan))
    leads = (_leads(baseline, arm) or [0] for arm in finalists)
    return max(leads, key=statistics.fmean)


def _share_right(arms: Sequence[ArmRuns]) -> list[float]:
    return [1 - run.test_error for run in arms[0].runs if run.test_error is not None]


def _cost_of_blindness(arms: Sequence[ArmRuns]) -> list[float]:
    runs = arms[0].runs
    return [run.blind_loss - run.val_loss for run in runs if run.blind_loss and run.val_loss]


def _at_least(bound: float, form: str = "{:z.3f}") -> dict[str, Any]:
    needed = f"all of the interval at least {form.format(bound)}"
    return {"passes": lambda low, _mean, _high: low >= bound, "needed": needed, "form": form}


def _on_text(name: str, _: Find, seeds: tuple[int, ...] = SEEDS, **sizes: int) -> list[Plan]:
    """The smallest rung, and a larger model for the same steps, with no search of its own."""
    usual, larger = (baseline_plan(RUNGS[0], seeds, **changes) for changes in ({}, sizes))
    return [usual, replace(larger, name=name)]


def _on_task(
    task: str, name: str, _: Find, seeds: tuple[int, ...] = SEEDS, **sizes: int
) -> list[Plan]:
    return [task_plan("pre-ln", task, seeds), task_plan(name, task, seeds, **sizes)]


def _itself(_: Find) -> list[Plan]:
    plan = baseline_plan(RUNGS[0], SEEDS)
    trial, seeds = replace(plan.trial, lengths=()), tuple(1000 + seed for seed in SEEDS)
    return [plan, replace(plan, name="pre-ln #2", trial=trial, seeds=seeds)]


def _half_the_blocks(_: Find) -> list[Plan]:
    setup = baseline_setup(RUNGS[0])
    half = plan_of("two blocks", setup | {"depth": 2}, flops_of(setup), SEEDS, lengths=LENGTHS)
    return [baseline_plan(RUNGS[0], SEEDS), half]


def _early_advantage(arms: Sequence[ArmRuns]) -> list[float]:
    """The second arm's lead at the shortest length, less its lead at the longest."""
    verdicts = list(Comparison(arms, "", "flops").by_length().values())
    return [b - a for a, b in zip(verdicts[0].differences, verdicts[-1].differences, strict=False)]


def _tuned_and_attacked(find: Find) -> list[Plan]:
    tried = [plan for step in tuning.baseline_walk(find) for plan, _ in step.tried.values()]
    looks = tuning.looks(baseline_setup(RUNGS[0]), baseline_setup(RUNGS[-1]))
    return tried + looks + attacks.plans(RUNGS[0], find)


_control = partial(
    Control,
    paper="baseline",
    source="control",
    reports="Nothing: this is a test of our testbed.",
    paper_scale="",
    paper_parameters=0,
    chapter="judging/comparing-fairly",
    metric="gain in test loss, in nats",
)
_unbeaten = partial(
    _control,
    chapter="baseline/transformer",
    values=_best_attack,
    equal="flops",
    metric="lead of the best attempt in test loss, in nats",
    passes=lambda _low, mean, _high: mean <= LOSS_MARGIN,
    needed=f"a mean of at most {LOSS_MARGIN}",
)
gain = partial(_control, values=_last_leads, **_at_least(CLEAR_GAIN))

CLAIMS = (
    _unbeaten(
        id="default-stands",
        claim="No shape or recipe that we tried gains 0.03 nats on the default, at equal FLOPs",
        plans=_tuned_and_attacked,
    ),
    _unbeaten(
        id="baseline-stands",
        claim="No shape or recipe that we tried gains 0.03 nats on the middle size, at equal FLOPs",
        plans=partial(attacks.plans, RUNGS[1]),
    ),
    _control(
        id="itself-is-no-better",
        claim="The baseline on other seeds is not declared better than itself",
        plans=_itself,
        values=_last_leads,
        passes=lambda low, _mean, _high: low <= 0,
        needed="an interval that is not all above 0",
    ),
    gain(
        id="short-runs-mislead",
        claim="At equal FLOPs, half the blocks look better in a short run than in a long one",
        plans=_half_the_blocks,
        values=_early_advantage,
        equal="flops",
        metric="lead at a tenth of the length less that at the whole, in nats",
    ),
    gain(
        id="depth-helps",
        claim="Twice the depth gains on prose",
        plans=partial(_on_text, "twice as deep", seeds=FIVE_SEEDS, depth=8),
    ),
    gain(
        id="width-helps",
        claim="Twice the width gains on prose",
        plans=partial(_on_text, "twice as wide", width=96, heads=6),
    ),
    gain(
        id="depth-helps-in-a-maze",
        claim="Twice the depth gains on a walk through a maze",
        plans=partial(_on_task, "maze", "twice as deep", seeds=FIVE_SEEDS, depth=8),
    ),
    gain(
        id="width-helps-with-facts",
        claim="Twice the width gains on a table of facts",
        plans=partial(_on_task, "facts", "twice as wide", width=64),
    ),
    _control(
        id="encoder-beats-bag-of-words",
        claim="The encoder beats a bag of words at naming where a walk ends",
        plans=lambda _: [bag_plan("maze-end", SEEDS), task_plan("pre-ln", "maze-end", SEEDS)],
        values=_last_leads,
        metric="gain in the share of right answers",
        **_at_least(ERROR_MARGIN, "{:z.1%}"),
    ),
    _control(
        id="encoder-decoder-answers",
        claim="The encoder-decoder writes the end of most walks exactly right",
        plans=lambda _: [task_plan("pre-ln", "maze-route", SEEDS)],
        values=_share_right,
        metric="share of right answers",
        **_at_least(0.5, "{:z.1%}"),
    ),
    _control(
        id="encoder-decoder-needs-encoder",
        claim="The encoder-decoder does worse when its encoder reads another walk",
        plans=lambda _: [task_plan("pre-ln", "maze-route", SEEDS)],
        values=_cost_of_blindness,
        metric="rise in validation loss, in nats",
        **_at_least(CLEAR_GAIN),
    ),
    _control(
        id="width-helps-with-routes",
        claim="Twice the width helps the encoder-decoder to write the end of a walk",
        plans=partial(_on_task, "maze-route", "twice as wide", width=64),
        values=_last_leads,
        metric="gain in the share of right answers",
        **_at_least(ERROR_MARGIN, "{:z.1%}"),
    ),
    gain(
        id="width-helps-with-recall",
        claim="Twice the width helps the encoder-decoder to recall a name's facts",
        plans=partial(_on_task, "recall", "twice as wide", width=64),
    ),
    _control(
        id="size-helps",
        claim="Each size of the ladder gains on the one before",
        plans=lambda _: [replace(baseline_plan(rung, SEEDS), name=rung) for rung in RUNGS],
        values=_smallest_step,
        metric="smallest gain in test loss, in nats",
        **_at_least(CLEAR_GAIN),
    ),
)
