"""The latest predictions that were made before learning, and how good they were."""

from collections import deque
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from river.stats import Sum
from river.utils import Rolling

from oplt import Trial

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
    >>> thresholds(samples.kept)[8]
    {'threshold': 0.4, 'precision': 0.5, 'recall': 0.3333, 'coverage': 1.0}
    """

    def __init__(self, kept: Iterable[Sample] = ()) -> None:
        self.kept: deque[Sample] = deque(maxlen=WINDOW)
        sums: list[Any] = [Rolling(Sum, window_size=WINDOW) for _ in range(4)]
        self._first, self._five, self._recall, self._labelled = sums
        for sample in kept:
            self.add(sample)

    def add(self, sample: Sample) -> None:
        hits, true = sample.hits, sample.true_labels
        found = sum(hits[:5])
        self.kept.append(sample)
        self._first.update(sum(hits[:1]))
        self._five.update(found)
        self._recall.update(found * _UNIT // true if true else 0)
        self._labelled.update(true > 0)

    def figures(self) -> dict[str, float | None]:
        """Recall is over the samples that have a label."""
        return {
            "p@1": share(self._first.get(), len(self.kept)),
            "p@5": share(self._five.get(), 5 * len(self.kept)),
            "recall@5": share(self._recall.get(), _UNIT * self._labelled.get()),
        }


def thresholds(samples: Iterable[Sample]) -> list[dict[str, float | None]]:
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
        }
        for step in range(_STEPS)
    ]


def share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
