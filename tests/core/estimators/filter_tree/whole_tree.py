"""A filter tree with all of its 2^K leaves written out: slow, and obviously right."""

from itertools import product


def f1(true, predicted):
    return 1 - 2 * len(true & predicted) / (len(true) + len(predicted)) if true | predicted else 0


def jaccard(true, predicted):
    return 1 - len(true & predicted) / len(true | predicted) if true | predicted else 0


def hamming(true, predicted):
    return len(true ^ predicted)


def rank_among(labels):
    def rank(true, predicted):
        pairs = product(true, set(labels) - true)
        return sum((1 + (bad in predicted) - (good in predicted)) / 2 for good, bad in pairs)

    return rank


def as_set(path):
    return {level for level, taken in enumerate(path) if taken}


def winners(size, margin):
    """The leaf that each node sends up, by a tournament from the leaves. A node is its path."""
    winner = {leaf: leaf for leaf in product((False, True), repeat=size)}
    for level in reversed(range(size)):
        for node in product((False, True), repeat=level):
            winner[node] = winner[(*node, bool(margin(node) > 0))]
    return winner


def gain(winner, node, true, cost):
    left_out, taken = (as_set(winner[(*node, take)]) for take in (False, True))
    return cost(true, left_out) - cost(true, taken)
