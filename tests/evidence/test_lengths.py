"""What a comparison says when made-up arms' difference depends on the length of training."""

import pytest
from helpers import made_up_run

from xfkit.evidence.catalogue.setups import baseline_plan
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.search import ArmRuns

NOISE = (-0.002, 0, 0.002)


def comparison(*differences, noise=NOISE):
    """The rival's loss less the baseline's at three lengths, the longest last."""
    plan = baseline_plan("48x4")

    def arm(name, offsets, jitter):
        runs = []
        for n in range(3):
            *short, whole = (
                None if x is None else 4 + x + jitter[(n + i) % 3] for i, x in enumerate(offsets)
            )
            runs.append(made_up_run(test_loss=whole, short_steps=[10, 20], short_test_loss=short))
        return ArmRuns(type(plan)(**vars(plan) | {"name": name}), [], runs, [])

    return Comparison([arm("a", (0, 0, 0), (0, 0, 0)), arm("b", differences, noise)], "", "steps")


def test_a_lead_that_becomes_a_deficit_is_pointed_out():
    report = comparison(-0.1, 0.04, 0.05)
    assert report.notes == [
        "b is ahead of the baseline after 10 steps, but behind it at the end: "
        "the ranking changes with length."
    ]
    assert report.summary()["arms"][1]["verdict"] == "worse"
    assert [row["b"] for row in report.rows()[-2:]] == ["-0.100", "+0.040"]


@pytest.mark.parametrize(
    "differences", [(-0.2, -0.1, -0.05), (-0.1, -0.01, 0.001), (-0.004, 0.004, 0.004)]
)
def test_a_lead_that_shrinks_or_vanishes_or_a_flip_within_the_noise_is_not(differences):
    assert comparison(*differences, noise=(-0.005, 0, 0.005)).notes == []


def test_the_two_longest_lengths_must_not_contradict_each_other():
    report = comparison(0.1, 0.1, -0.1)
    assert [verdict.outcome for verdict in report.by_length().values()][1:] == [
        "does not hold",
        "holds",
    ]
    assert report.verdict().outcome == report.summary()["arms"][1]["verdict"] == "inconclusive"
    assert "opposite verdicts" in report.notes[-1]


def test_a_branch_that_diverged_has_no_difference():
    report = comparison(None, -0.1, -0.1)
    assert report.rows()[-2]["b"] == "-" and report.verdict().outcome == "holds"
