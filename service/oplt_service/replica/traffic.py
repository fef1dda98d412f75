"""The scores that a replica has served, on their way into the log.

They ride on the next feedback that the replica logs, so the model has them first, and they cost no
entry or round trip. They get an entry of their own only if others log feedback meanwhile, or when
the replica shuts down. Workers hand their counts to the learner four times a second. Counts that
are not yet logged are lost when the replica is killed, or another model takes over.

A rebuild, an undo or an erasure replays the counts in their places. They become `UNKNOWN_SCORES` if
the model that served them had other settings, or many examples that the new one lacks.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from oplt import Settings
from oplt.data.edits import Served
from oplt.data.served import SHAPE, ServedScores
from oplt_service.events import START, Counts, Feedback, Position

Logged = TypeVar("Logged", Position, Position | None)
# Between two entries without examples. A longer pause parts counts from the feedback on them.
_PAUSE_SECONDS = 1.0
# These give another model, whose scores are spread as before. Other fixed settings may move them.
_NEUTRAL = {"seed", "growth", "arity", "storage"}
_SCORING = {setting.name for setting in fields(Settings) if not setting.metadata["live"]} - _NEUTRAL
# So many examples, or this share of all, hardly move a model's scores even if they are wrong.
_FEW_EXAMPLES, _SMALL_SHARE = 20, 0.05

UNKNOWN_SCORES = Served([[0] * SHAPE[1]] * SHAPE[0])
"""It still tells a model that feedback is live. The model then checks every example, and so
notices selection before it has recalibrated on it."""


class Traffic(ServedScores):
    def __init__(self) -> None:
        super().__init__()
        self._logged = self._overtaken = START.position
        self._not_before = 0.0

    @property
    def is_empty(self) -> bool:
        return self._counts is None

    def put(self, counts: Counts) -> None:
        """Add what `take` gave, here or in a worker."""
        self.add(np.array(counts))

    def note_feedback(self, position: Position) -> None:
        """The learner has applied examples at this position."""
        if not self.is_empty:
            self._overtaken = position

    @property
    def is_overdue(self) -> bool:
        """Whether feedback that this replica did not log has overtaken the counts."""
        is_overtaken = self._overtaken > self._logged and not self.is_empty
        return is_overtaken and time.monotonic() >= self._not_before

    def log_with(self, event: Feedback, append: Callable[[Feedback], Logged]) -> Logged:
        """Append feedback with the counts. If it is not logged, they wait for the next."""
        self._not_before = time.monotonic() + _PAUSE_SECONDS
        counts, position = self.take(), None
        try:
            position = append(replace(event, served=counts))
            return position
        finally:
            if position:
                self._logged = max(self._logged, position)
            elif counts:
                self.put(counts)


def score_alike(settings: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether one model's raw scores can stand for another's, after the same examples."""
    return all(settings.get(name) == other.get(name) for name in _SCORING)


def learned_alike(shared: int, lacking: int) -> bool:
    """Whether a model's raw scores can stand for those of one that is `lacking` some examples."""
    return lacking <= max(_FEW_EXAMPLES, _SMALL_SHARE * shared)
