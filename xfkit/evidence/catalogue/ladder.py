"""The ladder's searches and its baseline's runs, as the chapters read them."""

from typing import Any

from xfkit.defaults import DEFAULT_PROFILE
from xfkit.errors import check_choice
from xfkit.evidence.catalogue import attacks, tuning
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.entrants import ENTRANTS, RUNGS, Entrant
from xfkit.evidence.catalogue.setups import baseline_plan
from xfkit.evidence.experiments.search import advance
from xfkit.evidence.experiments.trials import Record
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
    _entrant(architecture).setup(enquiry := Enquiry(RECORDED.find, 0), RUNGS[0])
    return [
        {
            "choice": step.choice,
            "start": "fan-in" if step.setup.get("fan_in") else step.setup.get("init", "scaled"),
            "losses": {value: run and run.val_loss for value, (_, run) in step.tried.items()},
            "chosen": step.setup[step.choice],
        }
        for step in enquiry.settled or tuning.baseline_walk(RECORDED.find)
    ]


def winners(architecture: str, profile: str) -> dict[str, Any]:
    """What its search chose for a size of the ladder, as arguments for `train_language_model`."""
    trial = _entrant(architecture).plan(Enquiry(RECORDED.find, 0), profile).trial
    recipe = {name: getattr(trial.recipe, name) for name in ("learning_rate", *RECIPE_SETTINGS)}
    sizes = ("vocab_size", *find_profile(profile).sizes)
    return (
        recipe | {"init": trial.init} | {k: v for k, v in trial.settings.items() if k not in sizes}
    )


def _entrant(architecture: str) -> Entrant:
    check_choice("architecture on the ladder", name := canonical(architecture), ENTRANTS)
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
