"""The ladder's searches and differences, on made-up losses whose answers are known."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import made_up_run

from xfkit.evidence.catalogue import differences, growth, papers, results
from xfkit.evidence.catalogue.chains import AsCostly, spent
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.enquiry import Enquiry, plans_for
from xfkit.evidence.catalogue.entrants import ALTUP, PRE_LN, SAS_P, TOKENFORMER, Entrant
from xfkit.evidence.catalogue.kinds import Measured, Question
from xfkit.evidence.catalogue.table import prediction_in_words
from xfkit.evidence.measures.costs import cost
from xfkit.models.parts import count_parameters

QUESTIONS = {c.id: c for c in papers.CLAIMS if isinstance(c, Question)}


def world(loss):
    """An enquiry in which every run exists, and scores `loss(trial, steps)`."""

    def find(trial):
        short = [trial.recipe.shortened(share).steps for share in trial.lengths]
        *early, last = (loss(trial, steps) for steps in (*short, trial.recipe.steps))
        scores = {"val_loss": last, "test_loss": last, "short_test_loss": early}
        return made_up_run(steps=trial.recipe.steps, short_steps=short, **scores)

    return Enquiry(find, 3)


def test_the_list_is_as_long_as_the_manual_says():
    measured = [c for c in papers.CLAIMS if isinstance(c, Measured) and c.work != "count"]
    # That growth keeps the function, and leaves attention as it was, are identities.
    asked = [*QUESTIONS.values(), *(c for c in measured if not c.id.startswith("growth-keeps"))]
    assert Counter(each.headline for each in asked) == {True: 12, False: 20}
    assert all(each.seeds >= (5 if each.headline else 3) for each in QUESTIONS.values())


def test_the_search_finds_a_papers_own_start_at_its_own_rate_and_its_own_factor():
    def loss(trial, _):
        own_start, recipe = trial.settings.get("fan_in", False), trial.recipe
        best = (0.032 if own_start else 0.008) * 48 / trial.settings["width"]
        keys = (recipe.own_factors or {}).get("keys", 1)
        return 3 + math.log2(recipe.learning_rate / best) ** 2 + abs(keys - 0.1) - 0.1 * own_start

    for scale, rate in (("48x4", 0.032), ("80x4", 0.019)):
        trial = TOKENFORMER.plan(world(loss), scale).trial
        assert trial.settings["fan_in"] and trial.recipe.own_factors == {"keys": 0.1}
        assert trial.recipe.learning_rate == rate
        assert trial.tokens == PRE_LN.plan(world(loss), scale).trial.tokens


def test_with_no_runs_only_the_first_of_the_search_are_asked_for():
    plans = plans_for(lambda enquiry: Versus(SAS_P)(enquiry, "80x4"), 5, lambda _: None)
    asked = [(p.trial.settings["width"], p.trial.recipe.learning_rate, p.seeds) for p in plans]
    assert asked == [(48, rate, (0,)) for rate in (0.004, 0.008, 0.016)]


@pytest.mark.parametrize("budget", ["flops", "parameters"])
@pytest.mark.parametrize(
    ("name", "scale"), [("sas-p", "48x4"), ("altup", "64x4"), ("sas-p", "80x4")]
)
def test_an_arm_that_only_spends_more_or_less_is_level_at_an_equal_budget(name, scale, budget):
    def loss(trial, steps):
        counted = cost(trial.architecture, **trial.settings)
        size = counted.training_flops if budget == "flops" else counted.parameters
        return 9 - 0.3 * math.log(steps * size)

    arm = Entrant(name, {"architecture": name})
    assert abs(Versus(arm)(world(loss), scale)).min() > 0.02
    assert Versus(arm, read_at=budget)(world(loss), scale) == pytest.approx(np.zeros((4, 3)))


def test_the_curve_is_read_with_its_bend():
    steps = np.array([100, 250, 500, 1000])
    read = differences.along_the_curve(steps, 2 + 9 / steps[:, None] ** 0.4, 1.2)
    assert read[:, 0] == pytest.approx(2 + 9 / (1.2 * steps) ** 0.4, abs=0.002)


AHEAD, BEHIND, LOST = [-0.1, -0.11, -0.09], [0.1, 0.11, 0.09], [-0.1, -0.101, math.nan]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([[BEHIND] * 3, [BEHIND, AHEAD, AHEAD], [BEHIND, AHEAD, AHEAD]], "holds"),
        ([[AHEAD] * 3, [AHEAD, BEHIND, BEHIND], [AHEAD, BEHIND, BEHIND]], "does not hold"),
        ([[AHEAD] * 3, [AHEAD] * 3, [AHEAD, BEHIND, AHEAD]], "inconclusive"),
        ([[AHEAD] * 3, [BEHIND] * 3, [AHEAD] * 3], "inconclusive"),
        ([[LOST]], "inconclusive"),
    ],
)
def test_the_longest_lengths_and_largest_sizes_must_agree(sizes, expected):
    lengths = (differences.by_length(np.array(size), "beats", 0.03) for size in sizes)
    by_size = [differences.agreed([each.outcome for each in size]) for size in lengths]
    assert differences.agreed(by_size) == expected


def test_a_verdict_that_a_shorter_length_contradicts_is_inconclusive():
    def loss(trial, steps):
        ahead = 0.1 if steps == trial.recipe.steps else -0.1
        return 3 - ahead * (trial.architecture == "altup") + 0.001 * trial.recipe.seed

    result = results.question(QUESTIONS["altup-beats"], "48x4", world(loss).find)
    assert (result["difference"], result["verdict"]) == (-0.1, "inconclusive")
    lengths = [(each["tokens_per_parameter"], each["difference"]) for each in result["by_length"]]
    assert lengths == [(2, 0.1), (5, 0.1), (10, 0.1), (20, -0.1)]


def test_a_change_in_gain_is_the_difference_of_two_differences():
    def loss(trial, _):
        return 3 - trial.settings["width"] / 1000 * (trial.architecture == "altup")

    change = QUESTIONS["altup-gain-grows"].contrast(world(loss), "80x4")
    assert change == pytest.approx(np.full((4, 3), -0.032))


def test_a_prediction_covers_new_seeds_as_often_as_it_says():
    random, sizes, covered = np.random.default_rng(0), (160, 260, 390), []
    for _ in range(1000):
        *seen, new = (0.05 * math.log(n) + random.normal(0, 0.01, (1, 5)) for n in (*sizes, 720))
        _, low, high = differences.prediction(sizes, seen, 720, seeds=3)
        covered.append(low < new[0, :3].mean() < high)
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.parametrize(
    ("surprise", "told"),
    [(0, "came true"), (0.05, "missed"), (-0.05, "missed"), (math.nan, "missed")],
)
def test_a_prediction_is_made_without_the_held_out_size_and_then_meets_it(surprise, told):
    def loss(trial, _):
        seed, held_out = trial.recipe.seed, trial.settings["width"] == 112
        gap = -0.1 + 0.001 * (seed - 3) + (3 * surprise if held_out and seed == 1 else 0)
        altup = trial.architecture == "altup"
        return None if altup and math.isnan(gap) else 3 + (gap if altup else 0)

    guess = results.predicted(QUESTIONS["altup-beats"], world(loss).find)
    assert guess["difference"] == -0.1 and guess["found"]["seeds"] == 3
    assert guess["found"]["command"] == "xfkit reproduce altup-beats --scale 112x4"
    assert prediction_in_words(guess).endswith(f"so it {told}.")


def test_an_upset_under_muon_is_found():
    def loss(trial, _):
        muon = trial.recipe.optimiser == "muon"
        return {"pre-ln": 3, "altup": 3.1 if muon else 2.9}.get(trial.architecture, 3.5)

    arms = [PRE_LN, replace(SAS_P, choices=(), starts=()), replace(ALTUP, choices=())]
    muon = [Entrant("", {"optimiser": "muon"}, like=arm) for arm in arms]
    upset = differences.worst_upset(arms, muon)(world(loss), "48x4")
    assert upset == pytest.approx(np.full((4, 3), 0.1))


@pytest.mark.parametrize("name", ["growth-costs-less", "growth-beats-training-on"])
def test_growths_rivals_spend_what_it_does(name):
    contrast, enquiry = QUESTIONS[name].contrast, world(lambda *_: 1)
    grown = contrast.arm.plan(enquiry, "facts")
    assert count_parameters(grown.trial.model()) == grown.parameters
    assert [each.settings["tokens"] for each in grown.trial.earlier] == [18, 32, 52]
    for rival in (contrast.baseline, *(c for c in contrast.beside if isinstance(c, AsCostly))):
        assert spent(rival.plan(enquiry, "facts")) == pytest.approx(spent(grown), rel=1e-3)


def test_each_arm_is_given_its_own_search_and_not_its_bases():
    enquiry = world(lambda *_: 1)
    QUESTIONS["raising-tau-beats-freezing"].contrast(enquiry, "facts")
    frozen, raised = enquiry.arms.values()
    assert {run.steps for run in frozen.search} == {growth.STAGE_STEPS}
    assert len(frozen.search) == len(raised.search) == 5  # a start, and two pairs of neighbours


@pytest.mark.parametrize("name", ["grown-matches-full", "tokens-beat-width"])
def test_growths_rivals_end_with_as_many_parameters(name):
    QUESTIONS[name].contrast(enquiry := world(lambda *_: 1), "facts")
    theirs, ours = (count_parameters(arm.plan.trial.model()) for arm in enquiry.arms.values())
    assert ours == pytest.approx(theirs, rel=0.01)
