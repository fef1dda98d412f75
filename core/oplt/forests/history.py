"""Examples as a forest reads them, and all those that it is to be grown from."""

from collections.abc import Iterator

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import Vectors
from oplt.features.vectorizer import Vectorizer
from oplt.features.weigh import Inputs
from oplt.forests.rows import Rows
from oplt.forests.space import Space
from oplt.labels.registry import Labels, Resolved
from oplt.model import Batch
from oplt.settings import Settings


def rejections(
    batch: Batch, resolved: Resolved, labels: Labels, settings: Settings
) -> Iterator[tuple[int, Array]]:
    """By index in `resolved`. After a merge, one label may be both given and rejected."""
    for index, place in enumerate(resolved.places if batch.rejected else ()):
        numbers = labels.known(batch.rejected.get(place, ()), settings)
        given = resolved.leaves[resolved.bounds[index] : resolved.bounds[index + 1]]
        if rejected := {leaf for n in numbers for leaf in labels.leaves_of(n)}.difference(given):
            yield index, np.array(sorted(rejected), np.int32)


class History:
    """It is kept in memory until the trees are grown."""

    def __init__(self) -> None:
        self._inputs: list[Inputs] = []
        self._labels = [Rows.empty(0)]
        self._count = 0
        self.rejected: dict[int, Array] = {}

    def add(self, inputs: Inputs, resolved: Resolved, rejected: dict[int, Array]) -> None:
        self._inputs.append(inputs)
        self._labels.append(Rows.ones(resolved.leaves, resolved.bounds))
        self.rejected |= {self._count + index: labels for index, labels in rejected.items()}
        self._count += len(resolved.places)

    def labels(self, owners: Array) -> Rows:
        """Labels that have been merged count as one."""
        given = Rows.stacked(self._labels)
        merged = Rows.ones(owners[given.columns], given.bounds).matrix(len(owners))
        columns, _, bounds = Rows.from_matrix(merged)
        return Rows.ones(columns, bounds)

    def weigh(self, vectorizer: Vectorizer, space: Space) -> Rows:
        """By the counts of all examples. `space` gets a column for each of their features."""
        weighed = []
        while self._inputs:
            (keys, values, bounds), _ = vectorizer.weigh(self._inputs.pop(0))
            weighed.append(Vectors(keys[: bounds[-1]].copy(), values[: bounds[-1]].copy(), bounds))
        space.keys = np.unique(np.concatenate([space.keys, *(part.keys for part in weighed)]))
        return Rows.stacked([Rows.empty(0), *map(space.rows, weighed)])
