"""`cost` counts two shallow models. Here are the whole model's counts, and counts by hand."""

import pytest
import torch
from helpers import ARCHITECTURES, TINY

import xfkit
from xfkit.evidence import cost
from xfkit.evidence.measures.costs import training_flops_of
from xfkit.models.standard import PreLN

STYLES = [
    {},
    {"bias": True, "positions": "learned", "tie_embeddings": True, "mlp_ratio": 3, "depth": 1},
    {"network": "encoder", "activation": "geglu", "bias": True, "depth": 5},
    {"bias": True, "norm": "rms", "block_norm_gains": False, "width": 20, "heads": 2},
]
V, D, L, T = (TINY[size] for size in ("vocab_size", "width", "depth", "context"))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_two_shallow_models_tell_the_cost_of_the_whole(name):
    for style in STYLES[:: 1 if name in ("pre-ln", "sas-p+tokenformer+altup") else 4]:
        settings = TINY | {"depth": 4} | style
        model, counted = xfkit.build(name, **settings), cost(name, **settings)
        sizes = {key: p.numel() for key, p in model.named_parameters()}
        tables = sum(size for key, size in sizes.items() if "embedding" in key or "head." in key)
        assert (counted.embedding_parameters, counted.parameters) == (tables, sum(sizes.values()))
        assert counted.training_flops == training_flops_of(model, T)


@pytest.mark.parametrize(
    ("name", "options", "weights", "head"),
    [
        ("pre-ln", {}, 12 * L * D * D, V * D),
        ("pre-ln", {"tie_embeddings": True}, 12 * L * D * D, V * D),
        ("sas-p", {}, (10 * L + 1) * D * D, V * D),
        ("restricted", {"matrix_start": "orthogonal"}, 14 * L * D * D, V * D),
        ("tokenformer", {"tokens": 5, "mlp_tokens": 7}, (4 * 5 + 7) * 2 * L * D, V * D),
        ("altup", {"k": 3}, 12 * L * D * D, 3 * V * D),  # its gains cost nothing
        ("recycled-altup", {"k": 3}, 12 * L * D * D, V * D),
        ("pre-ln", {"experts": 5, "expert_width": 7}, L * D * (12 * D + 5 + 2 * 7), V * D),
    ],
)
def test_a_weight_costs_two_flops_and_attention_is_counted_apart(name, options, weights, head):
    counted = cost(name, **TINY, **options)
    assert (counted.token_parameter_flops, counted.head_flops) == (2 * (weights + head), 2 * head)
    assert (counted.token_token_flops, counted.cache_numbers) == (4 * L * T * D, 2 * L * T * D)


def test_a_classifiers_head_runs_once_and_a_patch_meets_a_matrix():
    counted = cost(**TINY, network="image", classes=4, patch=2, channels=3)
    assert (counted.head_flops, counted.cache_numbers) == (2 * 4 * D // T, 0)
    assert counted.token_parameter_flops - counted.head_flops == 2 * D * (12 * L * D + 3 * 2 * 2)


def test_an_encoder_decoder_attends_three_times_and_caches_twice():
    counted = cost(**TINY, network="encoder-decoder")
    assert (counted.token_token_flops, counted.cache_numbers) == (12 * L * T * D, 4 * L * T * D)


def test_a_strided_encoder_pays_in_full_for_two_blocks():
    counted = cost("strided", **TINY | {"depth": 10}, network="encoder", stride=4)
    assert counted.token_token_flops == 4 * T * D * (2 + 8 / 4**2)
    assert counted.token_parameter_flops == 24 * D * D * (2 + 8 / 4) + 2 * V * D


def test_a_readers_blocks_need_not_be_alike(register):
    class LateMLP(PreLN):
        def __init__(self, config, projection, layer):
            super().__init__(config, projection, layer)
            if layer < 2:
                self.mlp = torch.nn.Identity()

    register("block", "late-mlp", LateMLP)
    assert cost(**TINY).flops - cost("late-mlp", **TINY).flops == 2 * 16 * D * D


def test_a_model_too_large_for_any_memory_has_a_cost():
    counted = cost(width=3 * 2**20, depth=10**6, context=2**20)
    assert counted.cache_numbers == 2 * 10**6 * 3 * 2**40


def test_gpt2_has_its_published_size():
    assert cost(preset="gpt2").parameters == 124_439_808


def test_a_frozen_weight_spares_the_backward_pass_a_product():
    model = torch.nn.Sequential(torch.nn.Embedding(V, D), torch.nn.Linear(D, V))
    assert training_flops_of(model, T) == 6 * V * D
    model[1].requires_grad_(False)
    assert training_flops_of(model, T) == 4 * V * D


@pytest.mark.parametrize(
    ("name", "settings", "told"),
    [
        ("altup", {"k": 0}, "k must be"),
        ("pre-ln", {"k": 2}, "option of"),
        ("sap", {}, "Unknown"),
        ("pre-ln", {"width": 3 * 10**10}, "too large to count"),
    ],
)
def test_what_cannot_be_built_has_no_cost(name, settings, told):
    with pytest.raises(xfkit.InputError, match=told):
        cost(name, **settings)
