"""Ranking by score over propensity, which gives rare labels their chance (Wydmuch et al., 2021)."""

from typing import NamedTuple

import numpy as np

from oplt.forest import Forest
from oplt.kernels.jit import Array
from oplt.metrics import inverse_propensity


class Penalties(NamedTuple):
    """Minus the log of a label's weight, over the largest weight. A search adds it to the cost."""

    by_leaf: Array
    by_node: list[Array]
    """For each tree, the least under each node, which keeps the search exact."""

    def of(self, numbers: Array) -> Array:
        """A label that has come since is as rare as can be."""
        return np.append(self.by_leaf, 0)[np.minimum(numbers, len(self.by_leaf))]


class Rarity:
    """Works the penalties out when they are first wanted, and again once the counts have moved."""

    def __init__(self) -> None:
        self._kept: tuple[tuple[int, ...], Penalties] | None = None

    def penalties(self, forest: Forest, examples: int) -> Penalties:
        labels = forest.labels
        version, kept = (examples, len(labels.forms), len(labels)), self._kept
        if kept is None or kept[0] != version:
            owners = labels.owners()
            counts, places = np.unique(labels.example_counts()[owners], return_inverse=True)
            # A label with no example yet is not made to look rarer than one with a single one.
            weights = [inverse_propensity(max(1, count), examples) for count in counts.tolist()]
            by_leaf = np.log(inverse_propensity(1, examples) / np.array(weights))[places]
            by_leaf = by_leaf.astype(np.float32)
            kept = self._kept = version, Penalties(by_leaf, forest.spread(by_leaf))
        return kept[1]
