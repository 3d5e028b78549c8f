"""Architectures, from three replaceable parts. Needs only torch.

Axes: B batch, T tokens, S tokens with the cached ones, D width, H heads, E head size,
N parameter tokens, K AltUp blocks, M an encoder's tokens as a decoder sees them.
"""

from xfkit.models.attention import attend, join_heads, split_heads
from xfkit.models.config import Config
from xfkit.models.context import Cache, Context
from xfkit.models.encoder_decoder import EncoderDecoder
from xfkit.models.images import ImageClassifier
from xfkit.models.networks import Decoder, Encoder
from xfkit.models.standard import PreLN, Stream, make_norm

__all__ = [
    "Cache",
    "Config",
    "Context",
    "Decoder",
    "Encoder",
    "EncoderDecoder",
    "ImageClassifier",
    "PreLN",
    "Stream",
    "attend",
    "join_heads",
    "make_norm",
    "split_heads",
]
