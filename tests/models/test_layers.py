"""The papers' layers outside xfkit's networks."""

import pytest
import torch
from helpers import TINY, close, random_ids, scrambled
from torch import nn

import xfkit
from xfkit import InputError
from xfkit.models import Context, PreLN


def activations(width=24):
    return torch.randn(2, 7, width, dtype=torch.float64)


@pytest.mark.parametrize(("name", "kind"), [("sas", xfkit.SAS), ("sas-p", xfkit.SASP)])
@pytest.mark.parametrize("layer", [0, 1])
def test_a_block_of_plain_sizes_is_the_networks_own(name, kind, layer):
    theirs = scrambled(name).stream.blocks[layer]
    ours = kind(24, heads=4, value_matrix=layer == 0).double()
    ours.load_state_dict(theirs.state_dict())
    assert type(theirs) is kind
    close(ours(x := activations()), theirs(x, Context()))
    assert not torch.allclose(ours(x), ours(x, Context(causal=False)))


def test_a_blocks_keywords_are_heeded():
    block = xfkit.SASP(24, 4, mlp_gain=0.25, norm=nn.RMSNorm)
    assert block.mlp_gain.item() == 0.25 and isinstance(block.norm, nn.RMSNorm)


def test_altup_wraps_torchs_layers_and_hands_them_its_arguments():
    layers = [nn.TransformerEncoderLayer(24, 4, 8, 0, batch_first=True).double() for _ in range(3)]
    mask, x = torch.ones(7, 7, dtype=torch.bool).triu(1), activations()
    expected = x
    for layer in layers:
        expected = layer(expected, mask)
    close(xfkit.RecycledAltUp(layers, 24, k=3).double()(x, src_mask=mask), expected)
    close(xfkit.AltUp(layers, 24).double()(x.repeat(1, 1, 2), mask), expected.repeat(1, 1, 2))
    assert type(xfkit.build("altup", **TINY).stream) is xfkit.AltUp


@pytest.mark.parametrize(("how", "expected"), [({}, 1), ({"output_std": 0.1}, 0.1)])
def test_a_pattention_starts_as_large_as_asked_even_after_random_growth(how, expected):
    layer, x = xfkit.Pattention(40, 64, 100, **how), torch.randn(256, 40)
    assert layer(x).std().item() == pytest.approx(expected, rel=0.1)
    assert layer.keys.std().item() == pytest.approx(40**-0.5, rel=0.05)
    grown, fresh = xfkit.grow(layer, 4, keys="random"), xfkit.Pattention(40, 64, 400, **how)
    assert grown.values[100:].std().item() == pytest.approx(fresh.values.std().item(), rel=0.05)


def test_anyones_model_grows_and_loads_again():
    def make(tokens, frozen=0):
        return nn.Sequential(nn.Linear(24, 5), xfkit.Pattention(5, 3, tokens, frozen=frozen))

    model, again, x = make(6).double(), make(18, frozen=6).double(), activations()
    again.load_state_dict(xfkit.grow(model, 3, freeze=True).state_dict())
    close(again(x), model(x))


def test_a_pattention_in_a_readers_block_grows(register):
    class Mine(PreLN):
        def __init__(self, config, projection, layer):
            super().__init__(config, projection, layer)
            self.mlp = xfkit.Pattention(config.width, config.width, 5)

    register("block", "mine", Mine)
    model, ids = scrambled("mine"), random_ids(2, 7)
    bigger = xfkit.grow(model)
    assert bigger.stream.blocks[0].mlp.tokens == 10
    close(bigger(ids), model(ids))


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (lambda: xfkit.Pattention(0, 4, 8), "in_width must be"),
        (lambda: xfkit.Pattention(4, 4, 1), "tokens must be a whole number of at least 2"),
        (lambda: xfkit.Pattention(4, 4, 8, frozen=8), "free to learn"),
        (lambda: xfkit.Pattention(4, 4, 8, key_std=0), "key_std must be"),
        (lambda: xfkit.Pattention(4, 4, 8)(torch.ones(2, 5)), r"\(\.\.\., 4\), not \(2, 5\)"),
        (lambda: xfkit.SAS(10, 4), "4 heads do not divide a width of 10"),
        (lambda: xfkit.SAS(8, 2)(torch.ones(7, 8)), r"\(batch, tokens, 8\), not \(7, 8\)"),
        (lambda: xfkit.SASP(8, 2)(torch.ones(1, 7, 9)), r"\(batch, tokens, 8\)"),
        (lambda: xfkit.AltUp([nn.Tanh()], 8)(torch.ones(1, 7, 8)), r"\(batch, tokens, 16\)"),
        (lambda: xfkit.AltUp([nn.Linear(8, 1)], 8)(torch.ones(1, 7, 16)), "must return one tensor"),
        (lambda: xfkit.AltUp([nn.GRU(8, 8)], 8)(torch.ones(1, 7, 16)), "must return one tensor"),
    ],
)
def test_mistakes_are_named(mistake, told):
    with pytest.raises(InputError, match=told):
        mistake()
