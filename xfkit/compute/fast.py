"""Every choice of a faster way to compute the same thing, by device, type and length.

Outside `fast_paths()` the models are plain PyTorch, which hooks, FLOP counters and second
derivatives can see through. Training, evaluation and generation run inside it. All the choices
are for CPUs: on a GPU, torch's own kernels are the fast ones.
"""

import contextlib
import functools
import platform
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.compute import kernels

SHORT_CONTEXT = 256  # up to here, a T x T matrix for each head is small enough to store
LARGE_PRODUCT = 2**21  # multiplications; below this, oneDNN's set-up costs more than it saves
SMALLEST_NORM = 1e-12

_enabled = ContextVar("fast_paths", default=False)


@contextlib.contextmanager
def fast_paths() -> Iterator[None]:
    token = _enabled.set(True)
    try:
        yield
    finally:
        _enabled.reset(token)


def applies(x: Tensor) -> bool:
    if torch.compiler.is_compiling():  # the compiler does best with the plain code
        return False
    return _enabled.get() and x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)


def stores_attention(q: Tensor, k: Tensor, keep: Tensor | None) -> bool:
    """Two batched products beat the fused kernel, whose bfloat16 backward pass is very slow."""
    return applies(q) and keep is None and 1 < q.shape[2] == k.shape[2] <= SHORT_CONTEXT


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. torch gives float32 products to MKL, which ignores AVX-512 on AMD processors."""
    large = x.numel() * weight.shape[0] >= LARGE_PRODUCT
    in_float32 = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if large and in_float32 and applies(x) and _prefers_onednn():
        return kernels.OneDNNLinear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def shared_input(x: Tensor) -> Tensor:
    """Round once an input that several products read; mixed precision would do it for each."""
    if applies(x) and torch.is_autocast_enabled("cpu"):
        return x.to(torch.get_autocast_dtype("cpu"))
    return x


def changing_shapes(x: Tensor) -> contextlib.AbstractContextManager[object]:
    """For small products whose shapes seldom repeat: in bfloat16, each would be compiled anew."""
    return torch.autocast("cpu", enabled=False) if applies(x) else contextlib.nullcontext()


def with_length(x: Tensor, length: float) -> Tensor:
    """length * x / |x| along the last axis, with the norm in float32 at least."""
    if applies(x) and x.numel():  # weight normalisation is the same sum, and has a fused kernel
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        scaled, norms = torch._weight_norm_interface(rows, rows.new_full((len(rows), 1), length))
        if norms.min().item() > SMALLEST_NORM:  # that kernel would divide by zero
            return scaled.view(x.shape)
    return (length * unit(x.to(torch.promote_types(x.dtype, torch.float32)))).to(x.dtype)


def unit(x: Tensor, order: int = 2) -> Tensor:
    """x / |x| along the last axis. A row of zeros has no direction: it stays, with no gradient."""
    norm = torch.linalg.vector_norm(x, order, dim=-1, keepdim=True)
    return x / norm.masked_fill(norm <= SMALLEST_NORM, torch.inf)


def weighted_sums(weights: Tensor, terms: Sequence[Tensor]) -> Sequence[Tensor]:
    """For each row of `weights`, the sum of the terms times its entries, in the first one's type.

    Sums of products, not a matrix product, which mixed precision would round to 8 bits.
    """
    if applies(terms[0]) and terms[0].dtype == torch.float32 and terms[0].requires_grad:
        return kernels.WeightedSum.apply(weights, *terms)
    totals = []
    for row in weights.to(terms[0].dtype):
        total = row[0] * terms[0]
        for index in range(1, len(terms)):
            total = torch.addcmul(total, row[index], terms[index].to(total.dtype))
        totals.append(total)
    return totals


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """(M, vocab_size), (M,) -> the mean loss."""
    if applies(logits) and logits.requires_grad:
        return kernels.CrossEntropy.apply(logits, targets)
    return F.cross_entropy(logits, targets)


@functools.cache
def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text(encoding="utf-8").splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.split(":", 1)[1].strip()
    return platform.processor() or platform.machine()


@functools.cache
def _prefers_onednn() -> bool:
    is_amd = processor_name().startswith("AMD ") or "AuthenticAMD" in processor_name()
    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"  # with AVX2, MKL is the faster
    return is_amd and is_wide and hasattr(torch.ops.mkldnn, "_linear_pointwise")
