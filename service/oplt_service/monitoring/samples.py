"""The latest predictions that were made before learning, and how good they were."""

from collections import deque
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from oplt import Trial
from oplt.metrics import wilson_interval

WINDOW = 1000
# Thresholds are the multiples of 1/20.
_STEPS = 20
# Recall is summed in millionths. Sums of integers are exact, so a window that is refilled after a
# restart has the very figures that it had before.
_UNIT = 10**6


class Sample(NamedTuple):
    steps: list[int]
    """For each of the best labels, how many steps of the threshold its score reached."""
    hits: list[bool]
    true_labels: int

    @classmethod
    def of(cls, trial: Trial) -> "Sample":
        steps = [int(score * _STEPS) for score in trial.scores]
        return cls(steps, trial.hits, trial.true_labels)


class Samples:
    """A rolling window of samples.

    >>> samples = Samples([Sample([18, 4], [True, False], 2), Sample([9], [False], 1)])
    >>> samples.figures()
    {'p@1': 0.5, 'p@5': 0.1, 'recall@5': 0.25}
    >>> [thresholds(samples.kept)[8][name] for name in ("threshold", "precision", "accepted")]
    [0.4, 0.5, 2]
    >>> Samples([Sample([18], [True], 1)] * 4).certainty()["intervals"]["p@1"]
    [0.5101, 1.0]
    """

    def __init__(self, kept: Iterable[Sample] = ()) -> None:
        self.kept: deque[Sample] = deque(maxlen=WINDOW)
        self._first = self._five = self._recall = self._labelled = 0
        for sample in kept:
            self.add(sample)

    def add(self, sample: Sample) -> None:
        if len(self.kept) == WINDOW:
            self._count(self.kept[0], -1)
        self.kept.append(sample)
        self._count(sample, 1)

    def figures(self) -> dict[str, float | None]:
        """Recall is over the samples that have a label."""
        return {
            "p@1": share(self._first, len(self.kept)),
            "p@5": share(self._five, 5 * len(self.kept)),
            "recall@5": share(self._recall, _UNIT * self._labelled),
        }

    def certainty(self) -> dict[str, dict[str, Any]]:
        """How many samples each figure rests on, and its 95% interval."""
        counts = {"p@1": len(self.kept), "p@5": len(self.kept), "recall@5": self._labelled}
        intervals = {name: interval(value, counts[name]) for name, value in self.figures().items()}
        return {"counts": counts, "intervals": intervals}

    def _count(self, sample: Sample, sign: int) -> None:
        found = sum(sample.hits[:5])
        self._first += sign * sum(sample.hits[:1])
        self._five += sign * found
        if sample.true_labels:
            self._recall += sign * (found * _UNIT // sample.true_labels)
            self._labelled += sign


def thresholds(samples: Iterable[Sample]) -> list[dict[str, Any]]:
    """What accepting every label at or above each threshold would have given."""
    shown, right, covered = ([0] * (_STEPS + 1) for _ in range(3))
    count = true = 0
    for steps, hits, true_labels in samples:
        count, true = count + 1, true + true_labels
        if steps:
            covered[steps[0]] += 1
        for step, hit in zip(steps, hits, strict=True):
            shown[step] += 1
            right[step] += hit
    shown, right, covered = (list(accumulate(at[::-1]))[::-1] for at in (shown, right, covered))
    return [
        {
            "threshold": step / _STEPS,
            "precision": share(right[step], shown[step]),
            "recall": share(right[step], true),
            "coverage": share(covered[step], count),
            "accepted": shown[step],
            "precision_interval": interval(share(right[step], shown[step]), shown[step]),
            "recall_interval": interval(share(right[step], true), true),
            "coverage_interval": interval(share(covered[step], count), count),
        }
        for step in range(_STEPS)
    ]


def interval(figure: float | None, count: int) -> list[float] | None:
    return None if figure is None else list(wilson_interval(figure, count))


def share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
