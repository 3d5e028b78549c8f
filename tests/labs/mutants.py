"""Small wrong edits of a function, made from its syntax tree."""

import ast
import copy
import itertools
import re
from operator import ne

OPERATORS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add, ast.Div],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div, ast.Mod],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr, ast.BitXor],
    ast.And: [ast.Or],
}
COMPARISONS = [ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq]
CONFUSED = [
    {"sum", "mean", "amax"},
    {"min", "max"},
    {"amin", "amax"},
    {"argmin", "argmax"},
    {"exp", "log"},
    {"log", "log2"},
    {"tril", "triu"},
    {"cat", "stack"},
    {"cumsum", "cumprod"},
    {"softmax", "log_softmax"},
    {"gelu", "relu"},
    {"GELU", "ReLU"},
    {"RMSNorm", "LayerNorm"},
    {"sqrt", "square", "abs"},
    {"ones", "zeros"},
    {"randn", "rand"},
    {"repeat", "repeat_interleave"},
    {"values", "indices"},
]
# These change no value: the labs set the default device, and the lengths are equal.
INERT = r", device=\w+\.device|\.to\(\w+\.device\)|, strict=True"
MOST_TURNS = 1000  # of all the loops in one call: a solution takes half as many at most


class Endless(Exception):
    pass


def mutants(source):
    """Maps each mutant's source to the line that was changed, as it then reads."""
    function = ast.parse(re.sub(INERT, "", source)).body[0]
    if ast.get_docstring(function):
        del function.body[0]
    lines, found = ast.unparse(function).splitlines(), {}
    for parent, field, index, node, known in list(_places(function, _arguments(function))):
        for edit in _edits(node, known):
            _put(parent, field, index, edit)
            text = ast.unparse(function)
            changes = [pair for pair in zip(lines, text.splitlines(), strict=False) if ne(*pair)]
            for old, new in changes[:1]:
                label = f"without {old.strip()}" if new.strip() == "pass" else new.strip()
                found[text] = label
        _put(parent, field, index, node)
    return found


def define(source, scope):
    """The function, with a bound on its loops, and `first_value`, which freezes what it wraps."""
    tree, firsts = ast.parse(source), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.For | ast.While):
            node.body.insert(0, ast.parse("turn(turns)").body[0])
    tree.body[0].body.insert(0, ast.parse("turns = count_turns()").body[0])

    def turn(turns):
        if next(turns) > MOST_TURNS:
            raise Endless

    scope = scope | {"turn": turn, "count_turns": itertools.count}
    scope["first_value"] = lambda value: firsts.setdefault(0, value)
    exec(compile(tree, "<mutant>", "exec"), scope)
    return scope[tree.body[0].name]


def _arguments(function):
    return [argument.arg for argument in function.args.args]


def _places(parent, known):
    """Each node, with where it hangs and the local names that have been bound before it."""
    fields = dict(ast.iter_fields(parent))
    for field in sorted(fields, key=lambda name: name not in ("generators", "value", "iter")):
        many = isinstance(fields[field], list)
        for index, node in enumerate(fields[field]) if many else [(None, fields[field])]:
            if isinstance(getattr(node, "ctx", None), ast.Store) and isinstance(node, ast.Name):
                known.append(node.id)
            elif isinstance(node, ast.AST):
                yield parent, field, index, node, list(known)
                yield from _places(node, known)


def _put(parent, field, index, node):
    if index is None:
        setattr(parent, field, node)
    else:
        getattr(parent, field)[index] = node


def _with(node, **changes):
    changed = copy.copy(node)
    vars(changed).update(changes)
    return changed


def _without_each(items):
    return (items[:i] + items[i + 1 :] for i in range(len(items)))


def _neighbours_swapped(items):
    return (
        [*items[:i], b, a, *items[i + 2 :]] for i, (a, b) in enumerate(itertools.pairwise(items))
    )


def _parsed(*texts):
    return [ast.parse(text, mode="eval").body for text in texts]


def _not_a_root(node):
    text = ast.unparse(node)
    return _parsed(f"({text}) / 2", f"({text}) ** 1 / 2", "2", "3")


def _edits(node, known):
    for rule in (_of_operators, _of_values, _of_calls, _of_roots, _of_structure):
        yield from rule(node)
    if isinstance(node, ast.Name) and node.id in known:
        yield from _parsed(*sorted(set(known) - {"_"}), "2", f"first_value({node.id})")


def _of_operators(node):
    for other in OPERATORS.get(type(getattr(node, "op", None)), []):
        yield _with(node, op=other())
    match node:
        case ast.BinOp(left, op, right):
            yield from (left, right)
            if not isinstance(op, ast.Add | ast.Mult | ast.BitAnd):
                yield _with(node, left=right, right=left)
        case ast.BoolOp(values=values):
            yield from values
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Compare(ops=ops):
            for i, other in itertools.product(range(len(ops)), COMPARISONS):
                yield _with(node, ops=[*ops[:i], other(), *ops[i + 1 :]])


def _of_values(node):
    match node:
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield from _parsed(str(value + 1), str(value - 1))
        case ast.Constant(float(value)):
            yield from map(ast.Constant, (2 * value, value / 2, value + 1))
        case ast.Constant(None):
            yield ast.Constant(0)
        case ast.Constant(str(value)) if "->" in value:  # an einsum's axes
            for at in (found.start() for found in re.finditer(r"\w(?=\w)", value)):
                yield ast.Constant(value[:at] + value[at + 1] + value[at] + value[at + 2 :])
        case ast.Attribute(attr="inf"):
            yield from _parsed("0", "1")


def _of_calls(node):
    for field in ("id", "attr", "arg"):  # of a function, a method or a keyword
        name = getattr(node, field, None)
        for other in sorted({each for names in CONFUSED if name in names for each in names}):
            yield _with(node, **{field: other})
    match node:
        case ast.Call(function, arguments, keywords):
            yield from (each for each in arguments if not isinstance(each, ast.Starred))
            if isinstance(function, ast.Attribute):
                yield function.value
            yield from (_with(node, keywords=fewer) for fewer in _without_each(keywords))
            for changed in (*_without_each(arguments), *_neighbours_swapped(arguments)):
                yield _with(node, args=changed)
        case ast.Attribute(value, "T" | "mT"):
            yield value


def _of_roots(node):
    match node:
        case (
            ast.Call(ast.Attribute(attr="sqrt"), [under])
            | ast.Call(ast.Attribute(under, "sqrt"), [])
            | ast.BinOp(under, ast.Pow(), ast.Constant(0.5))
        ):
            yield from _not_a_root(under)
        case ast.Call(ast.Attribute(attr="scaled_dot_product_attention"), [query, *_]):
            for root in _not_a_root(*_parsed(f"{ast.unparse(query)}.shape[-1]")):
                scale = ast.keyword("scale", ast.BinOp(ast.Constant(1), ast.Div(), root))
                yield _with(node, keywords=[scale])


def _of_structure(node):
    match node:
        case ast.Slice(lower, upper):
            yield from (ast.Slice(upper, lower), ast.Slice())
        case ast.Subscript(value, ctx=ast.Load()):
            yield value
        case ast.Tuple(items) | ast.List(items):
            yield from (_with(node, elts=changed) for changed in _neighbours_swapped(items))
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.comprehension(ifs=[_]):
            yield _with(node, ifs=[])
        case ast.Break():
            yield ast.Continue()
        case ast.Assign() | ast.AugAssign() | ast.If() | ast.For() | ast.While() | ast.Return():
            yield ast.Pass()
