"""Online probabilistic label trees: learn one example at a time, rank among very many labels.

The names in `__all__` here and in `formats`, `metrics` and `planning` are kept from release to
release. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oplt.concept import Concept
from oplt.editions import Edition
from oplt.errors import (
    ConflictError,
    InputError,
    ModelFileError,
    NewerModelFileError,
    OpltError,
    UnknownLabelError,
)
from oplt.example import Example
from oplt.recipe import Recipe
from oplt.results import Explanation, Label, LabelInfo, Learned, Node, Shape, Trial
from oplt.settings import Settings

if TYPE_CHECKING:
    from oplt.estimator import OPLT
    from oplt.estimator.shared import Estimator
    from oplt.filter_tree.estimator import CondensedFilterTree
    from oplt.forest_estimators import (
        CraftML,
        FastXML,
        ForestEstimator,
        PfastreXML,
        SwiftXML,
        create,
        load,
    )
    from oplt.startup import warm_up

__all__ = [
    "OPLT",
    "Concept",
    "CondensedFilterTree",
    "ConflictError",
    "CraftML",
    "Edition",
    "Estimator",
    "Example",
    "Explanation",
    "FastXML",
    "ForestEstimator",
    "InputError",
    "Label",
    "LabelInfo",
    "Learned",
    "ModelFileError",
    "NewerModelFileError",
    "Node",
    "OpltError",
    "PfastreXML",
    "Recipe",
    "Settings",
    "Shape",
    "SwiftXML",
    "Trial",
    "UnknownLabelError",
    "create",
    "load",
    "warm_up",
]

# These load Numba and River, which a client or `oplt --help` must not pay for.
_LAZY = {
    "CondensedFilterTree": "oplt.filter_tree.estimator",
    "Estimator": "oplt.estimator.shared",
    "OPLT": "oplt.estimator",
    "warm_up": "oplt.startup",
} | dict.fromkeys(
    ("CraftML", "FastXML", "ForestEstimator", "PfastreXML", "SwiftXML", "create", "load"),
    "oplt.forest_estimators",
)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
