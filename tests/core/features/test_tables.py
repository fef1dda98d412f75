"""Numbers and categories as they come, and the right result."""

import io
import statistics

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from oplt import OPLT, Recipe
from oplt.features import inputs
from oplt.features.columns import SAMPLE
from oplt.features.vectorizer import Vectorizer
from tests.core.features import cases
from tests.core.features.cases import CASES, accuracy, drawn
from tests.core.streams import taught


def packed(rows):
    batch = inputs.check_batch(rows)
    return inputs.pack(batch, range(inputs.count(batch)))


def features(vectorizer, x):
    (keys, values, bounds), _ = vectorizer.weigh(packed([x]))
    return dict(zip(keys[: bounds[1]].tolist(), values.tolist(), strict=False))


def counted(rows, recipe=None):
    vectorizer = Vectorizer(recipe or Recipe())
    list(vectorizer.count(packed(rows)))
    return vectorizer


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
@pytest.mark.parametrize("case", CASES.values(), ids=lambda case: case.__name__)
def test_a_rule_is_learned(case, order):
    examples = drawn(case, 1000)
    if order == "sorted":
        examples.sort(key=lambda example: example.labels)
    assert accuracy(taught(examples), drawn(case, 300, seed=1)) >= (90 if order == "sorted" else 95)


@pytest.mark.parametrize("case", [cases.year, cases.tiny, cases.beside_noise])
def test_a_few_rows_are_enough_for_a_plain_rule(case):
    assert accuracy(taught(drawn(case, 30)), drawn(case, 100, seed=1)) >= 95


def test_a_wide_matrix_is_learned_whatever_the_units_of_its_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 40))
    Y = [[int(y)] for y in X[:, :5].sum(axis=1) > 0]
    rankings = []
    for rows in X, (X + rng.normal(0, 100, 40)) * 10.0 ** rng.integers(-9, 9, 40):
        model = OPLT()
        model.learn_many(rows[:600], Y[:600])
        rankings.append([[label] for ((label, _),) in model.rank_many(rows[600:], 1)])
    assert np.mean(np.equal(*rankings)) > 0.98
    assert np.mean(np.equal(rankings[1], Y[600:])) > 0.85


def test_a_value_keeps_its_features_once_its_column_has_a_sample():
    early = [{"price": 10 + n / 7} for n in range(SAMPLE)]
    late = [{"price": 1e6 + n} for n in range(500)]
    x = {"price": 11.5}
    assert features(counted(early), x) == features(counted(early + late), x)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 9) | st.integers(-(10**6), -1), min_size=1, max_size=SAMPLE))
def test_centre_and_spread_are_medians(values):
    (column,) = counted([{"x": value} for value in values]).columns.records
    centre = statistics.median_high(values)
    deviations = [abs(value - centre) for value in values if value != centre]
    assert column["centre"] == centre
    assert column["spread"] == pytest.approx(1.4826 * statistics.median_low(deviations or [0]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=40))
def test_any_finite_numbers_give_finite_features(values):
    vectorizer = counted([{"x": value} for value in values])
    vectorizer.check()
    assert all(np.isfinite([*features(vectorizer, {"x": x}).values()]).all() for x in values)


def test_learning_sees_the_features_that_ranking_saw():
    vectorizer = Vectorizer(Recipe())
    for x in (x for case in CASES.values() for x in drawn(case, 45)):
        before = features(vectorizer, x)
        *_, (_, (keys, values, bounds), _) = vectorizer.count(packed([x]))
        if len(str(x.text)) < 100:
            assert dict(zip(keys[: bounds[1]].tolist(), values.tolist(), strict=False)) == before


@pytest.mark.parametrize("kind", ["indicators", "counts", "tf-idf"])
def test_a_document_term_matrix_has_no_measurements(kind):
    rng = np.random.default_rng(0)
    rows = sparse.random_array((300, 2000), density=0.02, rng=rng).toarray()
    if kind == "tf-idf":
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    else:
        rows = np.ceil(rows * (3 if kind == "counts" else 1))
    new, old = counted(rows), counted(rows, Recipe.from_dict({}))
    x = dict(enumerate(rows[0].tolist()))
    assert features(new, x) == features(old, x)


def test_an_optional_column_is_a_measurement_beside_a_category_of_many_values():
    rows = [{f"payee={n}": 1} | ({"year": 1990 + n % 7} if n % 5 == 0 else {}) for n in range(2000)]
    assert counted(rows).columns.records["size"].tolist() == [SAMPLE]


def test_a_zero_in_a_known_column_gets_an_answer():
    model = OPLT()
    model.learn_many([{"debt": 0}, {"debt": 250}] * 20, ["clear", "owing"] * 20)
    assert model.rank_one({"debt": 0})[0][0] == "clear"


def test_batches_and_saving_change_nothing():
    examples = [x for case in CASES.values() for x in drawn(case, 40)]
    model = taught(examples[:130])
    model.save(file := io.BytesIO())
    model = OPLT.load(io.BytesIO(file.getvalue()))
    for example in examples[130:]:
        model.learn_examples([example])
    assert model.digest() == taught(examples).digest()


def test_columns_stay_within_their_share_of_memory():
    rows = np.random.default_rng(0).normal(size=(40, 1000))
    small = Recipe().with_settings({"max_memory": "1MB"})
    shrunk = counted(rows)
    shrunk.resize(small.settings)
    for vectorizer in counted(rows, small), shrunk:
        vectorizer.check()
        assert 0 < vectorizer.columns.records.nbytes <= 1e6 / 16
        # A column without a record still counts, as a plain number.
        key = inputs.feature_key("999")
        assert features(vectorizer, {999: 0.5})[key] > features(vectorizer, {999: 0.25})[key]


def test_an_older_model_keeps_its_features():
    vectorizer = counted(drawn(cases.fixed_prices, 50), Recipe.from_dict({"version": 2}))
    assert len(features(vectorizer, {"price": 9.99})) == len(["price", "length", "bias"])
    assert list(vectorizer.arrays()) == ["counts"]


@pytest.mark.parametrize(
    ("case", "name"),
    [
        (cases.beside_noise, "temperature"),
        (cases.word_and_category, "{shop} & {account}"),
    ],
)
def test_an_explanation_names_columns_and_crosses(case, name):
    examples = drawn(case, 1000)
    x = examples[-1]
    if x.text:
        name = name.format(shop=x.text["text"].split()[3], account=next(iter(x.features)))
    assert name in [one for one, _ in taught(examples).explain_one(x, x.labels)[0].features[:2]]
