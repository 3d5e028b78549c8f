"""However a run is stopped, the same call ends where an unbroken run would."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import close, sentences

import xfkit
from xfkit import InputError
from xfkit.data import NextToken
from xfkit.training import TUNED, evaluate, resume, train_language_model
from xfkit.training.recipe import Recipe
from xfkit.training.run_folder import read_run

NAME = "sas-p+tokenformer+altup"


class Killed(BaseException):
    pass


def run(text, name=NAME, **options):
    defaults = {"profile": "smoke", "steps": 3, "batch_size": 2, "context": 8, "progress": False}
    if "start" in options:
        del defaults["context"]
    return train_language_model(name, data=text, **defaults | options)


def test_a_run_that_is_always_out_of_time_still_gets_there(tmp_path, text):
    with pytest.warns(xfkit.TrainingWarning, match="time limit"):
        attempts = [run(text, out=tmp_path / "run", time_limit=0) for _ in range(3)]
    assert [attempt.history.interrupted for attempt in attempts] == [True, True, False]
    assert attempts[-1].val_loss == run(text).val_loss


def die_at_rename(monkeypatch, fatal):
    """Every file reaches its place by a rename, so these are all the states a death can leave."""
    replace, count = Path.replace, iter(range(999))

    def mortal(path, target):
        if next(count) == fatal:
            raise Killed
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", mortal)


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_death_at_any_write_changes_nothing(tmp_path, monkeypatch, precision, private_cache):
    (text := tmp_path / "text.txt").write_bytes("\n".join(sentences(40)).encode())
    options = {"steps": 2, "save_every": 0, "precision": precision, "depth": 1}
    expected = run(text, **options)
    for fatal in range(17):  # the plan, three saves of four files, and four files at the end
        with monkeypatch.context() as patch, pytest.raises(Killed):
            die_at_rename(patch, fatal)
            run(text, out=tmp_path / str(fatal), **options)
        again = run(text, out=tmp_path / str(fatal), **options)
        assert again.history.train_loss == expected.history.train_loss
        close(xfkit.load(tmp_path / str(fatal)).state_dict(), expected.model.state_dict(), 0)


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.slow
def test_a_real_process_survives_ctrl_c_and_kill(text, tmp_path):
    out = tmp_path / "run"
    command = [sys.executable, "-m", "xfkit", "train", NAME, "--data", text, "--out", out]
    command += ["--profile", "smoke", "--steps", "150", "--batch-size", "2", "--context", "8"]
    state = out / "state.safetensors"
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        with subprocess.Popen([*command, "--save-every", "0"], stderr=subprocess.PIPE) as process:
            saves = set()
            while len(saves) < 5:
                assert process.poll() is None, process.stderr.read()
                saves.add(state.exists() and state.stat().st_mtime_ns)
                time.sleep(0.002)
            if stop == signal.SIGKILL:
                process.send_signal(signal.SIGSTOP)
                with pytest.raises(InputError, match="Another process is training"):
                    run(text, steps=150, out=out)
            process.send_signal(stop)
            assert process.wait() == status
    assert run(text, steps=150, out=out).val_loss == run(text, steps=150).val_loss


def test_a_run_resumes_from_its_folder_alone(text, tmp_path, monkeypatch, private_cache):
    expected = run(text).val_loss
    with monkeypatch.context() as patch, pytest.raises(Killed):
        die_at_rename(patch, 10)
        run(text, out=tmp_path / "run", save_every=0)
    moved = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    text.unlink()
    shutil.rmtree(private_cache)
    assert resume(moved, device="cpu", progress=False).val_loss == expected
    assert not {"run-data", "state.safetensors"} & set(os.listdir(moved))


def test_an_ended_run_is_reported_not_repeated(text, tmp_path):
    first = run(text, out=tmp_path / "run").summary()
    assert run(text, out=tmp_path / "run").summary() == first  # its seconds too
    with pytest.raises(InputError, match="has ended"):
        resume(tmp_path / "run")


@pytest.mark.parametrize("change", [{"seed": 1}, {"steps": 4}, {"width": 12}, {"k": 3}, {}])
def test_a_different_run_is_never_overwritten(text, tmp_path, change):
    run(text, out=(out := tmp_path / "run"))
    before = {file.name: file.read_bytes() for file in out.iterdir()}
    if not change:
        text.write_bytes(text.read_bytes() + b" And more.")
    with pytest.raises(InputError, match=f"different run: its {next(iter(change), 'text')} is"):
        run(text, out=out, **change)
    assert {file.name: file.read_bytes() for file in out.iterdir()} == before


def test_a_saved_model_is_never_overwritten(text, tmp_path):
    xfkit.save(xfkit.build(depth=1), tmp_path / "mine")
    with pytest.raises(InputError, match="already holds a model"):
        run(text, out=tmp_path / "mine")


def test_a_truncated_state_is_named_and_the_model_still_opens(unfinished_run):
    os.truncate((folder := unfinished_run()) / "state.safetensors", 5000)
    with pytest.raises(InputError, match=r"state\.safetensors is missing or damaged"):
        resume(folder, device="cpu")
    assert xfkit.load(folder).recipe.architecture == NAME


def test_a_diverged_run_keeps_its_last_good_checkpoint(text, tmp_path):
    with pytest.warns(xfkit.TrainingWarning, match="diverged"):
        summary = run(text, learning_rate=1e30, out=tmp_path / "run", save_every=0).summary()
    assert summary["diverged"] and summary["val_loss"] is None
    assert read_run(tmp_path / "run")["history"]["diverged"]
    assert xfkit.load(tmp_path / "run").head.weight.abs().max() < 1


def test_continued_training_keeps_the_tokenizer_and_starts_from_the_weights(text, tmp_path):
    first = run(text, steps=20)
    xfkit.save(xfkit.grow(first.model), tmp_path / "grown")
    (other := tmp_path / "other.txt").write_bytes(text.read_bytes().upper())
    for start in (tmp_path / "grown", first.model):
        same = run(text, start=start, out=tmp_path / type(start).__name__)
        assert same.history.val_loss[0] == pytest.approx(first.history.val_loss[-1], abs=2e-3)
        assert run(other, start=start).model.tokenizer.pieces == first.model.tokenizer.pieces
    with pytest.raises(InputError, match="Give its own name"):
        run(text, "pre-ln", start=first.model)
    with pytest.raises(InputError, match="keeps its own width"):
        run(text, start=first.model, width=48)


@pytest.mark.filterwarnings("ignore:Cut short")
def test_what_was_frozen_is_still_frozen_on_resuming(text, tmp_path):
    grown = xfkit.grow(run(text).model, freeze=True)
    grown.embedding.requires_grad_(False)
    run(text, start=grown, out=tmp_path / "run", time_limit=0)
    resumed = resume(tmp_path / "run", progress=False).model
    assert resumed.embedding.weight.equal(grown.embedding.weight)
    close(resumed.state_dict(), run(text, start=grown).model.state_dict(), 0)


def test_many_passes_over_the_text_bring_a_warning(tmp_path, private_cache):
    (text := tmp_path / "text.txt").write_bytes("\n".join(sentences(20)).encode())
    with pytest.warns(xfkit.TrainingWarning, match="memorise"):
        run(text, batch_size=64)


def test_a_trained_model_can_go_on_with_shorter_windows_but_not_longer():
    how = {"profile": "smoke", "steps": 2, "progress": False}
    first = train_language_model(**how).model
    shorter = train_language_model(start=first, context=8, **how)
    assert (shorter.task.context, shorter.model.config.context) == (8, 32)
    with pytest.raises(InputError, match="at most 32"):
        train_language_model(start=first, context=33, **how)


def test_a_run_that_is_cut_short_says_so_and_is_scored_like_any_other():
    with pytest.warns(xfkit.TrainingWarning, match="time limit after step 1 of 3"):
        short = run("bundled:code", "pre-ln", time_limit=0, context=32, depth=1)
    summary = short.summary()
    assert (summary["steps"], summary["planned_steps"], summary["interrupted"]) == (1, 3, True)
    assert short.val_loss == evaluate(short.model, short.task)


@pytest.mark.filterwarnings("ignore:Cut short")
def test_further_training_never_meets_a_batch_again(text, tmp_path, monkeypatch, unfinished_run):
    steps, batch = [], NextToken.batch
    monkeypatch.setattr(NextToken, "batch", lambda t, s, n: steps.append(n) or batch(t, s, n))

    def met(call, *arguments, **options):
        steps.clear()
        model = call(*arguments, **options).model
        return model, sorted(set(steps) - {1})  # the first is also used to count FLOPs

    run(text, "tokenformer", out=tmp_path / "first")
    second, seen = met(run, text, "tokenformer", start=tmp_path / "first")
    assert seen == [4, 5, 6]
    xfkit.save(xfkit.add_altup(xfkit.grow(second)), tmp_path / "grown")
    how = {"start": tmp_path / "grown", "out": tmp_path / "third", "time_limit": 0}
    assert met(run, text, "tokenformer+altup", **how)[1] == [7]
    assert met(resume, tmp_path / "third")[1] == [8, 9]
    assert min(met(run, text, start=unfinished_run())[1]) > 8  # format 1 need not say how many


@pytest.mark.filterwarnings("ignore:Cut short")
def test_a_run_that_was_begun_on_old_batches_ends_on_them(text, tmp_path):
    (start := run(text).model).batches_seen = 0
    expected = run(text, start=start).val_loss
    run(text, start=start, out=tmp_path / "run", time_limit=0)
    start.batches_seen = 3
    assert run(text, start=start, out=tmp_path / "run").val_loss == expected


def test_the_command_that_began_a_format_1_run_still_ends_it(tmp_path, private_cache):
    """Its tokenizer and its splits are not those that this text would be given today."""
    out = shutil.copytree(Path(__file__).parents[1] / "stored/format-1-repeats", tmp_path / "run")
    (text := tmp_path / "text.txt").write_bytes("\n".join(sentences(60) * 2).encode())
    how = {"width": 6, "depth": 1, "precision": "float32", "out": out}
    with pytest.raises(InputError, match="different run"):
        run(text, "pre-ln", vocab_size=270, **how)
    assert run(text, "pre-ln", **how).val_loss == pytest.approx(5.81227, abs=1e-4)


def test_a_run_of_format_2_ends_under_its_own_recipe(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "stored/format-2", tmp_path / "run")
    ended = resume(out, device="cpu", precision="float32", progress=False)
    assert ended.val_loss == pytest.approx(5.61870, abs=1e-4)


@pytest.mark.filterwarnings("ignore:Cut short")
def test_a_format_1_run_at_the_default_sizes_keeps_them(tmp_path, monkeypatch):
    """As 0.1.0 left it, with a plan that has only that version's keys."""
    monkeypatch.setattr("xfkit.training.language.SCORED_TOKENS", 64)  # no loss is looked at
    how = {"depth": 1, "out": tmp_path / "run", "time_limit": 0, "progress": False}
    plain = {name: getattr(Recipe, name) for name in TUNED} | {"learning_rate": 0.006}
    train_language_model(profile="laptop", **plain, **how)
    file = tmp_path / "run" / "run.json"
    file.write_bytes(file.read_bytes().replace(b'"format_version": 2', b'"format_version": 1'))
    for steps in (2, 3):
        again = train_language_model(**how)
        assert (again.history.steps, again.planned_steps, again.model.config.width) == (
            steps,
            800,
            96,
        )
