import pytest
import torch
from helpers import ARCHITECTURES, TINY
from torch.utils.flop_counter import FlopCounterMode

import xfkit
from xfkit.evidence import cost
from xfkit.evidence.measures.counting import counted_flops
from xfkit.models.context import Cache
from xfkit.models.presets import PRESETS

STYLES = [
    {},
    {"bias": True, "positions": "learned", "tie_embeddings": True, "mlp_ratio": 3, "depth": 1},
    {"network": "encoder", "activation": "geglu", "bias": True},
    {"bias": True, "norm": "rms", "block_norm_gains": False, "width": 20, "heads": 2},
]


def assert_counts_match(name, **settings):
    with torch.device("meta"):
        model = xfkit.build(name, **settings)
    sizes = {key: p.numel() for key, p in model.named_parameters()}
    tables = sum(size for key, size in sizes.items() if "embedding" in key or "head." in key)
    tokens = model.config.context
    with FlopCounterMode(display=False) as forward:
        logits = model(torch.zeros(1, tokens, dtype=torch.long, device="meta"))
    with FlopCounterMode(display=False) as backward:
        logits.sum().backward()
    batched = forward.get_flop_counts()["Global"][torch.ops.aten.bmm]  # only attention's are

    counted = cost(name, **settings)
    assert (counted.embedding_parameters, counted.parameters) == (tables, sum(sizes.values()))
    assert tokens * counted.token_token_flops == batched
    assert tokens * counted.token_parameter_flops == forward.get_total_flops() - batched
    assert tokens * counted.training_flops == forward.get_total_flops() + backward.get_total_flops()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_formulas_are_the_real_counts(name):
    for style in STYLES:
        assert_counts_match(name, **TINY | style)


def test_the_parts_options_count():
    assert_counts_match("sas+tokenformer+altup", **TINY, k=3, tokens=5, mlp_tokens=7)
    assert_counts_match("recycled-altup", **TINY, k=4)
    assert_counts_match("altup", **TINY, train_predict=False, positions="relative")
    assert_counts_match("summed", **TINY, k=3)
    assert_counts_match("sas-p", **TINY, first_value=False)
    assert_counts_match("restricted", **TINY, train_matrix_gains=False)


def test_a_fixed_rotation_and_a_classifier_count():
    for name, own in (("restricted", {"matrix_start": "orthogonal"}), ("altup", {"classes": 4})):
        settings = TINY | own | {"network": "encoder", "tie_embeddings": True}
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            model = xfkit.build(name, **settings)
            model(torch.zeros(1, 16, dtype=torch.long))
        counted = cost(name, **settings)
        assert counted.parameters == sum(p.numel() for p in model.parameters())
        assert (16 * counted.flops, counted.cache_numbers) == (counter.get_total_flops(), 0)


@pytest.mark.parametrize("preset", ["gpt2", "codeparrot-18", "tokenformer-150m", "growth-1.4b"])
def test_at_the_papers_sizes(preset):
    assert_counts_match("tokenformer" if "tokens" in PRESETS[preset] else "pre-ln", preset=preset)


def test_gpt2_has_its_published_size():
    assert cost(preset="gpt2").parameters == 124_439_808


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_cache_is_as_large_as_said(name):
    cache = Cache()
    xfkit.build(name, **TINY)(torch.zeros(1, TINY["context"], dtype=torch.long), cache=cache)
    held = sum(tensor.numel() for pair in cache._stored.values() for tensor in pair)
    assert cost(name, **TINY).cache_numbers == held


def test_a_factory_is_counted_by_the_same_rule():
    model = xfkit.build("sas-p+altup", **TINY)
    assert (
        counted_flops(model, TINY["context"], backward=True)
        == cost("sas-p+altup", **TINY).training_flops
    )


@pytest.mark.parametrize(
    ("name", "settings", "told"),
    [("altup", {"k": 0}, "k must be"), ("pre-ln", {"k": 2}, "option of"), ("sap", {}, "Unknown")],
)
def test_what_cannot_be_built_has_no_cost(name, settings, told):
    with pytest.raises(xfkit.InputError, match=told):
        cost(name, **settings)
