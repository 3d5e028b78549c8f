"""What a block knows besides its activations: positions, padding, and the tokens seen before."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn


class Cache:
    """The keys and values of the tokens so far, so that decoding computes each token once.

    Pass the same one to successive calls: `model(next_ids, cache=cache)`.
    """

    def __init__(self) -> None:
        self.length = 0
        self.keep: Tensor | None = None  # (B, length), or None while nothing is padding
        self._stored: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    @property
    def numbers(self) -> int:
        return sum(k.numel() + v.numel() for k, v in self._stored.values())

    def advance(self, ids: Tensor, keep: Tensor | None) -> Tensor | None:
        """Count in the new tokens. Returns `keep` for all tokens, old and new."""
        if keep is not None or self.keep is not None:
            real = ids.new_ones(len(ids), self.length + ids.shape[1], dtype=torch.bool)
            if self.keep is not None:
                real[:, : self.length] = self.keep
            if keep is not None:
                real[:, self.length :] = keep
            self.keep = real
        self.length += ids.shape[1]
        return self.keep

    def extend(self, owner: nn.Module, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Append (B, H, T, E) keys and values to the owner's. Returns all of them."""
        if owner in self._stored:
            past_k, past_v = self._stored[owner]
            k, v = torch.cat([past_k, k], dim=2), torch.cat([past_v, v], dim=2)
        self._stored[owner] = k, v
        return k, v

    def once(
        self, owner: nn.Module, make: Callable[[], tuple[Tensor, Tensor]]
    ) -> tuple[Tensor, Tensor]:
        """Keys and values that new tokens do not change, as an encoder's."""
        if owner not in self._stored:
            self._stored[owner] = make()
        return self._stored[owner]


@dataclass(frozen=True, kw_only=True)
class Context:
    """The default is a causal block with no positions, padding or cache."""

    causal: bool = True
    keep: Tensor | None = None  # (B, S) over cached and new tokens; False at padding
    rotary: tuple[Tensor, Tensor] | None = None  # cosines and sines, (B or 1, 1, T, E)
    bias: Tensor | None = None  # (B or 1, H, T, S): relative positions, added to the scores
    cache: Cache | None = None
    memory: Tensor | None = None  # (B, M, width): an encoder's output, for cross-attention
    memory_keep: Tensor | None = None  # (B, M)
    shared: dict[str, Any] = field(default_factory=dict)  # from layer to layer, for one call only

    def every(self, stride: int) -> "Context":
        """For tokens 0, stride, 2 stride and so on, which keep their positions but share anew."""
        rotary = self.rotary and (self.rotary[0][:, :, ::stride], self.rotary[1][:, :, ::stride])
        keep = None if self.keep is None else self.keep[:, ::stride]
        bias = None if self.bias is None else self.bias[:, :, ::stride, ::stride]
        return replace(self, keep=keep, rotary=rotary, bias=bias, shared={})
