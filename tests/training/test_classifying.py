import math
import random

import pytest
from helpers import close

import xfkit
from xfkit import InputError, training

SIZES = {"profile": "smoke", "network": "encoder", "progress": False, "precision": "float32"}


@pytest.fixture(scope="module")
def pretrained():
    return training.train_language_model("sas-p", steps=60, context=16, **SIZES)


def colours(count, seed):
    """The class is the one colour among other words, wherever it stands."""
    chooser, rows = random.Random(seed), []
    for _ in range(count):
        label = chooser.randrange(3)
        words = chooser.choices(["the", "of", "and", "to"], k=chooser.randrange(1, 9))
        words.insert(chooser.randrange(len(words)), ["red", "white", "black"][label])
        rows.append((" ".join(words), label))
    return rows


def test_an_encoder_learns_masked_tokens_and_cannot_just_copy_them(pretrained):
    assert 5 < pretrained.val_loss < math.log(2048) - 0.5
    assert pretrained.summary()["bits_per_byte"] > 0


@pytest.mark.filterwarnings("ignore:Left out")
def test_fine_tuning_learns_and_leaves_the_encoder_alone(pretrained):
    before = {name: value.clone() for name, value in pretrained.model.state_dict().items()}
    sentences = {"train": colours(400, 0), "validation": colours(50, 1), "test": colours(70, 2)}
    tuned = training.fine_tune(pretrained.model, sentences, steps=80, learning_rate=0.01)
    assert tuned.val_accuracy > 0.95 and training.accuracy(tuned.model, tuned.task, "test") > 0.95
    close(pretrained.model.state_dict(), before, 0)

    tuned.model.head.weight.data = tuned.model.head.weight.data.roll(1, dims=0)
    assert training.accuracy(tuned.model, tuned.task) < 0.05


def test_memorising_is_warned_of_and_is_not_divergence(pretrained):
    taught = colours(12, 0)
    sentences = {"train": taught, "validation": [(f"{text} of", (y + 1) % 3) for text, y in taught]}
    with pytest.warns(xfkit.TrainingWarning, match="passes over its text 80 times"):
        tuned = training.fine_tune(pretrained.model, sentences, steps=60, learning_rate=0.02)
    assert tuned.history.val_loss[-1] > 2 * tuned.history.val_loss[0] + 1
    assert not tuned.history.diverged and tuned.val_accuracy == 0


def test_the_result_counts_the_sentences_that_were_cut_short(pretrained):
    rows = [(" the" * length, length % 2) for length in (3, 16, 17, 40, 15, 18)]
    tuned = training.fine_tune(
        pretrained.model, {"train": rows[:4], "validation": rows[4:]}, steps=1
    )
    assert tuned.cut_short == {"train": 2, "validation": 1}


def test_an_encoders_run_resumes_as_an_encoder(tmp_path):
    whole = training.train_language_model(**SIZES)
    with pytest.warns(xfkit.TrainingWarning, match="time limit"):
        training.train_language_model(out=tmp_path, time_limit=0, **SIZES)
    resumed = training.resume(tmp_path, device="cpu", precision="float32", progress=False)
    close(resumed.model.state_dict(), whole.model.state_dict(), 0)
    assert not xfkit.load(tmp_path).causal


def test_a_mistake_is_named(pretrained):
    with pytest.raises(InputError, match="not a Decoder"):
        training.fine_tune(xfkit.build())
    with pytest.raises(InputError, match="no tokenizer"):
        training.fine_tune(xfkit.build(network="encoder"))
    with pytest.raises(InputError, match="Did you mean 'polarity'"):
        training.fine_tune(pretrained.model, "polar")
    with pytest.raises(InputError, match="Use fine_tune"):
        training.train_language_model(classes=2, **SIZES)
    task = training.fine_tune(pretrained.model, "polarity", steps=1).task
    for score in (training.evaluate, training.accuracy):
        with pytest.raises(InputError, match="add_classifier"):
            score(pretrained.model, task)
