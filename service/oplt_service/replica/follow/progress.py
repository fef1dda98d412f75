"""Lets requests wait for the learner, and measures how far behind it is."""

import secrets
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager

from oplt_service.events import START, Position
from oplt_service.replica.fold import Outcome


class Progress:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._position = START.position
        self._waiting: dict[Future[None], Position] = {}
        self._outcomes: dict[bytes, Outcome | None] = {}
        self._unapplied: deque[tuple[Position, int]] = deque()
        self.unapplied_bytes = 0
        """Of the events that this replica itself has logged."""

    @property
    def unapplied_events(self) -> int:
        return len(self._unapplied)

    def logged(self, position: Position, size: int) -> None:
        with self._lock:
            if position > self._position:
                self._unapplied.append((position, size))
                self.unapplied_bytes += size

    def reached(self, position: Position) -> Future[None]:
        """Done once the position is applied. Cancel it to stop waiting."""
        future: Future[None] = Future()
        with self._lock:
            if position > self._position:
                self._waiting[future] = position
                future.add_done_callback(lambda done: self._waiting.pop(done, None))
                return future
        future.set_result(None)
        return future

    @contextmanager
    def ticket(self) -> Iterator[bytes]:
        """A token to log with an event, under which its outcome is kept.

        The position cannot serve, as the event may be applied before `append` has returned it.
        """
        ticket = secrets.token_hex(8).encode()
        with self._lock:
            self._outcomes[ticket] = None
        try:
            yield ticket
        finally:
            with self._lock:
                del self._outcomes[ticket]

    def outcome(self, ticket: bytes) -> Outcome | None:
        return self._outcomes[ticket]

    def advance(self, position: Position, outcomes: Mapping[bytes, Outcome]) -> None:
        with self._lock:
            self._position = position
            self._outcomes.update({t: o for t, o in outcomes.items() if t in self._outcomes})
            while self._unapplied and self._unapplied[0][0] <= position:
                self.unapplied_bytes -= self._unapplied.popleft()[1]
            due = [future for future, at in self._waiting.copy().items() if at <= position]
            for future in due:
                if self._waiting.pop(future, None) and future.set_running_or_notify_cancel():
                    future.set_result(None)
