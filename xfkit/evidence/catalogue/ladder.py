"""The ladder's searches and runs, by an architecture's name, as the chapters read them."""

from typing import Any

from xfkit.data.corpus import CORPORA
from xfkit.defaults import DEFAULT_PROFILE
from xfkit.errors import InputError, check_choice
from xfkit.evidence.catalogue import attacks, tuning
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.entrants import ENTRANTS, HELD_OUT, RUNGS, Entrant
from xfkit.evidence.catalogue.setups import SEEDS, baseline_plan
from xfkit.evidence.experiments.search import advance
from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import Verdict, paired
from xfkit.models.parts import canonical
from xfkit.training.profiles import find_profile
from xfkit.training.recipe import RECIPE_SETTINGS


def baseline_runs(profile: str = DEFAULT_PROFILE) -> list[Record]:
    """The tuned `pre-ln` at a size of the ladder: a run for each recorded seed."""
    check_choice("size of the ladder", profile, RUNGS)
    if runs := advance(baseline_plan(profile), RECORDED.find).runs:
        return runs
    raise Unrecorded(f"The baseline has no record at {profile}.")


def tuning_steps(architecture: str = "pre-ln") -> list[dict[str, Any]]:
    """Its search at the ladder's smallest size: each `choice` in turn, from which `start`.

    `losses` has the validation loss of each value that was tried, and one of them was `chosen`.
    """
    return [
        {
            "choice": step.choice,
            "start": "fan-in" if step.setup.get("fan_in") else step.setup.get("init", "scaled"),
            "losses": {value: run and run.val_loss for value, (_, run) in step.tried.items()},
            "chosen": step.setup[step.choice],
        }
        for step in _walk(_entrant(architecture))
    ]


def search_runs(architecture: str, *, data: str = "prose") -> list[Record]:
    """Every setting that was tried at the ladder's smallest size, on the search's own seed."""
    entrant = _entrant(architecture, data)
    tried = {p.trial.key: run for step in _walk(entrant) for p, run in step.tried.values()}
    return [run for run in tried.values() if run and run.architecture == entrant.name]


def recorded_runs(architecture: str, *, data: str = "prose") -> list[Record]:
    """One run for each seed, at the ladder's smallest size and the settings that won there."""
    trial = _entrant(architecture, data).plan(Enquiry(RECORDED.find, 0), RUNGS[0]).trial
    return [run for seed in SEEDS if (run := RECORDED.find(trial.with_recipe(seed=seed)))]


def judge(
    architecture: str, relation: str, baseline: str = "pre-ln", *, data: str = "prose"
) -> Verdict:
    """Whether, in `recorded_runs`, an architecture "beats", "matches" or "trails" another.

    It takes the seeds that both have, and only the whole length.
    """
    ours, theirs = (recorded_runs(name, data=data) for name in (architecture, baseline))
    seeds = min(len(ours), len(theirs))
    return paired(architecture, ours[:seeds], relation, baseline, theirs[:seeds])


def tuned(
    architecture: str, profile: str = DEFAULT_PROFILE, *, data: str = "prose"
) -> dict[str, Any]:
    """What its search chose, as arguments for `train_language_model`.

    The search was on the ladder and the prose. Any other profile or `data` borrows the winners of
    the smallest size, with the rate scaled down for a wider model.
    """
    check_choice("corpus", data, CORPORA)
    size = find_profile(profile if profile in (*RUNGS, HELD_OUT) else RUNGS[0])
    trial = _entrant(architecture).plan(Enquiry(RECORDED.find, 0), size.name).trial
    recipe = {name: getattr(trial.recipe, name) for name in ("learning_rate", *RECIPE_SETTINGS)}
    recipe["learning_rate"] *= min(1, size.width / find_profile(profile).width)
    own = {k: v for k, v in trial.settings.items() if k not in ("vocab_size", *size.sizes)}
    return recipe | {"init": trial.init} | own


def _walk(entrant: Entrant) -> list[tuning.Step]:
    entrant.setup(enquiry := Enquiry(RECORDED.find, 0), RUNGS[0])
    return enquiry.settled or list(tuning.baseline_walk(RECORDED.find))


def _entrant(architecture: str, data: str = "prose") -> Entrant:
    check_choice("recorded architecture", name := canonical(architecture), ENTRANTS)
    if data != "prose":
        raise InputError(f"No runs on {data!r} are recorded. Make them with xfkit.compare.")
    return ENTRANTS[name]


def baseline_attempts(profile: str = DEFAULT_PROFILE) -> list[dict[str, Any]]:
    """The baseline, and then each attempt to beat it for the same FLOPs.

    `val_loss` is on the search's seed. Those that went on to three more have `test_losses`.
    """
    check_choice("attacked size", profile, RUNGS[:2])
    arms = [advance(plan, RECORDED.find) for plan in attacks.plans(profile, RECORDED.find)]
    if any(arm.missing for arm in arms):
        raise Unrecorded(f"The attempts at {profile} are not all recorded.")
    finals = {arm.plan.name: arm.runs for arm in arms if attacks.is_final(arm.plan)}
    return [
        {
            "name": arm.plan.name,
            "parameters": arm.plan.parameters,
            "steps": arm.plan.trial.recipe.steps,
            "val_loss": arm.runs[0].val_loss,
            "test_losses": [run.test_loss for run in finals.get(arm.plan.name, ())],
        }
        for arm in arms
        if not attacks.is_final(arm.plan)
    ]
