"""The choice of a faster way to compute the same thing, by device, type and length.

Outside `fast_paths()` the models are plain PyTorch, which hooks, FLOP counters and second
derivatives can see through. Training, evaluation and generation run inside it. All the choices
are for CPUs: on a GPU, torch's own kernels are the fast ones.
"""

import contextlib
import functools
import platform
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from xfkit.compute import kernels

# One is worth having at about 5% of a step: scripts/benchmark_fast_paths.py measures each.
PATHS = {"attention", "experts", "linear", "pattention"}
SHORT_CONTEXT = 256  # up to here, a T x T matrix for each head is small enough to store
LARGE_PRODUCT = 2**21  # multiplications; below this, oneDNN's set-up costs more than it saves

_enabled = ContextVar("fast_paths", default=False)


@contextlib.contextmanager
def fast_paths() -> Iterator[None]:
    token = _enabled.set(True)
    try:
        yield
    finally:
        _enabled.reset(token)


def applies(path: str, x: Tensor) -> bool:
    if torch.compiler.is_compiling():  # the compiler does best with the plain code
        return False
    suits = x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)
    return suits and _enabled.get() and path in PATHS


def stores_attention(q: Tensor, k: Tensor, keep: Tensor | None) -> bool:
    """Two batched products beat the fused kernel, whose bfloat16 backward pass is very slow."""
    short = 1 < q.shape[2] == k.shape[2] <= SHORT_CONTEXT
    return short and keep is None and applies("attention", q)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. torch gives float32 products to MKL, which ignores AVX-512 on AMD processors."""
    large = x.numel() * weight.shape[0] >= LARGE_PRODUCT
    in_float32 = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if large and in_float32 and applies("linear", x) and _prefers_onednn():
        return kernels.OneDNNLinear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def changing_shapes(x: Tensor) -> contextlib.AbstractContextManager[object]:
    """For small products whose shapes seldom repeat: in bfloat16, each would be compiled anew."""
    unmixed = applies("experts", x)
    return torch.autocast("cpu", enabled=False) if unmixed else contextlib.nullcontext()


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
