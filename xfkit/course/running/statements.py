"""A notebook's top-level statements, and which of them an answer is seen to need."""

import ast
import functools
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

AROUND_PYTHON = re.compile(r"(\s*%%(?:time|capture|prun)\b.*\n)*")
DEFINED = re.compile(r"^\s*(?:def|class)\s+(\w+)", re.M)
AWAITS = re.compile(r"\b(await|async) ")  # which symtable refuses at the top level
ARGUMENT = "its first argument"
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Statement:
    """A top-level statement, or the whole of a cell that is not Python."""

    source: str
    binds: frozenset[str]
    uses: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # as `table[0] = 1` and `table.append(1)` do
    call: tuple[str, str] = ("", "")  # of `lab.check(answer)`, "check" and "answer"
    imports: frozenset[str] = frozenset()  # top-level packages
    effects: frozenset[str] = frozenset()  # the globals that a function changes, and ARGUMENT
    broken: bool = False
    magic: str = ""  # the cell magics that it is under
    cell: int = 0


def statements(cells: Sequence[NotebookNode]) -> list[Statement]:
    code = {i: cell.source for i, cell in enumerate(cells) if cell.cell_type == "code"}
    found = [replace(each, cell=i) for i, source in code.items() for each in parsed(source)]
    effects = {name: each.effects for each in found if each.effects for name in each.binds}
    for i, each in enumerate(found):
        if made := effects.get(each.call[0]):
            found[i] = replace(each, changes=made | {each.call[1]} if ARGUMENT in made else made)
    return found


@functools.lru_cache(1000)  # most cells are the same for the whole class
def parsed(cell: str) -> tuple[Statement, ...]:
    body = AROUND_PYTHON.sub("", cell, count=1)
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.parse(TransformerManager().transform_cell(body)).body
            return tuple(_statement(node, cell.removesuffix(body)) for node in nodes)
    except UNREADABLE:
        return (Statement(cell, frozenset(DEFINED.findall(cell)), broken=True),)


def needed(written: Sequence[Statement], names: Iterable[str], until: int) -> set[int]:
    """Which of the first `until` statements make `names`, or what those use in turn."""
    imported = {name for each in written if each.imports for name in each.binds}
    chosen, waiting, seen = set(), list(names), set(names)
    while waiting:
        name = waiting.pop()
        for i, each in enumerate(written[:until]):
            if name in each.binds or (name in each.changes and name not in imported):
                chosen.add(i)
                waiting += each.uses - seen
                seen |= each.uses
    return chosen


def _statement(node: ast.stmt, magic: str) -> Statement:
    source, defines = ast.unparse(node), isinstance(node, ast.FunctionDef | ast.ClassDef)
    table = symtable.symtable(AWAITS.sub("", source), "cell", "exec")
    binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    uses, changes = set(_globals_read(table)), set(() if defines else _changed(node))
    for timed in _timed(node):
        uses |= timed.uses
        if not defines:
            binds, changes = binds | timed.binds, changes | timed.changes
    call, modules, effects = ("", ""), [], set()
    match node:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments)):
            call = name, "".join(map(ast.unparse, arguments[:1]))
        case ast.FunctionDef(args=ast.arguments(args=parameters)):
            changed = set(_changed(node))
            effects = {
                n for each in ast.walk(node) if isinstance(each, ast.Global) for n in each.names
            }
            effects |= changed & uses | {ARGUMENT for each in parameters[:1] if each.arg in changed}
        case ast.Import(aliases):
            modules = [alias.name for alias in aliases]
        case ast.ImportFrom(str(module)):
            modules = [module]
    imports = frozenset(module.partition(".")[0] for module in modules)
    names = frozenset(binds), frozenset(uses), frozenset(changes)
    return Statement(source, *names, call, imports, frozenset(effects), magic=magic)


def _timed(statement: ast.stmt) -> Iterator[Statement]:
    """IPython turns the rest of a `%time` line into a string."""
    for node in ast.walk(statement):
        match node:
            case ast.Call(args=[ast.Constant("time" | "prun"), ast.Constant(str(line))]):
                yield from parsed(line)


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (symbol.is_global() or table.get_type() == "module"):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_read(child)


def _changed(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            node = node.value.func
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        if isinstance(node, ast.Attribute | ast.Subscript):
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                yield node.id
