"""The manual's two ideas about attention, with the papers' parts."""

import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from helpers import INSTANT, TINY, close, random_ids, scrambled
from torch import nn

import xfkit
from xfkit import InputError
from xfkit.models import Cache, Context

IDEAS = ["qk-norm", "value-residual"]
PAGE = Path(__file__).parents[2] / "book" / "reference" / "own-parts.md"


@pytest.fixture(autouse=True)
def _ideas(register):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)
    (code,) = (block for block in blocks if "QKNorm" in block)
    exec(code.partition("for idea in")[0], {"__name__": "__main__"})


def heads(x):
    return x.unflatten(-1, (TINY["heads"], -1)).transpose(1, 2)


@pytest.mark.parametrize("idea", IDEAS)
def test_each_idea_equals_its_equations(idea):
    stream, x = scrambled(idea).stream, torch.randn(2, 7, 24, dtype=torch.float64)
    expected, values = x, []
    for block in stream.blocks:
        a, z = block.attention, block.attention_norm(expected)
        q, k, v = (heads(layer(z)) for layer in (a.query, a.key, a.value))
        values.append(v)
        if idea == "qk-norm":
            q, k = a.adjust.query_norm(q), a.adjust.key_norm(k)
        else:
            v = (1 - a.adjust.share) * v + a.adjust.share * values[0]
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        expected = expected + a.output(mixed.transpose(1, 2).flatten(2))
        expected = expected + block.mlp(block.mlp_norm(expected))
    close(stream(x, Context()), expected)


@pytest.mark.parametrize("idea", IDEAS)
@pytest.mark.parametrize("parts", ["pre-ln", "sas-p+tokenformer+altup"])
def test_it_combines_with_the_papers_the_cache_a_checkpoint_and_the_audit(idea, parts, tmp_path):
    model, ids, cache = scrambled(f"{idea}+{parts}"), random_ids(2, 9), Cache()
    without = scrambled(parts)
    without.load_state_dict(model.state_dict(), strict=False)
    assert (without(ids) - model(ids)).abs().max() > 0.01
    close(torch.cat([model(piece, cache=cache) for piece in ids.split(4, 1)], 1), model(ids))
    xfkit.save(xfkit.grow(model) if "tokenformer" in parts else model, tmp_path)
    close(xfkit.load(tmp_path)(ids), model(ids))
    assert xfkit.audit(f"{idea}+{parts}", **TINY).passed


def test_compare_trains_them(tmp_path):
    names = ["sas-p", *(f"sas-p+{idea}" for idea in IDEAS)]
    report = xfkit.compare(
        *names, seeds=2, learning_rate=0.01, store=tmp_path, workers=1, **INSTANT | {"depth": 2}
    )
    assert len({report.runs(name)[0].test_loss for name in names}) == 3


def test_it_leaves_the_other_weights_as_the_seed_drew_them(register):
    class Noisy(nn.Linear):
        def __init__(self, config, layer):
            super().__init__(2, 2)

    register("attention", "noisy", Noisy)
    plain, noisy = (xfkit.build(name, seed=1, **TINY).state_dict() for name in ("pre-ln", "noisy"))
    close({key: noisy[key] for key in plain}, dict(plain), 0)


def test_an_encoder_a_decoder_and_shortened_layers_each_share_their_own():
    model = scrambled("value-residual+strided", network="encoder-decoder", depth=4, stride=2)
    model(random_ids(2, 9), random_ids(2, 5)).square().sum().backward()
    for stream in (model.encoder, model.stream):
        assert stream.blocks[-1].attention.adjust.share.grad != 0


def test_a_block_with_no_attention_is_refused(register):
    register("block", "idle", type("Idle", (nn.Identity,), {}))
    with pytest.raises(InputError, match="Idle has none"):
        xfkit.build("idle+qk-norm")


@pytest.mark.parametrize("option", ["steps", "margin", "version", "save_every", "seed", "patch"])
def test_an_option_that_a_caller_would_swallow_is_refused(register, option):
    namespace = {}
    exec(f"def __init__(self, config, layer, {option}=1): ...", namespace)
    with pytest.raises(InputError, match=f"'{option}' is one of xfkit's own settings"):
        register("attention", "mine", type("Mine", (nn.Module,), namespace))
