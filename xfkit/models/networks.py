"""A network is embeddings, a stream of blocks and a head. A decoder's blocks see only the past."""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from xfkit.compute import fast
from xfkit.errors import InputError, check_count
from xfkit.models.attention import BUCKETS, distance_buckets, rotary_angles
from xfkit.models.config import Config
from xfkit.models.context import Cache, Context
from xfkit.models.standard import Linear, Stream, make_norm


@dataclass(frozen=True)
class Blueprint:
    """With the Config, all that `build` needs to make a model of the same shape."""

    architecture: str
    options: dict[str, Any]  # the parts' own, such as AltUp's k
    network: str = "decoder"
    own: dict[str, str] = field(default_factory=dict)  # a digest of each of the reader's parts


class PositionBias(nn.Embedding):
    """A learned number for each head and bucket of distances. All of a stream's blocks share it."""

    no_decay = ("weight",)

    def __init__(self, config: Config) -> None:
        super().__init__(BUCKETS, config.heads)
        nn.init.normal_(self.weight, std=config.embedding_std)

    def between(self, queries: Tensor, keys: Tensor, causal: bool) -> Tensor:
        """(B, T) and (B, S) positions -> (B, H, T, S)."""
        return self(distance_buckets(queries, keys, causal)).permute(0, 3, 1, 2)


class Network(nn.Module):
    causal: bool
    embedding: nn.Embedding | Linear

    def __init__(self, config: Config, stream: Stream, recipe: Blueprint) -> None:
        super().__init__()
        self.config, self.recipe = config, recipe
        self.tokenizer: Any = None  # set by training on text, and saved with the model
        self.batches_seen = 0  # likewise, so that further training goes on to new ones
        self.embedding = _table(config.vocab_size, stream.in_width, config.embedding_std)
        self.position_embedding = None
        if config.positions == "learned":
            self.position_embedding = _table(config.context, stream.in_width, config.embedding_std)
        self.position_bias = PositionBias(config) if config.positions == "relative" else None
        self.stream = stream
        self.final_norm = make_norm(config, stream.out_width, final=True)
        self.head = None
        if not config.tie_embeddings:
            self.head = Linear(stream.out_width, config.vocab_size, config.weight_std)
        elif stream.in_width != stream.out_width:
            raise InputError(
                f"{recipe.architecture!r} has an embedding and a head of different widths, so "
                "they cannot share a table. Use tie_embeddings=False."
            )

    @property
    def settings(self) -> dict[str, Any]:
        """With `recipe.architecture`, the arguments of `build` for a model of the same shape."""
        return asdict(self.config) | self.recipe.options | {"network": self.recipe.network}

    def _states(self, ids: Tensor, keep: Tensor | None, cache: Cache | None = None) -> Tensor:
        """(B, T) token ids -> (B, T, out_width), normalised."""
        x, context = self._embedded(ids, keep, cache, self.causal, self.position_bias)
        return self.final_norm(self.stream(x, context))

    def _embedded(
        self,
        ids: Tensor,
        keep: Tensor | None,
        cache: Cache | None,
        causal: bool,
        position_bias: PositionBias | None,
    ) -> tuple[Tensor, Context]:
        """(B, T) token ids -> (B, T, in_width), and all else that the blocks need."""
        ids, keep = check_tokens(ids, keep, self.config.vocab_size)
        start = 0 if cache is None else cache.length
        end = start + ids.shape[1]
        if end == start:
            cure = " To continue an empty prompt, use xfkit.generate."
            raise InputError("ids has no tokens." + cure * causal)
        if end > self.config.context:
            cure = ", or use xfkit.generate, which slides its window" * causal
            raise InputError(
                f"{end} tokens do not fit the model's context of {self.config.context}. "
                f"Pass fewer{cure}."
            )
        if cache is not None:
            keep = cache.advance(ids, keep)
        if keep is None:
            seen = torch.arange(end, device=ids.device)[None]
        else:  # padding takes up no position
            seen = (keep.cumsum(dim=1) - 1).clamp(min=0)

        x, positions, rotary, bias = self.embedding(ids), seen[:, start:], None, None
        if self.position_embedding is not None:
            x = x + self.position_embedding(positions)
        elif position_bias is not None:
            bias = position_bias.between(positions, seen, causal)
        else:
            rotary = rotary_angles(positions, self.config.rotary_size, x.dtype)
        return x, Context(causal=causal, keep=keep, rotary=rotary, bias=bias, cache=cache)

    def _logits(self, x: Tensor) -> Tensor:
        if self.config.logit_scale != 1:
            x = self.config.logit_scale * x
        return fast.linear(x, self.embedding.weight) if self.head is None else self.head(x)


class Decoder(Network):
    """Scores the token that follows each position."""

    causal = True

    def forward(
        self, ids: Tensor, keep: Tensor | None = None, cache: Cache | None = None
    ) -> Tensor:
        """(B, T) token ids -> (B, T, vocab_size) logits. `keep` is (B, T), False at padding.

        With a cache, `ids` and `keep` cover only the tokens that it has not seen yet.
        """
        return self._logits(self._states(ids, keep, cache))


class Encoder(Network):
    """Every token sees every other. Scores the token at each position, or a whole row's class."""

    causal = False

    def __init__(
        self, config: Config, stream: Stream, recipe: Blueprint, *, classes: int | None = None
    ) -> None:
        super().__init__(config, stream, recipe)
        self.classes = classes
        if classes is not None:
            check_count("classes", classes, least=2)
            self.head = Linear(stream.out_width, classes, config.weight_std)

    def forward(self, ids: Tensor, keep: Tensor | None = None) -> Tensor:
        """(B, T) token ids -> (B, T, vocab_size) logits, or (B, classes) if it has classes."""
        x = self._states(ids, keep)
        if self.classes is None:
            return self._logits(x)
        real = x.new_ones(*ids.shape, 1) if keep is None else keep.bool()[..., None].to(x.dtype)
        return self._logits((x * real).sum(dim=1) / real.sum(dim=1).clamp(min=1))


def texts_read(settings: dict[str, Any]) -> int:
    """How many rows of token ids such a model is called with."""
    return 2 if settings.get("network") == "encoder-decoder" else 1


def _table(rows: int, width: int, std: float) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=std)
    return table


def check_tokens(ids: Tensor, keep: Tensor | None, vocab_size: int) -> tuple[Tensor, Tensor | None]:
    """Refuse what is not a batch of token ids. Returns them as int64, with 0 under padding."""
    if not isinstance(ids, Tensor) or ids.ndim != 2:
        found = f"shape {tuple(ids.shape)}" if isinstance(ids, Tensor) else type(ids).__name__
        raise InputError(f"ids must be a tensor of shape (batch, tokens), not {found}.")
    if ids.numel() and (ids.is_floating_point() or ids.dtype == torch.bool):
        raise InputError(f"ids must be whole numbers, not {ids.dtype}.")
    ids = ids.long()
    if keep is not None:
        if not isinstance(keep, Tensor) or keep.shape != ids.shape or keep.is_floating_point():
            raise InputError(
                f"keep must be a bool tensor of the same shape as ids, {tuple(ids.shape)}, "
                "that is False at padding."
            )
        keep = keep.bool()
        ids = ids.masked_fill(~keep, 0)
    if ids.numel() and not ids.is_meta and not torch.compiler.is_compiling():
        outside = (ids < 0) | (ids >= vocab_size)
        if outside.any():
            raise InputError(
                f"Token id {ids[outside][0].item()} is out of range: this model knows 0 to "
                f"{vocab_size - 1}. Use the tokenizer that it was trained with."
            )
    return ids, keep
