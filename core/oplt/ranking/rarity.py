"""Ranking by score over propensity, which gives rare labels their chance (Wydmuch et al., 2021).

Propensity is the chance that a label which applies was recorded (Jain et al., 2016). A label that
was seen n times in N examples is weighted by 1 + (ln N − 1) · (2.5 / (n + 1.5))^0.55.
"""

import numpy as np

from oplt.compiled.arrays import Array
from oplt.labels.registry import Labels
from oplt.metrics import inverse_propensity


class Rarity:
    """Caches the labels' penalties until the model's age, its examples or its labels change."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._cached: tuple[tuple[int, ...], Array] | None = None

    def penalties(self, examples: int, age: int) -> Array:
        """By label, `ln(largest weight / its weight)`, which is added to its cost."""
        labels = self._labels
        version, cached = (examples, age, len(labels.names), len(labels)), self._cached
        if cached is None or cached[0] != version:
            owners = labels.owners()
            counts, places = np.unique(labels.counts[owners], return_inverse=True)
            # A label with no example yet is not made to look rarer than one with a single one.
            weights = [inverse_propensity(max(1, count), examples) for count in counts.tolist()]
            penalties = np.log(inverse_propensity(1, examples) / np.array(weights))[places]
            cached = self._cached = version, penalties.astype(np.float32)
        return cached[1]
