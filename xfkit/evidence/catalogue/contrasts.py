"""Claims on more than two arms: for each seed, a weighted sum of the arms' test losses."""

from collections.abc import Sequence
from typing import Any

from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.verdicts import Verdict, overfitted

Arms = Sequence[dict[str, Any]]  # as in a comparison's summary: the baselines, then the others


def beyond_the_sum(arms: Arms) -> list[float]:
    """The difference that three parts make together, less the three that they make alone."""
    by_parts = {1: -1, 2: 0, 3: 1}
    return [2, *(by_parts[len(arm["architecture"].split("+"))] for arm in arms[1:])]


def weighted(arms: Comparison, weights: Sequence[float], relation: str, margin: float) -> Verdict:
    """The verdict on the sum, judged as the difference between two arms is."""
    used = [(w, arms.runs(name)) for w, name in zip(weights, arms.names, strict=True) if w]
    seeds = range(min(len(runs) for _, runs in used))
    sums = tuple(
        sum(weight * (runs[seed].test_score or 0) for weight, runs in used)
        for seed in seeds
        if not any(runs[seed].diverged for _, runs in used)
    )
    return Verdict(
        architecture=arms.names[-1],
        relation=relation,
        baseline=arms.baseline,
        differences=sums,
        diverged=len(seeds) - len(sums),
        margin=margin,
        overfitted=any(overfitted(run) for _, runs in used for run in runs),
    )
