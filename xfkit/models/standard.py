"""The standard Transformer's three parts, which also define the three slots.

projection  Projection(config, **options)                 .map(...) and .mlp() make modules
block       Block(config, projection, layer, **options)   (B, T, D), context -> (B, T, D)
stream      Stream(config, blocks, **options)             (B, T, in_width), context
                                                          -> (B, T, out_width)

A fourth slot, which no standard part fills, changes what each block's attention attends with.

attention   Attention(config, layer, **options)           q, k, v, context -> q, k, v
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from torch import Tensor, nn

from xfkit.compute import fast
from xfkit.errors import check_number
from xfkit.models.attention import attend, join_heads, split_heads
from xfkit.models.config import Config
from xfkit.models.context import Context


class GeGLU(nn.GELU):
    """Half of the channels gate the other half."""

    def forward(self, x: Tensor) -> Tensor:
        gate, value = x.chunk(2, dim=-1)
        return super().forward(gate) * value


ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu": nn.GELU,
    "gelu-tanh": partial(nn.GELU, approximate="tanh"),
    "relu": nn.ReLU,
    "geglu": GeGLU,
    "geglu-tanh": partial(GeGLU, approximate="tanh"),
}


def make_norm(config: Config, width: int, final: bool = False) -> nn.Module:
    """The kind of norm that `config` asks for. The `final` one always has gains."""
    gains = final or config.block_norm_gains
    if config.norm == "rms":
        return nn.RMSNorm(width, config.norm_epsilon, elementwise_affine=gains)
    return nn.LayerNorm(width, config.norm_epsilon, elementwise_affine=gains, bias=config.bias)


class Linear(nn.Linear):
    def __init__(self, in_width: int, out_width: int, std: float, bias: bool = False) -> None:
        super().__init__(in_width, out_width, bias=bias)
        nn.init.normal_(self.weight, std=std)
        if bias:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return fast.linear(x, self.weight, self.bias)


class Projection(Protocol):
    """How a token meets the weights."""

    def map(self, in_width: int, out_width: int, gain: float = 1) -> nn.Module:
        """A learned function of one token. It starts `gain` times as large; 0 can still learn."""

    def mlp(self, gain: float = 1) -> nn.Module:
        """A block's feed-forward layer, (..., D) -> (..., D)."""


class LinearProjection:
    """Linear layers, and an MLP with one hidden layer."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def map(self, in_width: int, out_width: int, gain: float = 1) -> nn.Module:
        return Linear(in_width, out_width, gain * self.config.weight_std, self.config.bias)

    def mlp(self, gain: float = 1) -> nn.Module:
        width, hidden = self.config.width, self.config.mlp_width
        activation = ACTIVATIONS[self.config.activation]()
        first = self.map(width, 2 * hidden if self.config.gated else hidden)
        return nn.Sequential(first, activation, self.map(hidden, width, gain))


class SelfAttention(nn.Module):
    def __init__(
        self, config: Config, projection: Projection, gain: float = 1, reads: int | None = None
    ) -> None:
        """`reads` is the width from which keys and values are made, if it is not the block's."""
        super().__init__()
        self.heads, inner = config.heads, config.heads * config.head_size
        self.query = projection.map(config.width, inner)
        self.key = projection.map(reads or config.width, inner)
        self.value = projection.map(reads or config.width, inner)
        self.output = projection.map(inner, config.width, gain)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        q, k, v = split_heads(self, self.query(x), self.key(x), self.value(x), self.heads, context)
        return self.output(join_heads(attend(q, k, v, context.causal, context.keep, context.bias)))


def usual_gain(config: Config) -> float:
    """As in GPT-2: all 2 x depth branches together start as large as one would unscaled."""
    return (2 * config.depth) ** -0.5


class PreLN(nn.Module):
    """Attention, then the MLP. Each reads a normalised copy of the stream and adds to it."""

    def __init__(
        self,
        config: Config,
        projection: Projection,
        layer: int,
        *,
        branch_gain: float | None = None,
    ) -> None:
        super().__init__()
        gain = usual_gain(config) if branch_gain is None else branch_gain
        check_number("branch_gain", gain)
        self.attention_norm = make_norm(config, config.width)
        self.attention = SelfAttention(config, projection, gain)
        self.mlp_norm = make_norm(config, config.width)
        self.mlp = projection.mlp(gain)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = x + self.attention(self.attention_norm(x), context)
        return x + self.mlp(self.mlp_norm(x))


class Stream(nn.Module):
    """One vector of the layer's width, passed from block to block. Other streams subclass it.

    `in_width` sizes the embeddings; `out_width` sizes the final norm and the head.
    """

    def __init__(self, config: Config, blocks: Iterable[nn.Module]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.in_width = self.out_width = config.width

    def forward(self, x: Tensor, context: Context) -> Tensor:
        for block in self.blocks:
            x = block(x, context)
        return x


PARTS = {
    "block": {"pre-ln": PreLN},
    "projection": {"linear": LinearProjection},
    "stream": {"plain": Stream},
}
