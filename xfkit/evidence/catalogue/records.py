"""The runs that ship with xfkit, found again by replaying each arm's search over them."""

import torch

from xfkit.errors import InputError, check_choice
from xfkit.evidence.catalogue import papers
from xfkit.evidence.catalogue.attacks import is_final
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.kinds import Control, Measured, Question
from xfkit.evidence.catalogue.measurements import Measurement
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.search import ArmRuns, advance


def control_runs(claim: Control) -> list[ArmRuns]:
    arms = [advance(plan, RECORDED.find) for plan in claim.plans(RECORDED.find)]
    if any(arm.missing for arm in arms):
        raise Unrecorded(f"{claim.id} has no complete record.")
    return arms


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
    trained = {c.id: c for c in ready if isinstance(c, Question | Control)}
    check_choice("trained claim", claim, trained)
    if not isinstance(found := trained[claim], Control):
        check_choice("recorded scale", scale := scale or found.scales[0], found.scales)
        timing = recorded_timing(found, scale)
        enquiry = Enquiry(RECORDED.find, found.seeds, timing.values if timing else ())
        found.contrast(enquiry, scale)
        return entered(found, enquiry)
    if len(arms := [arm for arm in control_runs(found) if is_final(arm.plan)]) < 2:
        raise InputError(f"{claim} has one arm, so it is no comparison. See `claims`.")
    return Comparison(arms, arms[0].plan.trial.data, found.equal, alike=False)
