"""A second device, "sim", which computes on the CPU and raises where CUDA would.

`install()` cannot be undone, and changes torch's idea of the machine's accelerator, so it is only
called in a process of its own. book/reference/publishing.md says what it cannot show.
"""

import contextlib
from collections import Counter
from dataclasses import replace

import torch
from torch.utils import backend_registration

from xfkit.training import device, profiles

aten = torch.ops.aten
CPU = torch.device("cpu")
CALLS = Counter()  # the operations that have run on the device
# CUDA lets these cross between devices, and takes a CPU's indices for the others.
COPIES = {aten.copy_, aten._to_copy, aten._has_compatible_shallow_copy_type}
INDEXED = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FACTORIES = """empty.memory_format empty_strided zeros ones full scalar_tensor eye eye.m linspace
    logspace arange arange.start arange.start_step randperm randperm.generator tril_indices
    triu_indices"""
_registered = []  # a library's kernels last only as long as it does


class OnDevice(torch.Tensor):
    """Has a CPU tensor's shape and type, and hands every operation on to it."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        if held.is_inference() != torch.is_inference_mode_enabled():
            with torch.inference_mode(held.is_inference()):  # a view is of its base's kind
                return cls(held)
        layout = held.shape, held.stride(), held.storage_offset()
        new = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device="sim:0")
        new.held = held
        return new

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert sim:0 device type tensor to numpy. Use Tensor.cpu().")
        return self.held.numpy()

    def tolist(self):
        return self.held.tolist()

    def untyped_storage(self):
        return self.held.untyped_storage()

    def __repr__(self):
        return f"{repr(self.held)[:-1]}, device='sim:0')"

    def __format__(self, form):
        return format(self.item(), form) if self.dim() == 0 else repr(self)

    def __deepcopy__(self, memo):
        copy = memo[id(self)] = self.detach().clone().requires_grad_(self.requires_grad)
        vars(copy).update(vars(self) | {"held": copy.held})  # it may be marked as a parameter
        return copy

    @property
    def data(self):
        return OnDevice(self.held)

    @data.setter
    def data(self, new):
        torch.Tensor.data.__set__(self, new)
        self.held = new.held


def run(operation, args, kwargs):
    """Check the devices, compute on the CPU, and put the result where it was asked for."""
    kind, given, strays = operation.overloadpacket, {}, []
    CALLS[kind.__name__] += 1
    if kind is aten._has_compatible_shallow_copy_type:
        return all(isinstance(each, OnDevice) for each in args)

    def unwrap(x):
        if isinstance(x, OnDevice):
            given[id(x.held)] = x
            return x.held
        if isinstance(x, torch.Tensor):
            given[id(x)] = x
            strays.append(x)
        elif isinstance(x, torch.Generator):
            raise RuntimeError("Expected a 'sim' device type for generator but found 'cpu'")
        return [unwrap(each) for each in x] if isinstance(x, list | tuple) else x

    def wrap(x):
        if isinstance(x, torch.Tensor):  # an operation in place returns the tensor that it changed
            return given[id(x)] if in_place and id(x) in given else OnDevice(x)
        return type(x)(map(wrap, x)) if isinstance(x, list | tuple) else x

    plain, options = unwrap(args), {name: unwrap(value) for name, value in kwargs.items()}
    in_place = operation._schema.is_mutable
    if kind in INDEXED and isinstance(args[0], OnDevice):
        strays = [x for x in strays if not any(x is index for index in args[1])]
    changes_a_stray = in_place and any(x is args[0] for x in strays)
    if kind not in COPIES and (changes_a_stray or any(x.dim() for x in strays)):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {kind} found sim:0 and cpu!"
        )
    target = options.get("device")
    if target is not None and target.type != "sim":
        return operation(*plain, **options)
    if target is not None:
        options["device"] = CPU
    result = wrap(operation(*plain, **options))
    if in_place and isinstance(result, OnDevice) and result.shape != result.held.shape:
        result.data = OnDevice(result.held)  # such as squeeze_, or an `out` that was resized
    return result


class Backend(backend_registration._DummyBackendModule):
    """What torch asks of `torch.cuda`. Random numbers come from the CPU's generator."""

    def get_amp_supported_dtype(self):  # asked even to turn autocast off
        return [torch.float16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def device(self, device):
        return contextlib.nullcontext()


def install():
    """Make the device, and move the `smoke` profile on to it."""
    backend_registration._setup_privateuseone_for_python_backend("sim", Backend())
    _registered.append(library := torch.library.Library("aten", "IMPL"))
    for name in FACTORIES.split():
        kind, _, overload = name.partition(".")
        operation = getattr(getattr(aten, kind), overload or "default")
        library.impl(name, lambda *a, _op=operation, **k: run(_op, a, k), "PrivateUse1")
    # torch.tensor(..., device="sim") copies with the subclass's dispatch switched off.
    library.impl(
        "_copy_from",
        lambda old, new, _=False: run(aten.copy_.default, (new, old), {}),
        "PrivateUse1",
    )
    torch.accelerator.synchronize = lambda device=None: None
    device.DEVICES += ("sim",)
    profiles.PROFILES["smoke"] = replace(profiles.PROFILES["smoke"], device="sim")
