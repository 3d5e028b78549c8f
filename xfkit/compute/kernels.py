"""Hand-written backward passes that spare a CPU large temporaries. `fast.py` says when."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.function import once_differentiable


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class OneDNNLinear(Function):
    """x @ weight.T + bias in float32, through the library that torch uses for bfloat16."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        wants_x, wants_weight, wants_bias = ctx.needs_input_grad
        rows, grad_rows = x.reshape(-1, x.shape[-1]), grad.reshape(-1, grad.shape[-1]).contiguous()
        grad_weight = None
        if wants_weight:  # the first operand is copied, so let it be the narrower
            narrow_input = rows.shape[1] < grad_rows.shape[1]
            grad_weight = (
                _onednn(rows.T, grad_rows.T).T if narrow_input else _onednn(grad_rows.T, rows.T)
            )
        grad_x = _onednn(grad_rows, weight.T).view(x.shape) if wants_x else None
        return grad_x, grad_weight, grad_rows.sum(dim=0) if wants_bias else None


class Attention(Function):
    """softmax(q k^T / sqrt(E) + mask) v by batched products, each laid out as they like it."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        mask, scale = score_mask(q, causal), q.shape[-1] ** -0.5
        scores = torch.baddbmm(mask, q.flatten(0, 1), k.flatten(0, 1).mT, alpha=scale)
        weights = scores.softmax(dim=-1).unflatten(0, q.shape[:2])
        ctx.save_for_backward(q, k, v, weights)
        return weights @ v

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        q, k, v, weights = ctx.saved_tensors
        grad = grad.contiguous()
        grad_scores = torch._softmax_backward_data(grad @ v.mT, weights, -1, weights.dtype)
        grad_scores.mul_(q.shape[-1] ** -0.5)
        return grad_scores @ k, grad_scores.mT @ q, weights.mT @ grad, None


def score_mask(q: Tensor, causal: bool) -> Tensor:
    """(T, T), to add to the scores of (B, H, T, E) queries."""
    return q.new_full((q.shape[2], q.shape[2]), -torch.inf if causal else 0).triu(1)
