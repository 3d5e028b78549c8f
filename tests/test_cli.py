import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import sentences

from xfkit import cli

SMALL = ("--profile", "smoke", "--steps", "2")
BRIEF = (*SMALL, "--scored-tokens=64", "--learning-rate=0.01", "--workers=1")


@pytest.fixture
def xfkit(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["xfkit", *arguments])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return run


def test_train_then_sample(xfkit):
    status, out, err = xfkit(
        "train", "altup+sas", *SMALL, "--data=code", "--set=k=3", "--out=m", "--json"
    )
    summary = json.loads(out)
    assert (status, err) == (0, "")
    assert (summary["architecture"], summary["data"], summary["steps"]) == ("sas+altup", "code", 2)
    assert summary["parameters"] > 2 * 3 * 2048 * 24
    assert all(summary[key] > 0 for key in ("val_loss", "bits_per_byte", "tokens_per_second"))
    for prompt in ("", "def 世界(", "x = 1; " * 40):  # the last is longer than the context
        status, out, _ = xfkit("sample", "m", "--prompt", prompt, "--seed=1")
        assert status == 0 and out.startswith(prompt) and len(out) > len(prompt) + 50


def test_resume_then_train_further(xfkit, unfinished_run, private_cache):
    folder = str(unfinished_run())
    assert "8 steps" in xfkit("resume", folder)[1]
    Path("more.txt").write_text("\n".join(sentences(99)), encoding="utf-8")
    further = "--from", folder, "--data=more.txt", "--json"
    status, out, _ = xfkit("train", "sas-p+tokenformer+altup", *SMALL, *further)
    assert status == 0 and json.loads(out)["steps"] == 2


def test_divergence_is_status_1_and_still_json(xfkit):
    status, out, err = xfkit("train", "pre-ln", *SMALL, "--learning-rate=1e30", "--json")
    assert status == 1 and "NaN" not in out and json.loads(out)["diverged"]
    assert err == "xfkit: Training diverged at step 1. Try a lower learning rate.\n"


def test_compare(xfkit, tmp_path):
    arms = "pre-ln", "altup:k=3,learning_rate=0.02"
    status, out, err = xfkit("compare", *arms, *BRIEF, "--json", "--csv=a/t.csv", "--plot=p.png")
    _, wide = json.loads(out)["arms"]
    assert status == 0 and err.startswith("About 6 run(s)")
    assert (wide["settings"]["k"], wide["learning_rate"], len(wide["interval"])) == (3, 0.02, 2)
    assert (tmp_path / "a" / "t.csv").read_bytes().count(b"\n") == 3
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    status, out, err = xfkit("compare", *arms, *BRIEF, "--seeds=1")
    assert (status, err) == (0, "No runs to make.\n") and "no interval and no verdict" in out


def test_claims(xfkit):
    entries, shown = json.loads(xfkit("claims", "--json")[1]), xfkit("claims")[1]
    assert {"id", "paper", "claim", "verdict", "seeds"} <= set(entries[0])
    assert all(f"{entry['id']}: {entry['claim']}" in shown for entry in entries)
    assert "it was timed on" in shown


def test_reproduce_a_count(xfkit):
    status, out, _ = xfkit("reproduce", "sas-parameters")
    assert status == 0 and "recorded" in out and "yours" in out


def test_bench(xfkit):
    status, out, _ = xfkit("bench", "pre-ln", "altup", "--profile=smoke", "--rounds=1", "--json")
    plain, wide = json.loads(out)["results"]
    weights = 2 * 12 * 24**2 + 2048 * 24
    assert status == 0 and plain["flops_per_token"] == 6 * weights + 12 * 2 * 24 * 32
    assert wide["flops_per_token"] - plain["flops_per_token"] == 6 * 2048 * 24  # the wider head
    assert wide["memory_bytes"] > plain["memory_bytes"] > 16 * plain["parameters"]
    assert "sas-p" in xfkit("bench", "sas-p", "--profile=smoke", "--rounds=1")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train sasp", "Did you mean 'sas-p'"),
        ("train sas+sas-p", "both blocks"),
        ("train pre-ln --width 100", "3 heads do not divide"),
        ("train pre-ln --steps 0", "steps must be"),
        ("train pre-ln --learning-rate nan", "learning_rate must be finite"),
        ("train pre-ln --data nowhere.txt", "no file or folder 'nowhere.txt'"),
        ("train pre-ln --data .", "no text to read"),
        ("train pre-ln --profile lap", "Did you mean 'laptop'"),
        ("train pre-ln --precision half", "Unknown precision"),
        ("train pre-ln --set k", "KEY=VALUE"),
        ("train pre-ln --set steps=3", "not a setting of the model"),
        ("train pre-ln --set vocab_size=99", "at least 257, not 99"),
        ("train pre-ln --context 3000000", "too little text"),
        ("train pre-ln --steps many", "Invalid value for '--steps'"),
        ("train pre-ln --stpes 3", "--steps"),
        ("train", "Missing argument"),
        ("train pre-ln --threads 100000", "threads must be at most 256"),
        (f"train pre-ln --steps {10**400}", "steps must be at most"),
        (f"train pre-ln --set logit_scale={10**400}", "logit_scale must be at most"),
        ("train pre-ln --set norm=" + "[" * 5000, "Unknown norm"),
        ("compare pre-ln sas --workers 100000", "workers must be at most 256"),
        ("sample .", "not a checkpoint"),
        ("resume .", "not a run"),
        ("compare pre-ln", "two arms or more"),
        ("compare pre-ln altup:k", "KEY=VALUE"),
        ("compare pre-ln altup:context=8", "cannot differ between arms"),
        ("compare pre-ln sas --set seeds=3", "not a setting of the model"),
        ("compare pre-ln sas --plot a.pdf", "must end in .png"),
        ("reproduce altup", "Did you mean 'altup-beats'"),
        ("bench altpu", "Did you mean 'altup'"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_status_2_and_a_line(xfkit, arguments, message):
    extra = ["--batch-size=1"] if "300000" in arguments else []
    status, out, err = xfkit(*arguments.split(), *extra)
    assert (status, out) == (2, "")
    assert message in err and len(err.splitlines()) <= 2


@pytest.mark.parametrize(
    ("error", "status", "lines"),
    [(PermissionError(13, "Denied", "x"), 2, 1), (MemoryError(), 2, 1), (KeyError("bug"), 70, 9)],
)
def test_no_failure_exits_as_if_it_had_diverged(xfkit, monkeypatch, error, status, lines):
    def fail():
        raise error

    monkeypatch.setattr("xfkit.evidence.claims", fail)
    code, _, err = xfkit("claims")
    assert (code, min(9, len(err.splitlines()))) == (status, lines)


def test_a_name_that_means_two_things_is_refused_but_the_default_is_not(xfkit, tmp_path):
    (tmp_path / "prose").mkdir()
    status, _, err = xfkit("train", "pre-ln", *SMALL, "--data=prose")
    assert status == 2 and "./prose" in err and "bundled:prose" in err
    assert json.loads(xfkit("train", "pre-ln", *SMALL, "--json")[1])["data"] == "prose"


def test_a_file_gets_utf_8_whatever_the_locale(unfinished_run):
    command = [sys.executable, "-m", "xfkit", "sample", unfinished_run(), "--prompt", "孩子们"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert out.decode().startswith("孩子们")


def test_ctrl_c_while_torch_is_loading_is_quiet(tmp_path):
    code = "import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept BaseException: pass"
    (tmp_path / "torch.py").write_text(code, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "xfkit", "bench"], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, done.stderr) == (130, b"")
