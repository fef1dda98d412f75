"""The public Python names: each `__all__`, and the members and arguments of what it lists."""

import ast
import dataclasses
import inspect
import textwrap
from importlib import import_module
from inspect import Parameter
from typing import Unpack, get_args, get_origin, get_type_hints

from oplt import metrics, planning
from oplt.decisions.filter_walk import COSTS

MODULES = (
    "oplt",
    "oplt.formats",
    "oplt.metrics",
    "oplt.planning",
    "oplt.sklearn",
    "oplt_service.client",
)
_PROTOCOLS = ("__enter__", "__exit__", "__iter__", "__len__", "__getstate__", "__setstate__")
_BY_PLACE = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
# A new model's defaults may improve, as a stored model spells out its own.
_TUNABLE = ("oplt.OPLT", "oplt.Settings")


def promises():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from of_value(f"{module.__name__}.{name}", getattr(module, name))
    yield from _of_planners()
    yield from _of_metrics()
    yield from (f"oplt.CondensedFilterTree takes cost = {cost}" for cost in COSTS)


def _of_planners():
    """No signature shows their options, which the command and the service also pass on."""
    for tree in planning.PLANNERS:
        for option in dataclasses.fields(import_module(f"oplt.planning.{tree}").PLANNER):
            yield (offer := f"planner {tree} takes {option.name}")
            rules = option.metadata
            yield from (f"{offer} = {choice}" for choice in rules.get("choices", ()))
            if rules and not rules["choices"]:
                yield f"{offer}, but at least {rules['low']}"
                yield f"{offer}, but at most {rules['high']}"


def _of_metrics():
    for one in (metrics.RankingMetrics(ks=[1], weight=float), metrics.SetMetrics()):
        yield from (f"oplt.metrics.{type(one).__name__}.get gives {key}" for key in one.get())


def of_value(name, value):
    yield name
    if inspect.isclass(value):
        yield from _of_class(name, value)
    elif inspect.isroutine(value):
        yield from _of_call(name, value)
    elif isinstance(value, tuple | dict):
        yield from (f"{name} holds {item}" for item in value)


def _is_ours(kind):
    return kind.__module__.partition(".")[0] in ("oplt", "oplt_service")


def _of_class(name, kind):
    ours = [base for base in kind.__mro__ if _is_ours(base)]
    if not ours:
        return
    for base in kind.__mro__[1:-1]:
        is_shown = _is_ours(base) or base.__module__ == "builtins" or base in kind.__bases__
        if is_shown and not base.__name__.startswith("_"):
            yield f"{name} is a {base.__name__}"
    if any("__init__" in vars(base) for base in ours):
        yield from _of_call(name, kind)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    for member in members | {field.name for field in fields} | _assigned(ours):
        if not member.startswith("_") or (member in _PROTOCOLS and not fields):
            yield f"{name}.{member}"
            if not member.startswith("_") and inspect.isroutine(found := getattr(kind, member, 0)):
                yield from _of_call(f"{name}.{member}", found)


def _assigned(classes):
    """The attributes that constructors set on `self`."""
    sources = (vars(kind).get("__init__") for kind in classes if not dataclasses.is_dataclass(kind))
    trees = (ast.parse(textwrap.dedent(inspect.getsource(one))) for one in sources if one)
    return {
        node.attr
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    }


def _of_call(name, function):
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(given, 1):
        if one.kind is Parameter.VAR_KEYWORD:
            yield f"{name} takes other keywords"
            hint = one.annotation
            if get_origin(hint) is Unpack:
                yield from (f"{name} takes {key}" for key in get_type_hints(get_args(hint)[0]))
        elif one.kind is Parameter.VAR_POSITIONAL:
            yield f"{name} takes further arguments"
        else:
            yield f"{name} takes {one.name}"
            if one.kind in _BY_PLACE:
                yield f"{name} takes {one.name} in place {place}"
            if one.default is Parameter.empty:
                yield f"{name}, but requires {one.name}"
            elif isinstance(one.default, int | float | str | tuple) and name not in _TUNABLE:
                yield f"{name} takes {one.name} as {one.default!r} by default"
