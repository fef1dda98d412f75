"""The user's own hierarchy, whole or pruned.

A label that is also a parent becomes a leaf beside its children. A category with one child is left
out, and so is a label with no example yet, which online growth places when it comes. Labels that
the taxonomy lacks get a balanced subtree of their own.

Errors cascade down a hierarchy, so one with fewer levels may do better. Pruning removes a node and
hands its children to its parent. Learned pruning needs the extra `compare`.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from oplt.data.checked import checked
from oplt.errors import InputError
from oplt.extras import install_advice
from oplt.formats.taxonomy import check_taxonomy
from oplt.planning.hierarchy import Hierarchy
from oplt.planning.planner import Branch, Context, Planner

if TYPE_CHECKING:
    from oplt.planning.history import History


@dataclass(frozen=True)
class Taxonomy(Planner):
    taxonomy: Any = None
    """Each label's parent, or None for one at the top."""
    prune: str = checked("none", choices=("none", "random", "learned"))
    """Which inner nodes to remove: none, a share at random, or those a meta-classifier picks."""
    share: float = checked(0.5, low=0, high=1)
    """The part of them that random pruning removes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.taxonomy is None:
            raise InputError("taxonomy", "is missing; give each label's parent")
        object.__setattr__(self, "taxonomy", check_taxonomy(self.taxonomy))
        if self.prune == "learned" and find_spec("sklearn") is None:
            raise InputError("prune", f"learned {install_advice('compare')}")

    @property
    def reads_features(self) -> bool:
        return self.prune == "learned"

    def plan(self, history: "History", context: Context) -> Branch:
        hierarchy = Hierarchy.of(self.taxonomy, list(map(str, history.names)))
        if self.prune == "random":
            nodes = context.rng.permutation(hierarchy.prunable).tolist()
            for node in nodes[: round(self.share * len(nodes))]:
                hierarchy.prune(node)
        elif self.prune == "learned":
            from oplt.planning.pruning import prune

            prune(hierarchy, history, context)
        return hierarchy.branch()


PLANNER = Taxonomy
