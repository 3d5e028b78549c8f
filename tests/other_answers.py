"""For each exercise of the labs, a correct answer that is written unlike the source's solution."""

import itertools
import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import stats

import xfkit
from xfkit.evidence import cost
from xfkit.models import Stream


def window_mask(T, window):
    return torch.ones(T, T).tril().triu(1 - window).bool()


def local_attention(q, k, v, window):
    return F.scaled_dot_product_attention(q, k, v, window_mask(q.shape[2], window))


def bits_per_byte(logits, targets, lengths):
    chances = logits.softmax(-1).gather(-1, targets[..., None])
    return -chances.log2().sum().item() / sum(lengths[targets.flatten()].tolist())


def next_rate(losses):
    rates = sorted(losses)
    scores = np.nan_to_num([losses[rate] for rate in rates], nan=np.inf)
    best = int(scores.argmin())
    if best == len(rates) - 1 and scores[best] < 1e9:
        return rates[-1] * 2
    return None if best else rates[0] * 0.5


def sign_flip(ours, baseline):
    d = np.subtract(ours, baseline)
    signs = 1 - 2 * (np.arange(2 ** len(d))[:, None] >> np.arange(len(d)) & 1)
    return np.mean(abs(signs @ d) / len(d) >= abs(d.mean()) - 1e-12)


def cosine_after(cosine, depth, skip, branch):
    if not skip:
        return 1
    odds = cosine / (1 - cosine) * (1 + branch / skip) ** (2 * depth)
    return odds / (1 + odds)


def window_mean(v, window):
    mask = window_mask(v.shape[2], window).float()
    return mask / mask.sum(1, keepdim=True) @ v


def shaped_window(q, k, v, gains, window):
    T = q.shape[2]
    hidden = window_mask(T, window).float().log()
    parts = torch.eye(T), (q @ k.mT / q.shape[3] ** 0.5 + hidden).softmax(-1), -hidden.softmax(-1)
    return sum(gain.view(-1, 1, 1) * part for gain, part in zip(gains, parts, strict=True)) @ v


def shaped_step(q, k, v, cache, gains, window):
    keys, values = (torch.cat([cache[i], new], 2)[:, :, -window:] for i, new in enumerate((k, v)))
    return [xfkit.shaped_attention(q, keys, values, *gains), torch.stack([keys, values])]


def decayed(model):
    trained = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
    return [name for name, p in trained if p.numel() > max(p.shape)]


def masked_pattention(x, keys, values, alive, tau):
    scores = x @ keys[alive].T
    return F.gelu(scores * tau / (scores.norm(dim=-1, keepdim=True) + 1e-8)) @ values[alive]


def importance(x, keys, values, tau):
    weights = xfkit.pattention(x, keys, torch.eye(len(keys)), tau).reshape(-1, len(keys), 1)
    return (weights * values).norm(dim=-1).mean(0)


def split_tokens(keys, values, copies, noise):
    ring = torch.randn(len(values), copies, values.shape[1]) * noise / 2**0.5
    new = values[:, None] / copies + ring - ring.roll(1, 1)
    return keys.repeat_interleave(copies, 0), new.reshape(-1, values.shape[1])


def grown_moments(mean, square, extra):
    both = torch.zeros(2, len(mean) + extra, mean.shape[1])
    both[1] = square.sum(0) / len(square)
    both[0, :-extra], both[1, :-extra] = mean, square
    return both[0], both[1]


def frozen_update(weight, gradient, old, rate, decay):
    return torch.cat([weight[:old], (1 - rate * decay) * weight[old:] - rate * gradient[old:]])


def tokens_within(budget, vocab_size, width, depth):
    sizes = {"vocab_size": vocab_size, "width": width, "depth": depth, "heads": 1}
    small, large = (cost("tokenformer", tokens=n, **sizes).parameters for n in (2, 3))
    return 2 + math.floor((budget - small) / (large - small))


def channel_step(x, layer, P, g, active):
    y = layer(x[active])
    h = (x.movedim(0, -1) @ P.T).unbind(-1)
    return torch.stack([each + gain * (y - h[active]) for each, gain in zip(h, g, strict=True)])


def several_step(x, layers, P, G, actives):
    outputs = torch.stack([layers[m](x[a]) for m, a in enumerate(actives)])
    return torch.tensordot(P - G @ P[actives], x, 1) + torch.tensordot(G, outputs, 1)


def bypass(Ps, Gs, schedule):
    rows = torch.eye(len(Ps[0]))
    for n, actives in enumerate(schedule):
        rows = several_step(rows, [torch.zeros_like] * len(actives), Ps[n], Gs[n], actives)
    return rows


def rescaled(P, g, scales):
    S = scales.diag()
    return S @ P @ S.inverse(), S @ g


def speed_up(dense, ours):
    latencies, losses = np.array(sorted(dense, reverse=True)).T
    if losses[0] <= ours[1] <= losses[-1]:
        return 2 ** np.interp(ours[1], losses, np.log2(latencies / ours[0])) - 1
    return None


def lookahead(layer, x):
    T = x.shape[1]

    def sees(i, ahead):
        other = torch.cat([x[:, : i + ahead], torch.randn_like(x[:, i + ahead :])], 1)
        return not torch.allclose(layer(other)[:, i], layer(x)[:, i], atol=1e-5)

    return max((d for i in range(T) for d in range(1, T - i) if sees(i, d)), default=0)


def matched_width(count, target, heads):
    return min(range(heads, 2000, heads), key=lambda width: abs(count(width) - target))


def seeds_needed(spread, reach):
    n = np.arange(2, 1000)
    return n[stats.t.isf(0.025, n - 1) ** 2 * spread**2 <= n * reach**2][0]


def holm(p_values, level):
    ranked = sorted(p_values)
    passing = itertools.takewhile(lambda p: p * (len(ranked) - ranked.index(p)) <= level, ranked)
    return np.array(p_values) <= max(passing, default=-1)


class Mine(Stream):
    """It starts as the baseline does."""

    def __init__(self, config, blocks):
        super().__init__(config, blocks)
        self.shares = torch.nn.Parameter(torch.zeros(len(self.blocks)))

    def forward(self, x, context):
        first = x
        for share, block in zip(self.shares, self.blocks, strict=True):
            x = block(x + share * first, context)
        return x
