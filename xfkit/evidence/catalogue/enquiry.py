"""Asks for runs in straight-line code, though which are needed depends on how others came out."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from xfkit.errors import InputError
from xfkit.evidence.catalogue.setups import Setup
from xfkit.evidence.catalogue.tuning import Choice, Step, walk
from xfkit.evidence.experiments.search import ArmRuns, Find, Plan, advance
from xfkit.evidence.experiments.store import Store
from xfkit.evidence.experiments.trials import SEARCH_SEED

RECORDED = Store(Path(__file__).parent / "recorded")


class Unrecorded(InputError):
    """Runs that the record should have are missing."""


class Contender(Protocol):
    def plan(self, enquiry: "Enquiry", scale: str) -> Plan:
        """At the settings that won its search."""


class Enquiry:
    """It stops at the first missing run. Make those of its `asked`, and ask again from the top."""

    def __init__(self, find: Find, seeds: int, latencies: Sequence[float] = ()) -> None:
        self.find, self.seeds = find, tuple(range(1, seeds + 1))
        self.latencies = latencies  # of the arms, for a question about time
        self.asked: list[ArmRuns] = []
        self.arms: dict[str, ArmRuns] = {}  # the contenders, each with the search of its own
        self.settled: list[Step] = []  # every search's choices, in turn

    def runs(self, *plans: Plan) -> list[ArmRuns]:
        arms = [advance(plan, self.find) for plan in plans]
        self.asked += arms
        if lacking := [arm.plan.name for arm in arms if arm.missing]:
            raise Unrecorded(f"Some runs of {lacking[0]} are not recorded.")
        return arms

    def on_seeds(self, *plans: Plan) -> list[ArmRuns]:
        return self.runs(*(replace(plan, seeds=self.seeds) for plan in plans))

    def enter(self, scale: str, *contenders: Contender) -> list[ArmRuns]:
        """Tune each, and then run them all on the seeds."""
        plans, searches = [], []
        for contender in contenders:
            first = len(self.asked)
            plans.append(plan := contender.plan(self, scale))
            tried = {
                arm.plan.trial.key: arm.runs[0]
                for arm in self.asked[first:]
                if arm.plan.seeds == (SEARCH_SEED,) and _size(arm.plan) == _size(plan)
            }
            searches.append(list(tried.values()))
        arms = self.on_seeds(*plans)
        for arm, search in zip(arms, searches, strict=True):
            self.arms.setdefault(arm.plan.name, replace(arm, search=search))
        return arms

    def tune(
        self, setup: Setup, choices: Sequence[Choice], planned: Callable[[str, Setup], Plan]
    ) -> Setup:
        for step in walk(self.find, setup, choices, planned):
            self.runs(*(plan for plan, _ in step.tried.values()))
            self.settled.append(step)
            setup = step.setup
        return setup

    def stages(self, arm: ArmRuns) -> list[ArmRuns]:
        """The runs that it carries on, and then its own."""
        seeded = {each.plan.trial.key: each for each in self.asked if each.plan.seeds == self.seeds}
        return [*(seeded[trial.key] for trial in arm.plan.trial.earlier), arm]


def _size(plan: Plan) -> tuple[object, ...]:
    """Tells an arm's own search from those of the arms that it builds on."""
    return plan.trial.architecture, plan.parameters, plan.trial.tokens, plan.earlier_flops


def plans_for(question: Callable[[Enquiry], object], seeds: int, find: Find) -> list[Plan]:
    """As many as the runs so far have settled."""
    enquiry = Enquiry(find, seeds)
    with contextlib.suppress(Unrecorded):
        question(enquiry)
    return list({(arm.plan.trial.key, arm.plan.seeds): arm.plan for arm in enquiry.asked}.values())
