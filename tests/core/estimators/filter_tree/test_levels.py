from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from oplt.estimators.filter_tree import logistic
from oplt.estimators.filter_tree.costs import judge
from oplt.estimators.filter_tree.levels import Levels
from tests.core.estimators.filter_tree import whole_tree
from tests.core.estimators.filter_tree.whole_tree import as_set, gain, winners

SIZE = 4
SETS = list(product((False, True), repeat=SIZE))


def lopsided(true, predicted):
    return sum(label + 1 for label in true - predicted) ** 2 + 2 * len(predicted - true) - 3


COSTS = [
    ("f1", whole_tree.f1),
    ("jaccard", whole_tree.jaccard),
    ("hamming", whole_tree.hamming),
    ("rank", whole_tree.rank_among(range(SIZE))),
    (lopsided, lopsided),
]
each_cost = pytest.mark.parametrize(("cost", "formula"), COSTS)


def random_levels(random):
    levels = Levels(3, SIZE)
    levels.weights[:] = random.normal(size=(3, SIZE))
    levels.links[:] = np.tril(2 * random.normal(size=(SIZE, SIZE)), -1)
    return levels


def margin(weights, links, x, node):
    return x @ weights[:, len(node)] + links[len(node), : len(node)] @ node


def tournament(weights, links, x):
    return winners(SIZE, lambda node: margin(weights, links, x, node))


@each_cost
def test_the_weight_of_every_node_for_every_true_set_is_that_of_the_whole_tree(cost, formula):
    random = np.random.default_rng(0)
    nodes = list(product(SETS, range(SIZE), SETS))
    paths, at, truths = map(np.array, zip(*nodes, strict=True))
    for _ in range(5):
        levels, x = random_levels(random), random.normal(size=3)
        winner = tournament(levels.weights, levels.links, x)
        own = np.tile(x @ levels.weights, (len(nodes), 1))
        expected = [gain(winner, path[:k], as_set(true), formula) for path, k, true in nodes]
        gains = levels.gains(own, paths, at, truths, judge(cost, range(SIZE)))
        np.testing.assert_allclose(gains, expected, atol=1e-12)
        assert tuple(levels.predict(np.arange(3), x)) == winner[()]


@each_cost
def test_rounds_follow_the_published_algorithm(cost, formula):
    """The twin keeps every path, walks whole trees, and has scikit-learn as its learner."""
    random = np.random.default_rng(1)
    X = random.normal(size=(25, 3))
    truths = X @ random.normal(size=(3, SIZE)) + random.normal(size=(25, SIZE)) > 0
    weights, links = np.zeros((3, SIZE)), np.zeros((SIZE, SIZE))
    paths = [(row, tuple(true)) for row, true in enumerate(truths)]
    for _ in range(3):
        for level in reversed(range(SIZE)):
            trees = [tournament(weights, links, x) for x in X]
            gains = np.array(
                [
                    gain(trees[row], path[:level], as_set(truths[row]), formula)
                    for row, path in paths
                ]
            )
            seen = [[*X[row], *path[:level]] for row, path in paths]
            learner = LogisticRegression(C=1 / 2, fit_intercept=False, tol=1e-8)
            learner.fit(seen, gains > 0, sample_weight=abs(gains) * len(X) / abs(gains).sum())
            weights[:, level], links[level, :level] = np.split(learner.coef_[0], [3])
        paths += [(row, tournament(weights, links, x)[()]) for row, x in enumerate(X)]
    assert 1 in Counter(paths).values(), "no prediction left the true path"

    levels = Levels(3, SIZE)
    levels.fit(sparse.csr_array(X), truths, judge(cost, range(SIZE)), rounds=3, l2=2)
    np.testing.assert_allclose(levels.weights, weights, atol=2e-3)
    np.testing.assert_allclose(levels.links, links, atol=2e-3)


@each_cost
def test_an_online_step_descends_along_the_true_and_the_predicted_path(cost, formula):
    random = np.random.default_rng(2)
    for truth in SETS:
        levels, x = random_levels(random), random.normal(size=3)
        weights, links = levels.weights.copy(), levels.links.copy()
        winner = tournament(weights, links, x)
        levels.learn(np.arange(3), x, np.array(truth), judge(cost, range(SIZE)), rate=0.5)
        for level in range(SIZE):
            nodes = [truth[:level], winner[()][:level]]
            gains = np.array([gain(winner, node, as_set(truth), formula) for node in nodes])
            margins = np.array([margin(weights, links, x, node) for node in nodes])
            slopes = gains / (abs(gains).sum() or 1) / (1 + np.exp(np.sign(gains) * margins))
            descent = slopes @ [[*x, *node] for node in nodes]
            moved = [*(levels.weights - weights)[:, level], *(levels.links - links)[level, :level]]
            np.testing.assert_allclose(moved, 0.5 * descent / np.sqrt(0.1 + descent**2), atol=1e-9)


def test_squared_gradients_are_summed_over_nodes():
    random = np.random.default_rng(3)
    X, rows = random.normal(size=(3, 2)), np.array([0, 2, 2, 1])
    earlier, gains = np.array([[0.0], [1], [0], [1]]), random.normal(size=4)
    seen, weights = np.hstack([X[rows], earlier]), random.normal(size=3)
    gradients = logistic.slopes(seen @ weights, gains)[:, None] * seen
    nodes = logistic.Nodes(sparse.csr_array(X), rows, earlier, gains)
    np.testing.assert_allclose(logistic.squared_gradients(nodes, weights), (gradients**2).sum(0))
