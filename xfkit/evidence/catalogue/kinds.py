"""The ways to settle a claim: by training, by measuring, and by counting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from xfkit.defaults import LOSS_MARGIN
from xfkit.evidence.catalogue.differences import Contrast, OneHeadWider, Versus
from xfkit.evidence.catalogue.enquiry import Enquiry, plans_for
from xfkit.evidence.catalogue.entrants import HELD_OUT, HELD_OUT_SEEDS, RUNGS
from xfkit.evidence.catalogue.invented import TASKS
from xfkit.evidence.catalogue.measurements import PAPER, REPEATS, Measurement, Workload
from xfkit.evidence.experiments.search import ArmRuns, Find, Plan
from xfkit.evidence.experiments.trials import Trial

LADDER = "ladder"  # the scale of the tuned baseline, and of its controls on prose
# What a paper's headline gets: every size of the ladder, on five seeds.
ON_THE_LADDER: dict[str, Any] = {
    "scales": RUNGS,
    "seeds": 5,
    "control": "size-helps",
    "headline": True,
}


@dataclass(frozen=True, kw_only=True)
class Claim:
    id: str
    paper: str
    claim: str
    reports: str  # what the authors found, and where they say so
    paper_scale: str
    paper_parameters: float
    chapter: str  # under book/, without its suffix
    source: str = "paper"  # or "ours", for a question that no paper asks; or "control"
    control: str | None = None  # the id of one that must hold on the same testbed
    headline: bool = False  # shown on the front page
    pending: bool = False  # fixed, but its record is not complete: it has no verdict yet


@dataclass(frozen=True, kw_only=True)
class Question(Claim):
    """Settled on the ladder, or on a synthetic task. Fix `seeds` and `margin` before any run."""

    contrast: Contrast
    relation: str
    scales: tuple[str, ...] = RUNGS[:1]
    seeds: int = 3
    margin: float = LOSS_MARGIN
    equal: str = "steps"
    metric: str = "test_loss"
    control: str | None = "width-helps"
    predicts: bool = False  # its difference at the held-out size, from the ladder's
    doubts: Callable[[Enquiry], list[ArmRuns]] | None = None  # checks made after seeing the result

    @property
    def scored_on(self) -> str:
        return self.scales[0] if self.scales[0] in TASKS else "prose"

    @property
    def read_at(self) -> str | None:
        """The budget at which the baseline's score is read, if not at its own run's."""
        return self.contrast.read_at if isinstance(self.contrast, Versus) else None

    def only_at(self, scale: str) -> "Question":
        seeds = HELD_OUT_SEEDS if scale == HELD_OUT else self.seeds
        return replace(self, scales=(scale,), seeds=seeds, predicts=False, doubts=None)

    def timed(self, scale: str, find: Find) -> list[Trial]:
        """The models whose latencies it needs, if any."""
        if not (isinstance(versus := self.contrast, Versus) and versus.read_at == "latency"):
            return []
        arms = versus.baseline, versus.arm, OneHeadWider()
        return [arm.plan(Enquiry(find, 0), scale).trial for arm in arms]

    def plans(self, find: Find) -> list[Plan]:
        """As many as the runs so far have settled."""

        def at(scale: str, enquiry: Enquiry) -> object:
            return self.contrast(enquiry, scale)

        asked = [*(partial(at, scale) for scale in self.scales), self.doubts]
        plans = [plan for each in asked if each for plan in plans_for(each, self.seeds, find)]
        return plans + (self.only_at(HELD_OUT).plans(find) if self.predicts else [])


@dataclass(frozen=True, kw_only=True)
class Measured(Claim):
    """It holds if the interval is all on the claimed side of `bound`, and not if on the other."""

    architecture: str
    measure: Callable[[str, Workload, torch.device], Measurement]
    metric: str
    relation: str  # "at least" or "at most"
    bound: float
    form: str  # how to print a value
    preset: str  # the model at the paper's scale
    work: str = "seeds"  # or "timing", of two models in many rounds; or "count", with no record
    scales: tuple[str, ...] = ("small", PAPER)

    def at(self, scale: str, device: torch.device) -> Measurement:
        return self.measure(self.architecture, Workload.at(scale, self.preset), device)

    def flops(self, scale: str) -> float:
        """At most about how much work `at` is."""
        workload = Workload.at(scale, self.preset)
        steps = {"count": 0, "seeds": 1, "timing": 2 * workload.rounds}[self.work] * REPEATS
        return steps * workload.step_flops(self.architecture)


@dataclass(frozen=True, kw_only=True)
class Counted(Claim):
    """Settled by counting: it holds if our counts round to the paper's figures."""

    count: Callable[[], dict[str, int]]
    stated: dict[str, int]
    unit: int  # what the paper rounds to
    metric: str = "parameters"


@dataclass(frozen=True, kw_only=True)
class Control(Claim):
    """A test of the testbed. It holds if a figure's interval `passes`, and otherwise does not."""

    plans: Callable[[Find], list[Plan]]  # as many as the runs so far have settled
    values: Callable[[Sequence[ArmRuns]], list[float]]  # the figure, for each seed
    passes: Callable[[float, float, float], bool]  # given the low end, the mean and the high end
    needed: str  # the same, in words
    metric: str
    form: str = "{:+z.3f}"
    equal: str = "steps"  # between its arms


AnyClaim = Question | Measured | Counted | Control
