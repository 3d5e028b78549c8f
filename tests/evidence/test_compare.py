import csv
import functools
import json
import random
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import INSTANT, sentences
from torch import nn

import xfkit
from xfkit import Arm, InputError, data, training
from xfkit.evidence.experiments import sweeps
from xfkit.evidence.experiments.trivial import frequency_loss
from xfkit.training import TUNED

UNTUNED = INSTANT | {"learning_rate": 0.01}


def compare(*arms, **options):
    return xfkit.compare(*arms, **UNTUNED | options)


def column(report, key):
    return [arm[key] for arm in report.summary()["arms"]]


def bigram(vocab_size, width, layers=1):
    middle = (nn.Linear(width, width) for _ in range(layers))
    return nn.Sequential(nn.Embedding(vocab_size, width), *middle, nn.Linear(width, vocab_size))


def unlucky(vocab_size, width):
    """Diverges on seed 2 alone."""
    model = bigram(vocab_size, width)
    if np.random.get_state()[1][0] == 2:  # which begins with its seed
        nn.init.constant_(model[1].weight, torch.inf)
    return model


def test_each_arm_is_tuned_on_its_own_seed_and_split():
    report = xfkit.compare("pre-ln", bigram, seeds=2, **INSTANT)
    assert {run.init for run in report.search("pre-ln")} == {"scaled", "gpt2"}
    for name in report.names:
        best = min(report.search(name), key=lambda run: run.val_loss)
        assert all(run.seed == 0 and run.test_loss is None for run in report.search(name))
        used = [(run.seed, run.learning_rate, run.init) for run in report.runs(name)]
        assert used == [(seed, best.learning_rate, best.init) for seed in (1, 2)]
    assert "bigram was tuned from one start" in repr(report)


def test_as_encoders_all_arms_learn_masked_tokens():
    report = compare("pre-ln", bigram, network="encoder", seeds=1)
    model = xfkit.build(network="encoder", seed=1, width=24, depth=1, context=8)
    task = data.MaskedTokens(data.load_corpus(), context=8, batch_size=4)
    training.train(model, task, steps=3, learning_rate=0.01, seed=1, precision="float32", **TUNED)
    expected = training.evaluate(model, task, "test", tokens=64, precision="float32")
    assert report.runs("pre-ln")[0].test_loss == round(expected, 5)
    assert report.summary()["arms"][1]["settings"]["network"] == "encoder"
    with pytest.raises(InputError, match="network cannot differ"):
        Arm("sas", network="encoder")


def test_a_run_is_the_one_that_train_makes():
    model = xfkit.build("sas-p", seed=2, width=24, depth=1, context=8)
    task = data.NextToken(data.load_corpus(), context=8, batch_size=4)
    how = {"precision": "float32"}
    training.train(model, task, steps=3, learning_rate=0.01, seed=2, curve_tokens=8, **how, **TUNED)
    run = compare("pre-ln", "sas-p", seeds=2).runs("sas-p")[1]
    for split, loss in (("validation", run.val_loss), ("test", run.test_loss)):
        assert loss == round(training.evaluate(model, task, split, tokens=64, **how), 5)


def test_a_factory_of_the_baseline_differs_from_it_by_nothing():
    def again(**sizes):
        return xfkit.build("pre-ln", **sizes)

    report = compare("pre-ln", again, equal="flops")
    assert report.verdict().differences == (0, 0, 0) and len(set(column(report, "flops"))) == 1


def test_equal_parameters_resizes_the_rivals():
    rivals = "altup", Arm(bigram, layers=40)
    report = compare("pre-ln", *rivals, equal="parameters", width=48, heads=1, seeds=1)
    baseline, *others = (report.runs(name)[0].parameters for name in report.names)
    assert others == pytest.approx([baseline] * 2, rel=0.02)
    assert [settings["width"] for settings in column(report, "settings")] == [48, 26, 39]


def test_equal_flops_gives_a_dearer_arm_fewer_steps():
    report = compare("pre-ln", Arm("altup", k=3), equal="flops", steps=60, seeds=1)
    assert [report.runs(name)[0].steps for name in report.names] == [60, 22]
    ours, theirs = column(report, "flops")
    assert ours == pytest.approx(theirs, rel=0.02)


def test_equal_time_follows_the_clock_and_keeps_its_first_timing(monkeypatch):
    for times in ([0.02, 0.01], [0.02, 0.04]):
        monkeypatch.setattr(sweeps, "interleaved", lambda jobs, *_, times=times: times[: len(jobs)])
        assert column(compare("pre-ln", "sas", equal="time", seeds=1), "steps") == [3, 6]


def test_a_setting_goes_to_the_arms_that_have_it():
    report = compare("pre-ln", "altup", bigram, k=3, mlp_ratio=2, layers=2, seeds=1)
    sizes = {"width": 24, "depth": 1, "mlp_ratio": 2}
    expected = xfkit.evidence.cost("altup", k=3, **sizes).parameters
    assert column(report, "parameters")[1:] == [expected, 2048 * 49 + 2 * 24 * 25]


def test_a_given_start_reaches_a_factory_that_takes_anything():
    report = compare("pre-ln", lambda **settings: xfkit.build(**settings), init="gpt2")
    assert report.verdict().differences == (0, 0, 0)


def test_a_partials_own_sizes_stand():
    report = compare("pre-ln", functools.partial(bigram, width=5, layers=0), seeds=1)
    assert report.names[1] == "bigram (width=5)" and column(report, "parameters")[1] == 2048 * 11


def test_a_factory_that_rounds_its_width_is_still_resized():
    def rounded(vocab_size, width):
        return bigram(vocab_size, width // 16 * 8)

    assert column(compare(bigram, rounded, equal="parameters", seeds=1), "width") == [24, 48]


def test_a_factory_that_ignores_the_seed_is_pointed_out():
    with pytest.warns(xfkit.TrainingWarning, match="same weights for every seed"):
        compare("pre-ln", lambda **sizes: xfkit.build(seed=0, **sizes), seeds=1)


def test_one_seed_gives_no_interval_and_no_verdict():
    report = compare("pre-ln", "sas-p", seeds=1)
    assert column(report, "interval") == column(report, "verdict") == [None, None]
    for shown in (repr(report), report._repr_html_()):
        assert "One seed gives no interval and no verdict" in shown


def test_a_diverged_seed_is_counted_and_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("xfkit.comparing.frequency_loss", lambda *_: 99)
    report = compare(bigram, unlucky, seeds=4, margin=10)
    assert [run.diverged for run in report.runs("unlucky")] == [False, True, False, False]
    assert column(report, "diverged") == [0, 1] and column(report, "matches")[1] == "inconclusive"
    assert "1 of 4" in repr(report) and "diverged on seed 2" in report._repr_html_()
    report.to_csv(tmp_path / "table.csv")
    report.to_json(tmp_path / "all.json")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.DictReader(file))[1]["test_loss_2"] == "diverged"
    strict = json.loads((tmp_path / "all.json").read_bytes(), parse_constant=pytest.fail)
    assert strict["arms"][1]["runs"][1]["test_loss"] is None and strict["format_version"] == 1


def test_it_survives_every_run_diverging():
    report = compare("pre-ln", "sas-p", learning_rate=1e30)
    assert column(report, "diverged") == [3, 3] and column(report, "verdict")[1] == "inconclusive"
    json.dumps(report.summary(), allow_nan=False)
    assert "3 of 3" in report._repr_html_()


def test_names_stay_text(tmp_path, store):
    names = "=1+1", r"<b>$\oops$</b>", "../é,"
    report = compare(*(Arm(bigram, name, version=1) for name in names), seeds=2)
    assert "<b>" not in report._repr_html_() and len(list(store.glob("*.json"))) == 6
    report.to_csv(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", *names[1:]]


def test_on_your_own_text_an_overfitted_baseline_is_called_out(tmp_path, private_cache):
    (tmp_path / "notes.txt").write_text("\n\n".join(sentences(60)), encoding="utf-8")
    longer = {"steps": 150, "batch_size": 32, "context": 16, "scored_tokens": 4096}
    with pytest.warns(xfkit.TrainingWarning, match="may memorise"):
        report = compare("pre-ln", bigram, data="notes.txt", seeds=2, **longer)
    assert column(report, "verdict")[1] == "inconclusive" and "pre-ln overfitted" in repr(report)


def test_your_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    compare("pre-ln", bigram, seeds=1)
    assert torch.equal(before, torch.get_rng_state())


class Elsewhere(nn.Embedding):
    def forward(self, ids):
        return super().forward(ids) + torch.zeros(1, device="meta")


SHARED = bigram(2048, 4)


@pytest.mark.parametrize(
    ("arm", "options", "told"),
    [
        ("sas-q", {}, "Did you mean 'sas-p'"),
        (SHARED, {}, "cannot be a Sequential"),
        (lambda: SHARED, {}, "same weights on every call"),
        (lambda: "model", {}, "must return an nn.Module, not str"),
        (lambda: nn.Identity(), {}, "no parameters"),
        (lambda: nn.Embedding(2048, 7), {}, r"into \(2, 8, 2048\) logits, but it gave \(2, 8, 7\)"),
        (lambda hidden: None, {}, "needs the argument hidden"),
        (lambda: bigram(2048, 4), {"equal": "parameters"}, "a `width` argument"),
        (lambda: nn.Embedding(2048, 2048), {"equal": "flops"}, "no matrix products"),
        (Arm("sas", "pre-ln"), {}, "Two different arms are called pre-ln"),
        (Arm("sas", k=2), {}, "k is an option of altup"),
        (Arm(bigram, dept=2), {}, "no argument named dept"),
        ("sas", {"widht": 4}, "Did you mean 'width'"),
        ("sas", {"width": "wide"}, "width must be a whole number"),
        ("sas", {"width": 25}, "do not divide"),
        ("sas", {"width": 3 * 10**5}, "GiB"),
        ("sas", {"init": "tiny"}, "Unknown init"),
        ("sas", {"equal": "money"}, "Unknown budget"),
        (lambda: Elsewhere(2048, 4), {}, "device=ids.device"),
        (Arm("sas", width=48), {"equal": "parameters"}, "width is chosen for it"),
        ("sas", {"seed": 2}, "Did you mean `seeds`"),
        ("sas", {"seeds": 0}, "seeds must be"),
        ("sas", {"seeds": 10**9}, "at most 1,000"),
        ("sas", {"margin": -1}, "margin must be"),
        ("sas", {"workers": 0}, "workers must be"),
        (Arm(bigram, layers=0), {"store": __file__}, "Cannot write to"),
    ],
)
def test_a_mistake_is_named_before_any_run(arm, options, told, store):
    with pytest.raises(InputError, match=told):
        compare("pre-ln", arm, **options)
    assert not store.exists()


def test_a_factory_that_cannot_travel_runs_here():
    def locked(lock, vocab_size):
        (model := bigram(vocab_size, 4)).lock = lock  # so it cannot be copied either
        return model

    factory = functools.partial(locked, threading.Lock())
    with pytest.raises(InputError, match=r"locked cannot be sent.*workers=1"):
        compare("pre-ln", factory, workers=2)
    assert len(compare("pre-ln", factory, workers=1).runs("locked")) == 3


@pytest.mark.gpu
def test_on_a_gpu():
    report = compare("pre-ln", bigram, device="cuda", precision="auto", equal="time")
    assert column(report, "diverged") == [0, 0]
    assert report.runs("bigram")[0].hardware == torch.cuda.get_device_name()


class Peeking(nn.Module):
    def __init__(self, vocab_size, when=(True, False)):
        super().__init__()
        self.inner, self.when = bigram(vocab_size, 8), when

    def forward(self, *texts):
        return self.inner(texts[-1].roll(-1, dims=1) if self.training in self.when else texts[-1])


@pytest.mark.parametrize("network", ["decoder", "encoder-decoder"])
@pytest.mark.parametrize("training", [True, False])
def test_a_decoder_that_sees_the_future_is_refused(network, training):
    with pytest.raises(InputError, match="sees the future"):
        compare("pre-ln", Arm(Peeking, when=[training]), network=network)


def test_an_arm_that_does_not_beat_the_tokens_frequencies_gets_no_verdict():
    report = compare("pre-ln", "sas", margin=10)
    assert column(report, "verdict") == [None, None] and column(report, "interval")[1]
    assert report.verdict(relation="matches").outcome == "inconclusive"
    assert "sas did no better than guessing each token by its frequency" in repr(report)


def test_the_trivial_loss_of_an_even_text_is_its_entropy():
    ids = np.tile(np.arange(1, 9), 2**14)
    corpus = replace(data.load_corpus(), tokens=dict.fromkeys(("train", "validation"), ids))
    assert frequency_loss(data.NextToken(corpus, 8, 1), 64) == pytest.approx(np.log(8), abs=0.02)


class Copying(nn.Module):
    """Adds the source's tokens to its guess, if it `reads`."""

    def __init__(self, vocab_size, reads):
        super().__init__()
        self.inner, self.gain, self.reads = (
            bigram(vocab_size, 8),
            nn.Parameter(torch.ones(())),
            reads,
        )

    def forward(self, source, target):
        logits = self.inner(target)
        seen = torch.zeros_like(logits[:, 0]).scatter(1, source, 4.0 * self.reads)
        return logits + self.gain * seen[:, None]


def test_an_encoder_decoder_that_ignores_its_encoder_gets_no_verdict(tmp_path, private_cache):
    words = random.Random(0).choices(sentences(1)[0][:-1].split(), k=900)
    (tmp_path / "echo.txt").write_text("".join(f" {word}" * 40 for word in words), encoding="utf-8")
    arms = [Arm(Copying, name, reads=name != "blind") for name in ("reader", "twin", "blind")]
    how = {"steps": 60, "learning_rate": 0.05, "scored_tokens": 1024, "seeds": 2}
    report = compare(*arms, data="echo.txt", network="encoder-decoder", **how)
    assert column(report, "verdict") == [None, "no worse", None]
    assert "blind does as well on another text's source" in repr(report)


def test_an_arm_may_differ_in_its_recipe_and_the_rest_share_theirs():
    report = compare("pre-ln", Arm("pre-ln", optimiser="muon"), seeds=1, betas=(0.5, 0.9))
    how = {"learning_rate": 0.01, "seed": 1, "precision": "float32", "betas": (0.5, 0.9)}
    task = data.NextToken(data.load_corpus(), context=8, batch_size=4)
    for name, optimiser in zip(report.names, ("adamw", "muon"), strict=True):
        model = xfkit.build(seed=1, width=24, depth=1, context=8)
        training.train(model, task, steps=3, optimiser=optimiser, curve_tokens=8, **TUNED | how)
        loss = training.evaluate(model, task, "test", tokens=64, precision="float32")
        assert report.runs(name)[0].test_loss == round(loss, 5)


def test_a_factorys_own_argument_is_not_taken_for_the_recipes():
    def mine(vocab_size, width, cooldown=1):
        return bigram(vocab_size, width, layers=cooldown)

    report = compare(Arm(mine, "one"), Arm(mine, "five", cooldown=5), seeds=1)
    assert np.diff(column(report, "parameters")) == 4 * 24 * 25


def test_an_unused_layer_changes_nothing():
    def with_spare(**sizes):
        spare, model = nn.Linear(9, 9), xfkit.build("pre-ln", **sizes)
        model.spare = spare
        return model

    assert compare("pre-ln", with_spare).verdict().differences == (0, 0, 0)


def test_a_shorter_length_is_the_shorter_comparison():
    long = compare("pre-ln", "sas-p", steps=10, warm_up=0.2, lengths=(0.5,), seeds=2)
    short = compare("pre-ln", "sas-p", steps=5, warm_up=0.4, lengths=(), seeds=2)
    assert list(long.by_length()) == [5, 10]
    assert long.by_length()[5].differences == short.verdict().differences
    assert long.summary()["arms"][1]["by_length"][0]["difference"] == column(short, "difference")[1]
    assert "difference at 5 steps" in repr(long) and "difference at" not in repr(short)


class Echo:
    """A reader's task, in which each target is its input."""

    context = 4

    def __init__(self, tokens=5):
        self.vocab_size = tokens

    def batch(self, seed, step):
        ids = np.random.default_rng([seed, step]).integers(self.vocab_size, size=(8, 4))
        return torch.tensor(ids), torch.tensor(ids)

    def held_out(self, split, tokens=None):
        yield self.batch(99, len(split))

    def loss(self, model, batch):
        return nn.functional.cross_entropy(model(batch[0]).mT, batch[1])


def on_task(task, *arms, **options):
    how = {"profile": "smoke", "steps": 30, "learning_rate": 0.03, "progress": False, "seeds": 2}
    return xfkit.compare(*arms, task=task, **how | options)


def test_the_task_may_be_the_readers_own(store):
    report = on_task(Echo(), "pre-ln", bigram)
    assert "on Echo" in report.title and max(column(report, "test_loss")) < 0.05
    assert report.summary()["arms"][0]["settings"]["vocab_size"] == 5
    counts = []
    for task in (Echo(), Echo(6)):
        on_task(task, "pre-ln", bigram)
        counts.append(len(list(store.glob("*.json"))))
    assert counts == [4, 8]


def test_a_task_with_right_answers_is_judged_by_its_errors():
    report = on_task(data.MazeEnd(moves=2, batch_size=16), "pre-ln", "sas-p", steps=5)
    ours, theirs = (report.runs(name)[0] for name in ("sas-p", "pre-ln"))
    assert report.verdict().differences[0] == ours.test_error - theirs.test_error


def test_a_task_that_cannot_be_shared_is_refused():
    class Unseeded(Echo):
        def batch(self, seed, step):
            return super().batch(random.randrange(2**30), step)

    for task, options, told in (
        (Unseeded(), {}, "other batches for the same seed"),
        (Echo, {}, "an object with the methods"),
        (Echo(), {"data": "code"}, "brings its own batches"),
        (Echo(), {"lengths": (5,)}, "shares of the steps"),
    ):
        with pytest.raises(InputError, match=told):
            on_task(task, "pre-ln", "sas", **options)


@pytest.mark.parametrize(
    ("changes", "searched"), [({}, [False, True]), ({"steps": 1500}, [True, True])]
)
def test_the_tuned_baseline_alone_is_spared_its_search(changes, searched, monkeypatch):
    def stop(_, plans):
        raise InterruptedError([bool(plan.starts) for plan in plans])

    monkeypatch.setattr(sweeps.Sweep, "add", stop)
    with pytest.raises(InterruptedError) as stopped:
        xfkit.compare("pre-ln", "sas-p", **changes)
    assert stopped.value.args == (searched,)
