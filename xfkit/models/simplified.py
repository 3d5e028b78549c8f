"""Simplifying Transformer Blocks (He and Hofmann, ICLR 2024, arXiv 2311.01906).

Where this differs from the official code: the centring follows the padding mask; cached decoding
works; the MLP's gain is computed from the depth; norm, biases and positions come from the Config.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.errors import check_number, check_switch
from xfkit.models.attention import attend, attend_evenly, join_heads, split_heads
from xfkit.models.config import Config
from xfkit.models.context import Context
from xfkit.models.standard import LinearProjection, Projection, make_norm
from xfkit.models.tensors import check_width, precise

MLP_GAIN, MLP_GAIN_DEPTH = 0.1, 18  # the paper's, which should shrink as 1 / sqrt(depth)


def shaped_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    alpha: Tensor,
    beta: Tensor,
    gamma: Tensor,
    causal: bool = True,
    keep: Tensor | None = None,
) -> Tensor:
    """(alpha I + beta A - gamma C) v, the paper's equation 5, a term at a time.

    q, k, v: (B, H, T, E); with fewer queries than keys, they are the last positions.
    alpha, beta, gamma: (H,). keep: (B, T) bool over the keys, False at padding.
    """
    dtype, v = precise(v.dtype), v.contiguous()  # all three terms read v
    alpha, beta, gamma = (gain.to(dtype).view(-1, 1, 1) for gain in (alpha, beta, gamma))
    own = v[:, :, v.shape[2] - q.shape[2] :]  # I v
    attended = attend(q, k, v, causal, keep).to(dtype)  # A v: softmax attention
    centre = attend_evenly(q, v, causal, keep).to(dtype)  # C v: the same, if every score were zero
    return (alpha * own + beta * attended - gamma * centre).to(v.dtype)


def _gain(start: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.full(shape, float(start)))


class RestrictedMatrix(nn.Module):
    """alpha W_init + beta dW (equation 6). W_init is fixed: a `rotation`, or else the identity."""

    rotation: Tensor | None

    def __init__(
        self,
        width: int,
        projection: Projection,
        beta: float = 1,
        rotation: Tensor | None = None,
        train_gains: bool = True,
    ) -> None:
        super().__init__()
        kind: Callable[[Tensor], Tensor] = nn.Parameter if train_gains else nn.Buffer
        self.alpha, self.beta = kind(torch.tensor(1.0)), kind(torch.tensor(float(beta)))
        self.register_buffer("rotation", rotation)  # a buffer, so that checkpoints keep it
        self.change = projection.map(width, width, gain=0)

    def forward(self, x: Tensor) -> Tensor:
        start = x if self.rotation is None else F.linear(x, self.rotation).to(x.dtype)
        return self.alpha * start + self.beta * self.change(x).to(x.dtype)


class SimplifiedAttention(nn.Module):
    """Shaped attention whose values are its input, with no output projection (equation 12)."""

    def __init__(self, width: int, heads: int, projection: Projection, value_matrix: bool) -> None:
        super().__init__()
        self.heads = heads
        # Zero queries make A equal C, so the layer starts as the identity. The keys must not be
        # zero too, or neither would ever get a gradient.
        self.query = projection.map(width, width, gain=0)
        self.key = projection.map(width, width)
        self.value = RestrictedMatrix(width, projection) if value_matrix else nn.Identity()
        self.output = nn.Identity()
        self.alpha, self.beta, self.gamma = (_gain(1, heads) for _ in range(3))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        v = self.value(x).to(x.dtype)  # the values are the main path, and keep its precision
        q, k, v = split_heads(self, self.query(x), self.key(x), v, self.heads, context)
        gains = self.alpha, self.beta, self.gamma
        mixed = join_heads(shaped_attention(q, k, v, *gains, context.causal, context.keep))
        return self.output(mixed).to(x.dtype)


class SimplifiedBlock(nn.Module):
    """What SAS and SAS-P share. They map (B, T, width) to the same, causally unless told otherwise.

    The paper gives only a model's first block a `value_matrix` (appendix D.1).
    `projection` makes the maps and the MLP, and `norm(width)` each norm.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        mlp_gain: float = MLP_GAIN,
        value_matrix: bool = False,
        projection: Projection | None = None,
        norm: Callable[[int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        usual = Config(width=width, heads=heads, positions="learned")  # which checks the sizes
        check_number("mlp_gain", mlp_gain)
        check_switch("value_matrix", value_matrix)
        projection, norm = projection or LinearProjection(usual), norm or partial(make_norm, usual)
        self.width = width
        attention = SimplifiedAttention(width, heads, projection, value_matrix)
        self.assemble(attention, projection.mlp(), partial(norm, width))
        self.mlp_gain = _gain(mlp_gain)

    def assemble(self, attention: nn.Module, mlp: nn.Module, norm: Callable[[], nn.Module]) -> None:
        raise NotImplementedError

    @classmethod
    def as_part(
        cls,
        config: Config,
        projection: Projection,
        layer: int,
        *,
        mlp_gain: float | None = None,
        first_value: bool = True,
    ) -> Self:
        check_switch("first_value", first_value)
        usual_gain = MLP_GAIN * math.sqrt(MLP_GAIN_DEPTH / config.depth)
        return cls(
            config.width,
            config.heads,
            mlp_gain=usual_gain if mlp_gain is None else mlp_gain,
            value_matrix=first_value and layer == 0,
            projection=projection,
            norm=partial(make_norm, config),
        )


class SAS(SimplifiedBlock):
    """The simplified attention sub-block, with no skip, then an MLP that keeps its own."""

    def assemble(self, attention: nn.Module, mlp: nn.Module, norm: Callable[[], nn.Module]) -> None:
        self.attention_norm, self.attention = norm(), attention
        self.mlp_norm, self.mlp = norm(), mlp
        self.attention_gain, self.skip_gain = _gain(1), _gain(1)

    def forward(self, x: Tensor, context: Context | None = None) -> Tensor:
        check_width(self, x, self.width)
        x = self.attention_gain * self.attention(self.attention_norm(x), context or Context())
        return self.skip_gain * x + self.mlp_gain * self.mlp(self.mlp_norm(x)).to(x.dtype)


class SASP(SimplifiedBlock):
    """SAS-P: attention and the MLP side by side, behind one norm, with no skip (section 4.3)."""

    def assemble(self, attention: nn.Module, mlp: nn.Module, norm: Callable[[], nn.Module]) -> None:
        self.norm, self.attention, self.mlp = norm(), attention, mlp
        self.attention_gain = _gain(1)

    def forward(self, x: Tensor, context: Context | None = None) -> Tensor:
        check_width(self, x, self.width)
        z = self.norm(x)
        attended = self.attention(z, context or Context())
        return self.attention_gain * attended + self.mlp_gain * self.mlp(z).to(z.dtype)


def without_norms(
    config: Config,
    projection: Projection,
    layer: int,
    *,
    mlp_gain: float | None = None,
    first_value: bool = True,
) -> SASP:
    """SAS-P without norms (section 4.4). As in the official code, the first block keeps its own."""
    block = SASP.as_part(config, projection, layer, mlp_gain=mlp_gain, first_value=first_value)
    if layer > 0:
        block.norm = nn.Identity()
    return block


PARTS = {"block": {"sas": SAS.as_part, "sas-p": SASP.as_part, "sas-p-nonorm": without_norms}}
