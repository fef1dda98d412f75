"""Ranking by score over propensity, which gives rare labels their chance (Wydmuch et al., 2021).

Propensity is the chance that a label which applies was recorded (Jain et al., 2016). A label that
was seen n times in N examples is weighted by 1 + (ln N − 1) · (2.5 / (n + 1.5))^0.55.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.label_tree.ensemble import Ensemble
from oplt.metrics import inverse_propensity
from oplt.recipe import Recipe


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

    def __init__(self, recipe: Recipe) -> None:
        tuned = recipe.decisions
        self._weight = partial(inverse_propensity, a=tuned.propensity_a, b=tuned.propensity_b)
        self._kept: tuple[tuple[int, ...], Penalties] | None = None

    def penalties(self, ensemble: Ensemble, examples: int) -> Penalties:
        labels = ensemble.labels
        version, kept = (examples, len(labels.forms), len(labels)), self._kept
        if kept is None or kept[0] != version:
            owners = labels.owners()
            counts, places = np.unique(labels.example_counts()[owners], return_inverse=True)
            # A label with no example yet is not made to look rarer than one with a single one.
            weights = [self._weight(max(1, count), examples) for count in counts.tolist()]
            by_leaf = np.log(self._weight(1, examples) / np.array(weights))[places]
            by_leaf = by_leaf.astype(np.float32)
            kept = self._kept = version, Penalties(by_leaf, ensemble.spread(by_leaf))
        return kept[1]
