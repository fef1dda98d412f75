"""Parabel (Prabhu et al., 2018): labels split by balanced spherical 2-means.

A label is the normalised sum of its examples, cut to its 500 heaviest features. Unlike in the
paper, each split starts along the labels' first principal component, and discounts a label's
contribution to its own centroid, which would keep sparse labels in their first cluster.

Unless it is given, `cluster_size` is `arity` if that is set, and otherwise 100. A larger one is
more accurate, and slower both to learn and to predict. Without a `width`, nodes are as wide as
online growth makes them. The same holds for `fastplt`, `sorted` and `random`.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.planning.halving import Halving
from oplt.planning.matrices import Matrix, shared_columns, squared_lengths
from oplt.planning.planner import Branch, Context

if TYPE_CHECKING:
    from oplt.planning.history import History

# A split ends when a round adds less than this part to the labels' similarity to their centres.
_TOLERANCE, _ROUNDS = 1e-4, 30
# A sparse label's similarity to its centroid is mostly similarity to itself, so it would never
# move. This fraction of that term is left out; with all of it left out, labels oscillate.
_OWN_PULL_REMOVED = 0.8
# More steps start a split nearer to the best one, but make the trees of a model more alike.
_POWER_STEPS = 8


class Parabel(Halving):
    @property
    def reads_features(self) -> bool:
        return True

    def plan(self, history: "History", context: Context) -> Branch:
        labels = np.arange(len(history.names))
        return self.tree_of(_Cluster(labels, history.label_vectors, context.rng), context)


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
    columns, own = vectors.T, squared_lengths(vectors) * np.float32(_OWN_PULL_REMOVED)
    whole = columns @ np.ones_like(own)
    leaning, best, fit = _main_axis(vectors, own, rng), np.arange(len(own)) < size, 0.0
    for _ in range(_ROUNDS):
        first = np.zeros(len(own), np.bool_)
        first[np.argsort(-leaning, kind="stable")[:size]] = True
        left = columns @ first.astype(np.float32)
        right = whole - left
        to_left, to_right = (1 / max(1e-9, _length(side)) for side in (left, right))
        similarity = 1 / to_left + 1 / to_right
        if similarity < fit * (1 + _TOLERANCE):
            return first if similarity > fit else best
        best, fit = first, similarity
        leaning = vectors @ (left * to_left - right * to_right)
        leaning -= own * np.where(first, to_left, -to_right)
    return best


def _main_axis(vectors: Matrix, own: Array, rng: np.random.Generator) -> Array:
    """The rows' projections on an approximate first principal component, by power iteration."""
    places = rng.standard_normal(len(own), np.float32)
    for _ in range(_POWER_STEPS):
        places -= places.mean()
        places = vectors @ (vectors.T @ places) - own * places
        places /= max(1e-9, _length(places))
    return places


def _length(vector: Array) -> float:
    return float(np.sqrt(np.square(vector).sum()))


PLANNER = Parabel
