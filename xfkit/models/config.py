"""The settings that belong to no paper. Every part reads them, so a name changes only its part."""

import math
from dataclasses import dataclass

from xfkit.errors import InputError, check_choice, check_count, check_number, check_switch

CHOICES = {
    "norm": ("layer", "rms"),
    "activation": ("gelu", "gelu-tanh", "relu", "geglu", "geglu-tanh"),
    "positions": ("rotary", "learned", "relative"),
    "init": ("scaled", "gpt2"),
}
GPT2_STD, GPT2_WIDTH = 0.02, 768


@dataclass(frozen=True, kw_only=True)
class Config:
    """The settings that belong to no paper. `build` takes each as a keyword, and checks it."""

    vocab_size: int = 2048
    width: int = 96
    depth: int = 6
    heads: int = 3
    context: int = 64
    mlp_ratio: float = 4  # the MLP's hidden width, in widths
    attention_width: int | None = None  # of all the heads together, if that is not the width
    experts: int = 0  # small MLPs beside each block's own, of which a token visits one
    expert_width: int = 16
    norm: str = "layer"
    norm_epsilon: float = 1e-5
    activation: str = "gelu"
    positions: str = "rotary"
    rotary_fraction: float = 1.0  # the share of each head's channels that rotary positions turn
    block_norm_gains: bool = True  # without, only the final norm has parameters
    bias: bool = False  # in linear layers and layer norms
    tie_embeddings: bool = False  # the head reuses the embedding table
    logit_scale: float = 1.0
    init: str = "scaled"  # "scaled" suits the width; "gpt2" draws everything at 0.02

    def __post_init__(self) -> None:
        for name in ("vocab_size", "width", "depth", "heads", "context", "expert_width"):
            check_count(name, getattr(self, name))
        check_count("experts", self.experts, least=0)
        check_number("mlp_ratio", self.mlp_ratio, least=1 / self.width)
        for name in ("norm_epsilon", "logit_scale"):
            check_number(name, getattr(self, name), least=1e-30)
        if self.attention_width is not None:
            check_count("attention_width", self.attention_width)
        for name, known in CHOICES.items():
            check_choice(name, getattr(self, name), known)
        for name in ("block_norm_gains", "bias", "tie_embeddings"):
            check_switch(name, getattr(self, name))
        if (width := self.attention_width or self.width) % self.heads:
            raise InputError(
                f"{self.heads} heads do not divide a width of {width}. Use a width that is "
                f"a multiple of {self.heads}, or another number of heads."
            )
        check_number("rotary_fraction", self.rotary_fraction)
        if self.positions == "rotary" and not 2 <= self.rotary_size <= self.head_size:
            raise InputError(
                f"Rotary positions turn pairs of channels, and {self.rotary_fraction} of a head of "
                f"size {self.head_size} is no such thing. Use larger heads, a rotary_fraction "
                "above 0 and up to 1, or positions='learned'."
            )

    @property
    def head_size(self) -> int:
        return (self.attention_width or self.width) // self.heads

    @property
    def mlp_width(self) -> int:
        return round(self.mlp_ratio * self.width)

    @property
    def gated(self) -> bool:
        """Whether the MLP's first matrix makes a gate as well as each hidden unit."""
        return self.activation.startswith("geglu")

    @property
    def rotary_size(self) -> int:
        """How many of a head's channels are turned: whole pairs only."""
        return int(self.rotary_fraction * self.head_size) // 2 * 2

    @property
    def weight_std(self) -> float:
        """A matrix multiplies its input's size by std * sqrt(width): keep GPT-2's product."""
        return GPT2_STD * (math.sqrt(GPT2_WIDTH / self.width) if self.init == "scaled" else 1)

    @property
    def embedding_std(self) -> float:
        """As large as a norm's output, to be heard over the blocks, unless it is the head too."""
        return 1.0 if self.init == "scaled" and not self.tie_embeddings else self.weight_std
