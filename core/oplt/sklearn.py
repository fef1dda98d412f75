"""A scikit-learn classifier and a top-k scorer. They need the extra `sklearn`."""

import dataclasses
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from scipy import sparse

from oplt.data.example import Example
from oplt.data.results import Label
from oplt.errors import InputError
from oplt.estimators.estimator import Estimator
from oplt.estimators.forests import ForestEstimator, create
from oplt.extras import install_advice
from oplt.formats import frames
from oplt.formats.cells import are_indicators
from oplt.metrics import RankingMetrics
from oplt.settings import Settings

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import _safe_indexing, check_consistent_length, column_or_1d, gen_batches
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(f"oplt.sklearn {install_advice('sklearn')}") from error

__all__ = ["OPLTClassifier", "TopKScorer"]

# scikit-learn finds parameters in the signature of `__init__`, so that is made from the settings.
_DEFAULTS = {one.name: one.default for one in dataclasses.fields(Settings)} | {"one_label": None}
_Parameters: Any = dataclasses.make_dataclass(
    "_Parameters",
    [(name, Any, value) for name, value in (_DEFAULTS | {"epochs": 1, "shuffle": True}).items()],
    namespace={"__module__": __name__},
    kw_only=True,
    repr=False,
    eq=False,
)
# How many inputs the scorer holds every label's score for.
_SCORED_AT_ONCE = 256
_COLLECTIONS = list, tuple, set, np.ndarray


class OPLTClassifier(_Parameters, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An online probabilistic label tree, for one class or for several labels an example.

    `X` is texts, dicts, a data frame, or a dense or sparse matrix. `y` is one class a row, a 0/1
    matrix, or a collection of labels a row; the last two are predicted as a 0/1 matrix.

    It passes `check_estimator`, but for the two checks that `SGDClassifier` fails too: in online
    learning, a weight of 2 is not exactly two equal rows. It has no `decision_function`.
    `predict_proba` has a column for every label, so with very many labels use `model_.rank_many`.
    With collections of labels, give `cv=KFold(...)`, because scikit-learn cannot stratify them.

    Args:
        epochs: How many passes `fit` makes for a label tree.
        shuffle: Whether `fit` learns in a random order, drawn from `seed`. With the preset
            `fast`, rows that are sorted by class need it.
        one_label: By default it is true where `y` has one class a row.
        **settings: The other fields of `Settings`. `algorithm` makes it a forest.

    Attributes:
        classes_: The label of each column of `predict_proba`. For a 0/1 matrix of just two columns
            it is `[[0, 1], [0, 1]]`, by which scikit-learn tells that from two classes.
        model_: The `Estimator` that was learned, to save, explain or serve.

    >>> classifier = OPLTClassifier().fit(["Rye starter", "Icing a sponge"], ["bread", "cake"])
    >>> classifier.predict(["rye loaf"]).tolist()
    ['bread']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn anew.

        Args:
            X: The inputs.
            y: Their labels.
            sample_weight: As how many rows each counts, from 0.001 to 100. 0 leaves it out.

        >>> OPLTClassifier().fit(["Rye starter", "Icing"], [["bread", "rye"], ["cake"]]).classes_
        array(['bread', 'cake', 'rye'], dtype='<U5')
        """
        if hasattr(self, "model_"):
            del self.model_
        return self._learn(X, y, sample_weight, None, self.epochs, self.shuffle)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more, in one pass and in order. Labels that are new join `classes_`.

        Args:
            X: The inputs.
            y: Their labels, in the form that they had before.
            classes: Labels to have a column before their first example. It is never required.
            sample_weight: As for `fit`.

        >>> classifier = OPLTClassifier().partial_fit(["Rye starter"], ["bread"])
        >>> classifier.partial_fit(["Icing a sponge"], ["cake"]).classes_.tolist()
        ['bread', 'cake']
        """
        return self._learn(X, y, sample_weight, classes, 1, False)

    def predict_proba(self, X: Any) -> Any:
        """A score for each input and class.

        An input unlike any example gets the frequencies of the classes or, of several labels, 0.

        Args:
            X: The inputs.

        >>> classifier = OPLTClassifier().fit(["Rye starter", "Icing a sponge"], ["bread", "cake"])
        >>> classifier.predict_proba(["xylophone"]).tolist()
        [[0.5, 0.5]]
        """
        scores = self._scores(X, k=None).toarray()
        if self._multilabel:
            return scores
        scores[~scores.any(axis=1)] = self._frequencies()
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """The best class of each input; or 1 for each label that is likelier than not.

        Args:
            X: The inputs. The 0/1 matrix is sparse if `y` was.

        >>> classifier = OPLTClassifier().fit(["Rye", "Icing"] * 9, [[1, 0], [0, 1]] * 9)
        >>> classifier.predict(["icing"]).tolist()
        [[0, 1]]
        """
        check_is_fitted(self)
        if not self._multilabel:
            scores = self._scores(X, k=1)
            best = np.full(scores.shape[0], self._frequencies().argmax())
            best[np.diff(scores.indptr) > 0] = scores.indices
            return self._classes[best]
        chosen = (self._scores(X, k=None, threshold=0.5) > 0.5).astype(self._indicator_type)
        return chosen if self._sparse_y else chosen.toarray()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of inputs whose class, or whose whole set of labels, is predicted exactly.

        Args:
            X: The inputs.
            y: Their labels.
            sample_weight: The weight of each input.

        >>> classifier = OPLTClassifier().fit(["Rye", "Icing"] * 9, [{"bread"}, {"cake"}] * 9)
        >>> classifier.score(["rye", "icing"], [{"bread"}, {"tea"}])
        0.5
        """
        check_is_fitted(self)
        if not self._multilabel:
            return float(super().score(X, y, sample_weight))
        pairs = zip(
            frames.matrix_rows(self.predict(X), [*self._classes]), _targets(y)[0], strict=True
        )
        right = [{*map(_name, chosen)} == {*map(str, true)} for chosen, true in pairs]
        return float(np.average(right, weights=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.dict = True
        tags.classifier_tags.multi_label = True
        return tags

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, declared: Any, epochs: int, shuffle: bool
    ) -> Self:
        if y is None:
            raise InputError("", "OPLTClassifier requires y to be passed, but the target y is None")
        is_new = not hasattr(self, "model_")
        inputs, (labels, classes, multilabel) = self._inputs(X, reset=is_new), _targets(y)
        check_consistent_length(inputs, labels)
        weights = _weights(sample_weight, len(labels))
        if is_new:
            settings = {name: getattr(self, name) for name in _DEFAULTS}
            settings["one_label"] = not multilabel if self.one_label is None else self.one_label
            model = create(**{name: _plain(value) for name, value in settings.items()})
        elif multilabel == self._multilabel:
            model = self.model_
        else:
            raise InputError("y", "must have the form that it had in the first call")
        order = np.flatnonzero(weights)
        if shuffle:
            order = np.random.default_rng(self.seed).permutation(order)
        if shuffle or len(order) < len(labels):
            inputs, labels = _safe_indexing(inputs, order), [labels[at] for at in order]
        # In River's form, the labels 0 and 1 are not taken for indicators.
        applying = [dict.fromkeys(row, True) for row in labels]
        if is_new and isinstance(model, ForestEstimator):
            model.fit(inputs, applying, weights=weights[order])
        else:
            with model.loading() if is_new else nullcontext():
                model.learn_many(inputs, applying, weights=weights[order], epochs=_plain(epochs))
        if is_new:
            self.model_: Estimator = model
            self._multilabel: bool = multilabel
            self._sparse_y = sparse.issparse(y)
            self._indicator_type = getattr(y, "dtype", np.dtype(int))
            if self._indicator_type.kind not in "biuf":
                self._indicator_type = np.dtype(int)
        for more in (declared, None if is_new else self._classes):
            if more is not None and not np.isin(more, classes).all():
                classes = np.union1d(more, classes)
        self._classes: Any = classes
        # scikit-learn's scorers take two classes for a binary target, and keep only one's scores.
        is_pair = multilabel and classes.tolist() == [0, 1]
        self.classes_: Any = np.array([classes] * 2) if is_pair else classes
        return self

    def _inputs(self, X: Any, *, reset: bool) -> Any:
        """Numbers are checked as scikit-learn checks them. The model checks texts and dicts."""
        if frames.is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return frames.input_rows(X)
        if not sparse.issparse(X) and (rows := _text_rows(X)) is not None:
            return rows
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)

    def _scores(self, X: Any, **query: Any) -> Any:
        check_is_fitted(self)
        rankings = self.model_.rank_many(self._inputs(X, reset=False), **query)
        column = {_name(label): at for at, label in enumerate(self._classes)}
        columns = [column[str(label)] for ranking in rankings for label, _ in ranking]
        scores = [score for ranking in rankings for _, score in ranking]
        bounds = np.cumsum([0, *map(len, rankings)])
        return sparse.csr_array((scores, columns, bounds), (len(rankings), len(column)), float)

    def _frequencies(self) -> Any:
        counts = {str(info.label): info.examples for info in self.model_.list_labels()[1]}
        found = np.array([counts.get(_name(label), 0) for label in self._classes])
        return found / max(1, self.model_.n_examples)


@dataclasses.dataclass(frozen=True)
class TopKScorer:
    """A `scoring` for scikit-learn that measures the k best labels of any `predict_proba`.

    A label that training never saw counts as a miss.

    Args:
        k: How many places count.
        metric: `recall`, which for one class a row is top-k accuracy; `precision`; `ndcg` or `f1`.

    >>> classifier = OPLTClassifier().fit(["Rye starter", "Icing a sponge"], ["bread", "cake"])
    >>> TopKScorer(k=1)(classifier, ["rye", "icing"], ["bread", "tea"])
    0.5
    """

    k: int = 5
    metric: str = "recall"

    def __post_init__(self) -> None:
        if self.metric not in ("recall", "precision", "ndcg", "f1"):
            raise InputError("metric", "must be recall, precision, ndcg or f1")
        if self.k < 1:
            raise InputError("k", "must be 1 or more")

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        metrics, labels = RankingMetrics(ks=[self.k]), _targets(y)[0]
        classes = estimator.classes_
        names = [*map(_name, classes if np.ndim(classes) == 1 else range(len(classes)))]
        for part in gen_batches(len(labels), _SCORED_AT_ONCE):
            scores = estimator.predict_proba(_safe_indexing(X, part))
            best = np.argsort(-scores, axis=1, kind="stable")[:, : self.k]
            for true, row in zip(labels[part], best.tolist(), strict=True):
                metrics.update(true, [names[at] for at in row])
        return metrics.get()[f"{self.metric.replace('precision', 'p')}@{self.k}"]


def _targets(y: Any) -> tuple[list[list[Label]], Any, bool]:
    """Each row's labels, all the classes, and whether a row may have several."""
    rows = y.tolist() if getattr(y, "ndim", 0) == 1 else y
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], _COLLECTIONS):
        if not are_indicators(rows):
            labels = [[_label(label) for label in _in_order(row)] for row in rows]
            return labels, np.unique([label for row in labels for label in row]), True
        y = np.array(rows)
    if type_of_target(y, input_name="y") == "multilabel-indicator":
        matrix = y if sparse.issparse(y) else np.asarray(y)
        return frames.indicator_rows(matrix, "y"), np.arange(matrix.shape[1]), True
    column = column_or_1d(y, warn=True)
    check_classification_targets(column)
    return [[_label(label)] for label in column.tolist()], np.unique(column), False


def _weights(given: Any, count: int) -> Any:
    """Checked before the rows are shuffled, so that an error names the right one."""
    weights = np.asarray(1 if given is None else given, np.float64)
    weights = weights if weights.ndim else np.full(count, weights)
    frames.weight_rows(np.where(weights == 0, 1, weights), count, "sample_weight")
    if count and not weights.any():
        raise InputError("sample_weight", "is zero for every row, so there is nothing to learn")
    return weights


def _in_order(row: Any) -> Any:
    return sorted(row, key=str) if isinstance(row, set) else row


def _text_rows(X: Any) -> list[Any] | None:
    """The inputs, unless they are rows of numbers."""
    if isinstance(X, str):
        raise InputError("X", "must be a list of texts, and not one")
    rows = frames.input_rows(X) if getattr(X, "ndim", 1) == 1 else None
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], str | dict | Example):
        return list(rows)
    if getattr(X, "ndim", 0) == 2 and X.dtype.kind in "OUT":
        return frames.input_rows(X) if any(isinstance(cell, str) for cell in X.flat) else None
    return None


def _plain(value: Any) -> Any:
    """A grid of parameters often holds NumPy's numbers."""
    return value.item() if isinstance(value, np.generic) else value


def _label(value: Any) -> Label:
    """A class as the model names it."""
    value = _plain(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else str(value)


def _name(value: Any) -> str:
    return str(_label(value))
