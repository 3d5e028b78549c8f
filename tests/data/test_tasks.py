"""Masked tokens, the classification of sentences, and synthetic tasks."""

import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import xfkit
from xfkit import InputError
from xfkit.data import Classification, MaskedTokens, NextToken, load_corpus, load_sentences

FEW = {
    "train": [(f"sentence {'x ' * n}", n % 2) for n in range(10)],
    "validation": [("", 0), ("a much longer sentence than fits in the context " * 3, 1)],
}


def test_a_quarter_is_chosen_and_most_of_that_is_hidden():
    corpus = load_corpus()
    inputs, chosen, targets = MaskedTokens(corpus, 64, 400).batch(3, 1)
    text = NextToken(corpus, 64, 400).batch(3, 1)[0]
    assert chosen.shape == (400, 16) and all(len(set(row)) == 16 for row in chosen.tolist())
    assert inputs.scatter(1, chosen, targets).equal(text)
    shown = inputs.gather(1, chosen)
    assert (shown == 0).float().mean() == pytest.approx(0.8, abs=0.02)
    assert (shown == targets).float().mean() == pytest.approx(0.1, abs=0.02)


def test_only_the_chosen_positions_are_scored_and_always_the_same_ones():
    task = MaskedTokens(load_corpus(), 8, 4)
    inputs, chosen, targets = batch = next(task.held_out("test", 64))
    assert all(map(torch.equal, batch, next(task.held_out("test", 64))))
    logits = torch.randn(8, 8, 2048)
    labels = torch.full_like(inputs, -100).scatter(1, chosen, targets)
    expected = F.cross_entropy(logits.flatten(0, 1), labels.flatten())
    torch.testing.assert_close(task.loss(lambda _: logits, batch), expected)


def test_the_bundled_sentences_are_whole_clean_and_never_in_two_splits():
    splits = {}
    for name, count in (("subjectivity", 10_000), ("polarity", 10_662)):
        sentences = load_sentences(name)
        rows = [row for split in sentences.values() for row in split]
        assert len(set(rows)) == count == 2 * sum(label for _, label in rows)
        assert not re.search(r"&#?\w+ ?;|[\x00-\x1f\x80-\x9f]|  ", " ".join(t for t, _ in rows))
        assert len(sentences["test"]) == pytest.approx(0.2 * count, rel=0.05)
        for split, rows in sentences.items():
            assert 0.3 < sum(label for _, label in rows[:100]) / 100 < 0.7  # not sorted by label
            assert all(splits.setdefault(text, split) == split for text, _ in rows)
    assert ("simplistic , silly and tedious .", 0) in [r for s in sentences.values() for r in s]


def test_each_epoch_takes_every_sentence_once_in_a_new_order():
    task = Classification(FEW, load_corpus().tokenizer, context=32, batch_size=4)
    lengths = torch.cat([task.batch(1, step)[1].sum(dim=1) for step in range(1, 6)]).tolist()
    assert len(set(lengths[:10])) == 10 and sorted(lengths[:10]) == sorted(lengths[10:])
    assert lengths[:10] != lengths[10:]


def test_a_batch_is_padded_on_the_right_and_cut_to_the_context():
    tokenizer = load_corpus().tokenizer
    ((ids, keep, labels),) = Classification(FEW, tokenizer, 8, 4).held_out("validation")
    assert keep.tolist() == [[True] + [False] * 7, [True] * 8] and labels.tolist() == [0, 1]
    assert tokenizer.decode(ids[1]).startswith(" a much longer")


def test_a_zip_or_an_array_is_as_good_as_a_list():
    other = {
        "train": zip(*zip(*FEW["train"], strict=True), strict=True),
        "validation": np.array(FEW["validation"], dtype=object),
    }
    tasks = [Classification(each, load_corpus().tokenizer, 8, 4) for each in (FEW, other)]
    assert tasks[0].examples == tasks[1].examples


@pytest.mark.parametrize(("kind", "network"), [(NextToken, "encoder"), (MaskedTokens, "decoder")])
def test_a_network_that_does_not_fit_the_task_is_refused(kind, network):
    task = kind(load_corpus(), 8, 2)
    with pytest.raises(InputError, match=network):
        task.loss(xfkit.build(network=network, depth=1), task.batch(0, 1))


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        (FEW["train"], "Give sentences as"),
        ({"train": FEW["train"]}, "Give sentences as"),
        (FEW | {"dev": FEW["train"]}, "Unknown split 'dev'"),
        (FEW | {"test": []}, "test split has no sentences"),
        (FEW | {"test": [("fine", 0), ("good", "yes")]}, "Example 2 of test"),
        (FEW | {"test": [(float("nan"), 0)]}, "Example 1 of test"),
        (FEW | {"test": [("fine", 2)]}, "No training sentence has the label 2"),
        (FEW | {"test": [("fine", 5)]}, "not 0, 1, 5"),
    ],
)
def test_bad_sentences_are_named(sentences, message):
    with pytest.raises(InputError, match=message):
        Classification(sentences, load_corpus().tokenizer, 8, 4)
