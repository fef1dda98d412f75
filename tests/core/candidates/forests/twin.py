"""The forests' kernels again, slow and plain, on dense arrays."""

import numpy as np

from oplt.candidates.forests.ndcg import TIE_WEIGHT
from oplt.compiled.lanes import LANES


def dense(rows, width):
    return rows.matrix(width).toarray()


def gains(labels, weights):
    weighted = labels * weights
    discounts = 1 / np.log2(np.arange(len(weights)) + 2)
    return weighted / (-np.sort(-weighted) @ discounts)[:, None]


def choose_sides(gain, sides, rounds):
    """Labels that a side lacks share the last rank of those that the node has."""
    present = np.count_nonzero(gain.any(axis=0))
    for _ in range(rounds):
        ndcg = []
        for side in (0, 1):
            sums = gain[sides == side].sum(axis=0)
            ranks = np.where(sums > 0, np.argsort(np.argsort(-sums)), present - 1)
            ndcg.append(gain @ (1 / np.log2(ranks + 2) + TIE_WEIGHT * sums / sums.sum()))
        sides = np.where(ndcg[0] == ndcg[1], sides, ndcg[1] > ndcg[0])
    return sides


def logistic_slopes(inputs, sides, weights, c):
    """The gradient of the separator's loss, without its penalty."""
    costs = c * np.minimum(len(sides) / 2 / np.bincount(sides), 2)[sides]
    return (costs * (1 / (1 + np.exp(-inputs @ weights)) - sides)) @ inputs


def unit_means(rows, clusters, k):
    sums = np.array([rows[clusters == cluster].sum(axis=0) for cluster in range(k)])
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)


def weights_of(rows, node, width):
    """By child and column."""
    return dense(rows.take(np.array([node])), width * LANES).reshape(width, LANES).T


def route(children, weights, x):
    node = 0
    while children[node]:
        scores = weights_of(weights, node, len(x))[: children[node]] @ x
        node = 1 + int(children[:node].sum()) + scores.argmax()
    return node


def shares(reached, labels, leaves):
    """`reached` is by example and tree, and `leaves` are an input's, by tree."""
    means = [labels[reached[:, tree] == leaf].mean(axis=0) for tree, leaf in enumerate(leaves)]
    return np.mean(means, axis=0)
