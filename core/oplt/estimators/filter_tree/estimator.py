"""`CondensedFilterTree`. It keeps the names of labels and features; `Levels` learns."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from river import base

from oplt.data.example import check_number
from oplt.data.results import Label
from oplt.errors import InputError, check_version
from oplt.estimators.filter_tree import arguments
from oplt.estimators.filter_tree.costs import LARGEST, Cost, check_cost, judge
from oplt.estimators.filter_tree.levels import Levels
from oplt.features import inputs

# Column 0 is the bias: a feature that is always 1.
_BIAS = 0
_VERSION = 1


class CondensedFilterTree(base.MultiLabelClassifier):
    """Predicts the set of labels that costs least (Li and Lin, ICML 2014), among up to 500.

    Each label has a linear classifier, which sees the features and the decisions on the labels
    before it. Features are numbers, best on one scale. Labels are strings or integers.

    An example takes time in the cube of the number of labels. It gives sets and no probabilities.
    It is for the library alone, and has no lock for threads. Save it with `pickle`, as any River
    model; later releases open the pickle.

    Args:
        cost: "f1", "jaccard", "hamming", "rank", or a function of the true and the predicted set.
        rounds: How many `fit` makes.
        l2: The penalty of `fit`.
        learning_rate: AdaGrad's, for `learn_one`.

    Where one example in three is urgent, it pays to say so only if a miss is dear:

    >>> X, Y = [{"outage": 1}] * 30, [{"urgent"}, set(), set()] * 10
    >>> CondensedFilterTree("hamming").fit(X, Y).predict_one({"outage": 1})
    {'urgent': False}
    >>> def cost(true, predicted):
    ...     return 5 * len(true - predicted) + len(predicted - true)
    >>> CondensedFilterTree(cost).fit(X, Y).predict_one({"outage": 1})
    {'urgent': True}
    """

    def __init__(
        self, cost: Cost = "f1", *, rounds: int = 8, l2: float = 1.0, learning_rate: float = 0.3
    ) -> None:
        if type(rounds) is not int or rounds < 1:
            raise InputError("rounds", "must be an integer of 1 or more")
        for name, value in ("l2", l2), ("learning_rate", learning_rate):
            if not 0 < check_number(name, value) <= LARGEST:
                raise InputError(name, f"must be above 0, and at most {LARGEST}")
        self.cost = check_cost(cost)
        self.rounds = rounds
        self.l2 = l2
        self.learning_rate = learning_rate
        self._labels: dict[str, Label] = {}  # By name, in the levels' order: the form first given.
        self._columns: dict[str, int] = {}
        self._levels = Levels(1, 0)

    def learn_one(self, x: Mapping[Any, Any], y: Iterable[Label] | Mapping[Any, bool]) -> None:
        """Learn that the labels in `y` apply, and no others. A new label gets the last level.

        Args:
            x: Features by name.
            y: The labels, as a collection or as River's `{label: bool}`.

        >>> CondensedFilterTree().learn_one({"outage": 1}, {"urgent"})
        """
        features = arguments.features(inputs.check_input(x))
        named, true = arguments.labelling(y)
        labels = arguments.with_labels(self._labels, named)
        unseen = [name for name in features if name not in self._columns]
        new = {name: column for column, name in enumerate(unseen, len(self._columns) + 1)}
        columns = np.array([_BIAS, *(self._columns.get(name) or new[name] for name in features)])
        values = np.array([1.0, *features.values()])
        truth = np.array([name in true for name in labels], np.bool_)
        levels = self._levels.grown(1 + len(self._columns) + len(new), len(labels))
        cost_of = judge(self.cost, list(labels.values()))
        levels.learn(columns, values, truth, cost_of, float(self.learning_rate))
        self._labels, self._levels = labels, levels
        self._columns.update(new)

    def fit(self, X: Any, Y: Any) -> Self:
        """Train in rounds, in place of all that was learned. `learn_one` can go on from there.

        Args:
            X: A list of dicts, or a matrix whose column j is the feature named j.
            Y: Each example's labels, or a sparse matrix of 0 and 1.

        >>> CondensedFilterTree().fit([{"a": 1}, {"b": 1}], [["x"], []]).predict_one({"a": 1})
        {'x': True}
        """
        columns, matrix = arguments.matrix(inputs.check_batch(X))
        labels, truths = arguments.truths(Y)
        if len(truths) != matrix.shape[0]:
            raise InputError("Y", f"has {len(truths)} examples, but X has {matrix.shape[0]}")
        if not len(truths):
            raise InputError("X", "must hold at least one example")
        levels = Levels(matrix.shape[1], len(labels))
        cost_of = judge(self.cost, list(labels.values()))
        levels.fit(matrix, truths, cost_of, self.rounds, float(self.l2))
        self._labels, self._columns, self._levels = labels, columns, levels
        return self

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, bool]:
        """For each label met so far, whether it is in the set.

        Args:
            x: Features by name.
            kwargs: Ignored; River may pass some.

        >>> CondensedFilterTree().predict_one({"outage": 1})
        {}
        """
        features = arguments.features(inputs.check_input(x))
        known = [name for name in features if name in self._columns]
        columns = np.array([_BIAS, *(self._columns[name] for name in known)])
        path = self._levels.predict(columns, np.array([1.0, *(features[name] for name in known)]))
        return dict(zip(self._labels.values(), path.tolist(), strict=True))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """Raises `NotImplementedError`, by which River knows to call `predict_one`.

        Args:
            x, kwargs: Ignored.

        >>> CondensedFilterTree().predict_proba_one({})
        Traceback (most recent call last):
        NotImplementedError: a filter tree weighs costs, and gives no probabilities
        """
        raise NotImplementedError("a filter tree weighs costs, and gives no probabilities")

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, so that a pickle outlives the private classes."""
        learned = {"labels": self._labels, "columns": self._columns, "levels": vars(self._levels)}
        settings = {name: getattr(self, name) for name in ("cost", "rounds", "l2", "learning_rate")}
        return {"version": _VERSION, "settings": settings, **learned}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("the pickled filter tree", state["version"], _VERSION)
        vars(self).update(state["settings"])
        self._labels, self._columns, self._levels = state["labels"], state["columns"], Levels(1, 0)
        vars(self._levels).update(state["levels"])
