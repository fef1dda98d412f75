"""How many of the best labels to give: a condensed filter tree on the shortlist.

It sees the scores of the eight best labels and its own decisions so far. It starts from the rule
that would be best if scores were exact probabilities, and learns from the predictions that
calibration makes, so it needs no held-out data. Partial examples teach it nothing, because their
true set is unknown.
"""

import math
from collections.abc import Sequence

import numpy as np

from oplt.compiled.arrays import Array, BoolMatrix, Float64Matrix, Float64s, Int64s
from oplt.compiled.jit import kernel, step
from oplt.ranking.calibration import SHORTLIST
from oplt.ranking.filter_walk import COSTS, HAMMING, cost_of, decide, finish, margin_at
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import require, within

# How much a new selector trusts the scores as probabilities. More is slower to unlearn.
_PRIOR = 3.0
# AdaGrad's rate, of which more leaves the prior sooner but is noisier; and the samples over which
# its squared gradients fade.
_RATE, _MEMORY = 0.3, 4000
# On the true path a label taken was right, which no prediction can know. At full weight that path
# teaches the selector to stop too early, and costs up to a point of F1.
_TRUE_PATH = 0.25

# Level k decides the k-th candidate. A row of a tree holds a level's weights for
# its features, its faded sum of squared gradients, and its links.
LEAD, BIAS, GAP, BEST, REST, SCORE, SQUARES, LINKS = range(8)
_TINY = 1e-12


class SetSelector(Stage):
    """One filter tree for each cost, learned from predictions made before learning.

    >>> selector = SetSelector(Settings(costs="f1,hamming"))
    >>> selector.choose("f1", [0.4, 0.35, 0.05]), selector.choose("hamming", [0.4, 0.35, 0.05])
    ([0, 1], [])
    """

    def __init__(self, settings: Settings) -> None:
        self.trees: dict[str, Array] = {}
        """By cost. It is replaced whole, so that another thread's `choose` sees a whole tree."""
        self.resize(settings)

    def resize(self, settings: Settings) -> None:
        """A cost that stays keeps what it has learned."""
        new = np.zeros((SHORTLIST, LINKS + SHORTLIST))
        new[:, LEAD] = _PRIOR
        costs = filter(None, settings.costs.split(","))
        self.trees = {cost: self.trees.get(cost, new.copy()) for cost in costs}

    def learn(self, scores: Array, hits: Array, lengths: Array, true_labels: Array) -> None:
        """Learn from shortlists, in order. `true_labels` also counts those outside a list."""
        trees = {cost: tree.copy() for cost, tree in self.trees.items()}
        for cost, tree in trees.items():
            _learn(tree, COSTS.index(cost), scores, hits, lengths, true_labels)
        self.trees = trees

    def choose(self, cost: str, scores: Sequence[float] | Array) -> list[int]:
        """The places to keep, of a shortlist's scores, best first."""
        tree = self.trees[cost]
        path = _choose(tree, COSTS.index(cost), np.array(scores[: len(tree)], np.float64))
        return [place for place, taken in enumerate(path.tolist()) if taken]

    def arrays(self) -> dict[str, Array]:
        return self.trees

    def check(self) -> None:
        require(all(within(tree, -1e30, 1e30) for tree in self.trees.values()), "bad set weights")


@step
def _describe(tree: Array, kind: int, scores: Array, features: Array, own: Array) -> None:
    """Each level's features, and its margin if every earlier candidate is left out.

    If scores are probabilities, a label pays above a bar: one half for Hamming loss, and for the
    other costs half the F1 that the better labels are expected to reach.
    """
    total, before = _TINY, 0.0
    for level in range(len(own)):
        total += scores[level]
    for level in range(len(own)):
        score = scores[level]
        bar = 0.5 if kind == HAMMING else before / (level + total)
        before += score
        features[level, LEAD] = (score - bar) / (score + bar + _TINY)
        features[level, BIAS] = 1.0
        features[level, GAP] = score - bar
        features[level, BEST] = scores[0] - 0.5
        features[level, REST] = (total - before) / total - 0.3
        features[level, SCORE] = score
        margin = 0.0
        for feature in range(SQUARES):
            margin += tree[level, feature] * features[level, feature]
        # Links count from the usual case, in which all the better candidates were taken.
        for earlier in range(level):
            margin -= tree[level, LINKS + earlier]
        own[level] = margin


@step
def _slopes(
    kind: int,
    own: Array,
    links: Array,
    path: Array,
    hits: Array,
    true_labels: int,
    end: Array,
    slopes: Array,
) -> None:
    """Which way each margin on a path should move: logistic loss, weighted by the cost at stake."""
    for level in range(len(own)):
        decide(own, links, path, level, False, end)
        gain = cost_of(kind, hits, end, len(own), true_labels)
        decide(own, links, path, level, True, end)
        gain -= cost_of(kind, hits, end, len(own), true_labels)
        margin = margin_at(own, links, path, level)
        slopes[level] = gain / (1 + math.exp(margin if gain > 0 else -margin)) if gain else 0.0


@step
def _descend(tree: Array, features: Array, path: Array, slopes: Array, share: float) -> None:
    for level in range(len(slopes)):
        slope = share * slopes[level]
        if slope:
            tree[level, SQUARES] = (1 - 1 / _MEMORY) * tree[level, SQUARES] + slope * slope
            move = _RATE * slope / math.sqrt(1 + tree[level, SQUARES])
            for feature in range(SQUARES):
                tree[level, feature] += move * features[level, feature]
            for earlier in range(level):
                tree[level, LINKS + earlier] -= move * (not path[earlier])


@kernel
def _learn(
    tree: Float64Matrix,
    kind: int,
    scores: Float64Matrix,
    hits: BoolMatrix,
    lengths: Int64s,
    true_labels: Int64s,
) -> None:
    """In order, each sample teaches the tree along its true path and its predicted one."""
    size, links = len(tree), tree[:, LINKS:]
    features, margins = np.empty((size, SQUARES)), np.empty(size)
    slopes, predicted, end = np.empty((2, size)), np.empty(size, np.bool_), np.empty(size, np.bool_)
    for row in range(len(lengths)):
        own, truth, true = margins[: lengths[row]], hits[row], true_labels[row]
        _describe(tree, kind, scores[row], features, own)
        finish(own, links, predicted, 0)
        _slopes(kind, own, links, truth, truth, true, end, slopes[0])
        _slopes(kind, own, links, predicted, truth, true, end, slopes[1])
        _descend(tree, features, truth, slopes[0, : len(own)], _TRUE_PATH)
        _descend(tree, features, predicted, slopes[1, : len(own)], 1.0)


@kernel
def _choose(tree: Float64Matrix, kind: int, scores: Float64s) -> Array:
    """The predicted path through one shortlist."""
    own, path = np.empty(len(scores)), np.empty(len(scores), np.bool_)
    _describe(tree, kind, scores, np.empty((len(scores), SQUARES)), own)
    finish(own, tree[:, LINKS:], path, 0)
    return path
