"""Add a block, a projection or a stream of your own to the names that `build` knows."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from typing import TypeVar

from torch import nn

from xfkit.errors import InputError, check_choice
from xfkit.models.config import Config
from xfkit.models.parts import BUILT_IN, NETWORKS, PARTS, options_of
from xfkit.models.standard import Stream

Part = TypeVar("Part", bound=type)
ARGUMENTS = {
    "block": ("config", "projection", "layer"),
    "projection": ("config",),
    "stream": ("config", "blocks"),
}
BASES: dict[str, type] = {"block": nn.Module, "projection": object, "stream": Stream}
# Arguments of `build`, `Arm`, `compare` and the training functions, which no part would receive.
TAKEN = {
    *(field.name for field in dataclasses.fields(Config)),
    *(option for network in NETWORKS.values() for option in options_of(network)),
    *("architecture", "network", "preset", "seed", "seeds", "model", "name", "version", "data"),
    *("equal", "profile", "steps", "batch_size", "learning_rate", "margin", "scored_tokens"),
    *("field", "encoding", "store", "device", "precision", "workers", "progress", "start", "out"),
    *("accumulate", "threads", "compile", "save_every", "time_limit"),
}


def register(slot: str, name: str) -> Callable[[Part], Part]:
    """A decorator that makes a class the "block", "projection" or "stream" called `name`.

    It lasts until Python ends. Registering the name again replaces the class.
    """
    check_choice("slot", slot, PARTS)
    _check_name(name)
    if name in BUILT_IN:
        raise InputError(f"{name!r} is one of xfkit's own parts. Choose another name.")

    def add(maker: Part) -> Part:
        _check_maker(slot, maker)
        for parts in PARTS.values():
            parts.pop(name, None)
        PARTS[slot][name] = maker
        return maker

    return add


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_-]{0,39}", name):
        raise InputError(
            "A part's name is up to 40 small letters, digits, '-' or '_', such as 'my-block', "
            f"and starts with a letter. It cannot be {name!r:.60}."
        )


def _check_maker(slot: str, maker: object) -> None:
    """Refuse now what `build` could not use later."""
    base, wanted = BASES[slot], ARGUMENTS[slot]
    if not isinstance(maker, type):
        raise InputError(f"Register the class of your {slot}, not a {type(maker).__name__}.")
    if not issubclass(maker, base):
        where = "xfkit.models" if base is Stream else "torch.nn"
        raise InputError(f"A {slot} must be a subclass of {where}.{base.__name__}.")
    try:
        inspect.signature(maker).bind(*wanted)
    except TypeError as error:
        raise InputError(
            f"A {slot} is made as {maker.__name__}({', '.join(wanted)}), and any other argument "
            f"needs a default ({error})."
        ) from None
    if slot == "projection" and not all(callable(getattr(maker, m, None)) for m in ("map", "mlp")):
        raise InputError("A projection needs map(in_width, out_width, gain=1) and mlp(gain=1).")
    if clashes := sorted(TAKEN.intersection(options_of(maker))):
        raise InputError(
            f"{clashes[0]!r} is one of xfkit's own settings, so it cannot be an option of your "
            f"{slot}. Rename it, or read a size from `config`."
        )
