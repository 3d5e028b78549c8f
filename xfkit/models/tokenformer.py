"""Tokenformer (Wang et al., ICLR 2025, arXiv 2410.23168).

Where this differs from the official code: tau is stored, so that growth keeps the function; an
all-zero input gives zero, not NaN; the default token counts match a standard block's parameters;
norms, positions and the initial scale come from the Config.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.errors import InputError, check_choice, check_count, check_number, check_switch
from xfkit.models.config import Config
from xfkit.models.tensors import check_width, precise

# The paper's way to turn scores into weights, and the two of its ablation (table 4). With each,
# the mean square of a new layer's weights, whose scores are nearly normal.
WEIGHTINGS = {"gelu-l2": 0.425, "gelu-l1": 0.707, "softmax": 1.36}
SMALLEST_NORM = 1e-12


def pattention(
    x: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: float | None = None,
    *,
    weighting: str = "gelu-l2",
) -> Tensor:
    """Attention from each token to N parameter tokens, the paper's equation 4.

    x: (..., D), keys: (N, D), values: (N, D2) -> (..., D2). `scale` is tau, by default sqrt(N),
    or N for the ablation's two weightings.
    """
    check_choice("weighting", weighting, WEIGHTINGS)
    tau = usual_scale(len(keys), weighting) if scale is None else scale
    scores = x @ keys.T  # (..., N)
    dtype, scores = scores.dtype, scores.to(precise(scores.dtype))
    if weighting == "softmax":
        return (tau * scores.softmax(dim=-1)).to(dtype) @ values
    norm = scores.norm(p=2 if weighting == "gelu-l2" else 1, dim=-1, keepdim=True)
    # A row of zeros has no direction: an endless norm leaves it zero, with no gradient.
    norm = norm.masked_fill(norm <= SMALLEST_NORM, torch.inf)
    weights = F.gelu(tau * scores / norm)
    return weights.to(dtype) @ values


def usual_scale(tokens: int, weighting: str) -> float:
    """The tau that makes a typical weight about 1 in size, however many tokens there are."""
    return math.sqrt(tokens) if weighting == "gelu-l2" else tokens


class Pattention(nn.Module):
    """In place of a linear layer or an MLP: (..., in_width) -> (..., out_width), by `tokens` pairs.

    `keys` and `values` are the tokens that learn. The `frozen` ones, if any, come before them.
    Unless `value_std` is given, the outputs start at about `output_std`, however it grows.
    """

    equation: Callable[..., Tensor] = staticmethod(pattention)
    frozen_keys: nn.Parameter | None
    frozen_values: nn.Parameter | None

    def __init__(
        self,
        in_width: int,
        out_width: int,
        tokens: int,
        *,
        key_std: float | None = None,
        value_std: float | None = None,
        output_std: float = 1,
        weighting: str = "gelu-l2",
        frozen: int = 0,
    ) -> None:
        super().__init__()
        check_count("in_width", in_width)
        check_count("out_width", out_width)
        _check_tokens("tokens", tokens, frozen)
        check_choice("weighting", weighting, WEIGHTINGS)
        check_number("output_std", output_std)
        self.weighting, self.values_suit_count = weighting, value_std is None
        self.scale = usual_scale(tokens, weighting)  # tau: stored, not derived from the shape
        self.key_std = in_width**-0.5 if key_std is None else key_std
        suited = output_std / math.sqrt(tokens * WEIGHTINGS[weighting])
        self.value_std = suited if value_std is None else value_std
        check_number("key_std", self.key_std, least=SMALLEST_NORM)  # zero keys would never learn
        check_number("value_std", self.value_std)
        keys = torch.randn(tokens, in_width) * self.key_std
        self._hold(keys, torch.randn(tokens, out_width) * self.value_std, frozen)

    def forward(self, x: Tensor) -> Tensor:
        check_width(self, x, self.keys.shape[1], batched=False)
        return self.equation(x, *self.all_tokens(), self.scale, weighting=self.weighting)

    def all_tokens(self) -> tuple[Tensor, Tensor]:
        """(N, D) keys and (N, D2) values."""
        if self.frozen_keys is None or self.frozen_values is None:
            return self.keys, self.values
        keys = torch.cat([self.frozen_keys, self.keys])
        return keys, torch.cat([self.frozen_values, self.values])

    @property
    def tokens(self) -> int:
        return len(self.keys) + (0 if self.frozen_keys is None else len(self.frozen_keys))

    @torch.no_grad()
    def add_tokens(self, count: int, random_keys: bool = False, freeze: bool = False) -> None:
        """Append tokens with random values, to learn by. With zero keys they change nothing yet."""
        keys, values = self.all_tokens()
        new_keys = keys.new_zeros(count, keys.shape[1])
        if random_keys and count:  # the official code's recipe: as in a new layer of this size
            before, self.scale = self.scale, usual_scale(len(keys) + count, self.weighting)
            if self.values_suit_count:  # they shrink as the root of the count
                self.value_std *= (before / self.scale) ** (
                    1 if self.weighting == "gelu-l2" else 0.5
                )
            new_keys = (torch.randn(new_keys.shape) * self.key_std).to(keys)
        new_values = (torch.randn(count, values.shape[1]) * self.value_std).to(values)
        self._hold(torch.cat([keys, new_keys]), torch.cat([values, new_values]), freeze * len(keys))

    def raise_scale(self, share: float) -> None:
        """Move tau this share of the way to a new layer's. Left low, it starves new tokens."""
        self.scale += share * (usual_scale(self.tokens, self.weighting) - self.scale)

    def _hold(self, keys: Tensor, values: Tensor, frozen: int) -> None:
        """Frozen rows get tensors of their own: weight decay moves even a row with no gradient."""
        self.keys, self.values = (nn.Parameter(x[frozen:].clone()) for x in (keys, values))
        for name, x in (("frozen_keys", keys), ("frozen_values", values)):
            rows = nn.Parameter(x[:frozen].clone(), requires_grad=False)
            self.register_parameter(name, rows if frozen else None)

    # These travel with the weights, but not as buffers, which `.half()` would round.
    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.scale, self.value_std], dtype=torch.float64, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.scale, self.value_std = state.tolist()

    def extra_repr(self) -> str:
        return f"tokens={self.tokens}, scale={self.scale:.3g}"


class TokenProjection:
    """A Pattention for each linear layer, and a single one for the whole MLP."""

    def __init__(
        self,
        config: Config,
        *,
        tokens: int | None = None,
        mlp_tokens: int | None = None,
        weighting: str = "gelu-l2",
        frozen_tokens: int = 0,
        frozen_mlp_tokens: int = 0,
        fan_in: bool = False,
    ) -> None:
        check_switch("fan_in", fan_in)
        # A token costs 2D parameters: 4 x 0.75D + 3D tokens are the standard block's 12 D^2.
        self.tokens = math.ceil(0.75 * config.width) if tokens is None else tokens
        _check_tokens("tokens", self.tokens, frozen_tokens)
        usual = round(config.mlp_ratio * self.tokens)
        self.mlp_tokens = usual if mlp_tokens is None else mlp_tokens
        _check_tokens("mlp_tokens", self.mlp_tokens, frozen_mlp_tokens)
        self.config, self.weighting, self.fan_in = config, weighting, fan_in
        self.frozen_tokens, self.frozen_mlp_tokens = frozen_tokens, frozen_mlp_tokens

    def map(self, in_width: int, out_width: int, gain: float = 1) -> nn.Module:
        return self._make(in_width, out_width, self.tokens, self.frozen_tokens, gain)

    def mlp(self, gain: float = 1) -> nn.Module:
        width = self.config.width
        return self._make(width, width, self.mlp_tokens, self.frozen_mlp_tokens, gain)

    def _make(
        self, in_width: int, out_width: int, tokens: int, frozen: int, gain: float
    ) -> Pattention:
        config = self.config
        official = 2 / (config.depth * math.sqrt(config.width))  # which allows for the depth itself
        key_std, value_std = config.weight_std, official if config.init == "gpt2" else None
        if self.fan_in:  # the start of the authors' TPU code
            key_std, value_std = in_width**-0.5, tokens**-0.5
        layer = Pattention(
            in_width,
            out_width,
            tokens,
            key_std=key_std,
            value_std=value_std,
            output_std=abs(gain or 1) * config.weight_std * math.sqrt(in_width),  # a linear layer's
            weighting=self.weighting,
            frozen=frozen,
        )
        if gain == 0:  # through the values: zero keys would leave the norm nothing to measure
            for values in (layer.values, layer.frozen_values):
                if values is not None:
                    nn.init.zeros_(values)
        return layer


def _check_tokens(name: str, tokens: int, frozen: int) -> None:
    check_count(name, tokens, least=2)  # one score, normalised, is only its sign
    check_count(f"frozen_{name}", frozen, least=0)
    if frozen >= tokens:
        raise InputError(f"frozen_{name} must leave some of the {tokens} {name} free to learn.")


PARTS = {"projection": {"tokenformer": TokenProjection}}
