"""The tuned baseline, the attempts on it, and the controls."""

import pytest
from helpers import made_up_run

from xfkit import InputError, evidence, training
from xfkit.evidence.catalogue import (
    attacks,
    controls,
    invented,
    papers,
    records,
    results,
    scoreboard,
    setups,
    tuning,
)
from xfkit.evidence.catalogue.kinds import Control
from xfkit.evidence.experiments.search import ArmRuns
from xfkit.training.run_folder import read_run

KNOWN = {claim.id: claim for claim in papers.CLAIMS}
RUNGS = [*controls.RUNGS, "112x4"]


def test_the_default_is_where_the_recorded_tuning_ended():
    *_, last = steps = list(tuning.baseline_walk(records.RECORDED.find))
    assert len(steps) == len(tuning.CHOICES) and all(run for _, run in last.tried.values())
    found = setups.plan_of("", last.setup, setups.flops_of(tuning.FIRST_GUESS))
    assert found.trial == setups.plan_of("", setups.baseline_setup("48x4")).trial


@pytest.mark.filterwarnings("ignore:Cut short")
def test_train_begins_the_run_that_was_recorded(tmp_path):
    how = {"seed": 1, "precision": "float32", "progress": False}
    run = training.train_language_model(out=tmp_path / "run", time_limit=0, **how)
    plan, trial = read_run(tmp_path / "run")["plan"], setups.baseline_plan("48x4").trial
    assert trial.with_recipe(seed=1).recipe == trial.recipe.from_description(plan)
    assert plan["batch_size"] == trial.batch_size
    first = evidence.baseline_runs()[0].curve_loss[0]
    assert run.history.val_loss[0] == pytest.approx(first, abs=1e-4)


@pytest.mark.parametrize("rung", RUNGS)
def test_a_rung_trains_for_long_enough_and_is_mostly_blocks(rung):
    plan = setups.baseline_plan(rung)
    cost = evidence.cost(**plan.trial.settings)
    assert plan.trial.tokens / cost.parameters == pytest.approx(20, abs=0.2)
    assert cost.embedding_parameters < cost.parameters / 3 and plan.trial.settings["depth"] >= 4


@pytest.mark.parametrize("rung", RUNGS[:2])
def test_there_are_thirty_different_attacks_at_the_baselines_flops(rung):
    plans = attacks.first_round(rung)
    assert len({plan.trial.key for plan in plans}) == len(plans) > 30
    flops = [plan.flops_per_token * plan.trial.tokens for plan in plans]
    assert flops == pytest.approx([flops[0]] * len(plans), rel=1e-3)


def judged(control, score, plans=None):
    """With `score(plan, seed)` as every run's loss."""

    def run(plan, seed):
        loss = score(plan, seed)
        return made_up_run(seed=seed, val_loss=loss, test_loss=loss)

    arms = [
        ArmRuns(plan, [], [run(plan, seed) for seed in plan.seeds], [])
        for plan in plans or KNOWN[control].plans(None)
    ]
    return results.control(KNOWN[control], arms)


@pytest.mark.parametrize(("lead", "verdict"), [(0.02, "holds"), (0.04, "does not hold")])
def test_an_attack_that_wins_on_new_seeds_fells_the_baseline(lead, verdict):
    first = {"heads 2": 3.9, "warm_up 0.01": 3.98, "batch_size 16": 3.99}
    names = {plan.trial.key: plan.name for plan in attacks.first_round("64x4")}
    plans = attacks.plans("64x4", lambda t: made_up_run(val_loss=first.get(names[t.key], 4)))
    assert [plan.name for plan in plans if attacks.is_final(plan)][1:] == list(first)[:2]
    result = judged("baseline-stands", lambda p, _: 4 - lead * (p.name == "warm_up 0.01"), plans)
    assert (result["verdict"], result["value"]) == (verdict, lead)


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ((0.08, 0.081, 0.079), "holds"),
        ((0.04, 0.041, 0.039), "does not hold"),
        ((0.02, 0.08, 0.14), "does not hold"),
        ((0.08, 0.081, None), "does not hold"),
    ],
)
def test_a_gain_must_be_clear_on_every_seed(gains, verdict):
    def score(plan, seed):
        return 4 if plan.name == "pre-ln" else gains[seed - 1] and 4 - gains[seed - 1]

    assert judged("width-helps", score)["verdict"] == verdict


def test_a_model_that_beats_itself_fails_its_control():
    def luckier(_, seed):
        return 4 - 0.1 * (seed > 1000) + 1e-6 * seed

    assert judged("itself-is-no-better", luckier)["verdict"] == "does not hold"


def test_each_named_control_exists_and_all_but_one_hold_in_float32():
    assert all(isinstance(KNOWN[c.control], Control) for c in papers.CLAIMS if c.control)
    recorded = [entry for entry in evidence.claims() if entry["source"] == "control"]
    assert {entry["paper"] for entry in recorded} == {"baseline"}
    failed = {e["id"]: e["recorded"][0]["scale"] for e in recorded if e["verdict"] != "holds"}
    assert failed == {"width-helps-with-routes": "maze-route"}
    assert all(h.endswith(" float32") for e in recorded for h in e["recorded"][0]["hardware"])


def test_a_control_is_reproduced_at_its_own_sizes(monkeypatch):
    monkeypatch.setitem(invented._SHARED, "steps", 2)
    with monkeypatch.context() as patch:
        patch.setattr(scoreboard, "_entry", lambda claim: {})
        (entry,) = evidence.reproduce("encoder-decoder-answers", workers=1)["claims"]
    assert (entry["yours"]["verdict"], entry["yours"]["runs"]) == ("does not hold", 3)
    with pytest.raises(InputError, match="has no scale large"):
        evidence.reproduce("encoder-decoder-answers", scale="large")
