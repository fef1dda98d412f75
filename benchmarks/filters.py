"""Condensed filter trees on small label sets, beside one classifier a label and a chain.

Whatever has a setting gets the one that did best on a held-out part of the training file.

Rows are scaled to length 1, and dense ones are standardised first. All but the online column share
one L2 logistic regression. The held-out part is a third, and the filter tree's penalty is chosen
for 8 rounds.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import CondensedFilterTree
from oplt.estimators.filter_tree import logistic
from oplt.estimators.filter_tree.costs import judge

MULAN = ("emotions", "scene", "yeast", "enron", "medical")
ROUNDS = (1, 2, 4, 8)
PENALTIES = (0.01, 0.1, 1.0, 10.0)
RATES = (0.1, 0.3, 1.0, 3.0)


class Part(NamedTuple):
    """A CSR matrix, and a row of booleans for each of its rows."""

    x: Any
    y: Any


def mulan(folder: Path, name: str) -> tuple[Part, Part]:
    """Shuffled rows of length 1. Dense features are standardised first."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.preprocessing import StandardScaler, normalize

    split, vectorizer = data.raw(folder, name), DictVectorizer()
    xs = [vectorizer.fit_transform(split.x_train), vectorizer.transform(split.x_test)]
    if xs[0].nnz > np.prod(xs[0].shape) / 2:
        scaler = StandardScaler().fit(xs[0].toarray())
        xs = [scaler.transform(x.toarray()) for x in xs]
    labels = sorted({label for y in split.y_train + split.y_test for label in y})
    ys = [
        np.array([[label in y for label in labels] for y in part])
        for part in (split.y_train, split.y_test)
    ]
    train, test = (Part(sparse.csr_array(normalize(x)), y) for x, y in zip(xs, ys, strict=True))
    order = np.random.default_rng(0).permutation(len(train.y))
    return Part(train.x[order], train.y[order]), test


def classifiers(train: Part, x: Any, l2: float, *, chained: bool) -> Any:
    """The filter tree's base learner for each label. In a chain it also sees the earlier labels."""
    known, asked = (sparse.hstack([np.ones((m.shape[0], 1)), m], "csr") for m in (train.x, x))
    predicted = np.zeros((x.shape[0], train.y.shape[1]), bool)
    order = sorted(range(train.y.shape[1]), key=str)  # The filter tree's order.
    for level, label in enumerate(order):
        earlier = order[:level] if chained else []
        gains = np.where(train.y[:, label], 1.0, -1.0)
        nodes = logistic.Nodes(known, np.arange(len(gains)), 1.0 * train.y[:, earlier], gains)
        weights = logistic.fit(nodes, l2, np.zeros(known.shape[1] + len(earlier)))
        own, links = np.split(weights, [known.shape[1]])
        predicted[:, label] = asked @ own + predicted[:, earlier] @ links > 0
    return predicted


def as_dicts(x: Any) -> Iterable[dict[int, float]]:
    for start, stop in zip(x.indptr, x.indptr[1:], strict=False):
        yield dict(zip(x.indices[start:stop].tolist(), x.data[start:stop].tolist(), strict=True))


def predictions(model: CondensedFilterTree, x: Any) -> Any:
    answers = map(model.predict_one, as_dicts(x))
    return np.array([[answer[label] for label in sorted(answer)] for answer in answers])


def in_rounds(train: Part, x: Any, l2: float, *, cost: str, rounds: int = ROUNDS[-1]) -> Any:
    model = CondensedFilterTree(cost, rounds=rounds, l2=l2).fit(train.x, sparse.csr_array(train.y))
    return predictions(model, x)


def online(train: Part, x: Any, rate: float, *, cost: str) -> Any:
    model = CondensedFilterTree(cost, learning_rate=rate)
    for features, y in zip(as_dicts(train.x), train.y.tolist(), strict=True):
        model.learn_one(features, dict(enumerate(y)))
    return predictions(model, x)


def mean_cost(cost: str, true: Any, predicted: Any) -> float:
    """Hamming loss is given as a share of the labels."""
    mean = judge(cost, ())(true, predicted).mean()
    return mean / true.shape[1] if cost == "hamming" else mean


def compare(train: Part, test: Part, cost: str) -> list[float]:
    cut = len(train.y) * 2 // 3
    early, late = Part(train.x[:cut], train.y[:cut]), Part(train.x[cut:], train.y[cut:])

    def best(method: Callable[..., Any], values: Iterable[float], **options: Any) -> float:
        return min(
            values, key=lambda v: mean_cost(cost, late.y, method(early, late.x, v, **options))
        )

    predicted = [
        classifiers(train, test.x, best(classifiers, PENALTIES, chained=chained), chained=chained)
        for chained in (False, True)
    ]
    l2 = best(in_rounds, PENALTIES, cost=cost)
    predicted += [in_rounds(train, test.x, l2, cost=cost, rounds=rounds) for rounds in ROUNDS]
    predicted.append(online(train, test.x, best(online, RATES, cost=cost), cost=cost))
    return [mean_cost(cost, test.y, sets) for sets in predicted]


@threadpool_limits.wrap(1)
def main(folder: Path) -> None:
    columns = ("One per label", "Chain", "1 round", *map(str, ROUNDS[1:]), "Online, one pass")
    heading("Condensed filter trees", "Cost", "Set", *columns)
    titles = {"hamming": "Hamming", "rank": "Rank", "f1": "1 − F1", "jaccard": "1 − Jaccard"}
    for cost, title in titles.items():
        for name in MULAN:
            means = compare(*mulan(folder, name), cost)
            cells = [f"{mean:.{4 if cost == 'hamming' else 3}f}" for mean in means]
            lowest = min(cells, key=float)
            cells = [f"**{cell}**" if cell == lowest else cell for cell in cells]
            row(title if name == MULAN[0] else "", name, *cells)
