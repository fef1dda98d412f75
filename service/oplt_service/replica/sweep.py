"""Looks after the models that have no thread, a few at a time, at one cost for any number.

It looks at 16 models a second, and wakes a loaded one that has new events. It loads an unloaded one
only if no replica has saved its events for twice `OPLT_SNAPSHOT_SECONDS`, so that what other
programs add to a stream is learned and trimmed too.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from oplt_service.config import Config
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Position
from oplt_service.replica.loaded import LoadedModels
from oplt_service.replica.snapshotter import has_expired_events

_MODELS_A_TICK = 4


class _Check(NamedTuple):
    at: float
    last: Position
    """Where the model's log ended. By the next check, a snapshot should have reached it."""


class Sweep:
    """Events also come from other replicas and programs, and must not pile up in the log."""

    def __init__(self, config: Config, loaded: LoadedModels) -> None:
        self._config, self._loaded = config, loaded
        self._left: list[str] = []
        self._checks: dict[str, _Check] = {}

    def visit_next(self, names: Iterable[str], log_is_full: bool) -> list[str]:
        """Returns the names visited. `names` is read only when a new round begins."""
        if not self._left:
            self._left = list(names)
            self._checks = {name: self._checks[name] for name in self._left if name in self._checks}
        visited, self._left = self._left[:_MODELS_A_TICK], self._left[_MODELS_A_TICK:]
        for name in visited:
            with suppress(UnavailableError):
                if follower := self._loaded.followers.get(name):
                    self._checks.pop(name, None)
                    follower.wake_if_behind()
                elif self._config.memory is not None and self._is_neglected(name, log_is_full):
                    self._loaded.follow(name, is_asked_for=False)
        return visited

    def _is_neglected(self, name: str, log_is_full: bool) -> bool:
        """Whether work is overdue that a replica with the model loaded would have done.

        Loading it for every new event would have all replicas learn all models.
        """
        history, now = self._loaded.history(name), time.monotonic()
        if log_is_full and history.events.head(name).length > 1:
            return True
        before = self._checks.get(name)
        if before and now - before.at < 2 * self._config.snapshot_seconds:
            return False
        self._checks[name] = _Check(now, history.events.head(name).last)
        if self._loaded.was_erasing(name):
            return True
        if before is None:
            return False
        saved = (history.archive.snapshots() or [START])[0].position
        return saved < before.last or has_expired_events(history, self._config.archive_days)
