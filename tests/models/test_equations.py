"""The three equations against statements written as loops, and against sums done by hand."""

import itertools
import math

import pytest
import torch
from helpers import close

import xfkit
from xfkit.compute.fast import fast_paths
from xfkit.models.attention import attend, rotary_angles, rotate
from xfkit.models.shortcuts import quick_pattention

B, H, T, E, D, N, K = 2, 4, 7, 6, 5, 9, 3


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def exact(values):
    return torch.tensor(values, dtype=torch.float64)


def pattention_by_loops(x, keys, values, tau):
    scores = [sum(a * b for a, b in zip(x, key, strict=True)) for key in keys]
    length = math.sqrt(sum(score**2 for score in scores))
    out = [0.0] * len(values[0])
    for score, value in zip(scores, values, strict=True):
        z = tau * score / length
        for channel, entry in enumerate(value):
            out[channel] += z * (1 + math.erf(z / math.sqrt(2))) / 2 * entry
    return out


@pytest.mark.parametrize("scale", [None, 1.7])
def test_pattention_equals_loops(scale):
    x, keys, values = random(B, T, D), random(N, D), random(N, E)
    weights = keys.tolist(), values.tolist(), scale or math.sqrt(N)
    expected = [[pattention_by_loops(row, *weights) for row in rows] for rows in x.tolist()]
    close(xfkit.pattention(x, keys, values, scale), exact(expected))


@pytest.mark.parametrize(
    ("zero_keys", "scale", "expected"),
    [
        (0, None, (0.3680489932, 1.1334573324)),
        (3, math.sqrt(3), (0.3680489932, 1.1334573324)),
        (3, None, (0.6826894921, 1.7958444822)),
    ],
)
def test_pattention_by_hand(zero_keys, scale, expected):
    keys = exact([[1, 0], [0, 1], [1, -1]] + [[0, 0]] * zero_keys)
    values = exact([[1, 0], [0, 1], [1, 1]] + [[5, -7]] * zero_keys)
    close(xfkit.pattention(exact([1, 2]), keys, values, scale), exact(expected), 1e-9)


def test_the_ablations_weightings_by_hand():
    x, keys = exact([1, 2]), exact([[1, 0], [0, 1], [1, -1]])
    values = exact([[1, 0], [0, 1], [1, 1]])
    softmax = xfkit.pattention(x, keys, values, weighting="softmax")
    close(softmax, exact([0.8838464619, 2.2215106190]), 1e-9)
    a, b, c = (z * (1 + math.erf(z / math.sqrt(2))) / 2 for z in (0.75, 1.5, -0.75))
    close(xfkit.pattention(x, keys, values, weighting="gelu-l1"), exact([a + c, b + c]))
    assert xfkit.pattention(1e4 * x, keys, values, weighting="softmax").tolist() == [0, 3]
    with pytest.raises(xfkit.InputError, match="Did you mean 'softmax'"):
        xfkit.pattention(x, keys, values, weighting="sofmax")


@pytest.mark.parametrize("weighting", ["gelu-l2", "gelu-l1", "softmax"])
def test_each_weighting_starts_as_large_as_a_linear_layer(weighting):
    models = xfkit.build(), xfkit.build("tokenformer", weighting=weighting)
    x = torch.randn(512, 96)
    linear, tokens = (
        torch.cat([block.attention.query(x) for block in model.stream.blocks]).std().item()
        for model in models
    )
    assert tokens == pytest.approx(linear, rel=0.08)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_pattention_of_nothing_is_zero(dtype):
    out = xfkit.pattention(torch.zeros(D).to(dtype), random(N, D).to(dtype), random(N, E).to(dtype))
    assert out.tolist() == [0] * E


def shaped_by_loops(q, k, v, alpha, beta, gamma, causal, keep):
    out = torch.zeros_like(q)
    for b, h, row in itertools.product(*map(range, q.shape[:3])):
        i = row + k.shape[2] - q.shape[2]
        seen = [j for j in range(k.shape[2]) if keep[b][j] and (j <= i or not causal)]
        strengths = [math.exp(q[b, h, row] @ k[b, h, j] / math.sqrt(E)) for j in seen]
        out[b, h, row] = alpha[h] * v[b, h, i]
        for j, strength in zip(seen, strengths, strict=True):
            weight = beta[h] * strength / sum(strengths) - gamma[h] / len(seen)
            out[b, h, row] += weight * v[b, h, j]
    return out


PADDINGS = {
    "none": None,
    "sides": [[0, 0, 0, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0, 0]],
    "holes and a blank row": [[1, 0, 1, 1, 0, 1, 1], [0] * T],
}


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("queries", [T, 3, 1])
@pytest.mark.parametrize("causal", [True, False])
def test_shaped_attention_equals_loops(causal, queries, padding):
    inputs = random(B, H, queries, E), random(B, H, T, E), random(B, H, T, E), *random(3, H)
    keep = PADDINGS[padding]
    expected = shaped_by_loops(*inputs, causal, keep or [[1] * T] * B)
    close(xfkit.shaped_attention(*inputs, causal, keep and torch.tensor(keep).bool()), expected)


def test_shaped_attention_by_hand():
    # The second token's scores are 0 and ln 3, so A = (1/4, 3/4) beside C = (1/2, 1/2).
    q, k, v = (exact(x).view(1, 1, 2, 1) for x in ([5, math.log(3)], [0, 1], [4, 8]))
    out = xfkit.shaped_attention(q, k, v, exact([2]), exact([3]), exact([0.5]))
    close(out.flatten(), exact([8 + 12 - 2, 16 + 21 - 3]))


def test_long_padded_attention_equals_attention_on_the_real_tokens():
    q, k, v = (t.requires_grad_() for t in random(3, 2, 2, 300, E))
    keep = torch.rand(2, 300) < torch.tensor([[0.7], [0]])
    out = attend(q, k, v, keep=keep)
    close(out[:1, :, keep[0]], attend(*(x[:1, :, keep[0]] for x in (q, k, v))))
    assert not out[1].any()
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(out.sum(), (q, k, v)))


@pytest.mark.parametrize("active", range(K))
def test_altup_equals_loops(active):
    blocks, p, g, mixer = random(K, B, T, D), random(K, K), random(K), random(D, D)
    calls = []

    def layer(x):
        calls.append(x)
        return (x @ mixer).tanh()

    predicted = [sum(p[i, j] * blocks[j] for j in range(K)) for i in range(K)]
    computed = (blocks[active] @ mixer).tanh()
    expected = [predicted[i] + g[i] * (computed - predicted[active]) for i in range(K)]
    close(xfkit.altup_step(blocks, layer, p, g, active), torch.stack(expected))
    assert len(calls) == 1


def test_altup_by_hand():
    blocks, p, g = exact([1, 2]).view(2, 1, 1, 1), exact([[1, 0.5], [0.25, 1]]), exact([0.5, 2])
    assert xfkit.altup_step(blocks, lambda u: 3 * u, p, g, 0).flatten().tolist() == [2.5, 4.25]


@pytest.mark.parametrize("size", [4, E])
def test_rotary_equals_loops(size):
    x, positions = random(B, H, T, E), torch.randint(50, (B, T))
    expected = x.clone()
    for b, t, i in itertools.product(range(B), range(T), range(size // 2)):
        angle = positions[b, t].item() * 10_000 ** (-2 * i / size)
        u, w = x[b, :, t, i], x[b, :, t, i + size // 2]
        expected[b, :, t, i] = u * math.cos(angle) - w * math.sin(angle)
        expected[b, :, t, i + size // 2] = w * math.cos(angle) + u * math.sin(angle)
    close(rotate(x, *rotary_angles(positions, size, x.dtype)), expected)


EQUATIONS = {
    "pattention": (xfkit.pattention, [(B, D), (N, D), (N, E)]),
    "shaped": (xfkit.shaped_attention, [(1, 2, 4, 3)] * 3 + [(2,)] * 3),
    "altup": (
        lambda x, p, g: xfkit.altup_step(x, torch.sin, p, g, 1),
        [(K, 1, 2, 4), (K, K), (K,)],
    ),
}


@pytest.mark.parametrize("name", EQUATIONS)
def test_gradients_equal_finite_differences(name):
    function, shapes = EQUATIONS[name]
    assert torch.autograd.gradcheck(function, [random(*s).requires_grad_() for s in shapes])


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_any_float_type_goes_in_and_comes_out(name, dtype):
    function, shapes = EQUATIONS[name]
    inputs = [random(*shape).to(dtype) for shape in shapes]
    out = function(*inputs)
    assert out.dtype == dtype
    close(out.double(), function(*(x.double() for x in inputs)), 8 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("weighting", ["gelu-l2", "gelu-l1"])
@pytest.mark.parametrize("equation", [xfkit.pattention, quick_pattention])
def test_a_row_of_zeros_gives_pattention_no_gradient(weighting, equation):
    x, keys, values, bias = torch.randn(16, D), torch.randn(N, D), torch.randn(N, E), torch.zeros(D)
    x[3] = 0

    def gradient(rows):
        with fast_paths():
            out = equation(rows + bias.requires_grad_(), keys, values, 3, weighting=weighting)
        return torch.autograd.grad(out.sum(), bias)

    close(gradient(x), gradient(x[x.any(dim=1)]), 1e-4)


def test_pattentions_norm_does_not_overflow_in_float16():
    x, keys, values = torch.full((1,), 3e4), torch.ones(N, 1), torch.ones(N, 1)  # a norm of 9e4
    half = xfkit.pattention(x.half(), keys.half(), values.half())
    close(half.float(), xfkit.pattention(x, keys, values), 1e-2)
