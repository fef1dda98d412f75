"""Online probabilistic label trees: learn one example at a time, rank among very many labels.

The names in `__all__` here and in `formats`, `metrics` and `planning` are public. Every other
module is private.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from oplt.data.concept import Concept
from oplt.data.editions import Edition
from oplt.data.example import Example
from oplt.data.results import (
    Disagreement,
    Explanation,
    Label,
    LabelInfo,
    Learned,
    Node,
    Section,
    Shape,
    Trial,
)
from oplt.errors import (
    ConflictError,
    InputError,
    ModelFileError,
    NewerModelFileError,
    OpltError,
    UnknownLabelError,
)
from oplt.recipe import Recipe
from oplt.settings import Settings

if TYPE_CHECKING:
    from oplt.estimators.estimator import Estimator
    from oplt.estimators.filter_tree.estimator import CondensedFilterTree
    from oplt.estimators.forests import (
        CraftML,
        FastXML,
        ForestEstimator,
        PfastreXML,
        SwiftXML,
        create,
        load,
    )
    from oplt.estimators.label_tree import OPLT
    from oplt.model.startup import warm_up

__all__ = [
    "OPLT",
    "Concept",
    "CondensedFilterTree",
    "ConflictError",
    "CraftML",
    "Disagreement",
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
    "Section",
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
    "CondensedFilterTree": "oplt.estimators.filter_tree.estimator",
    "Estimator": "oplt.estimators.estimator",
    "OPLT": "oplt.estimators.label_tree",
    "warm_up": "oplt.model.startup",
} | dict.fromkeys(
    ("CraftML", "FastXML", "ForestEstimator", "PfastreXML", "SwiftXML", "create", "load"),
    "oplt.estimators.forests",
)

# Pickles of earlier releases name their classes in these modules.
for _former in ("estimator", "forest_estimators", "filter_tree", "filter_tree.estimator"):
    sys.modules[f"oplt.{_former}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
