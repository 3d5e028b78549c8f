"""Attention between tokens: masks, heads, and rotary or relative positions."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.compute import fast, kernels
from xfkit.models.context import Context
from xfkit.models.tensors import precise

ROTARY_BASE = 10_000
BUCKETS, FARTHEST = 32, 128  # T5's


def rotary_angles(positions: Tensor, size: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """(B, T) positions -> cosines and signed sines, (B, 1, T, size) each."""
    pairs = torch.arange(0, size, 2, device=positions.device, dtype=precise(dtype))
    angles = positions[:, None, :, None] * ROTARY_BASE ** (-pairs / size)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn channel i with channel i + E / 2 by the angle of the token's position."""
    if (size := cos.shape[-1]) < x.shape[-1]:  # only the first channels turn
        return torch.cat([rotate(x[..., :size], cos, sin), x[..., size:]], dim=-1)
    x = x.contiguous()  # heads arrive transposed, and each operation below would stride over them
    partner = x.roll(x.shape[-1] // 2, dims=-1)
    return torch.addcmul(x * cos.to(x.dtype), partner, sin.to(x.dtype))


def distance_buckets(queries: Tensor, keys: Tensor, causal: bool) -> Tensor:
    """T5's relative positions. (B, T) and (B, S) positions -> (B, T, S) indices below BUCKETS.

    Near tokens have a bucket each, and farther ones share by the logarithm of their distance.
    """
    behind = queries[:, :, None] - keys[:, None, :]
    buckets = BUCKETS if causal else BUCKETS // 2  # for each direction
    distance, near = behind.clamp(min=0) if causal else behind.abs(), buckets // 2
    far = (distance.clamp(min=near) / near).log() / math.log(FARTHEST / near) * (buckets - near)
    index = torch.where(distance < near, distance, (near + far.long()).clamp(max=buckets - 1))
    return index if causal else index + buckets * (behind < 0)


def split_heads(
    owner: nn.Module, q: Tensor, k: Tensor, v: Tensor, heads: int, context: Context
) -> tuple[Tensor, Tensor, Tensor]:
    """(B, T, D) each -> (B, H, T, E), with positions applied and cached tokens put in front.

    Before that, the owner's `adjust` may change them: it is the model's "attention" part, if any.
    """
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (q, k, v))
    if (adjust := getattr(owner, "adjust", None)) is not None:
        q, k, v = adjust(q, k, v, context)
    if context.rotary is not None:
        q, k = rotate(q, *context.rotary), rotate(k, *context.rotary)
    if context.cache is not None:
        k, v = context.cache.extend(owner, k, v)
    return q, k, v


def join_heads(x: Tensor) -> Tensor:
    """(B, H, T, E) -> (B, T, D)."""
    return x.transpose(1, 2).flatten(2)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = True,
    keep: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """Softmax attention. q is (B, H, T, E): the last T of the S positions in k and v.

    `keep` is (B, S), False at padding. A query that can see no token gets zeros.
    `bias` is (B or 1, H, T, S), and is added to the scores.
    """
    queries, keys = q.shape[2], k.shape[2]
    v = v.to(q.dtype)
    if bias is None:
        if fast.stores_attention(q, k, keep):
            return kernels.Attention.apply(q, k, v, causal)
        if keep is None and (queries in (1, keys) or not causal):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal and bool(queries > 1))
        if keep is not None and causal and queries == keys > fast.SHORT_CONTEXT:
            return _attend_without_mask(q, k, v, keep)

    # torch's causal flag would align a short query with the first keys, so spell the mask out.
    visible = torch.ones(queries if causal else 1, keys, dtype=torch.bool, device=q.device)
    if causal:
        visible = visible.tril(keys - queries)
    if keep is not None:
        visible = visible & keep[:, None, None, :]
    blind = ~visible.any(dim=-1, keepdim=True)  # a softmax over nothing would be NaN
    mask = visible | blind
    if bias is not None:
        mask = torch.where(mask, bias.to(q.dtype), -math.inf)
    return F.scaled_dot_product_attention(q, k, v, mask).masked_fill(blind, 0)


def attend_evenly(q: Tensor, v: Tensor, causal: bool = True, keep: Tensor | None = None) -> Tensor:
    """`attend` if every score were zero: the mean of the values that each query may see."""
    if fast.stores_attention(q, v, keep):  # rounded just as `attend` is, so that the two cancel
        return kernels.score_mask(q, causal).softmax(dim=-1) @ v.to(q.dtype)
    v, first = v.to(precise(v.dtype)), v.shape[2] - q.shape[2]
    if keep is None:
        real = v.new_ones(v.shape[2], 1)
    else:
        real = keep[:, None, :, None].to(v.dtype)
        v = v * real
    if causal:
        total, count = v.cumsum(-2)[..., first:, :], real.cumsum(-2)[..., first:, :]
    else:
        total, count = v.sum(-2, keepdim=True), real.sum(-2, keepdim=True)
    return total / count.clamp(min=1)


def _attend_without_mask(q: Tensor, k: Tensor, v: Tensor, keep: Tensor) -> Tensor:
    """Causal attention over padding with no T x T mask: extra channels sink the padded scores."""
    size, extra = q.shape[-1], 8  # fused kernels want multiples of 8
    penalty = (~keep[:, None, :, None]).to(k.dtype).expand(*k.shape[:3], extra) * -256
    q, k = F.pad(q, (0, extra), value=256), torch.cat([k, penalty], dim=-1)
    v = F.pad(v, (0, extra))
    out = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=size**-0.5)
    return out[..., :size].masked_fill((keep.cumsum(dim=1) == 0)[:, None, :, None], 0)
