"""Every exercise of the labs and the chapters, with its check and its solution."""

import functools
import re
from dataclasses import dataclass

import build_book
import torch

from xfkit import labs
from xfkit.evidence.experiments.verdicts import t_interval
from xfkit.labs.checking import Check


@dataclass
class Exercise:
    check: Check
    name: str
    solution: str
    before: list[str]  # the code that the solution may rest on

    def scope(self):
        scope = {"__name__": "__main__", "torch": torch, "nn": torch.nn, "interval": t_interval}
        scope["F"] = torch.nn.functional
        for code in self.before:
            exec(code, scope)
        return scope

    def answer(self, old="", new=""):
        assert old in self.solution
        exec(self.solution.replace(old, new), scope := self.scope())
        return scope[self.name]


def _of_lab(path):
    before = []
    for cell in build_book.code_cells(build_book.read(path)):
        if call := re.match(r"(lab\d)\.(check_\w+)\((\w+)\)", cell.source):
            check = functools.reduce(getattr, call.groups()[:2], labs)
            yield call[2], Exercise(check, call[3], before[-1], before[:-1])
        elif "nbgrader" in cell.metadata:
            before.append(cell.source)


def _of_chapter(path):
    cells = build_book.read(path).cells
    for index, cell in enumerate(cells):
        if call := re.search(r"labs\.(check_\w+)\((\w+)\)", cell.source):
            solution = re.search(r"```python\n(.*?)```", cells[index + 1].source, re.S)[1]
            yield call[1], Exercise(getattr(labs, call[1]), call[2], solution, [])


def _found(find, paths):
    return {check.removeprefix("check_"): each for path in paths for check, each in find(path)}


OF_LABS = _found(_of_lab, build_book.solutions())
OF_CHAPTERS = _found(_of_chapter, build_book.notebooks())
EXERCISES = OF_LABS | OF_CHAPTERS
