"""A program that follows an earlier manual still finds its names, and can pass its arguments."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import xfkit

LINES = Path(__file__).with_name("promised.txt").read_text(encoding="utf-8").splitlines()
PROMISED = [line for line in LINES if line and not line.startswith("#")]


@pytest.fixture(scope="module")
def classes():
    names = (module.name for module in pkgutil.walk_packages(xfkit.__path__, "xfkit."))
    library = [name for name in names if not name.startswith("xfkit.course.")]
    found = (thing for name in library for thing in vars(importlib.import_module(name)).values())
    return {c.__name__: c for c in found if inspect.isclass(c) and c.__module__ in library}


def find(path, classes):
    """What a dotted path leads to. A field, which only an instance has, gives None."""
    thing = xfkit
    for step in path.split(".")[1:]:
        name = step.removesuffix("()")
        if inspect.ismodule(thing) and not hasattr(thing, name):
            importlib.import_module(f"{thing.__name__}.{name}")
        if inspect.isclass(thing) and not hasattr(thing, name):
            ours = [base for base in thing.__mro__ if base.__module__.startswith("xfkit")]
            source = "".join(map(inspect.getsource, ours))
            assert re.search(rf"(?m)^    {name}:|self\.{name}\b.* = ", source), f"no {name}"
            return None
        thing = getattr(thing, name)
        if step.endswith("()"):
            result = inspect.signature(thing).return_annotation
            thing = classes[result] if isinstance(result, str) else result
    return thing


def keywords(function, classes):
    """The names that it takes. Its `**settings` can stand for the fields of xfkit's dataclasses."""
    names = set()
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_KEYWORD:
            groups = filter(dataclasses.is_dataclass, classes.values())
            names |= {field.name for group in groups for field in dataclasses.fields(group)}
        elif each.kind is not each.POSITIONAL_ONLY:
            names.add(each.name)
    return names


@pytest.mark.parametrize("line", PROMISED, ids=lambda line: line.split()[0])
def test_a_name_that_the_manual_showed_is_there_with_its_arguments(line, classes):
    path, *words = line.split()
    thing = find(path, classes)
    if words:
        star = [*words, "*"].index("*")
        inputs = inspect.signature(thing).parameters.values()
        in_order = [each.name for each in inputs if each.kind <= each.POSITIONAL_OR_KEYWORD]
        assert in_order[:star] == words[:star]
        assert set(words[star + 1 :]) - keywords(thing, classes) == set()
