"""One model on this replica: a thread that reads its stream and applies each event in order."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from oplt_service.archive import Shelf
from oplt_service.errors import DamagedError, NewerFormatError, UnavailableError, UnknownModelError
from oplt_service.events import START, Entry, Limits, Position, Switch
from oplt_service.log import Head, Log
from oplt_service.replica.fold import NO_MODEL, Fold, Outcome
from oplt_service.replica.follow import faults
from oplt_service.replica.follow.faults import Fault
from oplt_service.replica.follow.history import History
from oplt_service.replica.follow.journal import Journal
from oplt_service.replica.follow.progress import Progress
from oplt_service.replica.follow.restore import Restorer
from oplt_service.replica.follow.switching import apply_switch
from oplt_service.replica.pace import Pace
from oplt_service.replica.state import State

if TYPE_CHECKING:
    from oplt import OPLT

logger = logging.getLogger("oplt.replica")
_IDLE_SECONDS = 0.25


class Follower:
    """`state` is what the thread works on; `served` is what requests see.

    They are one object, except while an older state is catching up to take the other's place.
    """

    def __init__(
        self, name: str, log: Log, shelf: Shelf, pace: Pace, paired: threading.Event
    ) -> None:
        self.name, self.log, self.shelf, self.pace = name, log, shelf, pace
        self._paired = paired
        self.state = self.served = State()
        self.restored = START, 0
        """The cursor and the logged bytes of the snapshot that was last loaded."""
        self.fault: Fault | None = None
        self.outage: str | None = None
        """Why the log or the store cannot be read just now."""
        self.warnings: deque[str] = deque(maxlen=20)
        self.has_caught_up = False
        """The log's end at start-up was reached, or the model has stopped short of it."""
        self.ready = threading.Event()
        """Set once requests may be answered: it has caught up, or has a model and cannot."""
        self.progress = Progress()
        self._restorer = Restorer(name, log, shelf, self.warn)
        self._journal = Journal(name)
        self.history = History(name, log, shelf)
        self.is_recovering = False
        """An operator's recovery has moved the cursor, and is not yet in the log."""
        self.must_restore = True
        self.head = Head()
        """The stream's extent, as last seen."""
        self._first_goal: Position | None = None
        self._suspect = START.position
        self._failure: Fault | None = None
        self._lock, self._turnstile = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"learner {name}", daemon=True)

    @property
    def model(self) -> "OPLT":
        """For predicting and reading only: every change must go through the log."""
        model = self.served.model
        if model is None:
            raise UnknownModelError(NO_MODEL)
        return model

    @property
    def exists(self) -> bool:
        return self.served.model is not None

    @property
    def limits(self) -> Limits:
        return self.served.limits

    @property
    def position(self) -> Position:
        return self.served.cursor.position

    @property
    def lag(self) -> int:
        """The events in the log that are not yet applied, as last seen."""
        return max(self.head.added - self.served.cursor.ordinal, self.progress.unapplied_events)

    @property
    def is_settled(self) -> bool:
        """Whether the state is a true fold up to its cursor, and so fit for a snapshot."""
        return self.state is self.served and not (self.must_restore or self.is_recovering)

    def look(self) -> Head:
        """Ask the log where it ends, which also brings `lag` up to date."""
        self.head = head = self.log.head(self.name)
        return head

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """The state stands still from here on. The thread ends when its wait for the log does."""
        with self.paused():
            self._closing.set()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            logger.warning("Model %s: %s", self.name, warning)
            self.warnings.append(warning)

    @contextmanager
    def paused(self) -> Iterator[State]:
        """Hold the learner between two events. Predictions go on."""
        # Python's locks are not fair: without the turnstile, a busy learner would never yield.
        with self._turnstile:
            self._lock.acquire()
        try:
            yield self.state
        finally:
            self._lock.release()

    def apply(self, entries: list[Entry]) -> Fault | None:
        """While paused: apply entries until one cannot be, or the state must be loaded again."""
        fold, fault = Fold(self.state, self.pace), None
        try:
            for entry in entries:
                if self._failure and self._failure.position == entry.position:
                    fault = self._failure
                    break
                try:
                    switch = fold.add(entry)
                except NewerFormatError as error:
                    fault = faults.newer_event(self.name, entry.position, error)
                    break
                if switch:
                    fold.finish()
                    fault = self._switch(fold, entry, switch)
                    if fault or fold.state is not self.state:
                        break
            fold.finish()
        except Exception as error:
            self._fail(entries, error)
            return None
        self.publish(fold.outcomes)
        return fault

    def publish(self, outcomes: dict[bytes, Outcome]) -> None:
        position = self.state.cursor.position
        if self.fault or position >= min(self.position, self.head.last):
            self.served = self.state
        if self.served is self.state:
            self._journal.note(self.state, quietly=not self.has_caught_up)
            self.progress.advance(position, outcomes)

    def set_fault(self, fault: Fault | None) -> None:
        if fault and fault != self.fault:
            logger.error("Model %s has stopped learning. %s", self.name, fault.detail)
        elif self.fault and not fault:
            logger.info("Model %s is learning again.", self.name)
        self.fault = fault

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                began = time.monotonic()
                with self.paused():
                    busy = self._closing.is_set() or self._step()
                self.outage = None
                if busy:
                    continue
                if self.fault:
                    self._closing.wait(max(2 * _IDLE_SECONDS, 10 * (time.monotonic() - began)))
                else:
                    self.log.wait(self.name, self.state.cursor.position, 2 * _IDLE_SECONDS)
            except Exception as error:
                expected = isinstance(error, UnavailableError)
                if self.outage is None and not self._closing.is_set():
                    logger.warning("Model %s waits. %s", self.name, error, exc_info=not expected)
                self.outage = str(error) if expected else f"{type(error).__name__}; see the log."
                self._closing.wait(_IDLE_SECONDS)

    def _step(self) -> bool:
        """Apply what comes next. True if there may be more at once."""
        try:
            if not self._paired.is_set():
                raise UnavailableError("The log cannot be used yet.")
            return self._read_on()
        except NewerFormatError as error:
            self._serve_what_there_is()
            self.set_fault(faults.newer_file(self.position, error))
            self._come_to_rest()
            return False
        except UnavailableError:
            self._serve_what_there_is()
            raise

    def _serve_what_there_is(self) -> None:
        if self.must_restore and self.served.cursor == START:
            self.served = self._restorer.stopgap() or self.served
            self.progress.advance(self.position, {})
        if self.exists:
            self.ready.set()

    def _come_to_rest(self) -> None:
        self.has_caught_up = True
        self.ready.set()

    def _read_on(self) -> bool:
        if self.must_restore:
            self._adopt(self._restorer.latest())
            self.must_restore = False
        cursor = self.state.cursor
        # After a failure, events go one by one until the culprit is known.
        count = 1 if cursor.position < self._suspect else 1000
        page = self.log.read(self.name, cursor.position, count)
        self.head = head = page.head
        if self._first_goal is None:
            self._first_goal = head.last
        state: State | None = None
        if page.follows(cursor) and not self.is_recovering:
            fault = self.apply(page.entries)
            state = self._restorer.beyond(self.state) if fault else None
        elif (state := self._restorer.across_gap(self.state)) is not None:
            fault = None
        elif archived := self._archived(head, count):
            fault = self.apply(archived)
        else:
            known = self.fault is not None and self.fault[:2] == ("gap", cursor.position)
            fault = self.fault if known else faults.gap(self.log, self.name, cursor)
        if state is not None:
            self._adopt(state)
            return True
        self.set_fault(fault)
        if self.must_restore:
            return True
        self.publish({})
        if fault or self.state.cursor.position >= min(self._first_goal, head.last):
            self._come_to_rest()
        return not fault and self.state.cursor.position < head.last

    def _archived(self, head: Head, count: int) -> list[Entry]:
        cursor = self.state.cursor
        if self.is_recovering or (head.first is not None and head.first <= cursor.position):
            return []
        entries = self.shelf.entries_after(cursor)
        return entries[:1] if count == 1 else entries

    def _adopt(self, state: State) -> None:
        if state.cursor != START:
            logger.info("Model %s goes on from position %s.", self.name, state.cursor.position)
        self.state, self.is_recovering = state, False
        self.restored = state.cursor, state.logged_bytes

    def _switch(self, fold: Fold, entry: Entry, switch: Switch) -> Fault | None:
        try:
            self.state = apply_switch(fold, entry, switch, self.shelf, self.history)
        except NewerFormatError as error:
            return faults.newer_event(self.name, entry.position, error)
        except (DamagedError, UnavailableError) as error:
            return faults.unreadable_file(self.name, entry.position, str(error).rstrip("."))
        return None

    def _fail(self, entries: list[Entry], error: Exception) -> None:
        """The state may be half changed, so it is loaded again and brought up to the event."""
        logger.error("Model %s: the learner failed.", self.name, exc_info=error)
        self.must_restore = True
        if len(entries) == 1:
            self._failure = faults.learner_failure(self.name, entries[0].position, error)
        else:
            self._suspect = entries[-1].position
