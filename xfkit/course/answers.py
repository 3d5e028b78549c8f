"""Cut from a student's notebook only the statements that an answer needs.

So it does not matter which cell an answer is in, and no experiment, `input()` or `!pip` is run.
"""

import ast
import contextlib
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

HARMLESS_MAGIC = re.compile(r"\A\s*%%(time|capture)\b.*\n")
DEFINED = re.compile(r"^\s*(?:def|class)\s+(\w+)", re.M)
SIMPLE = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Statement:
    """A top-level statement, or the whole of a cell that is not Python."""

    cell: int
    source: str
    binds: frozenset[str]
    uses: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # as `table[0] = 1` and `table.append(1)` do
    simple: bool = True
    imports: bool = False
    broken: bool = False


def statements(cells: Sequence[NotebookNode]) -> list[Statement]:
    found = []
    for index, cell in enumerate(cells):
        if cell.cell_type != "code":
            continue
        code = HARMLESS_MAGIC.sub("", cell.source)
        try:
            with warnings.catch_warnings(action="ignore"):
                code = TransformerManager().transform_cell(code)
                found += [_statement(index, node) for node in ast.parse(code).body]
        except UNREADABLE:
            found.append(Statement(index, code, frozenset(DEFINED.findall(code)), broken=True))
    return found


def needed(written: Sequence[Statement], names: Iterable[str], until: int) -> list[Statement]:
    """What defines `names` as they stand at cell `until`, or failing that, further down."""
    imported = {name for each in written if each.imports for name in each.binds}
    chosen = {i for i, each in enumerate(written) if "*" in each.binds}
    waiting, seen = list(names), set(names)
    while waiting:
        name = waiting.pop()
        makers = {
            i: each
            for i, each in enumerate(written)
            if name in each.binds or name in each.changes - imported
        }
        above = [i for i, each in makers.items() if each.cell <= until]
        for i in above or [i for i, each in makers.items() if each.simple]:
            chosen.add(i)
            waiting += written[i].uses - seen
            seen |= written[i].uses
    # Imports go first: a notebook that is run out of order may have them anywhere.
    return sorted((written[i] for i in sorted(chosen)), key=lambda each: not each.imports)


def _statement(cell: int, node: ast.stmt) -> Statement:
    source, binds, uses = ast.unparse(node), set[str](), set[str]()
    with contextlib.suppress(SyntaxError):  # a top-level `await`, say, which no answer needs
        table = symtable.symtable(source, "cell", "exec")
        binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        uses = set(_globals_read(table))
    imports = isinstance(node, ast.Import | ast.ImportFrom)
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        binds = {"*"}
    changes = () if isinstance(node, ast.FunctionDef | ast.ClassDef) else _changed(node)
    names = frozenset(binds), frozenset(uses), frozenset(changes)
    return Statement(cell, source, *names, simple=isinstance(node, SIMPLE), imports=imports)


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
