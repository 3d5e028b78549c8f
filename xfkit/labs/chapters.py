"""The checks of the chapters' exercises. Each takes the reader's function."""

import torch
import torch.nn.functional as F

import xfkit
from xfkit.labs.checking import Answer, require
from xfkit.labs.stages import call, compare, on_shapes, random, size_of


@on_shapes
def check_parameter_count(answer: Answer, depth: int, half: int, vocab: int) -> None:
    """answer(vocab_size, width, depth)"""
    width = 2 * half  # rotary positions turn pairs of channels
    count = size_of("pre-ln", vocab_size=vocab, width=width, depth=depth)
    mistakes = {
        "The embedding and the head are two tables, not one.": count - vocab * width,
        "The norms have gains, one for each channel.": count - (2 * depth + 1) * width,
        "The final norm is missing.": count - width,
        "Attention has four matrices, not three.": count - depth * width**2,
    }
    compare(answer(vocab, width, depth), count, mistakes)


@on_shapes
def check_top_k(answer: Answer, k: int, B: int, V: int) -> None:
    """answer(logits, k)"""
    logits = 2 * random(B, V + k)
    cut = logits < logits.topk(k).values[:, -1:]
    mistakes = {
        "The chances that remain must be scaled up to sum to 1.": logits.softmax(-1) * ~cut,
        "A logit of 0 is still a chance: use minus infinity.": (logits * ~cut).softmax(-1),
        "Nothing was removed.": logits.softmax(-1),
        "These are logits: return chances.": logits.masked_fill(cut, -torch.inf),
    }
    compare(call(answer, logits, k), logits.masked_fill(cut, -torch.inf).softmax(-1), mistakes)


@on_shapes
def check_running_mean(answer: Answer, B: int, H: int, T: int, E: int) -> None:
    """answer(v)"""
    v = random(B, H, T, E)
    sums, seen = v.cumsum(2), torch.arange(1, T + 1)[:, None]
    mistakes = {
        "These are sums: divide each by the number of tokens in it.": sums,
        "Token i sees i tokens, not all T.": sums / T,
        "This mean includes future tokens.": v.mean(2, keepdim=True).expand_as(v),
        "The sum runs over channels. The tokens are on axis -2.": v.cumsum(3) / seen,
    }
    compare(call(answer, v), sums / seen, mistakes)


@on_shapes
def check_padded_centre(answer: Answer, T: int) -> None:
    """answer(keep)"""
    keep = torch.tensor([False, False, True, True, False, *(torch.rand(T) < 0.6)])
    causal = torch.ones(T + 5, T + 5, dtype=torch.float64).tril()
    visible = causal * keep
    mistakes = {
        "This is C without padding: padded columns must be 0.": causal / causal.sum(1, True),
        "Divide by the number of real tokens seen.": visible / causal.sum(1, True),
        "These rows can see the future.": (keep / keep.sum()).expand_as(causal),
    }
    compare(call(answer, keep), visible / visible.sum(1, True).clamp(min=1), mistakes)


@on_shapes
def check_pattention_as_mlp(answer: Answer, B: int, T: int, D: int, D2: int, N: int) -> None:
    """answer(keys, values)"""
    x, keys, values = random(B, T, D), random(N, D), random(N, D2)
    mlp = call(answer, keys, values)
    require(isinstance(mlp, torch.nn.Module), f"Return an nn.Module, not {type(mlp).__name__}.")
    scores = x @ keys.T
    mistakes = {
        "The hidden units are not normalised.": F.gelu(scores) @ values,
        "Normalise first, then GeLU.": F.rms_norm(F.gelu(scores), (N,)) @ values,
        "LayerNorm subtracts the mean; Pattention does not.": F.gelu(F.layer_norm(scores, (N,)))
        @ values,
    }
    compare(mlp.double()(x), xfkit.pattention(x, keys, values), mistakes)


@on_shapes
def check_duplicate_tokens(answer: Answer, T: int, D: int, D2: int, N: int) -> None:
    """answer(keys, values)"""
    x, keys, values = random(T, D), random(N, D), random(N, D2)
    more_keys, more_values = call(answer, keys, values)
    doubled = len(more_keys) == len(more_values) == 2 * N
    require(doubled, "Return twice as many keys, and twice as many values.")
    before, larger = (xfkit.pattention(x, keys, values, n**0.5) for n in (N, 2 * N))
    mistakes = {
        "The output has doubled: each value is now counted twice.": 2 * before,
        "Zero keys keep the function only if tau stays; here it is sqrt(2N).": larger,
    }
    compare(xfkit.pattention(x, more_keys, more_values), before, mistakes)


@on_shapes
def check_gathered_weights(answer: Answer, K: int) -> None:
    """answer(predict, correct, active)"""
    p, g, active = random(K, K), random(K), K - 2
    mistakes = {
        "That is the prediction alone: the correction subtracts g times h^a.": p,
        "h^a is made by row a of P, not column a.": p - torch.outer(g, p[:, active]),
        "g belongs to the destination, which is the row.": p - torch.outer(p[active], g),
        "The correction subtracts h^a.": p + torch.outer(g, p[active]),
    }
    compare(call(answer, p, g, active), p - torch.outer(g, p[active]), mistakes)


@on_shapes
def check_extra_parameters(answer: Answer, k: int, depth: int, vocab: int, half: int) -> None:
    """answer(vocab_size, width, depth, k)"""
    sizes = {"vocab_size": vocab, "width": (width := 2 * half), "depth": depth}
    extra = size_of("altup", k=k, **sizes) - size_of("pre-ln", **sizes)
    mistakes = {
        "The head widens too, not only the embedding.": extra - (k - 1) * vocab * width,
        "The standard model already has one width of each table.": extra + 2 * vocab * width,
        "The final norm widens too.": extra - (k - 1) * width,
        "Each layer has its own P and g.": extra - (depth - 1) * (k * k + k),
    }
    compare(answer(vocab, width, depth, k), extra, mistakes)
