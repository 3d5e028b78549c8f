"""Faster equals of the papers' equations, kept here so that the papers' files stay plain."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.compute import fast
from xfkit.models.tokenformer import SMALLEST_NORM, Pattention, pattention


def take_shortcuts(model: nn.Module) -> None:
    for layer in model.modules():
        if isinstance(layer, Pattention):
            # A partial, because `duplicate` would copy a function, and pickle refuse the copy.
            layer.equation = partial(quick_pattention)


def quick_pattention(
    x: Tensor, keys: Tensor, values: Tensor, scale: float, *, weighting: str = "gelu-l2"
) -> Tensor:
    """`pattention`. Its norm is the sum that weight normalisation does, in a fused kernel."""
    if weighting == "gelu-l2" and fast.applies("pattention", x) and x.numel():
        scores = fast.linear(x, keys).reshape(-1, len(keys)).contiguous()
        taus = scores.new_full((len(scores), 1), scale)
        scaled, norms = torch._weight_norm_interface(scores, taus)
        if norms.min().item() > SMALLEST_NORM:  # or that kernel has divided by zero
            return fast.linear(F.gelu(scaled).view(*x.shape[:-1], -1), values.T)
    return pattention(x, keys, values, scale, weighting=weighting)
