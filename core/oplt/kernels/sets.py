"""A condensed filter tree on a shortlist: which of the best labels to give."""

import math

import numpy as np

from oplt.kernels.filters import HAMMING, cost_of, decide, finish, margin_at
from oplt.kernels.jit import Array, kernel, step

# Level k decides the k-th candidate. A row of a tree holds a level's weights for
# its features, its faded sum of squared gradients, and its links.
LEAD, BIAS, GAP, BEST, REST, SCORE, SQUARES, LINKS = range(8)
# A higher rate leaves the prior sooner, but is noisier.
_RATE = 0.3
# Old gradients fade, so that the tree follows a model that is still improving.
_KEEP = 1 - 1 / 4000
# On the true path a label taken was right, which no prediction can know. At full weight that
# path teaches the levels to stop too early, and costs up to a point of F1.
_TRUE_PATH = 0.25
_TINY = 1e-12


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
            tree[level, SQUARES] = _KEEP * tree[level, SQUARES] + slope * slope
            move = _RATE * slope / math.sqrt(1 + tree[level, SQUARES])
            for feature in range(SQUARES):
                tree[level, feature] += move * features[level, feature]
            for earlier in range(level):
                tree[level, LINKS + earlier] -= move * (not path[earlier])


@kernel
def learn_shortlists(
    trees: Array, kinds: Array, scores: Array, hits: Array, lengths: Array, true_labels: Array
) -> None:
    """In order, each sample teaches each tree along its true path and its predicted one."""
    size = trees.shape[1]
    features, margins = np.empty((size, SQUARES)), np.empty(size)
    slopes, predicted, end = np.empty((2, size)), np.empty(size, np.bool_), np.empty(size, np.bool_)
    for index in range(len(kinds)):
        tree, kind = trees[index], kinds[index]
        links = tree[:, LINKS:]
        for row in range(len(lengths)):
            own, truth, true = margins[: lengths[row]], hits[row], true_labels[row]
            _describe(tree, kind, scores[row], features, own)
            finish(own, links, predicted, 0)
            _slopes(kind, own, links, truth, truth, true, end, slopes[0])
            _slopes(kind, own, links, predicted, truth, true, end, slopes[1])
            _descend(tree, features, truth, slopes[0, : len(own)], _TRUE_PATH)
            _descend(tree, features, predicted, slopes[1, : len(own)], 1.0)


@kernel
def choose(tree: Array, kind: int, scores: Array) -> Array:
    """The predicted path through one shortlist."""
    own, path = np.empty(len(scores)), np.empty(len(scores), np.bool_)
    _describe(tree, kind, scores, np.empty((len(scores), SQUARES)), own)
    finish(own, tree[:, LINKS:], path, 0)
    return path
