"""Choosing labels from the label tree: a set for F1, and rare labels.

F1 is averaged over examples. The best k and threshold are chosen on the last tenth of the training
file, before it is learned. The last column is the paired difference and its standard error.
Propensities come from the training file.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.measuring import heading, labels_only, row
from oplt import OPLT
from oplt.metrics import RankingMetrics, inverse_propensity

THRESHOLDS = tuple(step / 100 for step in range(1, 100))
LONGEST = 20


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
    selected_sets(folder)
    rare_labels(folder)
    trained.cache_clear()
