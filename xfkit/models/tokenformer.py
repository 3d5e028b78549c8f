"""Tokenformer (Wang et al., ICLR 2025, arXiv 2410.23168).

Where this differs from the official code: tau is stored, so that growth keeps the function; an
all-zero input gives zero, not NaN; the default token counts match a standard block's parameters;
norms, positions and the initial scale come from the Config.
"""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.compute import fast
from xfkit.errors import InputError, check_choice, check_count
from xfkit.models.attention import precise
from xfkit.models.config import Config

# The paper's way to turn scores into weights, and the two of its ablation (table 4). With each,
# the mean square of a new layer's weights, whose scores are nearly normal.
WEIGHTINGS = {"gelu-l2": 0.425, "gelu-l1": 0.707, "softmax": 1.36}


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
    tau = usual_scale(len(keys), weighting) if scale is None else scale
    scores = fast.linear(x, keys)  # (..., N)
    if weighting == "gelu-l2":
        weights = F.gelu(fast.with_length(scores, tau))  # GeLU(tau * scores / |scores|)
    else:
        weights = _ablated(scores.to(precise(scores.dtype)), tau, weighting).to(scores.dtype)
    return fast.linear(weights, values.T)


def _ablated(scores: Tensor, tau: float, weighting: str) -> Tensor:
    check_choice("weighting", weighting, WEIGHTINGS)
    if weighting == "softmax":
        return tau * scores.softmax(dim=-1)
    return F.gelu(tau * fast.unit(scores, order=1))


def usual_scale(tokens: int, weighting: str) -> float:
    """The tau that makes a typical weight about 1 in size, however many tokens there are."""
    return math.sqrt(tokens) if weighting == "gelu-l2" else tokens


class Pattention(nn.Module):
    """`keys` and `values` are the tokens that learn. Frozen ones, if any, come before them."""

    frozen_keys: nn.Parameter | None
    frozen_values: nn.Parameter | None
    values_suit_count = False  # whether `value_std` was chosen for the number of tokens

    def __init__(
        self,
        in_width: int,
        out_width: int,
        tokens: int,
        key_std: float,
        value_std: float,
        weighting: str = "gelu-l2",
        frozen: int = 0,
    ) -> None:
        super().__init__()
        self.key_std, self.value_std, self.weighting = key_std, value_std, weighting
        self.scale = usual_scale(tokens, weighting)  # tau: stored, not derived from the shape
        keys = torch.randn(tokens, in_width) * key_std
        self._hold(keys, torch.randn(tokens, out_width) * value_std, frozen)

    def forward(self, x: Tensor) -> Tensor:
        return pattention(x, *self.all_tokens(), self.scale, weighting=self.weighting)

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
    ) -> None:
        # A token costs 2D parameters: 4 x 0.75D + 3D tokens are the standard block's 12 D^2.
        self.tokens = math.ceil(0.75 * config.width) if tokens is None else tokens
        _check_tokens("tokens", self.tokens, frozen_tokens)
        usual = round(config.mlp_ratio * self.tokens)
        self.mlp_tokens = usual if mlp_tokens is None else mlp_tokens
        _check_tokens("mlp_tokens", self.mlp_tokens, frozen_mlp_tokens)
        check_choice("weighting", weighting, WEIGHTINGS)
        self.config, self.weighting = config, weighting
        self._map = partial(self._make, self.tokens, frozen_tokens)
        self._mlp = partial(self._make, self.mlp_tokens, frozen_mlp_tokens)

    def map(self, in_width: int, out_width: int, gain: float = 1) -> nn.Module:
        return self._map(in_width, out_width, gain)

    def mlp(self, gain: float = 1) -> nn.Module:
        return self._mlp(self.config.width, self.config.width, gain)

    def _make(
        self, tokens: int, frozen: int, in_width: int, out_width: int, gain: float
    ) -> Pattention:
        config, key_std = self.config, self.config.weight_std
        if config.init == "gpt2":  # the official code's rule, which allows for the depth itself
            value_std = 2 / (config.depth * math.sqrt(config.width))
        else:  # start with outputs as large as a linear layer's
            spread = math.sqrt(in_width / (tokens * WEIGHTINGS[self.weighting]))
            value_std = (gain or 1) * config.weight_std * spread
        layer = Pattention(in_width, out_width, tokens, key_std, value_std, self.weighting, frozen)
        layer.values_suit_count = config.init == "scaled"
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
