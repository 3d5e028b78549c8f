import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import record_runs
import torch

import xfkit
from xfkit import InputError, evidence, training
from xfkit.evidence.catalogue import (
    chains,
    growth_trial,
    index,
    measurements,
    papers,
    records,
    setups,
    tuning,
)
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.entrants import RATE, Entrant
from xfkit.evidence.catalogue.measurements import Measurement
from xfkit.evidence.catalogue.scoreboard import UNTESTABLE
from xfkit.evidence.catalogue.scoreboard import entries as claims
from xfkit.evidence.catalogue.table import as_table, with_conclusion
from xfkit.training import profiles

BOOK = Path(__file__).parents[2] / "book"
CPU = torch.device("cpu")
KNOWN = {claim.id: claim for claim in papers.CLAIMS}


@pytest.fixture(scope="module")
def entries():
    return evidence.claims()


def test_each_entry_says_what_the_scoreboard_needs(entries):
    json.dumps(entries, allow_nan=False)
    assert len({entry["id"] for entry in entries}) == len(entries)
    held = {entry["id"] for entry in entries if entry["verdict"] == "holds"}
    for entry in entries:
        assert entry["paper"] in papers.PAPERS
        for result in (result for result in entry["recorded"] if "differences" in result):
            differences, margin = tuple(result["differences"]), entry["margin"]
            rule = {
                "architecture": "",
                "relation": entry["relation"],
                "baseline": "",
                "margin": margin,
            }
            outcome = evidence.Verdict(differences=differences, **rule).outcome
            if [each["verdict"] for each in result.get("by_length", [])[-2:]].count(outcome) == 1:
                outcome = "inconclusive"
            assert result["verdict"] == (outcome if entry["control"] in held else UNTESTABLE)
        decisive = entry["recorded"][-2 if "by_length" in entry["recorded"][-1] else -1 :]
        verdict, *others = {result["verdict"] for result in decisive}
        assert entry["verdict"] == ("inconclusive" if others else verdict)
        assert entry["seeds"] == 0 or entry["seeds"] >= 3
        assert (BOOK / f"{entry['chapter']}.ipynb").exists()


def test_a_headline_on_the_ladder_has_every_size_length_and_budget(entries):
    (entry,) = (entry for entry in entries if entry["id"] == "sas-p-matches")
    assert [result["scale"] for result in entry["recorded"]] == ["48x4", "64x4", "80x4"]
    for result in entry["recorded"]:
        runs = evidence.recorded_comparison(entry["id"], result["scale"]).runs
        ours, theirs = (
            np.mean([[*run.short_test_loss, run.test_loss] for run in runs(name)], axis=0)
            for name in ("sas-p", "pre-ln")
        )
        by_length = [each["difference"] for each in result["by_length"]]
        assert by_length == pytest.approx(ours - theirs, abs=1e-5) and result["seeds"] == 5
        for budget in ("parameters", "flops"):  # SAS-P takes fewer of both
            assert 0 < result["difference"] - result[f"at_equal_{budget}"]["difference"] < 0.05


@pytest.mark.parametrize(("middle", "words"), [("holds", "agree"), ("does not hold", "differ")])
def test_a_table_concludes_from_the_two_largest_sizes(middle, words):
    results = [{"verdict": each, "by_length": []} for each in ("inconclusive", middle, "holds")]
    *sizes, last = with_conclusion({"recorded": results, "verdict": "the entry's", "seeds": 5})
    assert sizes == results
    assert (last["verdict"], last["in_words"]) == ("the entry's", f"the two largest {words}")


def test_a_count_that_misses_the_papers_does_not_hold(monkeypatch):
    claim = KNOWN["sas-parameters"]
    wrong = dataclasses.replace(claim, stated=claim.stated | {"sas": 140_000_000})
    monkeypatch.setattr(papers, "CLAIMS", (claim, wrong))
    assert [entry["verdict"] for entry in claims()] == ["holds", "does not hold"]


@pytest.mark.parametrize(
    ("relation", "values", "verdict"),
    [
        ("at least", [0.95, 0.96, 0.97], "holds"),
        ("at least", [0.85, 0.9, 0.99], "inconclusive"),
        ("at least", [0.5, 0.51, 0.52], "does not hold"),
        ("at most", [0.5, 0.51, 0.52], "holds"),
        ("at most", [0.95, 0.96, 0.97], "does not hold"),
    ],
)
def test_a_measurement_is_judged_against_its_bound(monkeypatch, relation, values, verdict):
    measure = lambda *_: Measurement(values=values)  # noqa: E731
    claim = dataclasses.replace(KNOWN["no-skip-collapses"], relation=relation, measure=measure)
    monkeypatch.setattr(papers, "CLAIMS", (claim,))
    assert evidence.reproduce(scale="paper")["claims"][0]["yours"]["verdict"] == verdict


@pytest.fixture
def record(monkeypatch, tmp_path):
    """Records some claims at tiny scales, by the maintainers' script."""
    tiny = {"depth": 1, "context": 8, "batch_size": 4, "steps": 40}
    smoke = dataclasses.replace(profiles.PROFILES["smoke"], **tiny)
    monkeypatch.setitem(measurements.SCALES, "small", smoke)
    for size in ("48x4", "64x4"):
        row = dataclasses.replace(profiles.PROFILES[size], **tiny)
        monkeypatch.setitem(profiles.PROFILES, size, row)
    monkeypatch.setattr(setups, "SCORED_TOKENS", 96)
    monkeypatch.setattr(tuning, "MOST_RATIOS", 1)
    monkeypatch.setattr(records.RECORDED, "folder", tmp_path / "recorded")
    monkeypatch.setattr(records.RECORDED, "used", set())
    monkeypatch.setattr(index, "write_index", lambda: None)
    monkeypatch.setenv("XFKIT_PRECISION", "float32")
    monkeypatch.setattr(sys, "argv", ["record_runs.py", "--workers=1"])

    def run(*ids, **changes):
        claims = [KNOWN[name] for name in ids]
        claims[0] = dataclasses.replace(claims[0], pending=False, **changes)
        monkeypatch.setattr(papers, "CLAIMS", claims)
        record_runs.main()
        return tmp_path / "recorded"

    return run


@pytest.fixture
def tiny_record(record):
    versus = Versus(Entrant("sas", {"architecture": "sas"}, (RATE,)))
    how = {"contrast": versus, "seeds": 2, "scales": ("48x4", "64x4"), "control": None}
    return record("sas-matches", "sas-parameters", **how)


def test_a_claim_whose_control_has_not_held_is_not_testable(monkeypatch):
    control = dataclasses.replace(KNOWN["width-helps"], passes=lambda *_: False)
    monkeypatch.setattr(papers, "CLAIMS", (KNOWN["altup-beats-summed"], control))
    assert [entry["verdict"] for entry in claims()] == ["not testable here", "does not hold"]


@pytest.fixture
def tiny_growth(record, private_cache, monkeypatch):
    """Growth against training on, for a few steps, with a search of the stages' rate alone."""
    monkeypatch.setattr(chains, "STAGE_CHOICES", (RATE,))
    base = Entrant("", {"architecture": "tokenformer", "width": 8, "tokens": 2, "steps": 3})
    stages = ({"tokens": 3, "steps": 2}, {"tokens": 5, "steps": 2})
    grown = chains.Chain("grown", base, stages, {"init": "random keys"})
    trained_on = dataclasses.replace(grown, name="on", how={"init": growth_trial.UNCHANGED})
    record("growth-beats-training-on", contrast=Versus(grown, trained_on), seeds=2, control=None)


def test_a_chain_carries_each_seeds_weights_and_batches_on(tiny_growth):
    stages = claims()[0]["recorded"][0]["arms"][1]["stages"]
    task, done = xfkit.data.Facts(), 0
    model = xfkit.build("tokenformer", seed=2, **stages[0]["settings"])
    for stage in stages:
        if done:
            factor = stage["settings"]["tokens"] / model.settings["tokens"]
            model = xfkit.grow(model, factor, keys="random", seed=2 + done)
        how = {"seed": 2, "skip": done, "curve_tokens": 8, "progress": False}
        done += training.train(model, task, **stage["recipe"], **how).steps
        loss = training.evaluate(model, task, tokens=96)
        assert loss == pytest.approx(stage["val_losses"][1], abs=1e-4)
        assert stage["parameters"] == training.count_parameters(model)
    assert done == 7


def test_a_question_is_reproduced_with_a_search_of_the_readers_own(tiny_growth, store):
    quote = evidence.reproduce(dry_run=True)["cost"]
    assert quote["runs"] == claims()[0]["recorded"][0]["runs"] == 16 and not store.exists()
    for search, folder in ((True, store), (False, Path("other"))):
        (entry,) = evidence.reproduce(search=search, store=folder, workers=1)["claims"]
        assert entry["yours"]["differences"] == entry["recorded"][0]["differences"]
        assert len(list(folder.glob("*.json"))) == (16 if search else 10)
    with pytest.raises(InputError, match="has no scale medium"):
        evidence.reproduce(entry["id"], scale="medium")


def test_a_size_of_the_ladder_is_reproduced_by_itself():
    def cost(**options):
        return evidence.reproduce("sas-p-matches", search=False, dry_run=True, **options)["cost"]

    smallest, middle = cost(), cost(scale="64x4")
    assert smallest["runs"] == middle["runs"] == 10 and middle["flops"] > 2 * smallest["flops"]
    assert cost(scale="112x4")["runs"] == 6


def test_a_classifier_is_judged_by_its_error(entries):
    (entry,) = (entry for entry in entries if entry["id"] == "sas-p-matches-encoder")
    theirs, ours = (arm["test_error"] for arm in entry["recorded"][0]["arms"])
    assert entry["recorded"][0]["difference"] == pytest.approx(ours - theirs, abs=1e-4)


def pretend_to_take(seconds, monkeypatch):
    def turns(jobs, rounds, _):
        for job in jobs:
            job()
        return [[each] * rounds for each in seconds]

    monkeypatch.setattr(measurements, "timed_turns", turns)


def test_a_long_contexts_time_leaves_out_that_of_the_weights(record, monkeypatch):
    pretend_to_take([3.0, 1.0, 7.0, 4.0], monkeypatch)
    record("growth-keeps-attention-time")
    assert claims()[0]["recorded"][0]["values"] == [0.5] * 5


def test_a_measurement_is_recorded_once_and_can_be_repeated(record):
    (path,) = record("no-skip-collapses", scales=("small",)).iterdir()
    made = path.stat().st_mtime_ns
    record_runs.main()
    (entry,) = evidence.reproduce()["claims"]
    assert entry["yours"] == entry["recorded"][0] and path.stat().st_mtime_ns == made


def test_speed_is_the_baselines_time_over_the_arms(record, monkeypatch):
    pretend_to_take([1.2, 1.0], monkeypatch)
    for name in ("sas-p-trains-faster", "sas-p-infers-faster"):
        record(name, scales=("small",))
        assert claims()[0]["recorded"][0]["in_words"] == "+20.0% (+20.0% to +20.0%)"


def test_reproduce_repeats_the_record_in_the_readers_own_folder(tiny_record, store, capsys):
    before = sorted(tiny_record.iterdir())
    capsys.readouterr()
    quote = evidence.reproduce(dry_run=True)
    assert quote["cost"]["runs"] == 7 and not store.exists()  # three rates, and two seeds of each
    assert capsys.readouterr().err.startswith("About 7 run(s) to make")

    trained, counted = evidence.reproduce(workers=1)["claims"]
    assert trained["yours"]["differences"] == trained["recorded"][0]["differences"]
    assert counted["yours"] == counted["recorded"][0]
    assert evidence.reproduce(dry_run=True)["cost"]["runs"] == 0
    assert evidence.reproduce(search=False, store="other")["cost"]["runs"] == 4

    (larger,) = evidence.reproduce(scale="64x4", workers=1)["claims"]
    assert larger["yours"]["differences"] == larger["recorded"][1]["differences"]
    assert "recorded, 48x4" in as_table([larger]) and "yours, 64x4" in as_table([larger])
    assert sorted(tiny_record.iterdir()) == before


def test_recording_again_replaces_only_what_is_stale(tiny_record):
    before = {path: path.stat().st_mtime_ns for path in tiny_record.iterdir()}
    stale = next(tiny_record.glob("sas-*"))
    content = json.loads(stale.read_bytes()) | {"fingerprint": [1] * 6}
    stale.with_stem(stale.stem[:-4] + "0000").write_bytes(json.dumps(content).encode())
    stale.unlink()
    (tiny_record / "unused-0-0.json").touch()
    record_runs.main()
    after = {path: path.stat().st_mtime_ns for path in tiny_record.iterdir()}
    assert set(after) == set(before) and [p for p in after if after[p] != before[p]] == [stale]


@pytest.mark.parametrize(
    ("ids", "options", "told"),
    [
        (["sas-p"], {}, "Did you mean 'sas-p-matches'"),
        ([], {"scale": "huge"}, "Unknown scale"),
        (
            ["sas-p-matches"],
            {"scale": "medium"},
            "no scale medium. Use small, 48x4, 64x4, 80x4, 112x4.",
        ),
        (["sas-matches"], {"scale": "112x4"}, "no scale 112x4. Use small, 48x4, 64x4, 80x4."),
        (["no-skip-collapses"], {"scale": "64x4"}, "no scale 64x4. Use small, medium"),
        (["no-skip-trails"], {"scale": "paper"}, "no scale paper. Use small, 48x4."),
    ],
)
def test_a_mistake_is_named(ids, options, told):
    with pytest.raises(InputError, match=told):
        evidence.reproduce(*ids, **options)


def test_equal_latency_is_timed_once_and_again_by_the_reader(record, monkeypatch):
    pretend_to_take(seconds := [1, 2, 16], monkeypatch)  # Pre-LN, AltUp, and the wider Pre-LN
    versus = Versus(Entrant("altup", {"architecture": "altup"}), read_at="latency")
    record("altup-is-faster", contrast=versus, scales=("48x4",), seeds=2, control=None)
    runs = evidence.recorded_comparison("altup-is-faster").runs
    usual, wider, ours = (runs(name)[1].test_loss for name in ("pre-ln", "wider pre-ln", "altup"))
    seconds[1] = 4
    (entry,) = evidence.reproduce(workers=1)["claims"]
    for result, share in ((entry["recorded"][0], 0.25), (entry["yours"], 0.5)):
        dense = usual + share * (wider - usual)
        assert result["differences"][1] == pytest.approx(ours - dense, abs=1e-5)
    arms = [(arm["width"], arm["latency"]) for arm in entry["yours"]["arms"]]
    assert arms == [(48, 1), (48, 4), (64, 16)] and "yours, 48x4" in as_table([entry])


def test_an_encoder_decoders_forward_pass_is_timed_with_both_its_texts():
    sizes = {"network": "encoder-decoder", "width": 12, "depth": 1, "context": 8}
    setting = measurements.Workload(sizes, rows=2, rounds=1)
    found = KNOWN["recycled-altup-no-slower"].measure("recycled-altup", setting, CPU)
    assert len(found.values) == 5 and found.flop_ratio <= 1
