"""Asks for runs in straight-line code, though which are needed depends on how others came out."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from xfkit.errors import InputError
from xfkit.evidence.catalogue.setups import Setup
from xfkit.evidence.catalogue.tuning import Choice, walk
from xfkit.evidence.experiments.search import ArmRuns, Find, Plan, advance


class Unrecorded(InputError):
    """Runs that the record should have are missing."""


class Enquiry:
    """It stops at the first missing run. Make those of its `plans`, and ask again from the top."""

    def __init__(self, find: Find, seeds: int) -> None:
        self.find, self.seeds = find, tuple(range(1, seeds + 1))
        self.plans: list[Plan] = []

    def runs(self, *plans: Plan) -> list[ArmRuns]:
        self.plans += plans
        arms = [advance(plan, self.find) for plan in plans]
        if lacking := [arm.plan.name for arm in arms if arm.missing]:
            raise Unrecorded(f"Some runs of {lacking[0]} are not recorded.")
        return arms

    def on_seeds(self, *plans: Plan) -> list[ArmRuns]:
        return self.runs(*(replace(plan, seeds=self.seeds) for plan in plans))

    def tune(
        self, setup: Setup, choices: Sequence[Choice], planned: Callable[[str, Setup], Plan]
    ) -> Setup:
        for step in walk(self.find, setup, choices, planned):
            self.runs(*(plan for plan, _ in step.tried.values()))
            setup = step.setup
        return setup


def plans_for(question: Callable[[Enquiry], object], seeds: int, find: Find) -> list[Plan]:
    """As many as the runs so far have settled."""
    enquiry = Enquiry(find, seeds)
    with contextlib.suppress(Unrecorded):
        question(enquiry)
    return enquiry.plans
