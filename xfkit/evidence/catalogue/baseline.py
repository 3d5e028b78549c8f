"""The tuned baseline's record, as the chapters read it."""

from typing import Any

from xfkit.defaults import DEFAULT_PROFILE
from xfkit.errors import check_choice
from xfkit.evidence.catalogue import attacks, tuning
from xfkit.evidence.catalogue.enquiry import RECORDED, Unrecorded
from xfkit.evidence.catalogue.entrants import RUNGS
from xfkit.evidence.catalogue.setups import baseline_plan
from xfkit.evidence.experiments.search import advance
from xfkit.evidence.experiments.trials import Record


def baseline_runs(profile: str = DEFAULT_PROFILE) -> list[Record]:
    """The tuned `pre-ln` at a size of the ladder: a run for each recorded seed."""
    check_choice("size of the ladder", profile, RUNGS)
    if runs := advance(baseline_plan(profile), RECORDED.find).runs:
        return runs
    raise Unrecorded(f"The baseline has no record at {profile}.")


def baseline_tuning() -> list[dict[str, Any]]:
    """Each `choice` in turn, the validation `losses` of the values tried, and the one `chosen`."""
    return [
        {
            "choice": step.choice,
            "losses": {
                value: run and run.val_loss for value, (_, run) in sorted(step.tried.items())
            },
            "chosen": step.setup[step.choice],
        }
        for step in tuning.baseline_walk(RECORDED.find)
    ]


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
