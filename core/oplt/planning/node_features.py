"""The meta-classifier's features of a node: sizes and divergences, before and after pruning."""

import numpy as np
from scipy import sparse

from oplt.compiled.arrays import Array
from oplt.planning.hierarchy import Hierarchy
from oplt.planning.history import History
from oplt.planning.matrices import Matrix

# `q = (1 - _SMOOTHING) * node's words + _SMOOTHING * root's words`, so no divergence is infinite.
_SMOOTHING = 0.1
# Divergences are taken among at most this many siblings, and as many children.
_COMPARED = 32


class NodeFeatures:
    """Pruning changes no other node's examples or words, so those are gathered once."""

    def __init__(self, hierarchy: Hierarchy, history: History) -> None:
        self._hierarchy = hierarchy
        under = _labels_under(hierarchy)
        reaching = (under @ history.labels.T.tocsr()).sign()
        self._labels, self._examples = np.diff(under.indptr), np.diff(reaching.indptr)
        words = reaching @ abs(history.features)
        self._words = sparse.diags_array(1 / words.sum(axis=1).clip(min=1e-9)) @ words
        # `log q = log(floor) + lift`, where the lift is 0 for words that the node lacks.
        floor = _SMOOTHING * self._words[[hierarchy.root]].toarray()[0, self._words.indices] + 1e-30
        shares = self._words.data
        self._lifts = self._like_words(np.log1p((1 - _SMOOTHING) * shares / floor))
        self._from_floor = self._like_words(shares * np.log(shares / floor + 1e-30)).sum(axis=1)

    def of(self, nodes: list[int]) -> Array:
        return np.array([self._of(node) for node in nodes])

    def divergences(self, nodes: list[int], others: list[int]) -> Array:
        """KL(p‖q), from each of the nodes' word distributions to each of the others'."""
        shared = (self._words[nodes] @ self._lifts[others].T).toarray()
        divergences: Array = self._from_floor[nodes, None] - shared
        return divergences

    def _of(self, node: int) -> list[float]:
        parent, children = self._hierarchy.parents[node], self._hierarchy.children[node]
        siblings = [other for other in self._hierarchy.children[parent] if other != node]
        features = [len(children), len(siblings), len(siblings) + len(children) - 1]
        for sizes in (self._examples, self._labels, np.diff(self._words.indptr)):
            features += [sizes[node], sizes[parent], sizes[node] / max(1, sizes[parent])]
            features += [sizes[children].mean(), sizes[children].min(), sizes[siblings].mean()]
        # KL divergences: node to siblings, children to siblings, and children to node.
        children, siblings = children[:_COMPARED], siblings[:_COMPARED]
        table = self.divergences([node, *children], [node, *siblings])
        for divergences in (table[0, 1:], table[1:, 1:], table[1:, 0]):
            features += [divergences.mean(), divergences.min()]
        return [float(value) for value in features]

    def _like_words(self, values: Array) -> Matrix:
        words = self._words
        return sparse.csr_array((values, words.indices, words.indptr), shape=words.shape)


def _labels_under(hierarchy: Hierarchy) -> Matrix:
    """Nodes by labels, 1 where the label is the node or lies under it."""
    labels, nodes, columns = hierarchy.labels, [], []
    for label in labels:
        node: int | None = label
        while node is not None:
            nodes.append(node)
            columns.append(label)
            node = hierarchy.parents.get(node)
    shape = (max(nodes) + 1, len(labels))
    return sparse.csr_array((np.ones(len(nodes), np.float32), (nodes, columns)), shape=shape)
