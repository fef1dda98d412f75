"""Planners: a tree made from past examples, which the one engine then trains and goes on growing.

Each is one module here, with a `Planner` of its name. Nothing in this file loads NumPy or Numba.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from oplt.errors import InputError
from oplt.planning.hierarchy import complexity_ratio

if TYPE_CHECKING:
    from oplt.model import Model
    from oplt.planning.planner import Planner

__all__ = ["PLANNERS", "check_options", "complexity_ratio"]

PLANNERS = {
    "parabel": "Parabel",
    "bonsai": "Bonsai",
    "fastplt": "FastPLT",
    "huffman": "Huffman",
    "sorted": "Sorted",
    "random": "Random",
    "taxonomy": "Taxonomy",
    "flat": "Flat",
}
"""By a planner's name, which is also its module's: its class."""


def check_options(tree: str, options: Mapping[str, Any]) -> None:
    """Raise the `InputError` that `OPLT.plan` would give for this planner and these options.

    >>> check_options("parabel", {"width": 1})
    Traceback (most recent call last):
    oplt.errors.InputError: width: must be an integer from 2 to 10000
    """
    new_planner(tree, options)


def new_planner(tree: str, options: Mapping[str, Any]) -> "Planner":
    if not isinstance(tree, str) or tree not in PLANNERS:
        raise InputError("tree", f"must be one of {', '.join(PLANNERS)}")
    kind: type[Planner] = getattr(import_module(f"{__name__}.{tree}"), PLANNERS[tree])
    return kind.from_options(tree, options)


def plan(model: "Model", X: Any, Y: Any, tree: str, options: Mapping[str, Any]) -> None:
    from oplt.planning.planting import plant

    plant(model, new_planner(tree, options), X, Y)
