"""An arm's score less the baseline's, at each length and seed, and the verdict on several sizes.

Every arm trains for the baseline's steps. What the baseline would score for the arm's FLOPs, or
with the arm's parameters or latency, is read from the baseline's own runs, seed by seed.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xfkit.evidence.catalogue.enquiry import Contender, Enquiry, Unrecorded
from xfkit.evidence.catalogue.entrants import PRE_LN, RUNGS, Entrant
from xfkit.evidence.catalogue.setups import baseline_plan, baseline_setup
from xfkit.evidence.experiments.search import ArmRuns, Plan
from xfkit.evidence.experiments.verdicts import Verdict

Scores = np.ndarray  # (lengths, seeds), the longest last. NaN where a run diverged
Contrast = Callable[[Enquiry, str], Scores]  # at a scale


def scores(arm: ArmRuns) -> Scores:
    return np.array([[*run.short_test_loss, run.test_score] for run in arm.runs], dtype=float).T


class OneHeadWider:
    """The baseline's next round width, for the same steps."""

    def plan(self, enquiry: Enquiry, scale: str) -> Plan:
        width, heads = (baseline_setup(scale)[size] for size in ("width", "heads"))
        wider = baseline_plan(scale, width=width + width // heads, heads=heads + 1)
        return replace(wider, name="wider pre-ln")


@dataclass(frozen=True)
class Versus:
    arm: Contender
    baseline: Contender = PRE_LN
    read_at: str | None = None  # the arm's "flops", "parameters" or "latency"
    beside: tuple[Contender, ...] = ()  # shown with them, and not judged

    def __call__(self, enquiry: Enquiry, scale: str) -> Scores:
        baseline, arm, *_ = enquiry.enter(scale, self.baseline, self.arm, *self.beside)
        theirs = scores(baseline)
        if self.read_at == "flops":
            times = arm.plan.flops_per_token / baseline.plan.flops_per_token
            theirs = along_the_curve(_steps(baseline), theirs, times)
        elif self.read_at == "parameters":
            beside = RUNGS[2 if scale == RUNGS[1] else 1]
            (other,) = enquiry.on_seeds(baseline_plan(beside))
            times = _steps(baseline)[-1] / _steps(other)[-1]
            far = along_the_curve(_steps(other), scores(other), times)
            sizes = (each.plan.parameters for each in (baseline, other, arm))
            theirs = along_the_line(theirs, far, *sizes)
        elif self.read_at == "latency":
            (wider,) = enquiry.enter(scale, OneHeadWider())
            if not enquiry.latencies:
                raise Unrecorded(f"{arm.plan.name} has not been timed at {scale}.")
            usual, own, slower = enquiry.latencies
            theirs = along_the_line(theirs, scores(wider), usual, slower, own)
        return scores(arm) - theirs


def _steps(arm: ArmRuns) -> list[int]:
    return [*arm.runs[0].short_steps, arm.runs[0].steps]


def along_the_curve(steps: Sequence[int], losses: Scores, times: float) -> Scores:
    """At `times` the steps: each length's own loss, moved along a + b log s + c / sqrt(s)."""
    shares = np.divide(steps, steps[-1])
    before, after = (np.column_stack([s**0, np.log(s), s**-0.5]) for s in (shares, times * shares))
    return losses + (after - before) @ np.linalg.pinv(before) @ losses


def along_the_line(near: Scores, far: Scores, first: float, second: float, size: float) -> Scores:
    """At `size`, on the line in log size through the losses at two others."""
    return near + (far - near) * np.log(size / first) / np.log(second / first)


def change_with_size(contrast: Contrast) -> Contrast:
    return lambda enquiry, scale: contrast(enquiry, scale) - contrast(enquiry, RUNGS[0])


def worst_upset(before: Sequence[Entrant], after: Sequence[Entrant]) -> Contrast:
    """Of every pair, the leader `before` less the other, `after`: the pair where that is most."""

    def contrast(enquiry: Enquiry, scale: str) -> Scores:
        old, new = (list(map(scores, enquiry.enter(scale, *arms))) for arms in (before, after))
        order = np.argsort([each[-1].mean() for each in old])
        pairs = [new[a] - new[b] for a, b in itertools.combinations(order, 2)]
        return pairs[np.argmax([pair[-1].mean() for pair in pairs])]

    return contrast


def by_length(differences: Scores, relation: str, margin: float) -> list[Verdict]:
    """The verdict that each length would give by itself."""
    rule = partial(Verdict, architecture="", baseline="", relation=relation, margin=margin)
    return [
        rule(differences=tuple(row[~np.isnan(row)].tolist()), diverged=int(np.isnan(row).sum()))
        for row in differences
    ]


def agreed(outcomes: Sequence[str]) -> str:
    """That of the two longest lengths, or the two largest sizes, if they agree."""
    return outcomes[-1] if len(set(outcomes[-2:])) == 1 else "inconclusive"


def prediction(
    parameters: Sequence[int], by_size: Sequence[Scores], at: int, seeds: int
) -> tuple[float, float, float]:
    """The mean difference over new `seeds` at a new size, with the ends of its 95% interval.

    It is a straight line in log parameters, through every seed's difference at the whole length.
    """
    from scipy.special import stdtrit  # here, since scipy is slow to import

    y = np.concatenate([size[-1] for size in by_size])
    x = np.repeat(np.log(np.divide(parameters, at)), len(y) // len(parameters))
    (slope, middle), covariance = np.polyfit(x, y, 1, cov=True)
    scatter = np.sum((y - slope * x - middle) ** 2) / (len(y) - 2)
    reach = stdtrit(len(y) - 2, 0.975) * np.sqrt(covariance[1, 1] + scatter / seeds)
    return float(middle), float(middle - reach), float(middle + reach)
