"""Undo what a student's code has replaced in the checks, or in the libraries that they call."""

import builtins
import sys
from collections.abc import Collection
from operator import is_
from types import FunctionType, ModuleType
from typing import Any

globals()["__builtins__"] = dict(vars(builtins))  # its own: the shared ones can be replaced too
ABSENT = object()


class Guard:
    """Keeps all of the packages that hold `checks`, and the public parts of the others."""

    def __init__(self, checks: Collection[str]) -> None:
        self.modules = {name: each for name, each in sys.modules.items() if name != "__main__"}
        self.owners: dict[int, tuple[Any, dict[str, Any], bool]] = {}
        self.functions: dict[FunctionType, tuple[Any, ...]] = {}
        for name, module in self.modules.items():
            ours = name.partition(".")[0] in checks
            if issubclass(type(module), ModuleType) and (ours or "._" not in f".{name}"):
                self._keep(module, checks, ours)

    def _keep(self, owner: Any, checks: Collection[str], ours: bool) -> None:
        self.owners[id(owner)] = owner, (members := dict(vars(owner))), ours
        for value in members.values():
            if type(value) is FunctionType:
                self.functions[value] = value.__code__, value.__defaults__
            elif callable(value) and id(value) not in self.owners:
                kind = value if issubclass(type(value), type) else type(value)
                own = str(kind.__module__).partition(".")[0] in checks
                if kind is value or (own and hasattr(value, "__dict__")):
                    self._keep(value, checks, own)

    def restore(self) -> bool:
        """Whether anything had been replaced."""
        replaced = any(sys.modules.get(name) is not each for name, each in self.modules.items())
        sys.modules.update(self.modules)
        for function, before in self.functions.items():
            if function.__code__ is not before[0] or function.__defaults__ is not before[1]:
                replaced = True
                function.__code__, function.__defaults__ = before
        for owner, members, ours in self.owners.values():
            now = vars(owner)
            if len(now) == len(members) and all(map(is_, now.values(), members.values())):
                continue
            for name in {*now, *members}:
                old, new = members.get(name, ABSENT), now.get(name, ABSENT)
                if new is not old and _matters(owner, name, old, new, ours):
                    replaced = True
                    delattr(owner, name) if old is ABSENT else setattr(owner, name, old)
        return replaced


def _matters(owner: Any, name: str, old: Any, new: Any, ours: bool) -> bool:
    """Code and constants do. A library's own state, and its own wrappers, do not."""
    if not ours and name.startswith("_") and not name.endswith("__"):
        return False
    if not ours and type(new) is FunctionType and hasattr(new, "__wrapped__"):
        home = owner.__module__ if isinstance(owner, type) else owner.__name__
        if new.__globals__.get("__name__", "").partition(".")[0] == home.partition(".")[0]:
            return False
    if old is ABSENT:  # it may hide one that is inherited
        bases = [*(owner if isinstance(owner, type) else type(owner)).__mro__, *[builtins] * ours]
        return callable(new) and any(name in vars(base) for base in bases if base is not owner)
    return callable(old) or isinstance(old, ModuleType) or (ours and name.isupper())
