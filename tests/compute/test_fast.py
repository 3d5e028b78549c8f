"""Every fast path against the plain code, in values and in gradients."""

import contextlib
import pickle

import pytest
import torch
import torch.nn.functional as F
from helpers import ARCHITECTURES, close, random_ids, scrambled
from torch import nn

import xfkit
from xfkit.compute import fast
from xfkit.models import Context
from xfkit.models.attention import attend
from xfkit.models.shortcuts import quick_pattention


def outcome(function, inputs, quick):
    """The value, the gradients, and the name of every node that the backward pass visits."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    with fast.fast_paths() if quick else contextlib.nullcontext():
        value = function(*inputs)
    nodes, names = [value.grad_fn], set()
    while nodes:
        names.add(type(node := nodes.pop()).__name__)
        nodes += [child for child, _ in node.next_functions if child]
    direction = torch.randn(value.shape, generator=torch.Generator().manual_seed(1))
    grads = torch.autograd.grad(value, inputs, direction.to(value.dtype))
    return [value, *grads], names


def heads():
    return [torch.randn(2, 7, 3, 10).transpose(1, 2) for _ in range(3)]


CASES = {
    "OneDNNLinear": lambda: (fast.linear, [torch.randn(3, 70, 90), *layer(120, 90)]),
    "OneDNNLinear/narrowing": lambda: (fast.linear, [torch.randn(3, 70, 120), *layer(90, 120)]),
    "WeightNormInterface": lambda: (
        lambda *inputs: quick_pattention(*inputs, scale=2.5),
        [torch.randn(2, 5, 6), torch.randn(11, 6), torch.randn(11, 4)],
    ),
    "Attention": lambda: (attend, heads()),
    "Attention/encoder": lambda: (lambda *qkv: attend(*qkv, causal=False), heads()),
    "Attention/shaped": lambda: (xfkit.shaped_attention, [*heads(), *torch.randn(3, 3)]),
    "Attention/shaped encoder": lambda: (
        lambda *inputs: xfkit.shaped_attention(*inputs, causal=False),
        [*heads(), *torch.randn(3, 3)],
    ),
}


def layer(rows, columns):
    return torch.randn(rows, columns) / columns**0.5, torch.randn(rows)


@pytest.mark.parametrize("case", CASES)
def test_each_kernel_equals_the_plain_code_in_float64(case, monkeypatch):
    if "OneDNN" in case and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(fast, "_prefers_onednn", lambda: True)
    function, inputs = CASES[case]()
    expected, plain_nodes = outcome(function, [x.double() for x in inputs], quick=False)
    actual, quick_nodes = outcome(function, inputs, quick=True)
    added = {node.removesuffix("0") for node in quick_nodes - plain_nodes}  # torch numbers its own
    assert f"{case.split('/')[0]}Backward" in added
    for ours, theirs in zip(actual, expected, strict=True):
        close(ours.double(), theirs, 1e-4)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.15)])
def test_whole_models_give_the_plain_gradients(name, dtype, tolerance):
    ids = random_ids(5, 12)
    exact, model = (
        scrambled(name, dtype=torch.float32).double(),
        scrambled(name, dtype=torch.float32),
    )
    F.cross_entropy(exact(ids).flatten(0, 1), ids.flatten().flip(0)).backward()
    with fast.fast_paths(), torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        loss = F.cross_entropy(model(ids).flatten(0, 1), ids.flatten().flip(0))
    loss.backward()
    ours, theirs = (torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (model, exact))
    assert (ours - theirs).norm() / theirs.norm() < tolerance


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_row_of_zeros_stays_zero_beside_rows_that_are_scaled(dtype):
    x, eye = torch.tensor([[0.0, 0], [3, 4]], dtype=dtype), torch.eye(2, dtype=dtype)
    with fast.fast_paths():
        assert quick_pattention(x, eye, eye, 10).tolist() == [[0, 0], [6, 8]]


def test_built_and_grown_models_take_the_shortcut_and_can_be_pickled():
    model = pickle.loads(pickle.dumps(xfkit.grow(scrambled("tokenformer", dtype=torch.float32))))
    _, nodes = outcome(model.stream.blocks[0].mlp, [torch.randn(3, 24)], quick=True)
    assert "WeightNormInterfaceBackward0" in nodes


@pytest.mark.parametrize("quick", [False, True])
def test_the_main_path_is_not_rounded_under_mixed_precision(quick):
    x, block = (
        torch.randn(2, 7, 24),
        xfkit.SASP(24, 4, mlp_gain=0, value_matrix=True, norm=nn.Identity),
    )
    block.attention.beta.data.zero_(), block.attention.gamma.data.zero_()
    with fast.fast_paths() if quick else contextlib.nullcontext(), torch.autocast("cpu"):
        close(xfkit.RecycledAltUp([block, block], 24)(x), x, 1e-6)


@pytest.mark.parametrize("causal", [False, True])
def test_a_and_c_cancel_at_the_start_under_mixed_precision(causal):
    x = torch.randn(2, 7, 24)
    with fast.fast_paths(), torch.autocast("cpu"):
        close(xfkit.SAS(24, 4).attention(x, Context(causal=causal)), x, 1e-6)


@pytest.mark.parametrize("beta", [1.0, 1.002])  # bfloat16 cannot tell them apart
def test_shaped_attentions_gains_are_not_rounded_under_mixed_precision(beta):
    zeros, one = torch.zeros(2, 1, 7, 4, dtype=torch.bfloat16), torch.ones(1)
    with fast.fast_paths(), torch.autocast("cpu"):
        out = xfkit.shaped_attention(zeros, zeros, torch.ones(2, 1, 7, 4), one, beta * one, one)
    close(out, torch.full_like(out, beta), 1e-4)


def test_outside_the_fast_paths_second_derivatives_work():
    inputs = [torch.randn(2, 3), torch.randn(4, 3), torch.randn(4, 2)]
    x, keys, values = (t.requires_grad_() for t in inputs)
    (grad,) = torch.autograd.grad(xfkit.pattention(x, keys, values).sum(), x, create_graph=True)
    assert torch.autograd.grad(grad.square().sum(), keys)[0].abs().max() > 0


@pytest.mark.parametrize("name", ["pre-ln", "sas-p"])
@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("padded", [False, True])
def test_memory_grows_linearly_at_long_contexts(name, mixed, padded):
    def saved(length):
        model, sizes = (
            xfkit.build(name, vocab_size=29, width=16, heads=2, depth=1, context=length),
            [],
        )
        keep = (torch.arange(length) >= torch.tensor([[0], [9]])) if padded else None
        with (
            torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), lambda t: t),
            torch.autocast("cpu", enabled=mixed),
            fast.fast_paths(),
        ):
            model(random_ids(2, length), keep)
        return sum(sizes)

    assert saved(2048) < 2.05 * saved(1024)
