"""The part of a taxonomy that holds some labels, as a tree that can be measured and pruned."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from oplt.errors import InputError
from oplt.formats.taxonomy import check_taxonomy

# The width of the balanced subtree that takes the labels which a taxonomy lacks.
_UNLISTED_WIDTH = 14


class Hierarchy:
    """Nodes are numbers: first the labels, then the inner nodes."""

    def __init__(self, children: dict[int, list[int]], root: int) -> None:
        self.children = children
        self.root = root
        self.parents = {child: node for node, below in children.items() for child in below}

    @classmethod
    def of(cls, parents: Mapping[str, str | None], names: Sequence[str]) -> Self:
        """Every label is a leaf under its own category, so a parent lies beside its children."""
        if parents.keys().isdisjoint(names):
            such = f", such as {names[0][:40]!r}" if names else ""
            raise InputError("taxonomy", f"has none of the examples' labels{such}")
        root = len(names)
        children: dict[int, list[int]] = {root: []}
        categories: dict[str | None, int] = {None: root}

        def join(nodes: list[int]) -> int:
            children[node := root + len(children)] = nodes
            return node

        unlisted = []
        for node, name in enumerate(names):
            if name not in parents:
                unlisted.append(node)
                continue
            category: str | None = name
            while category is not None and category not in categories:
                node = categories[category] = join([node])
                category = parents.get(category)
            children[categories[category]].append(node)
        while len(unlisted) > 1:
            starts = range(0, len(unlisted), _UNLISTED_WIDTH)
            unlisted = [join(unlisted[start : start + _UNLISTED_WIDTH]) for start in starts]
        children[root] += unlisted
        return cls(children, root).under(root)

    def under(self, top: int) -> Self:
        """A copy of a subtree, in which an only child replaces its parent."""

        def settled(node: int) -> int:
            while len(self.children.get(node, ())) == 1:
                node = self.children[node][0]
            return node

        if settled(top) not in self.children:
            return type(self)({top: [settled(top)]}, top)
        children, waiting = {}, [settled(top)]
        for node in waiting:
            children[node] = [settled(child) for child in self.children[node]]
            waiting += [child for child in children[node] if child in self.children]
        return type(self)(children, waiting[0])

    @property
    def labels(self) -> list[int]:
        return sorted(self.parents.keys() - self.children.keys())

    @property
    def prunable(self) -> list[int]:
        return [node for node in self.children if node != self.root]

    def inner_children(self, nodes: Iterable[int]) -> list[int]:
        return [child for node in nodes for child in self.children[node] if child in self.children]

    def prune(self, node: int) -> None:
        """Remove an inner node, and hand its children to its parent."""
        parent, children = self.parents.pop(node), self.children.pop(node)
        place = self.children[parent].index(node)
        self.children[parent][place : place + 1] = children
        self.parents |= dict.fromkeys(children, parent)

    def branch(self, numbers: Mapping[int, int] | None = None) -> list[Any]:
        """As a planner returns it, with the labels renumbered if need be."""
        branches: dict[int, list[Any]] = {node: [] for node in self.children}
        for node, children in self.children.items():
            for child in children:
                leaf = numbers.get(child) if numbers else child
                branches[node].append(branches.get(child, leaf))
        return branches[self.root]


def complexity_ratio(taxonomy: Mapping[Any, Any], labels: Iterable[str | int]) -> float:
    """The pairs of siblings that the hierarchy must tell apart, over those of a flat model.

    The smaller it is, the more it favours the hierarchy (Babbar et al., 2013).

    Args:
        taxonomy: Each node's parent.
        labels: Those that the model has to tell apart.

    >>> taxonomy = {"rye": "bread", "wheat": "bread", "green": "tea", "black": "tea"}
    >>> complexity_ratio(taxonomy, ["rye", "wheat", "green", "black"])
    0.5
    """
    names = list(dict.fromkeys(map(str, labels)))
    widths = map(len, Hierarchy.of(check_taxonomy(taxonomy), names).children.values())
    pairs = len(names) * (len(names) - 1)
    return sum(width * (width - 1) for width in widths) / pairs if pairs else 1.0
