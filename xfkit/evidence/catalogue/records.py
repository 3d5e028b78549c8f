"""The runs that ship with xfkit, found again by replaying each arm's search over them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from xfkit.data.corpus import CORPORA, VOCAB_SIZE
from xfkit.data.images import PATCHES
from xfkit.data.pronunciations import LONGEST, WORDS
from xfkit.errors import InputError, check_choice
from xfkit.evidence.catalogue import ladder, papers
from xfkit.evidence.catalogue.attacks import is_final
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.entrants import HELD_OUT, RUNGS
from xfkit.evidence.catalogue.kinds import Control, Derived, Measured, Question, Trained
from xfkit.evidence.catalogue.measurements import Measurement
from xfkit.evidence.catalogue.special_runs import ANSWERED, FineTuningTrial, LabelledTrial, recast
from xfkit.evidence.experiments.arms import Arm
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.planning import Experiment
from xfkit.evidence.experiments.search import THREE_RUNGS, ArmRuns, Plan, advance, best_of
from xfkit.evidence.experiments.trials import Record, Trial
from xfkit.evidence.experiments.verdicts import Verdict, paired
from xfkit.evidence.measures.costs import cost
from xfkit.models.parts import canonical
from xfkit.models.sequence import FULL_LAYERS
from xfkit.training.classifying import FINE_TUNING_RATE, fine_tuning_steps
from xfkit.training.profiles import SCALES, Profile, find_profile
from xfkit.training.recipe import Recipe
from xfkit.training.tuned import TUNED

NETWORK_SETTINGS: dict[str, dict[str, Any]] = {
    "decoder": {},
    "encoder": {"network": "encoder"},
    # T5's norm, but not its position biases, which take too long to learn.
    "encoder-decoder": {"network": "encoder-decoder", "norm": "rms", "positions": "rotary"},
    "image": {"network": "image"},
}
SPAN_WINDOW = 8  # tokens: with more, a run this short never learns to read its encoder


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
            _fine_tuning(plan, claim.downstream, before, SCALES[scale])
            for plan, before in zip(plans, _plain_winners(claim), strict=True)
        ]
    below = [s for s in claim.scales if list(SCALES).index(s) < list(SCALES).index(scale)]
    if below or not search:
        guide = recorded(claim, below[-1] if search else scale)
        winners = [guide.runs(name)[0] for name in guide.names]
        return [_from(best, plan, search) for best, plan in zip(winners, plans, strict=True)]
    if claim.downstream or claim == _plain(claim):
        return plans
    usual = _plans(_plain(claim), scale)
    again = claim.equal != "flops"  # some steps more or fewer are too few to move the best rate
    return [
        plan if plan.trial == plain.trial else _from(best, plan, search=again)
        for plan, plain, best in zip(plans, usual, _plain_winners(claim), strict=True)
    ]


def _plain(claim: Trained) -> Trained:
    """The same two arms at the scale's own sizes and steps, with no fine-tuning."""
    equal = "steps" if claim.equal == "flops" else claim.equal
    return replace(claim, depths=(1, 1), width=1, downstream=None, equal=equal)


def groundwork(claim: Trained) -> list[Plan]:
    """The searches that must be recorded before the claim's own runs can be planned."""
    return [replace(plan, seeds=()) for plan in _plans(_plain(claim), "small")]


def _plain_winners(claim: Trained) -> list[Record]:
    """For each arm, the run that won its search in the claim's plain form."""
    return [_winner(plan, claim) for plan in groundwork(claim)]


def _winner(plan: Plan, claim: Trained) -> Record:
    arm = advance(replace(plan, seeds=()), RECORDED.find)
    if arm.missing:
        raise Unrecorded(f"{claim.id} builds on a search that is not recorded.")
    return best_of(arm.search)


def _fine_tuning(plan: Plan, downstream: str, pretraining: Record, usual: Profile) -> Plan:
    """The plan's run becomes the pretraining, and the fine-tuning gets a search of its own."""
    rate = _rate_at(plan.trial.settings["width"], pretraining)
    before = {"steps": plan.trial.recipe.steps, "learning_rate": rate}
    classifies = plan.trial.settings["network"] == "encoder"
    trial = replace(plan.trial, init=pretraining.init, keeps_weights=False)
    if classifies:
        trial = recast(trial, FineTuningTrial, fine_tuning={"sentences": downstream} | before)
        trial = trial.with_recipe(
            learning_rate=FINE_TUNING_RATE * trial.recipe.learning_rate,
            steps=fine_tuning_steps(trial.recipe.steps),
        )
    else:  # words are longer than its windows, and harder than sentences' classes
        before |= {"context": trial.settings["context"], "batch_size": trial.batch_size}
        trial = recast(
            trial,
            FineTuningTrial,
            settings=trial.settings | {"context": LONGEST},
            batch_size=2 * usual.batch_size,
            fine_tuning={"words": downstream} | before,
        )
    counted = cost(trial.architecture, **trial.settings | ({"classes": 2} if classifies else {}))
    plan = replace(plan, parameters=counted.parameters, flops_per_token=counted.training_flops)
    return replace(plan, trial=trial, starts={trial.init: THREE_RUNGS})


def _rate_at(width: int, winner: Record) -> float:
    """A rate that won at the small scale, lowered for a wider model."""
    return winner.learning_rate * min(1, SCALES["small"].width / width)


def _plans(claim: Trained, scale: str) -> list[Plan]:
    sizes = _task_sizes(claim, SCALES[scale])
    arms = [
        _enlarged(arm, sizes, depth=times, width=claim.width)
        for arm, times in zip((claim.baseline, claim.arm), claim.depths, strict=True)
    ]
    order = -1 if claim.equal == "parameters" else 1  # an experiment fits the rest to its first
    has_encoder = claim.network.startswith("encoder") and claim.data in CORPORA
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
        settings=NETWORK_SETTINGS[claim.network],
    ).plans()[::order]
    kind = LabelledTrial if claim.data in ANSWERED else Trial
    return [replace(p, trial=recast(p.trial, kind, keeps_weights=has_encoder)) for p in plans]


def _task_sizes(claim: Trained, usual: Profile) -> Profile:
    """Where an example has few tokens, a batch takes more of them."""
    rows = usual.batch_size
    if claim.network == "image":
        return replace(usual, context=PATCHES, batch_size=2 * rows)
    if claim.data == WORDS:  # some of the encoder's layers must be left to shorten
        depth, steps = max(FULL_LAYERS + 1, 2 * usual.depth // 3), fine_tuning_steps(usual.steps)
        return replace(usual, depth=depth, steps=steps, context=LONGEST, batch_size=2 * rows)
    if claim.network == "encoder-decoder":  # its two stacks share the usual depth
        rows = 3 * rows * usual.context // (4 * SPAN_WINDOW)
        return replace(
            usual, depth=math.ceil(usual.depth / 2), context=SPAN_WINDOW, batch_size=rows
        )
    return usual


def _enlarged(arm: Arm, usual: Profile, **times: float) -> Arm:
    sizes: dict[str, Any] = {s: round(n * getattr(usual, s)) for s, n in times.items() if n != 1}
    return Arm(arm.architecture, **arm.settings, **sizes) if sizes else arm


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


def recorded_measurement(claim: Measured | Derived, scale: str) -> Measurement:
    if isinstance(claim, Measured) and claim.work == "count":
        return claim.at(scale, torch.device("cpu"))
    if found := RECORDED.find_measurement(f"{claim.id}-{scale}"):
        return Measurement(**found)
    raise Unrecorded(f"{claim.id} has no record at the {scale} scale.")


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
        found.contrast(enquiry := Enquiry(RECORDED.find, found.seeds), scale)
        return entered(found, enquiry)
    if len(arms := [arm for arm in control_runs(found) if is_final(arm.plan)]) < 2:
        raise InputError(f"{claim} has one arm, so it is no comparison. See `claims`.")
    return Comparison(arms, arms[0].plan.trial.data, found.equal, alike=False)


def _with_arm(architecture: str, data: str) -> tuple[Comparison, str]:
    """The comparison with most seeds in which this architecture is a decoder at laptop sizes."""
    check_choice("corpus", data, CORPORA)
    sources = [source for c in papers.CLAIMS if isinstance(c, Derived) for source in c.sources]
    usual = [
        claim
        for claim in (*sources, *papers.CLAIMS)
        if isinstance(claim, Trained) and claim == _plain(claim) and not claim.pending
        if (claim.data, claim.network, claim.equal) == (data, "decoder", "steps")
        if all(arm.name == arm.architecture for arm in (claim.baseline, claim.arm))
    ]
    claims = {a.name: c for c in sorted(usual, key=lambda c: c.seeds) for a in (c.baseline, c.arm)}
    check_choice("recorded architecture", name := canonical(architecture), sorted(claims))
    return recorded(claims[name], "small"), name


def search_runs(architecture: str, *, data: str = "prose") -> list[Record]:
    """Every learning rate and initial scale that was tried, on the search's own seed."""
    return Comparison.search(*_with_arm(architecture, data))


def recorded_runs(architecture: str, *, data: str = "prose") -> list[Record]:
    """One run for each seed, at the settings that won the search."""
    return Comparison.runs(*_with_arm(architecture, data))


def tuned(architecture: str, profile: str = "laptop", *, data: str = "prose") -> dict[str, Any]:
    """The search's `learning_rate`, `init` and recipe, as arguments for `train_language_model`.

    A size of the ladder has a search of its own, on the prose. The other profiles share one at the
    laptop sizes, with the plain recipe. For a wider one, the rate is scaled down, not tuned.
    """
    if profile in (*RUNGS, HELD_OUT):
        check_choice("corpus on the ladder", data, ["prose"])
        return ladder.winners(architecture, profile)
    best = best_of(search_runs(architecture, data=data))
    winner = {"learning_rate": _rate_at(find_profile(profile).width, best), "init": best.init}
    return winner | {name: getattr(Recipe, name) for name in TUNED}


def judge(
    architecture: str, relation: str, baseline: str = "pre-ln", *, data: str = "prose"
) -> Verdict:
    """Whether, in the small recorded runs, an architecture "beats", "matches" or "trails" another.

    It takes the seeds that both have.
    """
    ours, theirs = (recorded_runs(name, data=data) for name in (architecture, baseline))
    seeds = min(len(ours), len(theirs))
    return paired(architecture, ours[:seeds], relation, baseline, theirs[:seeds])
