import copy
import os
import subprocess
import sys

import pytest
import torch
from helpers import sentences
from hypothesis import given, settings
from hypothesis import strategies as st

import xfkit
from xfkit import InputError, training
from xfkit.data import Tokenizer
from xfkit.data.corpus import BUNDLED

TOKENIZER = Tokenizer.from_file(BUNDLED / "tokenizer.json")


@settings(max_examples=100)
@given(st.text() | st.sampled_from(["<|document|>", "世界 😀\r\n\0"]))
def test_any_text_comes_back_and_none_makes_a_boundary(text):
    ids = TOKENIZER.encode(text)
    assert TOKENIZER.decode(ids) == text and 0 not in ids


def test_a_trained_tokenizer_has_the_boundary_then_the_bytes_then_its_merges():
    tokenizer = Tokenizer.train(iter(["ab ab ab cd"]), 300)  # what occurs once is not merged
    assert tokenizer.pieces[1:] == [*(bytes([byte]) for byte in range(256)), b"ab", b" ab"]
    assert tokenizer.encode("<|document|>") == [1 + byte for byte in b"<|document|>"]
    assert Tokenizer.train(sentences(50), 270).vocab_size == 270


def test_another_process_with_other_threads_learns_the_same_tokenizer():
    texts = sentences(30)  # so few that most pairs tie
    code = "import sys; from xfkit.data import Tokenizer as T"
    code += "; print(ascii(T.train(sys.argv[1:], 400).serialised))"
    threads = os.environ | {"RAYON_NUM_THREADS": "5"}
    printed = subprocess.check_output([sys.executable, "-c", code, *texts], env=threads)
    assert printed.decode().strip() == ascii(Tokenizer.train(texts, 400).serialised)


def test_a_library_with_no_trainer_is_named(monkeypatch):
    monkeypatch.delattr("tokenizers.ByteLevelBPETokenizer")
    with pytest.raises(InputError, match="pip install 'tokenizers<1'"):
        Tokenizer.train(["a"], 300)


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
