"""Counting the scores that a model has served."""

from threading import Lock
from typing import Any

SHAPE = 2, 32
"""A row for each input's best label, and one for its five best; a column for each bin of scores.

A model with families has these rows for each family in turn.
"""


class ServedScores:
    """Pass it in a `Query`. Any thread may. It keeps counts, and nothing of the inputs."""

    def __init__(self) -> None:
        self._counts: Any = None
        self._lock = Lock()

    def add(self, counts: Any) -> None:
        with self._lock:
            # Counts of another shape are those of an earlier model, with other families.
            is_first = self._counts is None or self._counts.shape != counts.shape
            self._counts = counts if is_first else self._counts + counts

    def take(self) -> list[list[int]] | None:
        """The counts since the last call, for the edit `Served`; None if there are none."""
        with self._lock:
            counts, self._counts = self._counts, None
        return None if counts is None else counts.tolist()
