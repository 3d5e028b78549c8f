"""Checks for the chapters' exercises, a module of them for each lab, and the means to add more."""

# ruff: noqa: F403
from xfkit.labs import lab1, lab2, lab3, lab4, lab5
from xfkit.labs.altup import *
from xfkit.labs.chapters import *
from xfkit.labs.checking import WrongAnswer, check, solved
from xfkit.labs.judging import *
from xfkit.labs.kernel import keep_going
from xfkit.labs.simplified import *
from xfkit.labs.stages import compare
from xfkit.labs.tokenformer import *

__all__ = ["WrongAnswer", "check", "compare", "keep_going", "solved"]
__all__ += ["lab1", "lab2", "lab3", "lab4", "lab5"]
__all__ += [name for name in dir() if name.startswith("check_")]
