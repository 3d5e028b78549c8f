"""Each part's wiring and starting point, and the names and settings that choose them."""

import itertools

import pytest
import torch
from helpers import TINY, close, random_ids, scrambled

import xfkit
from xfkit import InputError
from xfkit.models import Context
from xfkit.models.parts import expected_parameters
from xfkit.models.tokenformer import Pattention
from xfkit.training import count_parameters


def activations():
    return torch.randn(2, 7, TINY["width"], dtype=torch.float64)


def test_the_standard_model_is_transformers_gpt2():
    transformers = pytest.importorskip("transformers")
    ours = scrambled("pre-ln", preset="gpt2")
    sizes = {"n_embd": 24, "n_layer": 3, "n_head": 4, "n_positions": 16, "vocab_size": 29}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    theirs = transformers.GPT2LMHeadModel(config).double().eval()
    body = theirs.transformer
    body.wte.weight.data, body.wpe.weight.data = (
        ours.embedding.weight,
        ours.position_embedding.weight,
    )
    body.ln_f = ours.final_norm
    for target, block in zip(body.h, ours.stream.blocks, strict=True):
        target.ln_1, target.ln_2, a = block.attention_norm, block.mlp_norm, block.attention
        for layer, sources in (
            (target.attn.c_attn, [a.query, a.key, a.value]),
            (target.attn.c_proj, [a.output]),
            (target.mlp.c_fc, [block.mlp[0]]),
            (target.mlp.c_proj, [block.mlp[2]]),
        ):
            layer.weight.data = torch.cat([source.weight for source in sources]).T
            layer.bias.data = torch.cat([source.bias for source in sources])
    close(ours(random_ids(2, 11)), theirs(random_ids(2, 11)).logits, 1e-6)


def shaped_by_matrices(attention, z, first):
    values = z
    if first:
        value = attention.value
        values = z @ (value.alpha * torch.eye(24) + value.beta * value.change.weight.T)
    q, k, heads = z @ attention.query.weight.T, z @ attention.key.weight.T, []
    mask = torch.full((7, 7), -torch.inf, dtype=z.dtype).triu(1)
    for h in range(4):
        own = slice(6 * h, 6 * h + 6)
        a = (q[..., own] @ k[..., own].mT / 6**0.5 + mask).softmax(-1)
        s = attention.alpha[h] * torch.eye(7, dtype=z.dtype) + attention.beta[h] * a
        heads.append((s - attention.gamma[h] * mask.softmax(-1)) @ values[..., own])
    return torch.cat(heads, dim=-1)


@pytest.mark.parametrize("layer", [0, 1])
def test_simplified_blocks_are_wired_as_in_the_paper(layer):
    x = activations()
    b = scrambled("sas").stream.blocks[layer]
    y = b.attention_gain * shaped_by_matrices(b.attention, b.attention_norm(x), layer == 0)
    close(b(x, Context()), b.skip_gain * y + b.mlp_gain * b.mlp(b.mlp_norm(y)), 1e-6)
    b = scrambled("sas-p").stream.blocks[layer]
    attended = b.attention_gain * shaped_by_matrices(b.attention, b.norm(x), layer == 0)
    close(b(x, Context()), attended + b.mlp_gain * b.mlp(b.norm(x)), 1e-6)


@pytest.mark.parametrize("name", ["sas", "sas-p", "sas+tokenformer", "sas-p+tokenformer+altup"])
def test_shaped_attention_starts_as_the_identity(name):
    x = activations()
    for block in xfkit.build(name, **TINY).double().stream.blocks:
        close(block.attention(x, Context()), x)


def test_sas_and_sas_p_start_as_the_same_function():
    sas, sas_p = (xfkit.build(name, seed=1, **TINY) for name in ("sas", "sas-p"))
    close(sas(random_ids(2, 9)), sas_p(random_ids(2, 9)), 1e-4)


def test_the_mlp_gain_is_the_papers_at_its_depth():
    for depth, gain in ((18, 0.1), (72, 0.05)):
        model = xfkit.build("sas-p", **TINY | {"depth": depth})
        assert model.stream.blocks[-1].mlp_gain.item() == pytest.approx(gain)


@pytest.mark.parametrize("name", ["altup", "recycled-altup"])
def test_the_stream_alternates_and_takes_the_public_step(name):
    stream = scrambled(name, k=3, depth=5).stream
    x = torch.randn(2, 7, stream.in_width, dtype=torch.float64)
    state = torch.stack(x.split(24, dim=-1) if name == "altup" else [x] * 3)
    for i, active in enumerate([0, 1, 2, 0, 1]):
        gains = stream.predict[i], stream.correct[i]
        state = xfkit.altup_step(
            state, lambda u, i=i: stream.blocks[i](u, Context()), *gains, active
        )
    close(stream(x, Context()), torch.cat(list(state), -1) if name == "altup" else state.mean(0))


@pytest.mark.parametrize(
    ("name", "k"), [("altup", 1), ("recycled-altup", 2), ("recycled-altup", 4)]
)
def test_these_streams_start_as_the_plain_one(name, k):
    plain, wide = xfkit.build(seed=1, **TINY), xfkit.build(name, k=k, seed=1, **TINY)
    close(wide.double()(random_ids(2, 9)), plain.double()(random_ids(2, 9)))


def test_tokenformer_has_five_pattentions_and_the_standard_size():
    model = xfkit.build("tokenformer", **TINY)
    counts = [len(m.keys) for m in model.stream.blocks[0].modules() if isinstance(m, Pattention)]
    assert counts == [18, 18, 18, 18, 72]
    assert count_parameters(model) == count_parameters(xfkit.build("pre-ln", **TINY))


@pytest.mark.parametrize("name", ["pre-ln", "tokenformer"])
@pytest.mark.parametrize("width", [48, 192, 768])
def test_a_map_starts_with_the_same_gain_at_every_width(name, width):
    query = xfkit.build(name, width=width, depth=1).stream.blocks[0].attention.query
    assert query(torch.randn(512, width)).std().item() == pytest.approx(0.02 * 768**0.5, rel=0.08)


@pytest.mark.parametrize(
    ("name", "preset", "parameters"),
    [
        ("pre-ln", "gpt2", 124_439_808),
        ("tokenformer", "tokenformer-150m", 151_881_216),
        ("tokenformer", "tokenformer-450m", 454_166_528),
        ("tokenformer", "tokenformer-900m", 903_252_480),
        ("tokenformer", "tokenformer-1.5b", 1_587_219_456),
        ("tokenformer", "growth-124m", 123_569_664),
        ("tokenformer", "growth-354m", 354_190_848),
        ("tokenformer", "growth-757m", 753_796_608),
        ("tokenformer", "growth-1.4b", 1_309_705_728),
        # The official code also counts biases and norms that it never trains or uses.
        ("pre-ln", "codeparrot-18", pytest.approx(166_742_736, rel=1e-3)),
        ("sas", "codeparrot-18", pytest.approx(146_072_018, rel=1e-3)),
        ("pre-ln", "crammed-bert", pytest.approx(120e6, abs=0.5e6)),
        ("sas-p", "crammed-bert", pytest.approx(101e6, abs=0.5e6)),
        ("pre-ln", "codeparrot-72", 51_024 * 768 + 72 * (8 * 768**2 + 2 * 768) + 768),
    ],
)
def test_presets_have_the_published_sizes(name, preset, parameters):
    with torch.device("meta"):
        assert count_parameters(xfkit.build(name, preset=preset)) == parameters
    assert expected_parameters(name, {"preset": preset})[1] == parameters


def test_parts_may_be_named_in_any_order_and_case():
    for parts in itertools.permutations(["SAS-P", " tokenformer", "altup "]):
        assert xfkit.build("+".join(parts), **TINY).recipe.architecture == "sas-p+tokenformer+altup"


def test_a_seed_fixes_the_weights_and_leaves_the_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (xfkit.build(seed=seed, **TINY).state_dict() for seed in (1, 1, 2))
    close(first, again, 0)
    assert not torch.equal(first["head.weight"], other["head.weight"])
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("tokenfromer", {}, "Did you mean 'tokenformer'"),
        ("sas_p", {}, "Did you mean 'sas-p'"),
        ("sas+", {}, "Unknown part ''"),
        ("sas+sas-p", {}, "both blocks"),
        ("altup+recycled-altup", {}, "both streams"),
        ("pre-ln", {"width": 100, "heads": 3}, "3 heads do not divide a width of 100"),
        ("pre-ln", {"width": 3, "heads": 3}, "pairs of channels"),
        ("pre-ln", {"widht": 8}, "Did you mean 'width'"),
        ("pre-ln", {"k": 2}, "option of altup, recycled-altup"),
        ("pre-ln", {"depth": 0}, "depth must be a whole number of at least 1"),
        ("pre-ln", {"depth": 2.0}, "depth must be a whole number"),
        ("pre-ln", {"bias": "no"}, "True or False"),
        ("pre-ln", {"positions": "rope"}, "Unknown positions"),
        ("pre-ln", {"preset": "gpt-2"}, "Did you mean 'gpt2'"),
        ("pre-ln", {"seed": -1}, "seed must be"),
        ("altup", {"k": 0}, "k must be"),
        ("tokenformer", {"tokens": 0}, "tokens must be"),
        ("sas", {"mlp_gain": float("nan")}, "mlp_gain must be finite"),
        ("pre-ln", {"width": 3_000_000}, "GiB of memory"),
        ("pre-ln", {"depth": 10**10}, "GiB of memory"),
        ("altup", {"k": 10**7}, "GiB of memory"),
        ("pre-ln", {"width": 6 * 10**11}, "past any machine's memory"),
    ],
)
def test_bad_names_and_settings_are_named(name, settings, message):
    with pytest.raises(InputError, match=message):
        xfkit.build(name, **settings)


@pytest.mark.parametrize(
    ("ids", "keep", "message"),
    [
        (torch.tensor([[3, 29]]), None, "Token id 29 is out of range: this model knows 0 to 28"),
        (torch.tensor([[-1]]), None, "Token id -1"),
        (torch.tensor([3]), None, r"shape \(batch, tokens\)"),
        ([[3]], None, "not list"),
        (torch.ones(1, 2), None, "whole numbers"),
        (torch.zeros(1, 0).long(), None, "no tokens"),
        (torch.zeros(1, 17).long(), None, "context of 16"),
        (torch.tensor([[3, 4]]), torch.tensor([True, True]), "same shape"),
    ],
)
def test_bad_tokens_are_named(ids, keep, message):
    with pytest.raises(InputError, match=message):
        xfkit.build(**TINY)(ids, keep)


def test_any_id_may_lie_under_padding_and_masks_may_be_ones_and_zeros():
    model = scrambled("sas-p")
    logits = model(torch.tensor([[-100, 3, 4]]), torch.tensor([[0, 1, 1]]))
    close(logits[:, 1:], model(torch.tensor([[3, 4]])))
