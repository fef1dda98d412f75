"""Online probabilistic label trees: learn one example at a time, rank among very many labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oplt.errors import ConflictError, InputError, ModelFileError, OpltError, UnknownLabelError
from oplt.example import Example
from oplt.results import Explanation, LabelInfo, Learned, Node, Shape, Trial
from oplt.settings import Settings

if TYPE_CHECKING:
    from oplt.decisions.filter_tree import CondensedFilterTree
    from oplt.estimator import OPLT
    from oplt.startup import warm_up

__all__ = [
    "OPLT",
    "CondensedFilterTree",
    "ConflictError",
    "Example",
    "Explanation",
    "InputError",
    "LabelInfo",
    "Learned",
    "ModelFileError",
    "Node",
    "OpltError",
    "Settings",
    "Shape",
    "Trial",
    "UnknownLabelError",
    "warm_up",
]

# These load Numba and River, which a client or `oplt --help` must not pay for.
_LAZY = {
    "CondensedFilterTree": "oplt.decisions.filter_tree",
    "OPLT": "oplt.estimator",
    "warm_up": "oplt.startup",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
