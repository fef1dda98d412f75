"""The columns that a forest's splits read, and each label's vector among them.

In order: the features of the training examples; an input's length; the bias. For SwiftXML the
known labels follow: the sum of their vectors, a column for each label, and a bias of their own.
"""

from typing import Any

import numpy as np

from oplt.candidates.forests.rows import Rows, first_at_least
from oplt.compiled.arrays import Array, Bools, Float32s, Int64s, UInt32s
from oplt.compiled.jit import f32, kernel, u64
from oplt.compiled.records import Vectors, bounds_of
from oplt.features.words import BIAS_KEY, LENGTH_KEY
from oplt.stage import Stage
from oplt.storage.checks import count, require

# A label's vector keeps its largest features; as a known label, fewer.
_VECTOR_FEATURES, _KNOWN_FEATURES = 256, 16


class Space(Stage):
    def __init__(self, full_length: float, has_bias: bool) -> None:
        """`full_length` is the largest norm that the vectorizer gives numeric features."""
        self._full_length, self._has_bias = full_length, has_bias
        self.keys = np.array([LENGTH_KEY, BIAS_KEY], np.uint32)
        self.means = Rows.empty(0)
        """By label: its examples' mean at length 1, cut to its largest values, in their order."""

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays().values())

    @property
    def n_features(self) -> int:
        return len(self.keys) - 2

    @property
    def width_with_known(self) -> int:
        return len(self.keys) + self.n_features + len(self.means.bounds)

    def rows(self, vectors: Vectors) -> Rows:
        """An input's features get length 1, unless they are small numbers, whose size counts."""
        rows = _rows(self.keys, self._full_length, *vectors)
        return rows if self._has_bias else self.features_of(rows)

    def features_of(self, inputs: Rows) -> Rows:
        """Without the length and the bias, which say nothing of what an input is about."""
        return inputs.where(inputs.columns < self.n_features)

    def learn_means(self, inputs: Rows, labels: Rows, n_labels: int) -> None:
        features = self.features_of(inputs).matrix(self.n_features)
        sums = Rows.from_matrix(labels.matrix(n_labels).T.tocsr() @ features)
        self.means = sums.unit().heaviest_first(_VECTOR_FEATURES)

    def cosines(self, inputs: Rows, labels: Rows, is_used: Array) -> Array:
        """The cosine of each input with the vector of each of its labels.

        A label that is newer than the trees has no vector. Once it has an example, it gets the
        input's best cosine, or feedback could never bring it to the top.
        """
        return _cosines(self.means, inputs, labels, is_used, len(self.keys))

    def with_known(self, inputs: Rows, known: Rows) -> Rows:
        """Add the columns of each input's known labels."""
        n_labels, features = len(self.means.bounds) - 1, self.n_features
        known = known.where(known.columns < n_labels)
        vectors = self.means.take(known.columns, _KNOWN_FEATURES)
        sums = vectors._replace(bounds=vectors.bounds[known.bounds])
        has_any = known.lengths > 0
        bias = Rows.ones(np.zeros(has_any.sum()), bounds_of(has_any))
        parts = inputs, sums.unit(), known.unit(), bias
        return Rows.beside(parts, np.cumsum([0, len(self.keys), features, n_labels]).tolist())

    def header(self) -> Any:
        means = self.means
        return {"keys": len(self.keys), "labels": len(means.lengths), "values": len(means.values)}

    def restore(self, header: Any) -> None:
        self.keys = np.zeros(count(header["keys"]), np.uint32)
        self.means = Rows.empty(count(header["labels"]), count(header["values"]))

    def arrays(self) -> dict[str, Array]:
        return {"keys": self.keys} | self.means._asdict()

    def check(self) -> None:
        ends = self.keys[-2:].tolist() == [LENGTH_KEY, BIAS_KEY]
        require(ends and (self.keys[1:] > self.keys[:-1]).all(), "the features are out of order")
        require(self.means.is_sound(self.n_features), "bad label vectors")


@kernel
def _rows(
    table: UInt32s, full_length: float, keys: UInt32s, values: Float32s, bounds: Int64s
) -> Rows:
    room, used = bounds[-1], 0
    rows = Rows(
        np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(len(bounds), np.int64)
    )
    for row in range(len(bounds) - 1):
        square = 0.0
        for at in range(bounds[row], bounds[row + 1]):
            square += values[at] ** 2 * (keys[at] < LENGTH_KEY)
        for at in range(bounds[row], bounds[row + 1]):
            key, value = keys[at], values[at]
            if key < LENGTH_KEY:
                value = f32(value / max(square**0.5, full_length))
            rows.columns[used] = column = first_at_least(table, 0, len(table), key)
            rows.values[used] = f32(1) if key == BIAS_KEY else value
            used += table[column] == key
        rows.bounds[row + 1] = used
    return Rows(rows.columns[:used], rows.values[:used], rows.bounds)


@kernel
def _cosines(means: Rows, inputs: Rows, labels: Rows, is_used: Bools, width: int) -> Array:
    cosines, dense = np.empty(len(labels.values), np.float32), np.zeros(width, np.float32)
    for row in range(len(inputs.bounds) - 1):
        for at in range(inputs.bounds[row], inputs.bounds[row + 1]):
            dense[inputs.columns[at]] += inputs.values[at]
        best = f32(0)
        for place in range(labels.bounds[row], labels.bounds[row + 1]):
            label, cosine = labels.columns[place], f32(np.inf if is_used[place] else 0)
            if label + 1 < len(means.bounds) and means.bounds[label] < means.bounds[label + 1]:
                cosine = f32(0)
                for at in range(means.bounds[label], means.bounds[label + 1]):
                    cosine += means.values[u64(at)] * dense[u64(means.columns[u64(at)])]
                best = max(best, cosine)
            cosines[place] = cosine
        for place in range(labels.bounds[row], labels.bounds[row + 1]):
            cosines[place] = min(cosines[place], best)
        for at in range(inputs.bounds[row], inputs.bounds[row + 1]):
            dense[inputs.columns[at]] = 0
    return cosines
