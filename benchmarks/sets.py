"""Choosing labels: filter trees on small label sets, `select` on large ones, and rare labels.

Whatever has a setting gets the one that did best on a held-out part of the training file.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.measuring import heading, labels_only, row
from oplt import OPLT
from oplt.filter_tree import logistic
from oplt.filter_tree.costs import judge
from oplt.filter_tree.estimator import CondensedFilterTree
from oplt.metrics import RankingMetrics, inverse_propensity

MULAN = ("emotions", "scene", "yeast", "enron", "medical")
ROUNDS = (1, 2, 4, 8)
PENALTIES = (0.01, 0.1, 1.0, 10.0)
RATES = (0.1, 0.3, 1.0, 3.0)
THRESHOLDS = tuple(step / 100 for step in range(1, 100))
LONGEST = 20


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
    model = CondensedFilterTree(cost, rounds, l2).fit(train.x, sparse.csr_array(train.y))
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


def filter_trees(folder: Path) -> None:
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


def f1_scores(true: Iterable[Any], predicted: Iterable[Any]) -> Any:
    """Each example's F1 in percent."""
    pairs = zip(true, predicted, strict=True)
    return np.array([200 * len({*t} & {*p}) / max(1, len(t) + len(p)) for t, p in pairs])


def top(rankings: Iterable[Any], k: int) -> list[list[Any]]:
    return labels_only(ranking[:k] for ranking in rankings)


def above(rankings: Iterable[Any], threshold: float) -> list[list[Any]]:
    return [[label for label, score in ranking if score >= threshold] for ranking in rankings]


@cache
def trained(folder: Path, name: str) -> tuple[OPLT, int, float]:
    """One pass, with the k and threshold that suited its last tenth before that was learned."""
    split, model = data.raw(folder, name), OPLT()
    cut = len(split.y_train) * 9 // 10
    x, y = split.x_train[cut:], split.y_train[cut:]
    model.learn_many(split.x_train[:cut], split.y_train[:cut])
    rankings = model.rank_many(x, LONGEST, threads=1)
    k = max(range(1, LONGEST + 1), key=lambda k: f1_scores(y, top(rankings, k)).mean())
    threshold = max(THRESHOLDS, key=lambda t: f1_scores(y, above(rankings, t)).mean())
    model.learn_many(x, y)
    return model, k, threshold


def selected_sets(folder: Path) -> None:
    heading("A set for F1", "Set", "Rule", "F1", "Labels given", "Behind the set by")
    for name in ("cooking", "TIB-SID"):
        split, (model, k, threshold) = data.raw(folder, name), trained(folder, name)
        rankings = model.rank_many(split.x_test, LONGEST, threads=1)
        sets = labels_only(model.rank_many(split.x_test, None, select="f1", threads=1))
        ours = f1_scores(split.y_test, sets)
        row(name, '`select="f1"`', f"{ours.mean():.1f}", f"{np.mean([*map(len, sets)]):.2f}", "")
        rules = {
            f"best k: {k}": top(rankings, k),
            f"best threshold: {threshold}": above(rankings, threshold),
        }
        for rule, sets in rules.items():
            scores = f1_scores(split.y_test, sets)
            gap = f"{np.mean(ours - scores):.1f} ± {np.std(ours - scores) / len(ours) ** 0.5:.1f}"
            row("", rule, f"{scores.mean():.1f}", f"{np.mean([*map(len, sets)]):.2f}", gap)


def rare_labels(folder: Path, name: str = "TIB-SID") -> None:
    split, (model, _, _) = data.raw(folder, name), trained(folder, name)
    counts = Counter(label for labels in split.y_train for label in labels)
    heading(f"Rare labels in {name}", "Ranking", "PSP@1", "PSP@5", "P@1")
    for select, title in (None, "by score"), ("rare", '`select="rare"`'):
        metrics = RankingMetrics(
            weight=lambda label: inverse_propensity(counts[label], len(split.y_train))
        )
        rankings = labels_only(model.rank_many(split.x_test, 5, select=select, threads=1))
        for true, ranking in zip(split.y_test, rankings, strict=True):
            metrics.update(true, ranking)
        row(title, *(f"{100 * metrics.get()[key]:.1f}" for key in ("psp@1", "psp@5", "p@1")))


def main(folder: Path) -> None:
    with threadpool_limits(1):
        filter_trees(folder)
        selected_sets(folder)
        rare_labels(folder)
    trained.cache_clear()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
