"""Bonsai (Khandagale et al., 2020): a shallow tree of unbalanced k-means clusters."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from oplt.compiled.arrays import Array
from oplt.data.checked import checked
from oplt.planning.matrices import Matrix, shared_columns, sums_by_label, unit_rows
from oplt.planning.planner import Branch, Context, Planner

if TYPE_CHECKING:
    from oplt.planning.history import History

# Clustering ends when fewer than this part of the labels move.
_SETTLED, _ROUNDS = 0.01, 12
# Centres are dense, so only so many are held at a time.
_CENTRES = 16


@dataclass(frozen=True)
class Bonsai(Planner):
    width: int = checked(100, low=2, high=10_000)
    """k: the most clusters of a split."""
    cluster_size: int = checked(100, low=2, high=10_000)
    """A node with more labels than this is split, depth allowing."""
    depth: int = checked(3, low=2, high=100)
    """The most levels below the root, that of the leaves included."""
    representation: str = checked("input", choices=("input", "output", "joint"))
    """A label is the sum of its examples' features, of their labels, or both side by side."""

    @property
    def reads_features(self) -> bool:
        return self.representation != "output"

    def plan(self, history: "History", context: Context) -> Branch:
        def branch(labels: Array, vectors: Matrix, levels: int) -> Branch:
            if levels == 1 or len(labels) <= self.cluster_size:
                return list(labels.tolist())
            vectors = shared_columns(vectors)
            # With k near the number of labels, clusters would be single labels.
            k = min(self.width, -(-2 * len(labels) // self.cluster_size))
            clusters = k_means(vectors, k, context.rng)
            parts = (clusters == cluster for cluster in np.unique(clusters))
            return [branch(labels[part], vectors[part], levels - 1) for part in parts]

        return branch(np.arange(len(history.names)), self.represent(history), self.depth)

    def represent(self, history: "History") -> Matrix:
        if self.representation == "input":
            return history.label_vectors
        output = sums_by_label(history.labels, history.labels)
        if self.representation == "output":
            return output
        return unit_rows(sparse.hstack([history.label_vectors, output], format="csr"))


def k_means(vectors: Matrix, k: int, rng: np.random.Generator) -> Array:
    """Each row's cluster, by cosine. A row that is like no centre stays where chance put it."""
    count = vectors.shape[0]
    clusters: Array = rng.permutation(count) % k
    members = rng.choice(count, min(k, count), replace=False)
    places = np.arange(len(members))
    for _ in range(_ROUNDS):
        ones = np.ones(len(members), np.float32)
        choice = sparse.csr_array((ones, (places, members)), shape=(k, count))
        centres = unit_rows(choice @ vectors)
        before, best = clusters.copy(), np.zeros(count, np.float32)
        for start in range(0, k, _CENTRES):
            similarity = vectors @ centres[start : start + _CENTRES].T.toarray(order="C")
            closer = similarity.max(axis=1) > best
            clusters[closer] = start + similarity[closer].argmax(axis=1)
            best[closer] = similarity[closer].max(axis=1)
        if np.mean(clusters != before) < _SETTLED and len(members) == count:
            break
        members, places = np.arange(count), clusters
    return clusters


PLANNER = Bonsai
