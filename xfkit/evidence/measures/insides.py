"""What each paper's part does to one row of tokens. The site's live models are exports of these."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xfkit.errors import InputError
from xfkit.models.altup import AltUp, altup_step
from xfkit.models.attention import attend, attend_evenly, split_heads
from xfkit.models.networks import Decoder
from xfkit.models.simplified import SimplifiedAttention
from xfkit.models.tokenformer import Pattention


def look_inside(model: Decoder, ids: Tensor) -> dict[str, Tensor]:
    """A decoder's (T, vocab_size) `logits` for (1, T) ids, and more for each part that it has.

    Shaped attention: `terms`, (L, 3, H, T, T), which are alpha I, beta A and -gamma C.
    Tokenformer: `lit`, (L, T, N), the weight of each parameter token of each MLP.
    AltUp: `states`, (2 L + 1, K, T, D), at the start and after each prediction and correction;
    `computed`, (L, T, D); and `guesses`, the last token's logits if the model stopped at a state.
    """
    if not isinstance(model, Decoder) or ids.ndim != 2 or len(ids) != 1:
        raise InputError("look_inside takes one of xfkit's decoders, and ids of shape (1, tokens).")
    stream = model.stream
    shaped = [each for each in model.modules() if isinstance(each, SimplifiedAttention)]
    mlps = [m for b in stream.blocks if isinstance(m := getattr(b, "mlp", None), Pattention)]
    logits, calls = _watched(model, ids, [stream, *stream.blocks, *shaped, *mlps])
    found = {"logits": logits[0]}
    if shaped:
        found["terms"] = torch.stack([_terms(each, *calls[each][0]) for each in shaped])
    if mlps and all(mlp.weighting == "gelu-l2" for mlp in mlps):
        found["lit"] = torch.stack([_lit(mlp, *calls[mlp][0]) for mlp in mlps])
    if isinstance(stream, AltUp):
        computed = [calls[block][1] for block in stream.blocks]
        states = _states(stream, calls[stream][0][0], computed)  # (2 L + 1, K, T, D)
        last = stream.narrow(states[:, :, -1].transpose(0, 1))
        found |= {"states": states, "computed": torch.cat(computed)}
        found["guesses"] = model._logits(model.final_norm(last))
    return found


def _watched(
    model: nn.Module, ids: Tensor, modules: Iterable[nn.Module]
) -> tuple[Tensor, dict[nn.Module, tuple[Any, Tensor]]]:
    """The model's output, and each module's arguments and output."""
    calls: dict[nn.Module, tuple[Any, Tensor]] = {}

    def note(module: nn.Module, arguments: Any, output: Tensor) -> None:
        calls[module] = arguments, output

    hooks = [module.register_forward_hook(note) for module in modules]
    try:
        return model(ids), calls
    finally:
        for hook in hooks:
            hook.remove()


def _terms(layer: SimplifiedAttention, x: Tensor, context: Any) -> Tensor:
    """Attention whose values are the rows of the identity gives its own matrix."""
    q, k, _ = split_heads(layer, layer.query(x), layer.key(x), x, layer.heads, context)
    identity = torch.eye(x.shape[1]).to(x).expand(1, layer.heads, -1, -1)
    matrices = torch.cat([identity, attend(q, k, identity), attend_evenly(q, identity)])
    return torch.stack([layer.alpha, layer.beta, -layer.gamma])[..., None, None] * matrices


def _lit(layer: Pattention, x: Tensor) -> Tensor:
    return F.gelu(layer.scale * F.normalize(x[0] @ layer.all_tokens()[0].T, dim=-1))


def _states(stream: AltUp, x: Tensor, computed: list[Tensor]) -> Tensor:
    states = [torch.stack(list(stream.widen(x)))]
    for layer, (result, correct) in enumerate(zip(computed, stream.correct, strict=True)):
        predict = stream.predict[layer] if stream.predict else torch.ones_like(correct).diag()
        step = partial(altup_step, states[-1], partial(_given, result), predict)
        states += [step(gains, stream.active(layer)) for gains in (0 * correct, correct)]
    return torch.stack(states)[:, :, 0]


def _given(result: Tensor, _: Tensor) -> Tensor:
    return result
