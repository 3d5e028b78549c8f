"""Nothing that is held out is also trained on, and every text is somewhere."""

import itertools
import json
import random

import pytest
import torch
from helpers import sentences

from xfkit import InputError, TrainingWarning, data

BYTES = data.Tokenizer.train([], 257)
LINES = sentences(200)


def texts_of(corpus):
    return [corpus.tokenizer.decode(ids) for ids in corpus.tokens.values()]


def assert_apart(corpus, lines):
    held = [{line for line in lines if line in text.lower()} for text in texts_of(corpus)]
    assert all(held) and len(held[0]) > 0.7 * len(set(lines))
    assert not any(a & b for a, b in itertools.combinations(held, 2))


@pytest.mark.parametrize("lines", [LINES[:30] * 20, sorted(LINES * 3), ["yes", "no"] * 9 + LINES])
def test_equal_records_share_a_split(load, lines):
    records = [text.upper() if n % 7 == 0 else text for n, text in enumerate(lines)]
    corpus = load("a.jsonl", "\n".join(map(json.dumps, records)), tokenizer=BYTES)
    held = [text.lower().split("\n")[1:] for text in texts_of(corpus)]
    assert sorted(itertools.chain(*held)) == sorted(lines) and all(held)
    assert sum(len(set(split)) for split in held) == len(set(lines))


@pytest.mark.parametrize("between", ["\n", " "])
@pytest.mark.parametrize(
    "lines",
    [
        LINES * 2,
        random.Random(0).choices(LINES[:40], k=2000),
        LINES + LINES[:3],
        [f"<{n}>." for n in range(50)] * 9,
    ],
    ids=["twice", "shuffled", "refrain", "short"],
)
def test_a_file_that_repeats_itself_holds_out_only_new_passages(load, lines, between):
    assert_apart(load("a.txt", between.join(lines), tokenizer=BYTES), lines)


def test_files_that_share_a_passage_do_not_hold_it_out(tmp_path, private_cache):
    notice = "these notes may be copied by anyone who teaches."
    for n in range(40):
        own = LINES[5 * n : 5 * n + 5]
        (tmp_path / f"{n}.txt").write_bytes("\n".join([*own[:2], notice, *own[2:]]).encode())
    corpus = data.load_corpus(tmp_path, tokenizer=BYTES)
    assert [text.count(notice) for text in texts_of(corpus)] == [36, 0, 0]
    assert all(line in "".join(texts_of(corpus)) for line in LINES)


def test_a_draft_beside_its_final_version_leaks_nothing(tmp_path, private_cache):
    (tmp_path / "draft.txt").write_bytes("\n".join(LINES[:120]).encode())
    (tmp_path / "final.txt").write_bytes("\n".join(LINES).encode())
    assert_apart(data.load_corpus(tmp_path, tokenizer=BYTES), LINES)


def test_one_sentence_many_times_is_too_little(load):
    with pytest.raises(InputError, match="no repeat"):
        data.NextToken(load("a.txt", f"{LINES[0]}\n" * 500, tokenizer=BYTES), 8, 2)


def sentence_task(splits):
    shout = {"train": str, "validation": str.upper, "test": lambda text: f" {text}"}
    rows = {s: [(shout[s](LINES[n]), n % 2) for n in numbers] for s, numbers in splits.items()}
    return data.Classification(rows, BYTES, 99, 2), lambda ids: BYTES.decode(ids).lower()


def word_task(splits):
    rows = {s: [("a" * (1 + n // 9) + "b" * (n % 9), "K") for n in ns] for s, ns in splits.items()}
    return data.Pronunciation(rows, 2), tuple


def image_task(splits):
    numbers = {split: torch.tensor(each) for split, each in splits.items()}
    rows = {s: (n.view(-1, 1, 1, 1).expand(-1, 1, 7, 7) / 99, n % 2) for s, n in numbers.items()}
    return data.ImageClassification(rows, 2), lambda pixels: pixels.sum().item()


@pytest.mark.parametrize("make", [sentence_task, word_task, image_task])
def test_equal_examples_stay_on_one_side(make):
    few = {"train": range(42), "validation": range(40, 50), "test": range(50, 60)}
    with pytest.warns(TrainingWarning, match="2 from train, 0 from validation, 0 from test"):
        task, _ = make(few)
    assert [len(rows) for rows in task.examples.values()] == [40, 10, 10]

    with pytest.warns(TrainingWarning):
        task, identity = make({split: [*range(30)] * 2 for split in few})
    held = [{identity(given) for given, _ in rows} for rows in task.examples.values()]
    assert all(held) and sum(map(len, held)) == len(set.union(*held)) == 30


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_split_with_nothing_of_its_own_is_refused():
    with pytest.raises(InputError, match="validation split only repeats"):
        word_task({"train": [1], "validation": [1]})


@pytest.mark.filterwarnings("error")
def test_the_bundled_sets_lose_nothing():
    for name in ("subjectivity", "polarity"):
        given = data.load_sentences(name)
        kept = data.Classification(given, BYTES, 8, 2).examples
        assert [*map(len, kept.values())] == [*map(len, given.values())]


@pytest.mark.parametrize(
    ("name", "released"), [("a.txt", "8e2010eda00c89a9d43b"), ("a.jsonl", "cb908062802f0aafc3f3")]
)
def test_a_run_of_the_first_version_keeps_its_split(load, unfinished_run, name, released):
    lines = [f"Line {n} says that {n * n} is the square of it." for n in range(60)] * 2
    text = "\n".join(lines if name == "a.txt" else map(json.dumps, lines))
    tokenizer = data.Tokenizer.from_file(unfinished_run() / "tokenizer.json")
    usual, asked, other = (
        load(name, text, tokenizer=tokenizer, fingerprint=wanted).fingerprint
        for wanted in (None, released, "of another text")
    )
    assert asked == released != usual == other
