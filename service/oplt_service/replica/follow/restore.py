"""Finds the best state to go on from: at start-up, and when the log no longer follows on."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from oplt_service.errors import DamagedError, NewerFormatError
from oplt_service.events import START, Cursor
from oplt_service.replica.history import History
from oplt_service.replica.state import State, read_snapshot

# A stopped model looks for a snapshot every second, and must not load a useless file each time.
_IGNORE_SECONDS = 300


class Restorer:
    """A damaged snapshot is ignored. One of a later release raises `NewerFormatError`."""

    def __init__(self, history: History, warn: Callable[[str], None]) -> None:
        self._history, self._archive, self._warn = history, history.archive, warn
        self._ignored_until: dict[Cursor, float] = {}
        self._fallback: State | None = None

    def fallback(self) -> State | None:
        """The newest state that can be read, to predict from while `latest` cannot be found."""
        for cursor in self._archive.snapshots():
            with suppress(NewerFormatError):
                if state := self._first([cursor]):
                    self._fallback = state  # It is likely to be the latest: do not load it twice.
                    return state
        return None

    def latest(self) -> State:
        """The newest snapshot that the log follows on from, else the newest, else nothing."""
        snapshots = self._archive.snapshots()
        joined = [cursor for cursor in snapshots if self._history.continues(cursor)]
        if state := self._first(joined):
            if snapshots[0] not in joined:
                self._warn_of_fork(snapshots[0], state.cursor)
            return state
        return self._first(snapshots) or State()

    def across_gap(self, present: State) -> State | None:
        """A state that the log follows on from, or one that is at least further on."""
        cursor = present.cursor
        if present.model is None and cursor != START and self._history.continues(START):
            return State()  # A deleted model has nothing to lose.
        # A snapshot from before a switch would lead back to that switch for ever.
        least = present.switched if present.switched > cursor.position else START.position
        snapshots = [c for c in self._archive.snapshots() if c.position >= least and c != cursor]
        joined = (c for c in snapshots if self._history.continues(c))
        further = (c for c in snapshots if c.position > cursor.position)
        state = self._first(joined, present) or self._first(further, present)
        if state is None and present.origin != START and self._history.continues(START):
            # The log is whole. If it starts as this stream did, it can be learned again.
            first = self._history.events.read(self._history.name, START.position, count=1).entries
            state = State() if first and START.past(first[0]) == present.origin else None
        if state and state.cursor.position <= cursor.position:
            self._warn_of_fork(cursor, state.cursor)
        return state

    def past_fault(self, present: State) -> State | None:
        """A snapshot from a replica that got past the event at which this one has stopped."""
        at = present.cursor.position
        return self._first((c for c in self._archive.snapshots() if c.position > at), present)

    def _first(self, cursors: Iterable[Cursor], present: State | None = None) -> State | None:
        for cursor in cursors:
            if self._ignored_until.get(cursor, 0) > time.monotonic():
                continue
            try:
                state = self._load(cursor)
                if present is None or _may_replace(state, present):
                    return state
            except DamagedError as error:
                if cursor in self._archive.snapshots():  # Else it was just replaced by a newer one.
                    self._warn(f"The snapshot at {cursor.position} is not used: {error}.")
            self._ignored_until[cursor] = time.monotonic() + _IGNORE_SECONDS
        return None

    def _load(self, cursor: Cursor) -> State:
        fallback, self._fallback = self._fallback, None
        if fallback is not None and fallback.cursor == cursor:
            return fallback
        with self._archive.open_snapshot(cursor) as file:
            return read_snapshot(file)

    def _warn_of_fork(self, lost: Cursor, kept: Cursor) -> None:
        self._warn(
            f"The log has lost events that were learned: some or all of the "
            f"{lost.ordinal - kept.ordinal} after {kept.position}, up to {lost.position}. "
            "The model now follows the log as it is. Send them again with their ids or keys."
        )


def _may_replace(state: State, present: State) -> bool:
    """An empty model on a new stream must not take a trained one's place unless it was chosen."""
    return present.origin in (START, state.origin) or state.switched > present.cursor.position
