import math
import pickle
import re

import numpy as np
import pyarrow as pa
import pytest
from river import checks, datasets, feature_extraction
from scipy import sparse

from oplt import InputError, NewerModelFileError
from oplt.estimators.filter_tree.estimator import CondensedFilterTree
from tests.core.estimators.filter_tree import whole_tree


def chosen(model, x):
    return {label for label, taken in model.predict_one(x).items() if taken}


def online(model, X, Y):
    for x, y in zip(X, Y, strict=True):
        model.learn_one(x, y)
    return model


both_ways = pytest.mark.parametrize("train", [online, CondensedFilterTree.fit])


@pytest.fixture(scope="module")
def yeast():
    X, Y = zip(*datasets.Yeast().take(500), strict=True)
    return X, [{label for label in y if y[label]} for y in Y]


def test_passes_rivers_checks(monkeypatch):
    monkeypatch.setattr(datasets, "Music", datasets.Yeast)
    checks.check_estimator(CondensedFilterTree())


@both_ways
def test_learns_labels_that_depend_on_features_and_on_each_other(train):
    """No line through the features finds "both": it needs the decisions before it."""
    corners = [{"x": x, "y": y} for x in (-1, 1) for y in (-1, 1)]
    sets = [set(), {"b"}, {"a"}, {"a", "b", "both"}]
    model = train(CondensedFilterTree(), corners * 40, sets * 40)
    assert [chosen(model, x) for x in corners] == sets


@both_ways
@pytest.mark.parametrize(
    ("cost", "best"),
    [
        ("hamming", set()),
        ("f1", {"a", "b"}),
        (lambda true, predicted: len(true - predicted) + len(predicted) / 50, set("abcdefgh")),
    ],
)
def test_the_same_examples_give_each_cost_its_own_best_set(train, cost, best):
    Y = [set(labels) for labels in ("ab", "c", "d", "ab", "e", "f", "ab", "g", "ab", "h")] * 30
    assert chosen(train(CondensedFilterTree(cost), [{}] * len(Y), Y), {}) == best


@both_ways
def test_a_function_acts_as_the_named_cost_in_any_unit(train, yeast):
    X, Y = (part[:40] for part in yeast)
    costs = "hamming", lambda true, predicted: whole_tree.hamming(true, predicted) / 2**20
    named, custom = (train(CondensedFilterTree(cost, rounds=2), X, Y) for cost in costs)
    assert [chosen(named, x) for x in yeast[0][:100]] == [chosen(custom, x) for x in yeast[0][:100]]


@pytest.mark.slow
def test_later_rounds_lower_the_cost_on_unseen_examples(yeast):
    X, Y = yeast

    def cost(rounds):
        model = CondensedFilterTree(rounds=rounds).fit(X[:250], Y[:250])
        return np.mean([whole_tree.f1(Y[i], chosen(model, X[i])) for i in range(250, 500)])

    assert cost(4) < cost(1) - 0.01


def test_a_matrix_is_a_list_of_dicts():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(60, 12)) * (np.arange(12) != 3)
    Y = matrix[:, [0, 11, 2]] > 0
    X = [dict(enumerate(x)) for x in matrix]
    model = CondensedFilterTree().fit(X, [np.flatnonzero(y).tolist() for y in Y])
    expected = [model.predict_one(x) for x in X]
    assert np.mean([list(answer.values()) for answer in expected] == Y) > 0.9
    for given in matrix, sparse.coo_matrix(matrix):
        model.fit(given, sparse.csr_array(Y))
        assert [model.predict_one(x) for x in X] == expected


def test_learning_goes_on_after_a_fit_and_a_fit_starts_afresh():
    X, Y = [{"rye": 1}, {"egg": 1}] * 20, [{"bread"}, {"cake"}] * 20
    model = CondensedFilterTree().fit(X, Y)
    online(model, [{"hops": 1}] * 10, [{"beer"}] * 10)
    online(model, [*X[:2], {"hops": 1}] * 5, [*Y[:2], {"beer"}] * 5)
    answers = [chosen(model, {word: 1}) for word in ("rye", "egg", "hops")]
    assert answers == [{"bread"}, {"cake"}, {"beer"}]
    assert pickle.dumps(model.fit(X, Y)) == pickle.dumps(CondensedFilterTree().fit(X, Y))


@both_ways
def test_answers_for_every_label_met_in_the_form_first_given(train):
    model = CondensedFilterTree()
    assert model.predict_one({"a": 1}) == {}
    assert train(model, [{"a": 1}], [[]]).predict_one({"a": 1}) == {}
    train(model, [{"a": 1}] * 3, [{7: True, "never": False}, ["7"], ["7", 7]])
    assert model.predict_one({"a": 1, "unseen": 5}) == {7: True, "never": False}


@both_ways
def test_a_huge_feature_leaves_every_weight_finite(train):
    model = train(CondensedFilterTree(), [{"a": 1e100}, {"a": -1e30}] * 3, [["x"], ["y"]] * 3)
    assert all(np.isfinite(array).all() for array in vars(model._levels).values())


def test_takes_text_through_a_river_pipeline():
    model = feature_extraction.TFIDF() | CondensedFilterTree()
    online(model, ["rye loaf", "iced sponge"] * 20, [{"bread": True}, {"cake": True}] * 20)
    assert chosen(model, "rye") == {"bread"}


def fussy(true, predicted):
    if "raise" in true:
        raise ZeroDivisionError
    answers = {"nan": math.nan, "none": None, "huge": 1e300}
    return next((answers[label] for label in true if label in answers), len(true ^ predicted))


@both_ways
@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        ({"new": math.nan}, ["b"], InputError, "x['new']: must be finite"),
        ({"new": 1e300}, ["b"], InputError, "x['new']: must be from"),
        ({"new": [1]}, ["b"], InputError, "x['new']: must be a number"),
        ({"new": "text"}, ["b"], InputError, "x: must hold numbers only"),
        ("text", ["b"], InputError, "x: must hold numbers only"),
        ({"new": 1}, "b", InputError, "labels: must be a collection"),
        ({"new": 1}, ["b", " "], InputError, "labels: must not be blank"),
        ({"new": 1}, [1.5], InputError, "labels: must be a string or an integer"),
        ({"new": 1}, range(501), InputError, "labels: would number over 500"),
        ({"new": 1}, ["nan"], InputError, "cost: must return a number"),
        ({"new": 1}, ["none"], InputError, "cost: must return a number"),
        ({"new": 1}, ["huge"], InputError, "cost: must return a number"),
        ({"new": 1}, ["raise"], ZeroDivisionError, None),
    ],
)
def test_a_bad_example_is_named_and_changes_nothing(train, x, y, error, message):
    model = online(CondensedFilterTree(fussy), [{"a": 1}], [["a"]])
    before = pickle.dumps(model)
    with pytest.raises(error, match=message and re.escape(message)):
        train(model, [x], [y])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([], [], "X: must hold at least one example"),
        ([{}, {}], [["a"]], "Y: has 1 examples, but X has 2"),
        ([{}, "text"], [[], []], "X[1].x: must hold numbers only"),
        ([{}, {}], [[], [""]], "Y[1].labels: must not be blank"),
        (np.array([[1e300]]), [["a"]], "X: must hold numbers from"),
        (np.ones((1, 1)), np.ones((1, 2)), "Y: must be lists of labels"),
        ([{}, {}], [[1, 0], [0, 1]], "Y: must be lists of labels"),
        ([{}], sparse.csr_array([[1, -1]]), "Y[0, 1]: must be 0 or 1"),
        (np.ones((1, 1)), sparse.csr_array((1, 10**9)), "labels: would number over 500"),
    ],
)
def test_a_bad_batch_is_named(X, Y, message):
    with pytest.raises(InputError, match=re.escape(message)):
        CondensedFilterTree().fit(X, Y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cost", "accuracy"),
        ("cost", None),
        ("rounds", 0),
        ("rounds", 2.5),
        ("l2", 0),
        ("l2", "1"),
        ("learning_rate", math.nan),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name}: "):
        CondensedFilterTree(**{name: value})


def test_a_pickle_of_a_newer_release_is_refused():
    state = CondensedFilterTree().__getstate__() | {"version": 2}
    with pytest.raises(NewerModelFileError, match=r"version 2.*upgrade"):
        CondensedFilterTree().__setstate__(state)


def test_the_columns_of_any_data_frame_are_labels():
    model = CondensedFilterTree().fit([{"a": 1}, {"b": 1}], pa.table({"x": [1, 0], "y": [0, 1]}))
    assert model.predict_one({"a": 1}) == {"x": True, "y": False}
