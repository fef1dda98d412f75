"""Trees made by splitting labels in two, again and again.

Layers of splits are collapsed into one node, so a tree is as wide and as shallow as is asked.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from oplt.compiled.arrays import Array
from oplt.data.checked import checked
from oplt.planning.planner import Branch, Context, Planner

# Larger bottom nodes are more accurate, as a label gets more hard negatives, and slower.
_CLUSTER_SIZE = 100


class Group(Protocol):
    """Some labels, with whatever it takes to split them."""

    @property
    def labels(self) -> Array: ...

    def halve(self, size: int) -> tuple[Self, Self]:
        """Two groups, of which the first has about `size` labels."""


class Run(NamedTuple):
    """Labels that keep their order."""

    labels: Array

    def halve(self, size: int) -> tuple["Run", "Run"]:
        return Run(self.labels[:size]), Run(self.labels[size:])


@dataclass(frozen=True)
class Halving(Planner):
    width: int | None = checked(None, low=2, high=10_000)
    """The most children of a node above the bottom. With 2, no layer is collapsed."""
    cluster_size: int | None = checked(None, low=2, high=10_000)
    """The most labels of a bottom node."""

    def tree_of(self, group: Group, context: Context) -> Branch:
        width = self.width or context.arity
        cluster_size = self.cluster_size or context.recipe.settings.arity or _CLUSTER_SIZE

        def branch(group: Group, most: int) -> Branch:
            clusters = -(-len(group.labels) // cluster_size)
            if clusters == 1:
                return list(group.labels.tolist())
            return [branch(part, width) for part in _divide(group, _fan_out(clusters, most, width))]

        return branch(group, self.width or context.root_arity)


def _fan_out(clusters: int, most: int, width: int) -> int:
    """How many children, up to `most`, reach the clusters in the fewest and fullest levels.

    >>> _fan_out(50, 59, 14), _fan_out(60, 59, 14), _fan_out(2509, 59, 14)
    (50, 5, 13)
    """
    while clusters > most:
        clusters = -(-clusters // width)
    return clusters


def _divide(group: Any, parts: int) -> list[Any]:
    """Groups of even size. An odd number of parts takes an uneven split."""
    count = len(group.labels)
    parts = min(parts, count)
    if parts == 1:
        return [group]
    left, right = group.halve(count * (parts // 2) // parts)
    first = min(max(1, round(parts * len(left.labels) / count)), parts - 1)
    return _divide(left, first) + _divide(right, parts - first)
