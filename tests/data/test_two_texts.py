"""An encoder-decoder's tasks: span corruption, and spelling to sound."""

import functools
import itertools

import pytest
import torch
from helpers import INSTANT

import xfkit
from xfkit import InputError, data, training

SMALL = {"network": "encoder-decoder", "width": 32, "depth": 1, "heads": 2, "seed": 0}
WORDS = [("cat", "K AE T"), ("a", "AH"), ("tack", "T AE K"), ("acts", "AE K T S")]
FEW = {"train": WORDS, "validation": [("at", "AE T")]}


@pytest.mark.parametrize(("context", "hidden", "spans"), [(3, 1, 1), (64, 10, 3), (512, 77, 11)])
def test_filling_the_gaps_gives_back_the_text(context, hidden, spans):
    corpus = data.load_corpus()
    sources, targets = data.SpanCorruption(corpus, context, 8).batch(1, 2)
    assert targets.shape == (8, hidden + spans + 1) and not targets[:, -1].any()
    sentinels, texts = corpus.tokenizer.sentinels, data.NextToken(corpus, context, 8).batch(1, 2)[0]
    for source, target, text in zip(sources.tolist(), targets.tolist(), texts, strict=True):
        starts = [*map(target.index, sentinels[:spans]), -1]
        gaps = {target[a]: target[a + 1 : b] for a, b in itertools.pairwise(starts)}
        assert all(gaps.values())
        assert [t for token in source for t in gaps.get(token, [token])] == text.tolist()


def test_no_text_encodes_to_a_sentinel():
    tokenizer = data.load_corpus().tokenizer
    assert not set(tokenizer.encode("õÿ \U0010ffff 語")) & set(tokenizer.sentinels)


def test_an_encoder_decoder_pretrains_by_name_and_answers(tmp_path):
    run = training.train_language_model(
        "altup", network="encoder-decoder", profile="smoke", out=tmp_path, progress=False
    )
    assert isinstance(run.task, data.SpanCorruption)
    assert run.history.val_loss[-1] < run.history.val_loss[0] - 0.3
    assert "Fellow" not in training.sample(xfkit.load(tmp_path), "Fellow citizens", temperature=0)


def test_gaps_can_be_typed_and_read(monkeypatch):
    model, seen = xfkit.build(**SMALL), []
    model.tokenizer = tokenizer = data.load_corpus().tokenizer
    gap, word = tokenizer.sentinels[0], tokenizer.encode(" people")

    def answer(_, ids, count, *__, **___):
        seen.extend(ids[0].tolist())
        return torch.tensor([[0, gap, *word, 0, *word * count][: count + 1]])

    monkeypatch.setattr("xfkit.training.sampling.generate", answer)
    assert training.sample(model, "We the<extra_id_0>", 9) == "<extra_id_0> people"
    assert seen == [*tokenizer.encode("We the"), gap]


def test_only_the_hidden_text_counts_as_bytes():
    task = data.SpanCorruption(data.load_corpus(), 64, 1)
    ((_, targets),) = task.held_out("test", 64)
    tokenizer = task.corpus.tokenizer
    text = tokenizer.decode(t for t in targets[0, :-1] if t not in tokenizer.sentinels)
    assert task.bytes_per_token("test", 64) == pytest.approx(len(text.encode()) / 14)


def test_compare_takes_a_factory_of_two_texts_but_not_equal_flops(tmp_path):
    how = INSTANT | {"network": "encoder-decoder", "learning_rate": 0.01, "seeds": 1}
    how |= {"store": tmp_path, "workers": 1}
    own = xfkit.Arm(functools.partial(xfkit.build, "altup"), "own")
    assert "per written token" in xfkit.compare("pre-ln", own, **how).title
    with pytest.raises(InputError, match="a source and a target"):
        xfkit.compare("pre-ln", lambda vocab_size: torch.nn.Embedding(vocab_size, 2), **how)
    with pytest.raises(InputError, match="Use equal='time'"):
        xfkit.compare("pre-ln", "altup", equal="flops", **how)


def test_a_task_names_the_network_that_it_needs():
    corpus = data.load_corpus()
    for task, settings, told in [
        (data.SpanCorruption(corpus, 8, 2), {"depth": 1}, "network='encoder-decoder'"),
        (data.Pronunciation(FEW, 2), {"depth": 1}, "network='encoder-decoder'"),
        (data.NextToken(corpus, 8, 2), SMALL, "SpanCorruption"),
        (data.MaskedTokens(corpus, 8, 2), SMALL, "SpanCorruption"),
    ]:
        with pytest.raises(InputError, match=told):
            task.loss(xfkit.build(**settings), task.batch(0, 1))


def test_the_dictionarys_splits_share_no_stem():
    words = data.load_pronunciations()
    assert [len(rows) for rows in words.values()] == [103_011, 2_193, 4_489]
    stems = [{word[:5] for word, _ in rows} for rows in words.values()]
    assert len(set.union(*stems)) == sum(map(len, stems))
    assert ("bust", "B AH S T") in words["test"]
    assert len(data.Pronunciation(words, 4).batch(0, 1)[0]) == 4


@pytest.mark.parametrize("steps", [12, 60])
def test_exact_match_is_that_of_greedy_decoding(steps):
    task, model = data.Pronunciation(FEW, 4), xfkit.build(**SMALL)
    training.train(model, task, steps=steps, learning_rate=0.01, progress=False)
    right = [
        task.decode(xfkit.generate(model, torch.tensor([task.encode(word)]), 6)[0]) == sounds
        for word, sounds in WORDS
    ]
    assert training.accuracy(model, task, "train", precision="float32") == sum(right) / 4
    assert all(right) == (steps == 60)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (WORDS, "Give words as"),
        (FEW | {"test": []}, "Give words as"),
        (FEW | {"train": [("café", "K")]}, "letters from a to z"),
        (FEW | {"train": [("cat", "K AE1 T")]}, "Unknown phoneme 'AE1'"),
        (FEW | {"train": [("cat", "")]}, "1 to 23 phonemes"),
        (FEW | {"train": ["cat K AE T"]}, "Give words as"),
    ],
)
def test_bad_words_are_named(words, told):
    with pytest.raises(InputError, match=told):
        data.Pronunciation(words, 2)


def test_a_words_loss_does_not_depend_on_its_batch():
    task, model = data.Pronunciation(FEW, 4), xfkit.build(**SMALL)
    alone = [task.loss(model, data.Pronunciation(FEW, 1).batch(0, step)) for step in range(1, 5)]
    torch.testing.assert_close(task.loss(model, task.batch(0, 1)), torch.stack(alone).mean())
