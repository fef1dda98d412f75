import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import check_scoring, top_k_accuracy_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.estimator_checks import check_estimator

from oplt import OPLT, InputError
from oplt.sklearn import OPLTClassifier, TopKScorer

TEXTS = [f"{text} {n}" for text in ("rye loaf", "royal icing", "green leaves") for n in range(12)]
CLASSES = np.repeat(["bread", "cake", "tea"], 12)
SETS = [[label, "baked"] if label != "tea" else [label] for label in CLASSES.tolist()]


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    results = check_estimator(OPLTClassifier(), on_fail=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert failed.keys() == {
        f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
    }
    assert sum(one["status"] == "passed" for one in results) > 50


@pytest.mark.parametrize(
    "X", [TEXTS, pd.Series(TEXTS), pd.DataFrame({"title": TEXTS, "n": np.nan})]
)
def test_it_is_cross_validated_on_texts_and_frames(X):
    assert cross_val_score(OPLTClassifier(), X, CLASSES, cv=3).tolist() == [1, 1, 1]


def test_a_grid_is_searched_through_a_pipeline():
    pipeline = make_pipeline(TfidfVectorizer(), OPLTClassifier())
    grid = {"opltclassifier__regularization": np.array([0.5, 1]), "opltclassifier__epochs": [2]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=TopKScorer(k=1), error_score="raise")
    assert search.fit(TEXTS, CLASSES).best_score_ == 1
    assert search.predict(["icing"]).tolist() == ["cake"]


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, pd.DataFrame, None])
def test_several_labels_are_predicted_as_a_matrix(kind):
    matrix = MultiLabelBinarizer().fit_transform(SETS)
    y = kind(matrix) if kind else SETS
    predicted = OPLTClassifier().fit(TEXTS, y).predict(TEXTS)
    assert sparse.issparse(predicted) == sparse.issparse(y)
    assert (predicted == matrix).all()
    folds, scorer = KFold(2, shuffle=True, random_state=0), TopKScorer(2, "precision")
    y = matrix if sparse.issparse(y) else y  # cross_val_score itself takes no sparse y.
    scores = cross_val_score(OPLTClassifier(), TEXTS, y, cv=folds, scoring=scorer)
    assert scores.mean() == pytest.approx(5 / 6)


def test_partial_fit_learns_as_the_library_does_and_gains_classes():
    classifier, model = OPLTClassifier(), OPLT(one_label=True)
    for part in (slice(12, 36), slice(0, 12)):
        classifier.partial_fit(TEXTS[part], CLASSES[part])
        model.learn_many(TEXTS[part], [[label] for label in CLASSES[part].tolist()])
    assert classifier.model_.digest() == model.digest()
    assert classifier.classes_.tolist() == ["bread", "cake", "tea"]


def test_a_forest_is_one_parameter_away():
    forest = OPLTClassifier(algorithm="craftml", forest_trees=3).fit(TEXTS, CLASSES)
    assert forest.model_.shape.depth > 0
    assert forest.score(TEXTS, CLASSES) == 1


def test_the_scorer_is_top_k_accuracy():
    classifier, wrong = OPLTClassifier().fit(TEXTS, CLASSES), np.roll(CLASSES, 7)
    expected = top_k_accuracy_score(wrong, classifier.predict_proba(TEXTS), k=2)
    assert 0 < TopKScorer(k=2)(classifier, TEXTS, wrong) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"algorithm": "craftml", "forest_trees": 3}])
@pytest.mark.parametrize("favoured", ["bread", "cake"])
def test_sample_weights_stay_with_their_rows(options, favoured):
    y = np.array(["bread", "cake"] * 20)
    weights = np.where(y == favoured, 5, 0.2)
    classifier = OPLTClassifier(**options).fit(["rye sponge"] * 40, y, weights)
    assert classifier.predict(["rye sponge"]).tolist() == [favoured]


def test_a_weight_of_zero_leaves_a_row_out_and_a_bad_one_is_named():
    weights = np.where(CLASSES == "tea", 0, 2)
    classifier = OPLTClassifier().partial_fit(TEXTS, CLASSES, sample_weight=weights)
    (model := OPLT(one_label=True)).learn_many(TEXTS[:24], CLASSES[:24], weights=[2] * 24)
    assert classifier.model_.digest() == model.digest()
    weights[7] = -1
    with pytest.raises(InputError, match=r"sample_weight\[7\]: must be a number from"):
        classifier.fit(TEXTS, CLASSES, weights)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", TopKScorer(k=1)])
def test_two_label_columns_are_not_taken_for_two_classes(scoring):
    texts, y = ["rye loaf", "royal icing"] * 6, np.array([[1, 0], [0, 1]] * 6)
    classifier = OPLTClassifier().fit(texts, y).partial_fit(texts, y)
    assert check_scoring(classifier, scoring)(classifier, texts, y) == 1


def test_minus_one_is_not_taken_for_a_label_that_applies():
    with pytest.raises(InputError, match=r"y\[0, 1\]: must be 0 or 1, not -1"):
        OPLTClassifier().fit(["rye", "icing"], np.array([[1, -1], [-1, 1]]))
