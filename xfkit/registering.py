"""`xfkit.register`. It lies above the functions whose arguments a part's options must avoid."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from xfkit.comparing import compare
from xfkit.evidence.experiments.arms import Arm
from xfkit.models.parts import build
from xfkit.models.registration import add_part
from xfkit.training.language import train_language_model

Part = TypeVar("Part", bound=type)
TAKEN = {
    name
    for function in (build, Arm, compare, train_language_model)
    for name, argument in inspect.signature(function).parameters.items()
    if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
}


def register(slot: str, name: str) -> Callable[[Part], Part]:
    """A decorator that makes a class a "block", "projection", "stream" or "attention" by `name`.

    It lasts until Python ends. Registering the name again replaces the class.
    """

    def add(maker: Part) -> Part:
        add_part(slot, name, maker, TAKEN)
        return maker

    return add
