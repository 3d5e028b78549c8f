"""What a model costs, by formula: parameters, FLOPs and cache.

One rule gives the FLOPs: each weight of a matrix takes a multiplication and an addition for each
token. Norms, activations, gains and softmax are left out, as torch's FLOP counter leaves them out.
D is the width, L the depth, T the context and V the vocabulary, as in "Counting the cost".
"""

import math
from dataclasses import dataclass
from typing import Any

import torch

from xfkit.errors import InputError
from xfkit.evidence.measures.counting import cached_numbers, counted_flops
from xfkit.models.attention import BUCKETS
from xfkit.models.config import Config
from xfkit.models.networks import texts_read
from xfkit.models.parts import build, count_parameters, make_part, parse, resolve, seeded
from xfkit.models.sequence import FULL_LAYERS


@dataclass(frozen=True, kw_only=True)
class Cost:
    """FLOPs are for one token's forward pass, in a full context.

    In an encoder-decoder they are for one token of each, with source and target both that long.
    """

    embedding_parameters: int  # the tables of tokens (or patches) and places, and the head
    other_parameters: int
    token_parameter_flops: int  # tokens meeting weights, the head included
    head_flops: int
    token_token_flops: int  # attention's scores and averages; masked pairs count too
    cache_numbers: int  # the keys and values of one full context

    @property
    def parameters(self) -> int:
        return self.embedding_parameters + self.other_parameters

    @property
    def flops(self) -> int:
        return self.token_parameter_flops + self.token_token_flops

    @property
    def training_flops(self) -> int:
        """The backward pass repeats each product twice: once for each factor's gradient."""
        return 3 * self.flops


def cost(architecture: str = "pre-ln", **settings: Any) -> Cost:
    """The cost of `xfkit.build(architecture, **settings)`."""
    config, recipe = resolve(architecture, settings)
    if recipe.own:
        return _counted(architecture, settings)
    D, L, H, T, V = config.width, config.depth, config.heads, config.context, config.vocab_size
    parts, inner = parse(architecture), H * config.head_size
    stacks = 2 if recipe.network == "encoder-decoder" else 1
    with torch.device("meta"):  # the parts check their own options, and fill in the defaults
        projection = make_part("projection", config, recipe)
        make_part("block", config, recipe, projection, 0)
        stream = make_part("stream", config, recipe, [])
        network = make_part("network", config, recipe, stream, recipe, *[stream] * (stacks - 1))

    # The projection sets the weights and biases in a map, and in the MLP.
    has_tokens = parts["projection"] == "tokenformer"  # each is a key and a value
    biased = config.bias and not has_tokens

    def map_weights(reads: int) -> int:
        return projection.tokens * (reads + inner) if has_tokens else reads * inner

    first_layer = config.mlp_width * (1 + config.gated)
    mlp_weights = (
        2 * projection.mlp_tokens * D if has_tokens else D * (first_layer + config.mlp_width)
    )
    # A token meets the router and one expert. The other experts are idle.
    expert = 2 * D * config.expert_width * bool(config.experts)
    mlp_weights += config.experts * D + expert
    idle = (config.experts - 1) * expert

    # The block sets how many there are. Simplified blocks keep Q and K, and the first block's V.
    first = recipe.options.get("first_value", True)
    matrix_gains = 4 * recipe.options.get("train_matrix_gains", True)
    rotations = 2 * L * D * D * (recipe.options.get("matrix_start") == "orthogonal")  # not trained
    maps, norms, gains = {
        "pre-ln": (4 * L, 2 * L, 0),
        "post-ln": (4 * L, 2 * L, 0),
        "parallel": (4 * L, L, 0),
        "no-skip": (4 * L, 2 * L, 0),
        "skipinit": (4 * L, 2 * L, (3 * H + 3) * L),
        "restricted": (4 * L, 2 * L, (3 * H + 3 + matrix_gains) * L),
        "sas": (2 * L + first, 2 * L, (3 * H + 3) * L + 2 * first),
        "sas-p": (2 * L + first, L, (3 * H + 2) * L + 2 * first),
        "sas-p-nonorm": (2 * L + first, 1, (3 * H + 2) * L + 2 * first),
    }[parts["block"]]
    weights = maps * map_weights(D) + L * mlp_weights
    small = biased * (maps * inner + L * (D - inner) + L * (first_layer + D)) + gains + L * idle
    small += norms * _norm(config, D) * config.block_norm_gains
    small += _norm(config, stream.out_width) + BUCKETS * H * (config.positions == "relative")

    # AltUp adds a K x K prediction and K corrections to each layer.
    if hasattr(stream, "correct"):
        small += L * (stream.k + stream.k**2 * recipe.options.get("train_predict", True))
    multiplied, attention = float(weights + rotations), 4.0 * L * T * inner
    if stream.encoders_only:  # all but two layers see only a share of the tokens
        share, short = math.ceil(T / stream.stride) / T, (L - FULL_LAYERS) / L
        multiplied *= 1 - short * (1 - share)
        attention *= 1 - short * (1 - share**2)
    others = stacks * (weights + small) + 3 * (L - FULL_LAYERS) * hasattr(stream, "gains")

    # A decoder beside the encoder has the same blocks, and cross-attention in each.
    if stacks == 2:
        cross = 2 * L * (map_weights(D) + map_weights(stream.out_width))
        others += cross + L * (
            biased * (3 * inner + D) + _norm(config, D) * config.block_norm_gains
        )
        multiplied += weights + cross
        attention += 2 * 4 * L * T * inner

    # The stream sets the width at the two ends.
    pixels = getattr(network, "numbers_per_token", 0)  # a patch meets a matrix, not a table
    rows = (pixels + config.bias if pixels else V) + (T if config.positions == "learned" else 0)
    classes = getattr(network, "classes", None)
    head = (classes or V) * stream.out_width
    head_flops = 2 * head // (T if classes else 1)  # a classifier's runs once for all T tokens

    return Cost(
        embedding_parameters=rows * stream.in_width + (0 if network.head is None else head),
        other_parameters=others,
        token_parameter_flops=round(2 * (multiplied + pixels * stream.in_width)) + head_flops,
        head_flops=head_flops,
        token_token_flops=round(attention),
        cache_numbers=2 * stacks * L * T * inner if network.causal else 0,
    )


def _counted(architecture: str, settings: dict[str, Any]) -> Cost:
    """No formula knows a reader's part, so the model is built and run.

    The FLOPs that a token spends on other tokens are those that grow with the context.
    """
    with torch.device("cpu"), seeded(0):
        model = build(architecture, **settings)
        if model.recipe.network == "image" or getattr(model, "classes", None):
            raise InputError("With a part of your own, only a language model can be priced.")
        T, texts = model.config.context, texts_read(model.settings)
        full, half = (counted_flops(model, tokens, texts) for tokens in (T, T - T // 2))
        between, cache = (full - half) * T // max(1, T // 2), cached_numbers(model)
    ends = (model.embedding, model.position_embedding, model.head)
    tables = sum(count_parameters(part) for part in ends if part is not None)
    return Cost(
        embedding_parameters=tables,
        other_parameters=count_parameters(model) - tables,
        token_parameter_flops=full - between,
        head_flops=2 * model.config.vocab_size * model.stream.out_width,
        token_token_flops=between,
        cache_numbers=cache,
    )


def _norm(config: Config, width: int) -> int:
    return width * (2 if config.bias and config.norm == "layer" else 1)
