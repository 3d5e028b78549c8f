"""A copy of a model that owes nothing to the original."""

import copy
from types import CellType, FunctionType
from typing import Any, TypeVar

from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


def duplicate(model: Model) -> Model:
    """`copy.deepcopy`, but a lambda or a hook that reads the model's weights reads the copy's."""
    held = [value for module in model.modules() for value in vars(module).values()]
    held += [x for group in held if isinstance(group, list | tuple) for x in group]
    held += [x for group in held if isinstance(group, dict) for x in group.values()]
    # Activations that it has kept cannot be copied with their history.
    copies: dict[int, Any] = {
        id(x): x.detach().clone() for x in held if isinstance(x, Tensor) and not x.is_leaf
    }
    functions = [f for f in held if isinstance(f, FunctionType)]
    for f in functions:
        cells = tuple(CellType() for _ in f.__closure__ or ())
        copies[id(f)] = FunctionType(f.__code__, f.__globals__, f.__name__, None, cells)
    twin = copy.deepcopy(model, copies)
    for f in functions:  # only now is there a copy of each thing that they refer to
        new = copies[id(f)]
        new.__defaults__ = tuple(copies.get(id(x), x) for x in f.__defaults__ or ())
        new.__kwdefaults__, new.__dict__ = f.__kwdefaults__, f.__dict__
        for old, cell in zip(f.__closure__ or (), new.__closure__ or (), strict=True):
            cell.cell_contents = copies.get(id(old.cell_contents), old.cell_contents)
    return twin
