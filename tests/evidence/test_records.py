import dataclasses
import json

import pytest
import torch
from stored_trials import trial_of

from xfkit import InputError
from xfkit.data import Facts
from xfkit.evidence import (
    claims,
    growth_base,
    judge,
    recorded_runs,
    search_runs,
    tuned,
    tuning_steps,
)
from xfkit.evidence.catalogue import index, scoreboard
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.entrants import ENTRANTS
from xfkit.evidence.catalogue.kinds import Control, Measured, Question
from xfkit.evidence.catalogue.measurements import Workload
from xfkit.evidence.catalogue.papers import CLAIMS
from xfkit.evidence.catalogue.records import (
    control_runs,
    recorded_comparison,
    recorded_measurement,
)
from xfkit.evidence.catalogue.setups import baseline_plan
from xfkit.evidence.experiments.search import advance
from xfkit.evidence.experiments.signatures import agree, fingerprint
from xfkit.evidence.experiments.verdicts import overfitted
from xfkit.training import evaluate, language, train_language_model
from xfkit.training.device import Machine
from xfkit.training.loop import fit
from xfkit.training.recipe import Recipe

FILES = {path: json.loads(path.read_bytes()) for path in sorted(RECORDED.folder.glob("*.json"))}
DISTINCT = {  # runs that differ only in their rate or seed share a fingerprint
    "{architecture}-{init}-{data}-{settings}-".format(**run["trial"]) + path.stem[-4:]: run
    for path, run in FILES.items()
    if "trial" in run
}
# A few steps cannot feel the tuned decay of 0.03, so the search's run at 0.3 guards that code.
DECAYED = baseline_plan("48x4").trial.with_recipe(weight_decay=0.3)
IN_THE_SEARCH = dataclasses.replace(DECAYED, lengths=()).description
ON_PROSE = next(run for run in FILES.values() if run.get("trial") == IN_THE_SEARCH)
MEASURED = [c for c in CLAIMS if isinstance(c, Measured) and c.work != "count" and not c.pending]


def replays(run, **changes):
    trial = trial_of(run["trial"])
    assert trial.description == run["trial"]
    return agree(run["fingerprint"], fingerprint(trial.with_recipe(**changes)), trial)


@pytest.mark.parametrize("name", DISTINCT)
@pytest.mark.slow
def test_the_code_still_makes_the_recorded_runs(name):
    assert replays(DISTINCT[name]), "The numerics have changed: run scripts/record_runs.py."


@pytest.mark.parametrize(
    "change", [{"warm_up": 0.055}, {"betas": (0.89, 0.99)}, {"weight_decay": 0}]
)
def test_a_fingerprint_notices_a_small_change(change):
    assert not replays(ON_PROSE, **change)


def test_muons_fingerprint_forgives_its_rounding_and_still_notices_a_change():
    with_muon = (run for run in FILES.values() if "muon" in str(run.get("trial")))
    run = next(run for run in with_muon if run["trial"]["architecture"] == "pre-ln")
    assert replays(run | {"fingerprint": [loss + 2e-4 for loss in run["fingerprint"]]})
    assert not replays(ON_PROSE | {"fingerprint": [x + 2e-4 for x in ON_PROSE["fingerprint"]]})
    assert not replays(run, optimiser="adamw")
    assert not replays(run, warm_up=0.1)


def test_a_fingerprint_notices_a_schedule_that_never_falls(monkeypatch):
    monkeypatch.setattr(Recipe, "rate", lambda self, n: self.learning_rate * min(n / 10, 1))
    assert not replays(ON_PROSE)


@pytest.mark.parametrize("name", sorted(set(ENTRANTS) - {"pre-ln"}))
def test_each_search_brackets_its_rate_and_the_seeds_use_it(name):
    last, runs = tuning_steps(name)[-1], recorded_runs(name)
    assert last["choice"] == "learning_rate"
    assert min(last["losses"]) < last["chosen"] < max(last["losses"])
    assert all(run.test_loss is None and run.seed == 0 for run in search_runs(name))
    assert [run.seed for run in runs] in ([1, 2, 3], [1, 2, 3, 4, 5])
    assert all(run.learning_rate == last["chosen"] and not overfitted(run) for run in runs)


@pytest.mark.parametrize("claim", MEASURED, ids=lambda claim: claim.id)
def test_the_code_still_gives_the_recorded_measurements(claim):
    if claim.work == "seeds":
        again = claim.at("small", torch.device("cpu")).values
        assert again == pytest.approx(recorded_measurement(claim, "small").values, abs=1e-4)
    for scale in claim.scales if claim.id.endswith("-faster") else ():  # check only its models
        flops = Workload.at(scale, claim.preset).step_flops
        expected = flops("pre-ln") / flops(claim.architecture)
        assert recorded_measurement(claim, scale).flop_ratio == pytest.approx(expected, abs=1e-4)


def test_the_index_is_fresh_and_every_recorded_run_is_behind_a_claim(monkeypatch):
    monkeypatch.setattr(RECORDED, "used", set())  # of what the other tests have looked at
    entries = scoreboard.entries()
    monkeypatch.setattr(scoreboard, "entries", lambda: None)
    assert claims() == entries, "Run: python scripts/record_runs.py --index"
    for claim in (claim for claim in CLAIMS if isinstance(claim, Control) and claim.pending):
        with pytest.raises(Unrecorded):  # or it is pending no longer
            control_runs(claim)
    for claim in (claim for claim in CLAIMS if isinstance(claim, Question) and claim.pending):
        arms = (advance(plan, RECORDED.find) for plan in claim.plans(RECORDED.find))
        assert any(arm.missing for arm in arms), f"{claim.id} is pending no longer."
    assert RECORDED.used == set(FILES)


def test_the_predictions_are_those_made_before_the_held_out_runs():
    assert {c["id"]: c["prediction"]["interval"] for c in claims() if "prediction" in c} == {
        "sas-p-matches": [0.06341, 0.11709],
        "tokenformer-matches": [-0.03865, 0.02292],
        "altup-beats": [-0.02094, 0.01436],
    }


def test_the_index_is_not_believed_after_a_record_has_changed(monkeypatch, tmp_path):
    (record := tmp_path / "recorded" / "run.json").parent.mkdir()
    monkeypatch.setattr(index, "FOLDER", tmp_path)
    monkeypatch.setattr(scoreboard, "entries", lambda: [json.loads(record.read_bytes())])
    record.write_bytes(b"1")
    index.write_index()
    record.write_bytes(b"2")
    assert claims() == [2]


def test_the_model_that_readers_grow_is_the_recorded_one():
    (claim,) = (claim for claim in claims() if claim["id"] == "grown-matches-full")
    first = claim["recorded"][0]["arms"][1]["stages"][0]
    loss = evaluate(growth_base(), Facts(), precision="float32")
    assert loss == pytest.approx(first["val_losses"][0], abs=1e-4), "Run record_runs.py --base"


@pytest.mark.parametrize("name", ["pre-ln", "sas-p", "tokenformer", "altup"])
@pytest.mark.parametrize("size", ["48x4", "80x4"])
def test_a_reader_who_takes_the_ladders_winners_starts_the_recorded_run(name, size, monkeypatch):
    monkeypatch.setattr(language, "SCORED_TOKENS", 64)  # only the weights are compared
    trial = ENTRANTS[name].plan(Enquiry(RECORDED.find, 1), size).trial.with_recipe(seed=1, steps=3)
    fit(
        model := trial.model(),
        trial.task(),
        trial.recipe,
        Machine(precision="float32"),
        curve_tokens=64,
    )
    how = {"profile": size, "seed": 1, "steps": 3, "precision": "float32"}
    theirs = train_language_model(name, **how, **tuned(name, size)).model
    torch.testing.assert_close(theirs.state_dict(), model.state_dict())


def test_other_sizes_and_text_borrow_the_smallest_sizes_winners():
    best = tuned("sas-p")
    assert best == tuned("sas-p", "48x4") == tuned("sas-p", "smoke", data="code")
    assert tuned("sas-p", "laptop") == best | {"learning_rate": best["learning_rate"] / 2}


def test_an_architectures_runs_are_those_of_its_claim():
    assert judge("recycled-altup", "beats") == recorded_comparison("recycled-altup-beats").verdict()
    assert judge("altup", "beats", "sameup") == recorded_comparison("altup-beats-sameup").verdict()
    assert search_runs("sameup") == recorded_comparison("altup-beats-sameup").search("sameup")
    assert {run.architecture for run in search_runs("pre-ln")} == {"pre-ln"}


def test_differences_are_paired_on_the_shared_seeds_and_the_test_split():
    ours, theirs = recorded_runs("no-skip"), recorded_runs("pre-ln")
    assert (len(ours), len(theirs)) == (3, 5)
    assert judge("no-skip", "trails").differences[2] == ours[2].test_loss - theirs[2].test_loss


def test_text_without_a_record_is_named():
    with pytest.raises(InputError, match="No runs on 'code' are recorded"):
        judge("sas-p", "matches", data="code")


def test_an_architecture_without_a_record_is_named():
    with pytest.raises(InputError, match="Unknown recorded architecture 'sas\\+altup'"):
        recorded_runs("altup+sas")
