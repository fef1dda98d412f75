"""Where a model goes wrong: by label, by pair of labels, and by score."""

import heapq
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from oplt import Example
from oplt.metrics import wilson_interval
from oplt_command.rankers import Ranking

LOWEST_THRESHOLD = 0.05
"""Below it, the labels that pass grow too many to list for every example."""
_STEPS = 1000
_BINS = 10
_TEXT_KEPT = 2000

Rows = list[dict[str, Any]]


class Analysis:
    """Its memory follows the number of labels, and not that of the examples.

    Args:
        names: The display names of labels.
        most: How many pairs and errors to give.

    >>> analysis = Analysis({}, most=5)
    >>> for labels, score in (("bread",), 0.9), (("cake",), 0.6):
    ...     top = [("bread", score)]
    ...     analysis.update(Example("Rye", labels=labels), ("test.txt", 1), top, top, top)
    >>> found = analysis.at_precision(0.95)
    >>> found["threshold"], found["coverage"], analysis.confusions()
    (0.9, 0.5, [{'true': 'cake', 'predicted': 'bread', 'count': 1}])
    """

    def __init__(self, names: Mapping[str, str], most: int) -> None:
        self._names, self._most = names, most
        self._examples = 0
        self.support, self._predicted, self._hits = (Counter[str]() for _ in range(3))
        self._confused: Counter[tuple[str, str]] = Counter()
        self._errors: list[tuple[float, int, dict[str, Any]]] = []
        self._accepted, self._right, self._covered = ([0] * (_STEPS + 1) for _ in range(3))
        self._bins = [[0, 0.0, 0] for _ in range(_BINS)]
        """By the best label's score: the examples, the sum of their scores, and those right."""

    def update(
        self,
        example: Example,
        place: tuple[str, int],
        top: Ranking,
        chosen: Ranking,
        passing: Ranking,
    ) -> None:
        """`chosen` is the predicted set, and `passing` all that some threshold would accept."""
        true, predicted = set(example.labels), {label for label, _ in chosen}
        self._examples += 1
        self.support.update(example.labels)
        self._predicted.update(predicted)
        self._hits.update(true & predicted)
        for label, score in passing:
            self._accepted[int(score * _STEPS)] += 1
            self._right[int(score * _STEPS)] += label in true
        if passing:
            self._covered[int(max(score for _, score in passing) * _STEPS)] += 1
        if not top:
            return
        best, score = top[0]
        totals = self._bins[min(_BINS - 1, int(score * _BINS))]
        totals[:] = totals[0] + 1, totals[1] + score, totals[2] + (best in true)
        if best not in true:
            self._confused.update((label, best) for label in true - predicted)
            error = {"score": score, "predicted": best, "true": list(example.labels)}
            error |= {"text": _text_of(example), "id": example.id}
            error |= {"file": place[0], "line": place[1]}
            keep = heapq.heappush if len(self._errors) < self._most else heapq.heappushpop
            keep(self._errors, (score, -self._examples, error))

    def by_label(self) -> Rows:
        """Each label that was true or predicted, those with the most errors first."""
        rows: Rows = []
        for label in self.support + self._predicted:
            support, predicted = self.support[label], self._predicted[label]
            hits = self._hits[label]
            rows.append(
                {"label": label}
                | ({"name": self._names.get(label)} if self._names else {})
                | {"support": support, "predicted": predicted}
                | {"errors": support + predicted - 2 * hits}
                | {"precision": share(hits, predicted), "recall": share(hits, support)}
                | {"f1": share(2 * hits, support + predicted)}
            )
        return sorted(rows, key=lambda row: (-row["errors"], -row["support"], row["label"]))

    def confusions(self) -> Rows:
        """The true labels that were missed most often, each with the wrong one that came first."""
        pairs = heapq.nsmallest(self._most, self._confused.items(), lambda at: (-at[1], at[0]))
        return [
            self._with_names({"true": true, "predicted": predicted, "count": count})
            for (true, predicted), count in pairs
        ]

    def errors(self) -> Rows:
        """The examples whose best label was wrong, the highest score first."""
        return [self._with_names(error) for _, _, error in sorted(self._errors, reverse=True)]

    def calibration(self) -> Rows:
        """For each tenth of the best label's score, its mean and how often the label was right."""
        return [
            {"score": scores / count, "right": right / count, "examples": count}
            for count, scores, right in self._bins
            if count
        ]

    def calibration_error(self) -> float | None:
        """The mean gap between those two, over the examples that got a label."""
        bins = self.calibration()
        gaps = sum(one["examples"] * abs(one["score"] - one["right"]) for one in bins)
        return share(gaps, sum(one["examples"] for one in bins))

    def thresholds(self) -> Rows:
        """What each threshold at which anything changes would give, the lowest first."""
        counts = self._accepted, self._right, self._covered
        accepted, right, covered = (list(accumulate(at[::-1]))[::-1] for at in counts)
        return [
            {"threshold": step / _STEPS, "precision": right[step] / accepted[step]}
            | {"accepted": accepted[step], "coverage": covered[step] / self._examples}
            | {"recall": share(right[step], self.support.total())}
            for step in range(_STEPS + 1)
            if self._accepted[step]
        ]

    def at_precision(self, wanted: float) -> dict[str, Any] | None:
        """The lowest threshold whose accepted labels are right that often, if there is one."""
        for row in self.thresholds():
            if row["precision"] >= wanted:
                return row | {"interval": wilson_interval(row["precision"], row["accepted"])}
        return None

    def _with_names(self, row: dict[str, Any]) -> dict[str, Any]:
        if not self._names:
            return row
        true = row["true"] if isinstance(row["true"], list) else [row["true"]]
        true_name = " | ".join(self._names.get(label, label) for label in true)
        return row | {"true_name": true_name, "predicted_name": self._names.get(row["predicted"])}


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _text_of(example: Example) -> str:
    text = " / ".join(example.text.values()) if isinstance(example.text, dict) else example.text
    return (text or "") if len(text or "") <= _TEXT_KEPT else f"{str(text)[:_TEXT_KEPT]}…"
