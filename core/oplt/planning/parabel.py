"""Parabel (Prabhu et al., 2018): labels split by balanced spherical 2-means."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oplt.planning.halving import Halving
from oplt.planning.matrices import Array, Matrix, shared_columns
from oplt.planning.planner import Branch, Site

if TYPE_CHECKING:
    from oplt.planning.history import History

# A split ends when a round adds less than this part to the labels' similarity to their centres.
_TOLERANCE, _ROUNDS = 1e-4, 30


class Parabel(Halving):
    reads_features = True

    def plan(self, history: "History", site: Site) -> Branch:
        labels = np.arange(len(history.names))
        return self.tree_of(_Cluster(labels, history.label_vectors, site.rng), site)


class _Cluster(NamedTuple):
    labels: Array
    vectors: Matrix
    rng: np.random.Generator

    def halve(self, size: int) -> tuple["_Cluster", "_Cluster"]:
        vectors = shared_columns(self.vectors)
        first = two_means(vectors, size, self.rng)
        return (
            _Cluster(self.labels[first], vectors[first], self.rng),
            _Cluster(self.labels[~first], vectors[~first], self.rng),
        )


def two_means(vectors: Matrix, size: int, rng: np.random.Generator) -> Array:
    """Which rows form the first of two clusters, which has exactly `size` of them."""
    count, columns = vectors.shape[0], vectors.T
    whole = columns @ np.ones(count, np.float32)
    first, fit = rng.permutation(count) < size, 0.0
    for _ in range(_ROUNDS):
        left = columns @ first.astype(np.float32)
        right = whole - left
        lengths = [max(1e-9, float(np.sqrt(np.square(side).sum()))) for side in (left, right)]
        if sum(lengths) < fit * (1 + _TOLERANCE):
            break
        fit, leaning = sum(lengths), vectors @ (left / lengths[0] - right / lengths[1])
        first = np.zeros(count, np.bool_)
        first[np.argsort(-leaning, kind="stable")[:size]] = True
    return first
