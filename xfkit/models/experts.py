"""A sparse mixture of experts: beside a block's MLP, each token visits one of many small ones."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.compute import fast
from xfkit.models.config import GPT2_STD, Config
from xfkit.models.standard import Projection


class Experts(nn.Module):
    """mlp(x) + q * expert(x), for the expert to which a softmax router gives the most, q.

    Nothing balances the experts' loads.
    """

    def __init__(self, config: Config, mlp: nn.Module, gain: float) -> None:
        super().__init__()
        count, hidden, width = config.experts, config.expert_width, config.width
        self.mlp = mlp
        self.router = nn.Parameter(GPT2_STD * torch.randn(count, width))
        self.first = nn.Parameter(config.weight_std * torch.randn(count, hidden, width))
        self.second = nn.Parameter(gain * config.weight_std * torch.randn(count, width, hidden))

    def route(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(..., D) -> each token's q, through which the router learns, and its expert."""
        with torch.autocast(x.device.type, enabled=False):  # rounding would make ties
            return F.linear(x.to(self.router.dtype), self.router).softmax(dim=-1).max(dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)
        share, chosen = self.route(tokens)
        order = chosen.argsort(stable=True)  # so that each expert's tokens lie together
        groups = tokens[order].split(chosen.bincount(minlength=len(self.router)).tolist())
        with fast.changing_shapes(x):
            answers = [
                F.linear(F.linear(group.to(first.dtype), first).relu(), second)
                for group, first, second in zip(groups, self.first, self.second, strict=True)
            ]
        return self.mlp(x) + (share[:, None] * torch.cat(answers)[order.argsort()]).view_as(x)


@dataclass(frozen=True)
class WithExperts:
    """Any projection, with experts beside each of its MLPs."""

    config: Config
    projection: Projection

    def map(self, in_width: int, out_width: int, gain: float = 1) -> nn.Module:
        return self.projection.map(in_width, out_width, gain)

    def mlp(self, gain: float = 1) -> nn.Module:
        return Experts(self.config, self.projection.mlp(gain), gain)
