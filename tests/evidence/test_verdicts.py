"""The rules, and how they behave on simulated runs whose truth is known."""

from collections import Counter

import numpy as np
import pytest
from helpers import made_up_run

from xfkit.evidence import Verdict
from xfkit.evidence.experiments.verdicts import paired


def verdict(relation, mean, spread, **more):
    differences = (mean - spread, mean, mean + spread)  # the interval reaches 2.484 spreads
    return Verdict(
        architecture="a", relation=relation, baseline="b", differences=differences, **more
    )


def simulated(relation, truth, seeds=5, noise=0.01, repeats=2000):
    """Both arms share each seed's luck, which is far larger than their own noise."""
    random = np.random.default_rng(0)
    for _ in range(repeats):
        luck = 4 + random.normal(0, 0.2, seeds)
        ours, theirs = (
            [made_up_run(test_loss=loss) for loss in luck + shift + random.normal(0, noise, seeds)]
            for shift in (truth, 0)
        )
        yield paired("a", ours, relation, "b", theirs)


def test_the_interval_is_students():
    assert verdict("beats", 1, 1).interval == pytest.approx((-1.48414, 3.48414), abs=1e-5)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_intervals_cover_the_truth_95_times_in_100(seeds):
    intervals = [v.interval for v in simulated("beats", 0.02, seeds)]
    assert np.mean([low < 0.02 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    ("relation", "truth", "noise", "outcome"),
    [
        ("beats", -0.05, 0.01, "holds"),
        ("beats", 0.02, 0.01, "does not hold"),
        ("beats", -0.015, 0.1, "inconclusive"),
        ("trails", 0.05, 0.01, "holds"),
        ("trails", -0.02, 0.01, "does not hold"),
        ("trails", 0.015, 0.1, "inconclusive"),
        ("matches", -0.01, 0.01, "holds"),
        ("matches", 0.07, 0.01, "does not hold"),
        ("matches", 0.03, 0.01, "inconclusive"),
    ],
)
def test_each_verdict_comes_out_where_it_should(relation, truth, noise, outcome):
    outcomes = Counter(v.outcome for v in simulated(relation, truth, noise=noise, repeats=500))
    assert outcomes[outcome] > 0.9 * 500


@pytest.mark.parametrize(("relation", "truth"), [("beats", 0), ("trails", 0), ("matches", 0.03)])
def test_a_claim_that_is_just_false_holds_one_time_in_forty(relation, truth):
    held = np.mean([v.outcome == "holds" for v in simulated(relation, truth)])
    assert held == pytest.approx(0.025, abs=0.01)


@pytest.mark.parametrize(
    ("relation", "mean", "spread", "outcome"),
    [
        ("beats", -0.01, 0.002, "holds"),
        ("beats", 0, 0.002, "does not hold"),
        ("beats", -0.02, 0.01, "inconclusive"),
        ("matches", 0.02, 0.002, "holds"),
        ("matches", -0.5, 0.1, "holds"),
        ("matches", 0.05, 0.002, "does not hold"),
        ("matches", 0.02, 0.01, "inconclusive"),
    ],
)
def test_verdicts_follow_the_rules(relation, mean, spread, outcome):
    assert verdict(relation, mean, spread).outcome == outcome


def test_an_arm_that_overfitted_is_not_said_to_trail():
    ours = [made_up_run(test_loss=loss, epochs=3, train_loss=1) for loss in (5.0, 5.01, 5.02)]
    assert paired("a", ours, "trails", "b", [made_up_run()] * 3).outcome == "inconclusive"


def test_classifiers_are_judged_by_their_errors():
    ours = [made_up_run(test_loss=9.0, test_error=error) for error in (0.1, 0.11, 0.12)]
    result = paired("a", ours, "beats", "b", [made_up_run(test_error=0.2)] * 3)
    assert result.outcome == "holds" and "test error -0.090\n" in repr(result)


def test_a_diverged_seed_forbids_holds_and_is_shown():
    ours = [made_up_run(test_loss=loss) for loss in (3.0, None, 3.01, 3.02)]
    result = paired("a", ours, "beats", "b", [made_up_run()] * 4)
    assert result.interval[1] < 0
    assert result.outcome == "inconclusive" and "1 more diverged" in repr(result)


@pytest.mark.parametrize(
    ("baseline", "outcome"),
    [
        ({"epochs": 3, "curve_loss": [7, 3.9, 4]}, "inconclusive"),
        ({"epochs": 3, "train_loss": 3.0}, "inconclusive"),
        ({"epochs": 3, "train_loss": 3.9}, "holds"),
        ({"epochs": 1.04, "train_loss": 3.0}, "holds"),
        ({"epochs": 0.5, "train_loss": 3.0}, "holds"),  # no text seen twice: the splits differ
    ],
)
def test_beating_an_overfitted_baseline_shows_nothing(baseline, outcome):
    ours = [made_up_run(test_loss=loss) for loss in (3.0, 3.01, 3.02)]
    assert paired("a", ours, "beats", "b", [made_up_run(**baseline)] * 3).outcome == outcome
