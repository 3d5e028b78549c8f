"""T5's shape (Raffel et al., 2020): an encoder reads one text, and a decoder writes another."""

from dataclasses import replace

from torch import Tensor

from xfkit.errors import InputError
from xfkit.models.attention import attend, join_heads
from xfkit.models.config import Config
from xfkit.models.context import Cache, Context
from xfkit.models.networks import Blueprint, Network, PositionBias, check_tokens
from xfkit.models.standard import PreLN, Projection, SelfAttention, Stream, make_norm, usual_gain


class CrossAttention(SelfAttention):
    """Queries from the decoder; keys and values from the encoder's output, however wide."""

    def forward(self, x: Tensor, context: Context) -> Tensor:
        def heads(x: Tensor) -> Tensor:
            return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

        def remembered() -> tuple[Tensor, Tensor]:
            return heads(self.key(context.memory)), heads(self.value(context.memory))

        k, v = remembered() if context.cache is None else context.cache.once(self, remembered)
        mixed = attend(heads(self.query(x)), k, v, causal=False, keep=context.memory_keep)
        return self.output(join_heads(mixed))


class CrossBlock(PreLN):
    """Pre-LN with a third branch, between the two, which reads the encoder."""

    def __init__(
        self, config: Config, projection: Projection, memory_width: int, gain: float | None
    ) -> None:
        gain = usual_gain(config) if gain is None else gain
        super().__init__(config, projection, 0, branch_gain=gain)
        self.cross_norm = make_norm(config, config.width)
        self.cross = CrossAttention(config, projection, gain, reads=memory_width)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = x + self.attention(self.attention_norm(x), context)
        x = x + self.cross(self.cross_norm(x), context)
        return x + self.mlp(self.mlp_norm(x))


class EncoderDecoder(Network):
    """`encoder` is one stream and `stream`, the decoder, another. They share the embeddings."""

    causal = True

    def __init__(self, config: Config, stream: Stream, recipe: Blueprint, encoder: Stream) -> None:
        super().__init__(config, stream, recipe)
        self.encoder_bias = PositionBias(config) if self.position_bias else None
        self.encoder = encoder
        self.encoder_norm = make_norm(config, encoder.out_width, final=True)

    def forward(
        self, source: Tensor, target: Tensor | None = None, keep: Tensor | None = None
    ) -> Tensor:
        """(B, M) and (B, T) token ids -> (B, T, vocab_size) logits for each target token's next.

        The target opens with token 0, and is padded on the right. `keep` is the source's, (B, M).
        """
        if not isinstance(target, Tensor) or not target.dtype.is_signed:
            raise InputError(
                "An encoder-decoder takes two texts as token ids: model(source, target, keep). "
                "To have it write the second, use xfkit.generate(model, source)."
            )
        return self.decode(target, self.encode(source, keep), keep)

    def encode(self, source: Tensor, keep: Tensor | None = None) -> Tensor:
        """(B, M) token ids -> the memory, (B, M, out_width)."""
        x, context = self._embedded(source, keep, None, False, self.encoder_bias)
        return self.encoder_norm(self.encoder(x, context))

    def decode(
        self, target: Tensor, memory: Tensor, keep: Tensor | None = None, cache: Cache | None = None
    ) -> Tensor:
        """With a cache, `target` covers only the tokens that it has not seen yet."""
        target, _ = check_tokens(target, None, self.config.vocab_size)
        if len(target) != len(memory):
            raise InputError(f"There are {len(memory)} sources but {len(target)} targets.")
        x, context = self._embedded(target, None, cache, True, self.position_bias)
        context = replace(context, memory=memory, memory_keep=None if keep is None else keep.bool())
        return self._logits(self.final_norm(self.stream(x, context)))
