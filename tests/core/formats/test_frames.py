"""What pandas, NumPy and River hand to an estimator teaches what plain lists would."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from river import evaluate, feature_extraction, metrics
from scipy import sparse

from oplt import OPLT, InputError

TEXTS = ["rye loaf", "royal icing", "green leaves"]
FLAGS = [[1, 0, 1], [0, 1, 0], [0, 0, 0]]


def learned(X, Y, **settings):
    model = OPLT(**settings)
    model.learn_many(X, Y)
    return model.digest()


@pytest.mark.parametrize(
    "kind",
    [list, np.array, pd.Series, pd.Categorical, pa.array, lambda y: pd.DataFrame({"code": y})],
)
@pytest.mark.parametrize("codes", [["bread", "cake", "tea"], [12, 7, 300]])
def test_one_label_a_row(kind, codes):
    expected = learned(TEXTS, [[code] for code in codes], one_label=True)
    assert learned(pd.Series(TEXTS), kind(codes), one_label=True) == expected


@pytest.mark.parametrize("dtype", [float, "Int64", object])
def test_a_row_without_its_label_is_left_out_with_a_warning(dtype):
    with pytest.warns(UserWarning, match="left out 1 of 3 rows"):
        digest = learned(TEXTS, pd.Series([12, None, 7], dtype=dtype))
    assert digest == learned(TEXTS[::2], [[12], [7]])


def test_lists_that_went_through_a_csv_file_are_lists():
    labels = [["bread", "rye"], ["cake"], []]
    table = pd.read_csv(io.StringIO(pd.DataFrame({"text": TEXTS, "tags": labels}).to_csv()))
    assert learned(table.text, table.tags) == learned(TEXTS, labels)


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pa.table, lambda d: pd.DataFrame(d).convert_dtypes()]
)
def test_a_missing_cell_leaves_its_field_out(kind):
    frame = kind({"title": ["rye", None], "note": ["loaf", "icing"], "price": [None, 2.5]})
    plain = [{"title": "rye", "note": "loaf"}, {"note": "icing", "price": 2.5}]
    assert learned(frame, ["bread", "cake"]) == learned(plain, [["bread"], ["cake"]])


@pytest.mark.parametrize("kind", [np.array, np.matrix, sparse.csr_array, pd.DataFrame])
@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_matrix_of_0_and_1_is_indicators(kind):
    assert learned(TEXTS, kind(FLAGS)) == learned(TEXTS, [[0, 2], [1], []])


@pytest.mark.parametrize("flags", [FLAGS, [[1, 0], [0, 1], [1, 0]], list(np.array(FLAGS))])
def test_its_rows_as_lists_are_refused(flags):
    with pytest.raises(InputError, match="Y: holds lists of 0/1 indicators"):
        learned(TEXTS, flags)


def test_rivers_metrics_count_what_the_model_decides():
    every = ["bread", "cake", "tea"]
    stream = [(TEXTS[n % 3], {y: y == every[n % 3] for y in every}) for n in range(30)]
    stream.insert(1, ("rye icing", {"bread": False, "cake": True, "tea": False}))
    model, exact = OPLT(), []
    for x, y in stream:
        if ranking := model.rank_one(x):
            exact.append({a for a, score in ranking if score > 0.5} == {a for a in y if y[a]})
        model.learn_one(x, y)
    found = evaluate.progressive_val_score(stream, OPLT(), metrics.multioutput.ExactMatch())
    assert 0.5 < found.get() == pytest.approx(np.mean(exact))
    f1 = metrics.multioutput.MicroAverage(metrics.F1())
    pipeline = feature_extraction.TFIDF() | OPLT()
    assert 0.5 < evaluate.progressive_val_score(stream, pipeline, f1).get() < 1


def test_a_river_pipeline_learns_and_predicts_in_mini_batches():
    pipeline = feature_extraction.TFIDF() | OPLT()
    for _ in range(5):
        pipeline.learn_many(pd.Series(TEXTS), pd.Series(["bread", "cake", "tea"]))
    asked = pd.Series(["icing", "rye", "xylophone"], index=[7, 8, 9])
    scores, decided = pipeline.predict_proba_many(asked), pipeline.predict_many(asked)
    assert scores.loc[8, "bread"] == pytest.approx(pipeline.predict_proba_one("rye")["bread"][True])
    assert list(decided.columns) == ["bread", "cake", "tea"]
    assert decided.to_numpy().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("value", [-1, 0.1, np.nan])
def test_an_entry_of_a_sparse_matrix_is_not_taken_for_1(value):
    with pytest.raises(InputError, match=r"Y\[1, 0\]: must be 0 or 1"):
        learned(TEXTS, sparse.csr_array([[1, 0], [value, 1], [0, 0]]))


@pytest.mark.parametrize("kind", [set, lambda labels: dict.fromkeys(labels, True)])
def test_one_set_of_labels_is_not_dealt_out_among_the_examples(kind):
    with pytest.raises(InputError, match="Y: must be a list"):
        learned(TEXTS, kind(["bread", "cake", "tea"]))
