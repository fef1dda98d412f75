"""The examples that a forest is to be grown from."""

import numpy as np

from oplt.candidates.forests.rows import Rows
from oplt.candidates.forests.space import Space
from oplt.compiled.arrays import Array
from oplt.compiled.records import Answers, Vectors
from oplt.features.vectorizer import Vectorizer
from oplt.features.weigh import Packed


class History:
    """It is kept in memory until the trees are grown."""

    def __init__(self) -> None:
        self._inputs: list[Packed] = []
        self._labels = [Rows.empty(0)]
        self._partial = [np.zeros(0, np.bool_)]
        self._weights = [np.zeros(0)]
        self._count = 0
        self.rejected: dict[int, Array] = {}

    def add(self, inputs: Packed, answers: Answers, partial: Array) -> None:
        first, stop = answers.bounds[0], answers.bounds[-1]
        self._inputs.append(inputs)
        self._labels.append(Rows.ones(answers.labels[first:stop], answers.bounds - first))
        self._partial.append(partial)
        self._weights.append(answers.weights)
        self.rejected |= {self._count + at: answers.rejected_at(at) for at in answers.rejecting()}
        self._count += len(partial)

    def weights(self) -> Array:
        return np.concatenate(self._weights)

    def complete(self) -> Array:
        """The indexes of the examples that are not partial."""
        return np.flatnonzero(~np.concatenate(self._partial))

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
