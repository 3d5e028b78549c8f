"""Count what a model costs by running it, where no formula is known."""

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from xfkit.models.context import Cache
from xfkit.models.encoder_decoder import EncoderDecoder
from xfkit.models.networks import Network


def counted_flops(model: nn.Module, tokens: int, texts: int = 1, backward: bool = False) -> int:
    """A token's FLOPs in a row of `tokens`, by torch's counter, which fused kernels would blind."""
    with (
        torch.device("cpu"),
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        logits = model(*[torch.zeros(1, tokens, dtype=torch.long)] * texts)
        if backward:
            logits.sum().backward()
    return counter.get_total_flops() // tokens


@torch.no_grad()
def cached_numbers(model: Network) -> int:
    """The keys and values of one full context."""
    ids, cache = torch.zeros(1, model.config.context, dtype=torch.long), Cache()
    if isinstance(model, EncoderDecoder):
        model.decode(ids, model.encode(ids), cache=cache)
    elif model.causal:
        model(ids, cache=cache)
    return cache.numbers
