"""A short name for a reader's code, under which its runs are filed. See also behaviour.py."""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

PLAIN = (bool, int, float, str, bytes, type(None))
WRAPPED = ("__func__", "__wrapped__", "fget", "func")  # where decorators keep a function


def digest(maker: object, *settings: object) -> str:
    """It changes when the class or function does, or a helper or a constant beside it that it uses.

    Comments and layout do not count. The bytecode is this Python's, so its version comes first.
    """
    module = getattr(maker, "func", maker).__module__  # or a partial's
    pieces = repr(list(_pieces([maker, *settings], module, set())))
    return "{}.{}-".format(*sys.version_info) + hashlib.sha256(pieces.encode()).hexdigest()[:12]


def edited(before: str, now: str) -> bool:
    """Whether two digests are known to be of different code."""
    return before != now and before.partition("-")[0] == now.partition("-")[0]


def _pieces(thing: Any, module: str, seen: set[int]) -> Iterator[object]:
    """All that `thing` is made of, as far as it was written in `module`."""
    if isinstance(thing, PLAIN):
        yield thing
    elif isinstance(thing, set | frozenset):
        yield sorted(repr(item) for item in thing if isinstance(item, PLAIN))
    elif getattr(thing, "__module__", module) != module and hasattr(thing, "__qualname__"):
        yield thing.__qualname__
    elif id(thing) not in seen:
        for part in _parts(thing):
            yield from _pieces(part, module, seen | {id(thing)})


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, tuple | list):
        return list(thing)
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, type):  # of the special attributes, only methods
        own = [(k, v) for k, v in vars(thing).items() if callable(v) or not k.startswith("__")]
        return [*thing.__bases__, *own]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, FunctionType):
        used = [thing.__globals__.get(name) for name in _global_names(thing.__code__)]
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *used, *enclosed]
    if isinstance(thing, ModuleType):
        return [thing.__name__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    wrapped = [inspect.getattr_static(thing, n, None) and getattr(thing, n) for n in WRAPPED]
    plain = [item for item in getattr(thing, "__dict__", {}).items() if isinstance(item[1], PLAIN)]
    return [type(thing), *wrapped, *plain]


def _global_names(code: CodeType) -> Iterator[str]:
    """Those that it only reads: a counter is no part of the code."""
    steps = list(dis.get_instructions(code))
    written = {op.argval for op in steps if op.opname == "STORE_GLOBAL"}
    yield from (
        op.argval for op in steps if op.opname == "LOAD_GLOBAL" and op.argval not in written
    )
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
