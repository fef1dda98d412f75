"""The planners by name. Each is the module of that name, which gives its class as `PLANNER`."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from oplt.errors import InputError

if TYPE_CHECKING:
    from oplt.planning.planner import Planner

PLANNERS = ("parabel", "bonsai", "fastplt", "huffman", "sorted", "random", "taxonomy", "flat")


def check_options(tree: str, options: Mapping[str, Any]) -> None:
    """Raise the `InputError` that `OPLT.plan` would give for this planner and these options.

    Args:
        tree: The planner, one of `PLANNERS`.
        options: Its options by name.

    >>> check_options("parabel", {"width": 1})
    Traceback (most recent call last):
    oplt.errors.InputError: width: must be an integer from 2 to 10000
    """
    new_planner(tree, options)


def new_planner(tree: str, options: Mapping[str, Any]) -> "Planner":
    if not isinstance(tree, str) or tree not in PLANNERS:
        raise InputError("tree", f"must be one of {', '.join(PLANNERS)}")
    kind: type[Planner] = import_module(f"{__package__}.{tree}").PLANNER
    kind.check_names(options, f"an option of {tree}")
    return kind(**{name: value for name, value in options.items() if value is not None})
