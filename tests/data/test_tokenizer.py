import copy
from collections import Counter
from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import xfkit
from xfkit import InputError, training
from xfkit.data import Tokenizer
from xfkit.data.bpe import WORD, learn_merges
from xfkit.data.corpus import BUNDLED

TOKENIZER = Tokenizer.from_file(BUNDLED / "tokenizer.json")


@settings(max_examples=100)
@given(st.text() | st.sampled_from(["<|document|>", "世界 😀\r\n\0"]))
def test_any_text_comes_back_and_none_makes_a_boundary(text):
    ids = TOKENIZER.encode(text)
    assert TOKENIZER.decode(ids) == text and 0 not in ids


def merges_by_recounting(text, count):
    words, merges = [[bytes([b]) for b in word.encode()] for word in WORD.findall(text)], []
    while len(merges) < count:
        pairs = Counter(pair for word in words for pair in pairwise(word))
        best = min(pairs, key=lambda pair: (-pairs[pair], pair), default=None)
        if pairs[best] < 2:
            break
        merges.append(best)
        for word in words:
            at = 0
            while at < len(word) - 1:
                if tuple(word[at : at + 2]) == best:
                    word[at : at + 2] = [b"".join(best)]
                at += 1
    return merges


@settings(max_examples=200)
@given(st.text("aab é", min_size=20, max_size=200))
def test_merges_equal_those_found_by_recounting(text):
    assert learn_merges([text], 12) == merges_by_recounting(text, 12)


def test_a_trained_tokenizer_applies_its_merges_and_can_be_copied():
    tokenizer = copy.deepcopy(Tokenizer.train(["你好 你好 你好"], 300))
    assert len(tokenizer.encode(" 你好")) == 1


@pytest.mark.parametrize("network", ["decoder", "encoder-decoder"])
def test_a_sample_has_whole_characters_only(monkeypatch, network):
    model = xfkit.build(network=network, width=8, depth=1, heads=1)
    model.tokenizer = TOKENIZER
    written = [1 + byte for byte in b"\x80" + "孩子们在玩".encode()[:-1]]
    monkeypatch.setattr(
        "xfkit.training.sampling.generate", lambda *_, **__: torch.tensor([[0, *written]])
    )
    assert training.sample(model, "", len(written)) == "孩子们在"


def test_bad_input_is_named():
    with pytest.raises(InputError, match="Token id 2048"):
        TOKENIZER.decode([2048])
    with pytest.raises(InputError, match="not valid Unicode"):
        TOKENIZER.encode("caf\udce9")
