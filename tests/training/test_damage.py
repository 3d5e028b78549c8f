"""A file that was badly copied is called damaged, and nothing is deleted."""

from pathlib import Path

import pytest
import safetensors.torch
import torch
from helpers import scrambled
from own_parts import Gated

import xfkit
from xfkit import InputError, TrainingWarning
from xfkit.training import resume, train_language_model

BRIEF = {"profile": "smoke", "steps": 3, "batch_size": 2, "progress": False}


def blank_half(content):
    return content[: len(content) // 2].ljust(len(content), b"\0")


def flip_a_bit(content):
    return content[:-999] + bytes([content[-999] ^ 1]) + content[-998:]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stopped_run(tmp_path, text):
    with pytest.warns(TrainingWarning):
        train_language_model(data=text, out=tmp_path / "run", time_limit=0, **BRIEF)
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("released", "damage"), [(True, blank_half), (False, blank_half), (False, flip_a_bit)]
)
@pytest.mark.parametrize(
    ("name", "opens"), [("state.safetensors", resume), ("model.safetensors", xfkit.load)]
)
def test_a_bad_copy_of_tensors(request, unfinished_run, released, damage, name, opens):
    folder = unfinished_run() if released else request.getfixturevalue("stopped_run")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    before = contents(folder)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        opens(folder)
    assert contents(folder).items() >= before.items()


@pytest.mark.parametrize("name", ["run.json", "run-data/train.bin", "run-data/tokenizer.json"])
def test_a_bad_copy_of_a_runs_other_files(stopped_run, name):
    (stopped_run / name).write_bytes(blank_half((stopped_run / name).read_bytes()))
    before = contents(stopped_run)
    with pytest.raises(InputError, match="damaged"):
        resume(stopped_run)
    assert contents(stopped_run) == before


def test_zeros_that_are_meant_still_load_without_a_checksum(tmp_path):
    model = scrambled("pre-ln")
    model.stream.blocks[-1].requires_grad_(False)
    for parameter in model.stream.blocks[-1].parameters():
        parameter.zero_()
    xfkit.save(model, tmp_path)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "model.safetensors")
    assert torch.equal(xfkit.load(tmp_path).head.weight, model.head.weight)


def test_a_run_that_diverged_can_be_tried_again_from_its_last_save(stopped_run, text, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(TrainingWarning, match="diverged"):
        patch.setattr("xfkit.training.step.Stepper.step", lambda *_: float("nan"))
        assert resume(stopped_run).history.diverged
    assert resume(stopped_run).val_loss == train_language_model(data=text, **BRIEF).val_loss


def test_json_that_is_nested_too_deeply_is_damaged(unfinished_run):
    ((folder := unfinished_run()) / "model.json").write_text("[" * 10**5, encoding="utf-8")
    with pytest.raises(InputError, match=r"model\.json is damaged"):
        xfkit.load(folder)


def test_a_stored_checksum_and_behaviour_still_fit(register):
    register("block", "gated", Gated)
    assert xfkit.load(Path(__file__).parents[1] / "stored" / "format-1-checksum").batches_seen == 7
