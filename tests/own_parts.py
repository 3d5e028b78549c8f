"""Parts as a reader might write them, right and wrong."""

import torch
import torch.nn.functional as F
from torch import nn

from xfkit.models import PreLN, Stream


class Gated(PreLN):
    def __init__(self, config, projection, layer, gate=0.5):
        super().__init__(config, projection, layer)
        self.gate = nn.Parameter(torch.tensor(gate))
        self.signs = torch.ones(config.width)  # in no checkpoint
        self.first = self.signs[0].item()  # needs real numbers

    def forward(self, x, context):
        return x + self.gate * self.signs * (super().forward(x, context) - x)


class LowRank:
    def __init__(self, config, *, rank=4):
        self.width, self.rank = config.width, rank

    def map(self, in_width, out_width, gain=1):
        up = nn.Linear(self.rank, out_width, bias=False)
        up.weight.data *= gain
        return nn.Sequential(nn.Linear(in_width, self.rank, bias=False), up)

    def mlp(self, gain=1):
        return nn.Sequential(self.map(self.width, self.width, gain), nn.Tanh())


class Remembering(Stream):
    def __init__(self, config, blocks):
        super().__init__(config, blocks)
        self.shares = nn.Parameter(torch.zeros(len(self.blocks)))

    def forward(self, x, context):
        first = x
        for share, block in zip(self.shares, self.blocks, strict=True):
            x = block(x, context) + share * first
        return x


class Branch(nn.Module):
    """Behind a gate that starts shut, where only a check on other weights can see it."""

    def __init__(self, function):
        super().__init__()
        self.function, self.gate = function, nn.Parameter(torch.zeros(()))

    def forward(self, x, context):
        return self.gate * self.function(x, context)


def block_with(function):
    class Block(PreLN):
        def __init__(self, config, projection, layer):
            super().__init__(config, projection, layer)
            self.extra = Branch(function)

        def forward(self, x, context):
            return super().forward(x + self.extra(x, context), context)

    return Block


def next_token(x, _):
    return F.pad(x, (0, 0, -1, 1))


def previous_token(x, _):
    return F.pad(x, (0, 0, 1, -1))
