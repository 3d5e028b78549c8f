from dataclasses import replace
from types import SimpleNamespace

import pytest

from xfkit import evidence
from xfkit.evidence.catalogue.contrasts import at_equal_latency, weighted


def arms(latency):
    dense = [("middle", 2), ("narrow", 1), ("wide", 6)]
    return [
        *({"name": name, "architecture": "pre-ln", "latency": t} for name, t in dense),
        {"name": "ours", "architecture": "altup", "latency": latency},
        {"name": "ours, wide", "architecture": "altup", "latency": 9},
    ]


@pytest.mark.parametrize(
    ("latency", "dense"),
    [
        (3, [0.75, 0, 0.25]),
        (1.5, [0.5, 0.5, 0]),
        (2, [1, 0, 0]),
        (8, [-0.5, 0, 1.5]),  # beyond the widest
        (0.5, [-0.5, 1.5, 0]),
    ],
)
def test_the_dense_line_is_read_at_the_arms_latency(latency, dense):
    assert at_equal_latency(arms(latency)) == [*(-weight for weight in dense), 1, 0]


def test_a_difference_is_the_simplest_weighted_sum():
    arms = evidence.recorded_comparison("altup-beats")
    assert weighted(arms, [-1, 1], "beats", 0.03) == evidence.judge("altup", "beats")


def test_a_diverged_seed_counts_only_in_an_arm_that_has_weight():
    dense, ours = map(evidence.recorded_runs, ("pre-ln", "altup"))
    broken = [*ours[:2], replace(ours[2], val_loss=None, test_loss=None), *ours[3:]]
    runs = {"dense": dense, "broken": broken, "ours": ours}
    arms = SimpleNamespace(names=list(runs), baseline="dense", runs=runs.get)
    assert weighted(arms, [-1, 0, 1], "beats", 0.03).outcome == "holds"
    verdict = weighted(arms, [-1, 0.5, 0.5], "beats", 0.03)
    assert (verdict.outcome, verdict.diverged, len(verdict.differences)) == ("inconclusive", 1, 4)
