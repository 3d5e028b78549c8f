"""Add a reader's part to the names that `build` knows, unless `build` could not use it."""

import inspect
import re
from collections.abc import Collection

from torch import nn

from xfkit.errors import InputError, check_choice
from xfkit.models.parts import BUILT_IN, GENERAL_SETTINGS, PARTS, options_of
from xfkit.models.standard import Stream

ARGUMENTS = {
    "block": ("config", "projection", "layer"),
    "projection": ("config",),
    "stream": ("config", "blocks"),
    "attention": ("config", "layer"),
}
BASES: dict[str, type] = {"projection": object, "stream": Stream}  # or else nn.Module


def add_part(slot: str, name: str, maker: type, taken: Collection[str] = ()) -> None:
    """`taken` are arguments of `build`'s callers, which would never reach the part as options."""
    check_choice("slot", slot, PARTS)
    _check_name(name)
    _check_maker(slot, maker)
    general = {*taken, *GENERAL_SETTINGS}
    if clashes := sorted(general.intersection(options_of(maker))):
        raise InputError(
            f"{clashes[0]!r} is one of xfkit's own settings, so it cannot be an option of your "
            f"{slot}. Rename it, or read a size from `config`."
        )
    for parts in PARTS.values():
        parts.pop(name, None)
    PARTS[slot][name] = maker


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_-]{0,39}", name):
        raise InputError(
            "A part's name is up to 40 small letters, digits, '-' or '_', such as 'my-block', "
            f"and starts with a letter. It cannot be {name!r:.60}."
        )
    if name in BUILT_IN:
        raise InputError(f"{name!r} is one of xfkit's own parts. Choose another name.")


def _check_maker(slot: str, maker: object) -> None:
    """Refuse now what `build` could not use later."""
    base, wanted = BASES.get(slot, nn.Module), ARGUMENTS[slot]
    if not isinstance(maker, type):
        raise InputError(f"Register the class of your {slot}, not a {type(maker).__name__}.")
    if not issubclass(maker, base):
        where = "xfkit.models" if base is Stream else "torch.nn"
        raise InputError(f"Your {slot} must be a subclass of {where}.{base.__name__}.")
    try:
        inspect.signature(maker).bind(*wanted)
    except TypeError as error:
        raise InputError(
            f"Your {slot} is made as {maker.__name__}({', '.join(wanted)}), and any other argument "
            f"needs a default ({error})."
        ) from None
    if slot == "projection" and not all(callable(getattr(maker, m, None)) for m in ("map", "mlp")):
        raise InputError("A projection needs map(in_width, out_width, gain=1) and mlp(gain=1).")
