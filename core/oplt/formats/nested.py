"""Lists and objects in a cell, whether the file holds them as such or a program printed them."""

import ast
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from oplt.errors import InputError
from oplt.formats.tables import column_key

WRAPPERS = (
    *("data", "fields", "attributes", "properties", "_source", "items", "issues", "results"),
    *("records", "rows", "documents", "hits", "nodes", "edges", "node", "choices", "values"),
    "value",
)
"""The keys under which APIs put what was asked for."""
STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
"""The pattern of a string in either kind of quotes, with backslash escapes."""
_PRINTED = re.compile(
    r"""(?:array\(|frozenset\()?(?:\[(.*)\]|\{(.*)\})(?:, dtype=\S+\)|\))?"""
    r"""|(?:c|list)?\((['"].*['"],?|)\)|(?:List|\w*Array|c(?=\(\d))\((.*)\)"""
    r"|\(([^(),]*,[^()]*)\)|(?:set\(|character\(0)()\)",
    re.DOTALL,
)
# NumPy puts no comma between items.
_GAP = re.compile(rf"({STRING}|[\]}})]|\b(?:None|nan)\b)(\s+(?=[^\s,:\]}})]))?", re.DOTALL)
_NAMES = {"true": True, "false": False, "null": None, "nan": None, "NaT": None, "NA": None}


class Bare(str):
    """The inside of a list whose items are not all quoted, as in `[bread, high altitude]`."""


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) == 1


def printed(cell: str) -> Any:
    """A collection as JSON, Python, NumPy, R or SQL print it. None if the cell is no such thing.

    >>> printed("['bread' 'a,b']"), printed("[{'name': 'bug', 'n': nan}]"), printed("[a] or [b]")
    (['bread', 'a,b'], [{'name': 'bug', 'n': None}], None)
    """
    if cell[-1:] not in ("]", "}", ")") or not (match := _PRINTED.fullmatch(cell)):
        return None
    inner = next(part for part in match.groups() if part is not None).strip()
    unquoted = re.sub(STRING, "", inner)
    is_flat, is_quoted = not re.search(r"[\[\]{}]", unquoted), inner[:1] in ("'", '"')
    if is_flat and "..." in unquoted:
        raise InputError("", "is a list that was cut short in printing; export it whole")
    if is_flat and not re.search(r"""(^|,)\s*(np\.|['"]|\w+\(\w+=)""", inner):
        return Bare(inner)
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        source = _GAP.sub(lambda found: found[1] + "," * bool(found[2]), cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _evaluated(ast.parse(source, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if is_flat and not re.search(r"""(^|,)\s*['"]""", unquoted):
            return Bare(inner)
    if is_quoted or cell.startswith("[{"):
        raise InputError("", "is a list in which a quote is not closed or is missing; write JSON")
    return None


def opened(cell: Any) -> Any:
    """The cell, or the objects that are printed in it."""
    if isinstance(cell, str) and re.match(r"""\[?\s*\{\s*["']|\[\]$""", cell):
        return printed(cell) or []
    return cell


def leaves(value: Any) -> list[Any]:
    """The items of a list, however deep, or the value alone."""
    found, stack = [], [value]
    while stack:
        if is_list(value := stack.pop()):
            stack += reversed(list(value))
        else:
            found.append(value)
    return found


def reach(value: Any, path: Sequence[str]) -> Any:
    """What lies under the keys of a path. Through a list, that is a list.

    >>> reach([{"Name": "bug"}, {"Name": "ui"}], ["name"]), reach(["a", "b"], ["1"])
    (['bug', 'ui'], 'b')
    """
    for step in path:
        if not is_list(value := opened(value)):
            value = entry(value, step)
        elif step.isdecimal():
            value = next(iter(list(value)[int(step) :]), None)
        else:
            value = leaves([entry(item, step) for item in leaves(value)])
    return value


def entry(value: Any, key: str) -> Any:
    """An object's value for a column key, or None."""
    if not isinstance(value, Mapping):
        return None
    if key in value:
        return value[key]
    return next((value[name] for name in value if column_key(str(name)) == key), None)


def _evaluated(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [*map(_evaluated, items)]
        case ast.Call(ast.Name("c" | "list"), items):
            return [*map(_evaluated, items)]
        case ast.Call(_, [first, *_]):  # Such as array([...]) and np.str_('...').
            return _evaluated(first)
        case ast.Call(_, [], [_, *_] as named):  # Such as Spark's Row(name='...').
            return {one.arg: _evaluated(one.value) for one in named}
        case ast.Dict(keys, values):
            return dict(zip(map(_evaluated, keys), map(_evaluated, values), strict=True))
        case ast.Name(name) if name in _NAMES:
            return _NAMES[name]
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError
