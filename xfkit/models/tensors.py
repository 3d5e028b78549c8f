"""What the layers ask of their tensors: enough precision, and the right width."""

import torch
from torch import Tensor, nn

from xfkit.errors import InputError


def precise(dtype: torch.dtype) -> torch.dtype:
    """The type for sums, norms and angles, which half precision would spoil."""
    return torch.promote_types(dtype, torch.float32)


def check_width(layer: nn.Module, x: Tensor, width: int, batched: bool = True) -> None:
    if x.shape[-1:] != (width,) or (batched and x.ndim != 3):
        raise InputError(
            f"This {type(layer).__name__} takes a tensor of shape "
            f"({'batch, tokens' if batched else '...'}, {width}), not {tuple(x.shape)}. "
            "Reshape its input, or make it with other sizes."
        )
