"""Notices a file that is sorted by label, from which an online model learns badly."""

from collections import Counter

from oplt.data.example import Example

# The most runs for each label. A file that is sorted by another label than the first has about ten.
_RUNS = 20


class LabelOrder:
    """Give it a file's examples, in order.

    >>> order = LabelOrder()
    >>> for label in "a" * 50 + "b" * 50:
    ...     order.update(Example("rye", labels=(label,)))
    >>> order.is_sorted
    True
    """

    def __init__(self) -> None:
        self.first_labels: Counter[tuple[str, ...]] = Counter()
        self._last: tuple[str, ...] | None = None
        self._repeats = 0

    def update(self, example: Example) -> None:
        if example.is_by_id:
            return
        first = example.labels[:1]
        self.first_labels[first] += 1
        self._repeats += first == self._last
        self._last = first

    @property
    def is_sorted(self) -> bool:
        """Whether a label repeats a third more often than by chance, and seldom comes back later.

        In a stream that has bursts of one label, the labels do come back.
        """
        total = self.first_labels.total()
        by_chance = sum(count * count for count in self.first_labels.values()) / (total or 1)
        few_runs = total - self._repeats <= _RUNS * len(self.first_labels)
        return total >= 100 and few_runs and self._repeats - by_chance > total / 3
