import contextlib
import json

import pytest
import torch
from stored_trials import trial_of

from xfkit import InputError
from xfkit.data import Facts
from xfkit.evidence import claims, growth_base, judge, recorded_runs, search_runs, tuned
from xfkit.evidence.catalogue import agenda, index, scoreboard
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry, Unrecorded
from xfkit.evidence.catalogue.entrants import ENTRANTS
from xfkit.evidence.catalogue.kinds import Control, Measured, Question, Trained
from xfkit.evidence.catalogue.measurements import Workload
from xfkit.evidence.catalogue.papers import CLAIMS
from xfkit.evidence.catalogue.records import (
    control_runs,
    recorded,
    recorded_comparison,
    recorded_measurement,
)
from xfkit.evidence.experiments.search import advance, best_of
from xfkit.evidence.experiments.signatures import agree, fingerprint
from xfkit.evidence.experiments.verdicts import overfitted
from xfkit.training import evaluate, train_language_model
from xfkit.training.device import Machine
from xfkit.training.loop import fit
from xfkit.training.profiles import SCALES
from xfkit.training.recipe import Recipe
from xfkit.training.tuned import tuned_recipe

FILES = {path: json.loads(path.read_bytes()) for path in sorted(RECORDED.folder.glob("*.json"))}
DISTINCT = {  # runs that differ only in their rate or seed share a fingerprint
    "{architecture}-{init}-{data}-{settings}-".format(**run["trial"]) + path.stem[-4:]: run
    for path, run in FILES.items()
    if "trial" in run
}
ON_PROSE = next(run for name, run in DISTINCT.items() if name.startswith("altup-scaled-prose"))
STILL_FALLING = ("image", "tokenformer", "gpt2")  # at the lowest rate; the method's limits say so
SOURCES = [source for claim in CLAIMS for source in getattr(claim, "sources", ())]
TRAINED = list({c.id: c for c in (*CLAIMS, *SOURCES) if isinstance(c, Trained)}.values())
RECORDS = [(c, scale) for c in TRAINED if not c.pending for scale in c.scales]
MEASURED = [c for c in CLAIMS if isinstance(c, Measured) and c.work != "count" and not c.pending]


def replays(run, **changes):
    trial = trial_of(run["trial"])
    assert trial.description == run["trial"]
    fresh = fingerprint(trial.with_recipe(**changes))
    if (trial.architecture, trial.init) == ("no-skip", "gpt2"):
        # This model has collapsed, and magnifies rounding: processors differ by 0.0002 at the end.
        stored = run["fingerprint"]
        return agree(stored[:3], fresh[:3]) and fresh == pytest.approx(stored, abs=1e-3)
    return agree(run["fingerprint"], fresh)


@pytest.mark.parametrize("name", DISTINCT)
@pytest.mark.slow
def test_the_code_still_makes_the_recorded_runs(name):
    assert replays(DISTINCT[name]), "The numerics have changed: run scripts/record_runs.py."


@pytest.mark.parametrize(
    "change", [{"warm_up": 0.055}, {"betas": (0.89, 0.99)}, {"weight_decay": 0}]
)
def test_a_fingerprint_notices_a_small_change(change):
    assert not replays(ON_PROSE, **change)


def test_a_fingerprint_notices_a_schedule_that_never_falls(monkeypatch):
    monkeypatch.setattr(Recipe, "rate", lambda self, n: self.learning_rate * min(n / 10, 1))
    assert not replays(ON_PROSE)


@pytest.mark.parametrize(("claim", "scale"), RECORDS, ids=lambda x: getattr(x, "id", x))
def test_each_search_brackets_its_best_and_the_seeds_use_it(claim, scale):
    comparison = recorded(claim, scale)
    for name in comparison.names:
        search, runs = comparison.search(name), comparison.runs(name)
        for init in {run.init for run in search}:
            by_rate = [run for run in search if run.init == init]
            unbracketed = name == "no-skip" or (claim.network, name, init) == STILL_FALLING
            assert best_of(by_rate) in by_rate[1:-1] or unbracketed
        at_the_limit = f"{name} did best at the limit of the search, so it may not be well tuned."
        assert (at_the_limit in comparison.notes) == (name == "no-skip")  # it stalls at every rate
        assert all(run.test_loss is None and run.seed == 0 for run in search)
        assert [run.seed for run in runs] == list(range(1, claim.seeds + 1))
        best = best_of(search or search_runs(name, data=claim.data))
        for run in runs:
            assert (run.learning_rate, run.init) == (best.learning_rate, best.init)
            assert not overfitted(run) and (run.epochs < 1.1 or claim.network == "image")
    steps = [SCALES[scale].steps // (2 if claim.downstream else 1)] * 2
    baseline, arm = (comparison.runs(name)[0].steps for name in comparison.names)
    assert baseline == steps[0] and (arm == steps[1] or claim.equal == "flops")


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
    for claim in (claim for claim in TRAINED if claim.pending):
        with contextlib.suppress(Unrecorded):
            recorded(claim, "small")
            assert claim not in CLAIMS, f"{claim.id} is pending no longer."
    for claim in (claim for claim in CLAIMS if isinstance(claim, Control) and claim.pending):
        with pytest.raises(Unrecorded):  # or it is pending no longer
            control_runs(claim)
    for claim in (claim for claim in CLAIMS if isinstance(claim, Question) and claim.pending):
        arms = (advance(plan, RECORDED.find) for plan in claim.plans(RECORDED.find))
        assert any(arm.missing for arm in arms), f"{claim.id} is pending no longer."
    for question in (*agenda.QUESTIONS, *agenda.PREDICTED):
        question.plans(RECORDED.find)
    assert RECORDED.used == set(FILES)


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
def test_a_reader_who_takes_the_ladders_winners_starts_the_recorded_run(name, size):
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


def test_the_ladder_has_no_winners_for_other_text_or_models():
    with pytest.raises(InputError, match="Unknown corpus on the ladder 'code'"):
        tuned("sas-p", "48x4", data="code")
    with pytest.raises(InputError, match="Unknown architecture on the ladder 'post-ln'"):
        tuned("post-ln", "48x4")


def test_the_chapters_read_the_small_scale():
    assert tuned("sas-p")["init"] == tuned("altup+sas-p")["init"] == "gpt2"
    assert tuned("altup+sas-p")["learning_rate"] == 0.006  # it has no claim of its own
    chosen = {name: value for name, value in tuned("sas-p").items() if name != "init"}
    assert tuned_recipe(96, 1, steps=800, **chosen) == Recipe(steps=800, learning_rate=0.012)
    assert {run.steps for run in recorded_runs("sas-p+tokenformer+altup")} == {800}
    assert {run.steps for run in search_runs("sas-p") + recorded_runs("pre-ln")} == {800}


def test_an_architecture_with_no_short_runs_is_answered_from_the_ladder():
    ours = recorded_runs("recycled-altup")
    assert {run.steps for run in ours + search_runs("recycled-altup")} == {1560}
    assert judge("recycled-altup", "beats") == recorded_comparison("recycled-altup-beats").verdict()
    assert judge("altup", "beats", "sameup") == recorded_comparison("altup-beats-sameup").verdict()
    assert tuned("recycled-altup")["learning_rate"] == ours[0].learning_rate / 2  # twice as wide
    with pytest.raises(InputError, match="Unknown architecture on the ladder 'sas-p\\+altup'"):
        judge("recycled-altup", "beats", "sas-p+altup")


def test_the_code_has_runs_of_its_own_and_unequal_seeds_are_cut_to_the_shared_ones():
    ours, theirs = (recorded_runs(name, data="code") for name in ("no-skip", "pre-ln"))
    assert (len(ours), len(theirs)) == (3, 5) and theirs != recorded_runs("pre-ln")
    verdict = judge("no-skip", "trails", data="code")
    assert verdict.differences[2] == ours[2].test_loss - theirs[2].test_loss


def test_differences_are_paired_by_seed_on_the_test_split():
    expected = recorded_runs("altup")[2].test_loss - recorded_runs("pre-ln")[2].test_loss
    assert judge("altup", "beats").differences[2] == expected


def test_an_architecture_without_a_record_is_named():
    with pytest.raises(InputError, match="Unknown recorded architecture 'sas\\+altup'"):
        recorded_runs("altup+sas")
