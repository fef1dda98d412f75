import numpy as np
import pytest
from scipy import sparse

from oplt import CraftML, FastXML, PfastreXML
from oplt.candidates.forests import clusters, logistic, ndcg
from oplt.candidates.forests.grow import grow, root_of
from oplt.candidates.forests.leaves import Leaves
from oplt.candidates.forests.rows import Rows
from oplt.candidates.forests.splits import Splits
from oplt.metrics import inverse_propensity
from tests.core.candidates.forests import twin

COUNT, WIDTH, LABELS = 200, 30, 70
rng = np.random.default_rng(0)
X = (rng.normal(size=(COUNT, WIDTH)) * (rng.random((COUNT, WIDTH)) < 0.3)).astype(np.float32)
X /= np.linalg.norm(X, axis=1, keepdims=True)
_AFFINITIES = X @ rng.normal(size=(WIDTH, LABELS))
Y = (np.minimum(1.7, _AFFINITIES.max(axis=1, keepdims=True)) <= _AFFINITIES).astype(np.float32)


def rows(array):
    return Rows.from_matrix(sparse.csr_array(array))


def root():
    return root_of(sparse.csr_array(X))


def random_sides(seed):
    return np.random.default_rng(seed).integers(2, size=COUNT, dtype=np.uint8)


@pytest.mark.parametrize("labels", [12, LABELS], ids=["sorted by insertion", "by radix"])
@pytest.mark.parametrize("rounds", [1, 10])
def test_sides_are_those_of_the_twin(labels, rounds):
    given = Y[:, :labels].copy()
    given[~given.any(axis=1), 0] = 1
    weights = 1 + np.random.default_rng(1).random(labels)
    gains, sides = ndcg.gains(rows(given), weights), random_sides(2)
    assert twin.dense(gains, labels) == pytest.approx(twin.gains(given, weights), abs=1e-6)
    expected = twin.choose_sides(twin.gains(given, weights), sides, rounds)
    assert (expected != sides).any()
    ndcg.choose_sides(root(), gains, ndcg.discounts(labels), rounds, sides)
    assert sides.tolist() == expected.tolist()


def test_given_time_each_separator_reaches_its_optimum():
    sides = (X[:, :3].sum(axis=1) + X[:, -3:].sum(axis=1) > 0.1).astype(np.uint8)
    solver = logistic.Solver(2.0, 30, 10, known_from=20, known_weight=0.5, first_column=7)
    choices, found = logistic.separate(root(), sides, solver, WIDTH)
    both = twin.weights_of(found, 0, WIDTH)[1]
    assert choices.tolist() == (X @ both > 0).tolist()
    for inputs, weights in (X[:, :20], both[:20]), (X[:, 20:], both[20:] / 0.5):
        slopes, used = twin.logistic_slopes(inputs, sides, weights, 2.0), weights != 0
        assert 0 < used.sum() < len(used)
        assert slopes[used] == pytest.approx(-np.sign(weights[used]), abs=0.01)
        assert np.abs(slopes[~used]).max() <= 1.01


def test_each_round_of_k_means_is_that_of_the_twin():
    labels = Y * (1 + np.random.default_rng(3).random(Y.shape))
    random = np.random.default_rng(4).random((COUNT, 3), np.float32)
    first, second = (
        clusters.cluster(root(), rows(labels).unit(), LABELS, (5, rounds, 150), random)
        for rounds in (1, 2)
    )
    sample = first != clusters.LEFT_OUT
    assert 120 < sample.sum() < 180
    assert (first != second).any()
    unit = labels / np.linalg.norm(labels, axis=1, keepdims=True)
    nearest = (unit @ twin.unit_means(unit, first, 5).T).argmax(axis=1)
    assert second[sample].tolist() == nearest[sample].tolist()


@pytest.mark.parametrize(("per_example", "kept"), [(10.0, 5 * WIDTH), (0.25, 50)])
def test_examples_go_to_the_nearest_mean_of_what_is_kept(per_example, kept):
    found = (np.arange(COUNT) % 5).astype(np.uint8)
    choices, weights = clusters.route_by_means(root(), found, 5, WIDTH, per_example)
    means, stored = twin.unit_means(X, found, 5), twin.weights_of(weights, 0, WIDTH)[:5]
    assert kept - 2 <= np.count_nonzero(stored) <= kept
    largest = np.abs(means) >= np.abs(stored[stored != 0]).min() - 1e-6
    assert stored == pytest.approx(means * largest, abs=1e-5)
    assert choices.tolist() == (X @ stored.T).argmax(axis=1).tolist()


def by_separator(level):
    sides = random_sides(len(level.starts))
    ndcg.choose_sides(level, ndcg.gains(rows(Y), np.ones(LABELS)), ndcg.discounts(LABELS), 5, sides)
    return logistic.separate(level, sides, logistic.Solver(4.0, 2, 2, WIDTH, 1.0), WIDTH)


def by_means(level):
    random = np.random.default_rng(5).random((COUNT, 3), np.float32)
    found = clusters.cluster(level, rows(Y).unit(), LABELS, (4, 2, COUNT), random)
    return clusters.route_by_means(level, found, 4, WIDTH, 100.0)


@pytest.mark.parametrize("split", [by_separator, by_means])
def test_an_example_is_routed_to_the_leaf_that_it_was_grown_into(split):
    children, weights, reached = grow(root(), split, leaf_size=8)
    assert len(set(reached.tolist())) > 15
    assert [twin.route(children, weights, x) for x in X[:40]] == reached[:40].tolist()
    twice = Splits.of([(children, weights)] * 2, np.zeros(2, np.int64), 0)
    assert twice.route(rows(X)).T.tolist() == [reached.tolist(), (reached + len(children)).tolist()]


def test_dropping_columns_that_cannot_outweigh_the_penalty_changes_no_tree():
    whole, pruned = (grow(root(), by_separator, 8, least) for least in (0, 1 / 8))
    assert all(map(np.array_equal, whole.weights, pruned.weights))


def test_leaves_that_learn_count_as_those_that_were_grown(monkeypatch):
    monkeypatch.setattr("oplt.candidates.forests.leaves._SPARE_LABELS", LABELS)
    reached, children = np.arange(COUNT) % 3 + 1, np.array([3, 0, 0, 0], np.uint8)
    leaves = Leaves.of_tree(children, reached[:50], rows(Y[:50]), np.ones(50))
    for leaf, labels in zip(reached[50:], Y[50:], strict=True):
        leaves.learn(np.array([leaf]), np.flatnonzero(labels), False)
    found = leaves.shares(np.array([[1], [2], [3]]), np.arange(LABELS))
    expected = np.array([twin.shares(reached[:, None], Y, [leaf]) for leaf in (1, 2, 3)])
    assert twin.dense(found, LABELS) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", [FastXML, CraftML, PfastreXML])
def test_scores_are_those_of_the_papers(kind):
    forest = kind(trees=4, sample_every=0).fit(X, sparse.csr_array(Y))
    inputs, _ = forest._model.main._rows(forest._model.inputs(sparse.csr_array(X), range(COUNT)))
    reached = forest._model.main.splits.route(inputs)
    means = Y.T @ X / np.maximum(np.linalg.norm(Y.T @ X, axis=1, keepdims=True), 1e-9)
    weights = np.array([inverse_propensity(count, COUNT) for count in Y.sum(axis=0)])
    for x, leaves, ranking in zip(X[:20], reached, forest.rank_many(X, None), strict=False):
        scores = shares = twin.shares(reached, Y, leaves)
        if kind is PfastreXML:
            nearness = 1 / (1 + np.exp(30 / 2 * ((x - means) ** 2).sum(axis=1)))
            scores = (shares * weights) ** 0.8 * nearness**0.2
            scores *= shares.max() / scores.max()
        expected = {label: score for label, score in enumerate(scores) if score}
        assert dict(ranking) == pytest.approx(expected, rel=1e-3)
