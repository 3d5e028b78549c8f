from dataclasses import replace
from types import SimpleNamespace

from xfkit import evidence
from xfkit.evidence.catalogue.contrasts import weighted


def test_a_difference_is_the_simplest_weighted_sum():
    arms = evidence.recorded_comparison("sas-matches")
    assert weighted(arms, [-1, 1], "matches", 0.03) == evidence.judge("sas", "matches")


def test_a_diverged_seed_counts_only_in_an_arm_that_has_weight():
    dense, ours = map(evidence.recorded_runs, ("pre-ln", "altup"))
    broken = [*ours[:2], replace(ours[2], val_loss=None, test_loss=None), *ours[3:]]
    runs = {"dense": dense, "broken": broken, "ours": ours}
    arms = SimpleNamespace(names=list(runs), baseline="dense", runs=runs.get)
    assert weighted(arms, [-1, 0, 1], "beats", 0.03).outcome == "holds"
    verdict = weighted(arms, [-1, 0.5, 0.5], "beats", 0.03)
    assert (verdict.outcome, verdict.diverged, len(verdict.differences)) == ("inconclusive", 1, 4)
