import pytest
import torch
from helpers import TINY, close, random_ids, scrambled
from torch.utils.flop_counter import FlopCounterMode

import xfkit
from xfkit import InputError
from xfkit.evidence import cost
from xfkit.models import Cache
from xfkit.models.parts import expected_parameters

T5 = {"network": "encoder-decoder"}
NAMES = ["pre-ln", "altup", "recycled-altup", "sameup", "summed", "tokenformer+altup"]
NAMES += ["sequence-altup", "strided", "pooled"]
STYLES = [
    {},
    {"positions": "rotary", "attention_width": 16, "activation": "geglu-tanh", "mlp_ratio": 1.5},
    {"positions": "learned", "bias": True, "attention_width": 32, "depth": 4, "context": 13},
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", NAMES)
def test_it_sees_all_of_the_source_no_padding_and_only_the_targets_past(name, style):
    model, source, target = scrambled(name, **T5, **style), random_ids(3, 9), random_ids(3, 6, 1)
    keep = torch.arange(9) < torch.tensor([[9], [5], [0]])
    logits = model(source, target, keep)
    close(logits[1:2], model(source[1:2, :5], target[1:2]))
    close(logits[:, :4], model(source, target[:, :4], keep))
    changed = torch.cat([source[:, :-1], (source[:, -1:] + 1) % 29], dim=1)
    assert not torch.allclose(model(changed, target, keep)[0, 0], logits[0, 0], rtol=0, atol=1e-9)
    logits.square().sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())


@pytest.mark.parametrize("name", NAMES)
def test_cached_decoding_and_generation_equal_full_passes(name, tmp_path):
    model, source, cache = scrambled(name, **T5), random_ids(2, 9), Cache()
    keep = torch.arange(9) < torch.tensor([[9], [4]])
    written = xfkit.generate(model, source, 7, keep=keep)
    logits = model(source, written, keep)
    assert not written[:, 0].any() and torch.equal(logits.argmax(dim=-1)[:, :-1], written[:, 1:])
    memory = model.encode(source, keep)
    pieces = [model.decode(part, memory, keep, cache) for part in written.split([3, 1, 4], dim=1)]
    close(torch.cat(pieces, dim=1), logits)
    xfkit.save(model, tmp_path)
    close(xfkit.load(tmp_path)(source, written, keep), logits, 0)


def test_cross_attention_reads_the_whole_wide_output():
    block = xfkit.build("altup", k=3, **T5, **TINY).stream.blocks[0]
    assert block.cross.key.weight.shape == block.cross.value.weight.shape == (24, 72)
    assert block.cross.query.weight.shape == (24, 24)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", NAMES)
def test_its_cost_is_the_real_count(name, style):
    settings = TINY | T5 | style
    ids = torch.zeros(1, settings["context"], dtype=torch.long, device="meta")
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model, cache = xfkit.build(name, **settings), Cache()
        model.decode(ids, model.encode(ids), cache=cache)
    counted, parameters = cost(name, **settings), sum(p.numel() for p in model.parameters())
    assert counted.parameters == parameters == expected_parameters(name, settings)[1]
    assert counted.flops == pytest.approx(counter.get_total_flops() / ids.shape[1], abs=1)
    assert counted.cache_numbers == sum(x.numel() for pair in cache._stored.values() for x in pair)


def test_the_preset_has_t5s_published_size():
    assert cost(preset="t5-small").parameters == 60_506_624
    assert cost(preset="t5-large").parameters == 737_668_096


def test_relative_positions_suit_a_decoder_with_padding_and_a_cache():
    model, ids, cache = scrambled("altup", positions="relative"), random_ids(2, 9), Cache()
    keep = torch.arange(9) >= torch.tensor([[0], [3]])
    pieces = [model(ids[:, a:b], keep[:, a:b], cache) for a, b in ((0, 5), (5, 6), (6, 9))]
    close(torch.cat(pieces, dim=1)[1, 3:], model(ids[1:, 3:])[0])


@pytest.mark.parametrize("settings", [T5, {"positions": "relative"}, {"attention_width": 48}])
def test_t5s_features_take_only_the_standard_block(settings):
    with pytest.raises(InputError, match="'sas-p' is not defined with"):
        xfkit.build("sas-p", **settings)


def test_mistaken_calls_are_named():
    model, ids = scrambled("pre-ln", **T5), random_ids(2, 5)
    for arguments in ((ids,), (ids, ids > 0)):
        with pytest.raises(InputError, match="takes two texts"):
            model(*arguments)
    with pytest.raises(InputError, match="2 sources but 1 targets"):
        model(ids, ids[:1])
    with pytest.raises(InputError, match="at most 16 tokens"):
        xfkit.generate(model, ids, 17)
