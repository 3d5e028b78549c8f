import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import INSTANT
from stored_trials import trial_of
from torch import nn

import xfkit
from xfkit import Arm, InputError
from xfkit.evidence.experiments.running import Worker
from xfkit.evidence.experiments.store import Store

STORED = Path(__file__).parents[1] / "stored" / "trial-1"


@pytest.fixture
def made(monkeypatch):
    """Compares, and returns the names of the runs that had to be made for it."""
    names, run = [], Worker.run

    def noting(worker, trial, code):
        names.append(trial.architecture)
        return run(worker, trial, code)

    def compare(*arms, **options):
        names.clear()
        xfkit.compare(*arms, **INSTANT | {"learning_rate": 0.01, "seeds": 1} | options)
        return sorted(names)

    monkeypatch.setattr(Worker, "run", noting)
    return compare


def factory(activation):
    def mine(vocab_size):
        return nn.Sequential(nn.Embedding(vocab_size, 8), activation(), nn.Linear(8, vocab_size))

    return mine


def test_a_store_follows_the_files_that_others_add_and_delete(store):
    ours, theirs = Store(store), Store(store)
    assert ours.find_measurement("x") is None
    theirs.keep_measurement("x", {"value": 1})
    assert ours.find_measurement("x") == {"value": 1}
    (store / "measurement-x.json").unlink()
    assert ours.find_measurement("x") is None


def test_comparisons_share_runs(made):
    assert made("pre-ln", "sas") == ["pre-ln", "sas"]
    assert made("altup", "Pre-LN+linear") == ["altup"]
    assert made("pre-ln", "sas", seeds=2) == ["pre-ln", "sas"]
    assert made("pre-ln", "sas", seeds=2, margin=1) == []


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 4},
        {"batch_size": 2},
        {"context": 4},
        {"learning_rate": 0.0101},
        {"data": "code"},
        {"init": "gpt2"},
        {"activation": "relu"},
        {"precision": "bfloat16"},
        {"scored_tokens": 32},
    ],
    ids=str,
)
def test_whatever_determines_a_run_is_in_its_name(made, change):
    made("pre-ln", "sas")
    assert made("pre-ln", "sas", **change) == ["pre-ln", "sas"]


def test_a_factory_is_stored_under_its_code_or_its_version(made):
    assert made("pre-ln", factory(nn.ReLU)) == ["mine", "pre-ln"]
    assert made("pre-ln", factory(nn.ReLU)) == []
    assert made("pre-ln", factory(lambda: nn.Hardtanh(-50, 50))) == ["mine"]
    assert made("pre-ln", factory(lambda: nn.Hardtanh(-60, 60))) == ["mine"]  # no step shows that
    assert made("pre-ln", Arm(factory(nn.ReLU), version=1)) == ["mine"]
    assert made("pre-ln", Arm(factory(nn.ReLU), version=1)) == []
    assert made("pre-ln", Arm(factory(nn.ReLU), version=2)) == ["mine"]


def test_an_edit_under_the_old_version_is_noticed_and_both_are_kept(made):
    for activation, needed in ((nn.ReLU, ["mine"]), (nn.GELU, ["mine"]), (nn.ReLU, [])):
        assert made(*[Arm(factory(activation), version=1)] * 2) == 2 * needed


def test_an_edit_is_timed_again(made, store):
    for activation in (nn.ReLU, nn.GELU, nn.ReLU):
        made("pre-ln", Arm(factory(activation), version=1), equal="time")
    assert len(list(store.glob("pace-*"))) == 2


def test_a_factory_resumes_whatever_it_is_given_or_draws_from(made):
    def mine(vocab_size, finish):
        model = factory(nn.ReLU)(vocab_size)
        model[0].register_forward_hook(lambda *seen: finish(seen[2]) * random.random())
        nn.init.normal_(model[2].weight, std=np.random.rand())
        return model

    arms = [Arm(mine, version=1, finish=lambda x: x) for _ in range(2)]  # at two addresses
    assert [made("pre-ln", arm) for arm in arms] == [["mine", "pre-ln"], []]


def test_a_stored_result_is_the_fresh_one():
    first, second = (xfkit.compare("pre-ln", "sas", seeds=2, **INSTANT) for _ in range(2))
    assert first.summary() == second.summary()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_still_counts(made, store, encoding):
    made("pre-ln", "sas")
    for path in store.glob("*.json"):
        path.write_bytes(path.read_bytes().decode().replace("\n", "\r\n").encode(encoding))
    (store / f"._{path.name}").write_bytes(b"\0\5\x16\7")  # as macOS adds
    assert made("pre-ln", "sas") == []


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("}\n", "", r"is damaged \(.*\). Delete it"),
        ('"test_loss"', '"loss"', "is damaged. Delete it"),
        ('"format_version": 2', '"format_version": 3', "newer xfkit"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left(made, store, old, new, told):
    made("pre-ln", "sas")
    (path,) = store.glob("sas-*")
    path.write_bytes(content := path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(InputError, match=f"{path.name}.*{told}"):
        made("pre-ln", "sas")
    assert path.read_bytes() == content


def test_a_store_of_format_1_is_read_whole(made, store):
    """Never remake these files: readers have their like."""
    shutil.copytree(STORED, store)
    assert made("pre-ln", "sas-p", equal="steps", recipe="plain") == []
    runs = [json.loads(path.read_bytes()) for path in sorted(store.glob("[ps][ra][es]*.json"))]
    trials = [trial_of(run["trial"]) for run in runs]
    added = dict.fromkeys(("val_error", "test_error", "blind_loss"))
    added |= {"embedding_factor": 1, "short_steps": [], "short_test_loss": []}
    records = [run["record"] | added for run in runs]
    assert [vars(Store(store).find(trial)) for trial in trials] == records
    (pace,) = (json.loads(path.read_bytes()) for path in store.glob("pace-*"))
    timed = [trial_of(run["trial"] | {"seed": 0}) for run in runs]
    found = Store(store).find_pace(timed, pace["machine"], [run["fingerprint"] for run in runs])
    assert found == pace["seconds"]


def test_auto_is_filed_as_the_precision_that_it_meant(made, monkeypatch):
    for meaning, needed in (("float32", 2), ("bfloat16", 2), ("float32", 0)):
        monkeypatch.setenv("XFKIT_PRECISION", meaning)
        assert len(made("pre-ln", "sas", precision="auto")) == needed
    assert made("pre-ln", "sas", precision="bfloat16") == []


def test_a_run_that_was_filed_as_auto_is_reused_only_in_its_own_precision(made, store):
    shutil.copytree(STORED.with_name("trial-1-auto"), store)
    assert made("pre-ln", "sas-p", precision="bfloat16", recipe="plain") == []
    assert made("pre-ln", "sas-p", precision="float32", recipe="plain") == ["pre-ln", "sas-p"]


def test_a_store_of_format_2_is_read_whole(made, store):
    shutil.copytree(STORED.with_name("trial-2"), store)
    assert made("pre-ln", "sas-p", steps=10) == []
    for run in (json.loads(path.read_bytes()) for path in store.glob("*.json")):
        assert vars(Store(store).find(trial_of(run["trial"]))) == run["record"]
