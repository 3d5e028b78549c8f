"""The runs that ship with xfkit, found again by replaying each arm's search over them."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from xfkit.data.corpus import VOCAB_SIZE
from xfkit.data.images import IMAGES, PATCHES
from xfkit.errors import InputError, check_choice
from xfkit.evidence.catalogue import papers
from xfkit.evidence.catalogue.attacks import is_final
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.kinds import Control, Derived, Measured, Question, Trained
from xfkit.evidence.catalogue.measurements import Measurement
from xfkit.evidence.catalogue.special_runs import FineTuningTrial, ImageTrial, recast
from xfkit.evidence.experiments.arms import Arm
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.planning import Experiment
from xfkit.evidence.experiments.search import THREE_RUNGS, ArmRuns, Plan, advance, best_of
from xfkit.evidence.experiments.trials import Record, Trial
from xfkit.evidence.measures.costs import cost
from xfkit.training.classifying import FINE_TUNING_RATE, fine_tuning_steps
from xfkit.training.profiles import SCALES


def claim_plans(claim: Trained | Derived, scale: str, search: bool = True) -> list[Plan]:
    """A larger or deeper arm keeps its plain form's start, and searches from its rate.

    Without the `search`, each arm takes this scale's recorded winner.
    """
    if isinstance(claim, Derived):  # each arm once: the sources' baselines, then their other arms
        pairs = [claim_plans(source, scale, search) for source in claim.sources]
        return list({pair[side].name: pair[side] for side in (0, 1) for pair in pairs}.values())
    plans = _plans(claim, scale)
    if claim.downstream:
        plans = [
            _fine_tuning(plan, claim.downstream, before)
            for plan, before in zip(plans, _plain_winners(claim), strict=True)
        ]
    below = [s for s in claim.scales if list(SCALES).index(s) < list(SCALES).index(scale)]
    if below or not search:
        guide = recorded(claim, below[-1] if search else scale)
        winners = [guide.runs(name)[0] for name in guide.names]
        return [_from(best, plan, search) for best, plan in zip(winners, plans, strict=True)]
    if claim.downstream or claim == plain_form(claim):
        return plans
    usual = _plans(plain_form(claim), scale)
    again = claim.equal != "flops"  # some steps more or fewer are too few to move the best rate
    return [
        plan if plan.trial == plain.trial else _from(best, plan, search=again)
        for plan, plain, best in zip(plans, usual, _plain_winners(claim), strict=True)
    ]


def plain_form(claim: Trained) -> Trained:
    """The same two arms at the scale's own sizes and steps, with no fine-tuning."""
    equal = "steps" if claim.equal == "flops" else claim.equal
    return replace(claim, depths=(1, 1), downstream=None, equal=equal)


def groundwork(claim: Trained) -> list[Plan]:
    """The searches that must be recorded before the claim's own runs can be planned."""
    return [replace(plan, seeds=()) for plan in _plans(plain_form(claim), "small")]


def _plain_winners(claim: Trained) -> list[Record]:
    """For each arm, the run that won its search in the claim's plain form."""
    return [_winner(plan, claim) for plan in groundwork(claim)]


def _winner(plan: Plan, claim: Trained) -> Record:
    arm = advance(replace(plan, seeds=()), RECORDED.find)
    if arm.missing:
        raise Unrecorded(f"{claim.id} builds on a search that is not recorded.")
    return best_of(arm.search)


def _fine_tuning(plan: Plan, downstream: str, pretraining: Record) -> Plan:
    """The plan's run becomes the pretraining, and the fine-tuning gets a search of its own."""
    rate = rate_at(plan.trial.settings["width"], pretraining)
    before = {"steps": plan.trial.recipe.steps, "learning_rate": rate}
    trial = replace(plan.trial, init=pretraining.init, keeps_weights=False)
    trial = recast(trial, FineTuningTrial, fine_tuning={"sentences": downstream} | before)
    trial = trial.with_recipe(
        learning_rate=FINE_TUNING_RATE * trial.recipe.learning_rate,
        steps=fine_tuning_steps(trial.recipe.steps),
    )
    counted = cost(trial.architecture, **trial.settings, classes=2)
    plan = replace(plan, parameters=counted.parameters, flops_per_token=counted.training_flops)
    return replace(plan, trial=trial, starts={trial.init: THREE_RUNGS})


def rate_at(width: int, winner: Record) -> float:
    """A rate that won at the small scale, lowered for a wider model."""
    return winner.learning_rate * min(1, SCALES["small"].width / width)


def _plans(claim: Trained, scale: str) -> list[Plan]:
    sizes = SCALES[scale]
    if claim.network == "image":  # a picture has few tokens, so a batch takes more of them
        sizes = replace(sizes, context=PATCHES, batch_size=2 * sizes.batch_size)
    arms = [
        arm if times == 1 else Arm(arm.architecture, **arm.settings, depth=times * sizes.depth)
        for arm, times in zip((claim.baseline, claim.arm), claim.depths, strict=True)
    ]
    order = -1 if claim.equal == "parameters" else 1  # an experiment fits the rest to its first
    plans = Experiment(
        arms=arms[::order],
        data=claim.data,
        vocab_size=VOCAB_SIZE,
        sizes=sizes.sizes,
        batch_size=sizes.batch_size,
        steps=sizes.steps,
        recipe="plain",
        seeds=claim.seeds,
        equal=claim.equal,
        settings={} if claim.network == "decoder" else {"network": claim.network},
    ).plans()[::order]
    kind, kept = ImageTrial if claim.data == IMAGES else Trial, claim.network == "encoder"
    return [replace(plan, trial=recast(plan.trial, kind, keeps_weights=kept)) for plan in plans]


def _from(winner: Record, plan: Plan, search: bool) -> Plan:
    return replace(
        plan,
        trial=replace(plan.trial, init=winner.init).with_recipe(learning_rate=winner.learning_rate),
        starts={winner.init: THREE_RUNGS} if search else {},
        tuned_before=not search,
    )


def recorded(claim: Trained | Derived, scale: str) -> Comparison:
    arms = [advance(plan, RECORDED.find) for plan in claim_plans(claim, scale)]
    if any(arm.missing for arm in arms):
        raise Unrecorded(f"{claim.id} has no complete record at the {scale} scale.")
    return compared(claim, arms)


def control_runs(claim: Control) -> list[ArmRuns]:
    arms = [advance(plan, RECORDED.find) for plan in claim.plans(RECORDED.find)]
    if any(arm.missing for arm in arms):
        raise Unrecorded(f"{claim.id} has no complete record.")
    return arms


def compared(claim: Trained | Derived, arms: Sequence[ArmRuns]) -> Comparison:
    alike = isinstance(claim, Trained)
    return Comparison(arms, claim.scored_on, claim.equal, claim.margin, alike=alike)


def entered(claim: Question, enquiry: Enquiry) -> Comparison:
    arms = list(enquiry.arms.values())
    return Comparison(arms, arms[0].plan.trial.data, claim.equal, claim.margin, alike=False)


def recorded_measurement(claim: Measured | Question, scale: str) -> Measurement:
    if isinstance(claim, Measured) and claim.work == "count":
        return claim.at(scale, torch.device("cpu"))
    if found := RECORDED.find_measurement(f"{claim.id}-{scale}"):
        return Measurement(**found)
    raise Unrecorded(f"{claim.id} has no record at the {scale} scale.")


def recorded_timing(claim: Question, scale: str) -> Measurement | None:
    return recorded_measurement(claim, scale) if claim.timed(scale, RECORDED.find) else None


def recorded_comparison(claim: str, scale: str | None = None) -> Comparison:
    """The runs behind a claim that is settled by training, as `xfkit.compare` would give them.

    The `scale` is by default its smallest.
    """
    ready = (c for c in papers.CLAIMS if not c.pending)
    trained = {c.id: c for c in ready if isinstance(c, Question | Trained | Derived | Control)}
    check_choice("trained claim", claim, trained)
    if not isinstance(found := trained[claim], Control):
        check_choice("recorded scale", scale := scale or found.scales[0], found.scales)
        if not isinstance(found, Question):
            return recorded(found, scale)
        timing = recorded_timing(found, scale)
        enquiry = Enquiry(RECORDED.find, found.seeds, timing.values if timing else ())
        found.contrast(enquiry, scale)
        return entered(found, enquiry)
    if len(arms := [arm for arm in control_runs(found) if is_final(arm.plan)]) < 2:
        raise InputError(f"{claim} has one arm, so it is no comparison. See `claims`.")
    return Comparison(arms, arms[0].plan.trial.data, found.equal, alike=False)
