"""Two arms' difference at each length of training, and whether their ranking depends on it."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import Verdict, t_interval

LENGTHS = (0.1, 0.25, 0.5)  # shares of a run's steps, at which a cooled branch is scored too


def by_length(whole: Verdict, runs: Sequence[Record], theirs: Sequence[Record]) -> list[Verdict]:
    """The verdict at each shorter length. Those are scored by their loss alone."""
    if whole.metric != "test_loss":
        return []
    verdicts = []
    for index in range(min(len(run.short_steps) for run in (*runs, *theirs))):
        pairs = zip(
            *([run.short_test_loss[index] for run in arm] for arm in (runs, theirs)), strict=True
        )
        differences = tuple(a - b for a, b in pairs if a is not None and b is not None)
        verdicts.append(
            replace(whole, differences=differences, diverged=len(runs) - len(differences))
        )
    return verdicts


def contradicts(short: Verdict, whole: Verdict) -> bool:
    return {short.outcome, whole.outcome} == {"holds", "does not hold"}


def reverses(short: Verdict, whole: Verdict) -> bool:
    """Whether the other arm leads, and the change is large, or else more than the seeds' noise."""
    if short.diverged or whole.diverged or not short.mean * whole.mean < 0:
        return False
    if min(abs(short.mean), abs(whole.mean)) < whole.margin / 10:  # too little to call a lead
        return False
    changes = [a - b for a, b in zip(short.differences, whole.differences, strict=True)]
    low, high = t_interval(changes)
    return low * high > 0 or abs(statistics.fmean(changes)) > whole.margin
