"""One model on this replica: a thread that reads its stream and applies each event in order."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import oplt
from oplt import ModelFileError
from oplt_service.archive import DamagedError, Shelf
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import START, Entry, Limits, NewerEventError, Position, Switch
from oplt_service.log import Head, Log
from oplt_service.replica import faults
from oplt_service.replica.changes import NO_MODEL
from oplt_service.replica.faults import Fault
from oplt_service.replica.fold import Fold, Outcome
from oplt_service.replica.handover import CatchUp, hand_over
from oplt_service.replica.history import History
from oplt_service.replica.lineage import IMPORTED
from oplt_service.replica.pace import Pace
from oplt_service.replica.progress import Progress
from oplt_service.replica.restore import Restorer
from oplt_service.replica.state import State

if TYPE_CHECKING:
    from oplt import OPLT

logger = logging.getLogger("oplt.replica")
_IDLE_SECONDS = 0.25
_FILES_KEPT = 100


class Follower:
    """`state` is what the thread works on; `served` is what requests see.

    They are one object, except while an older state is catching up to take the other's place.
    """

    def __init__(self, name: str, log: Log, shelf: Shelf, pace: Pace) -> None:
        self.name, self.log, self.shelf, self.pace = name, log, shelf, pace
        self.state = self.served = State()
        self.restored = START, 0
        """The cursor and the logged bytes of the snapshot that was last loaded."""
        self.fault: Fault | None = None
        self.outage: str | None = None
        """Why the log or the store cannot be read just now."""
        self.warnings: deque[str] = deque(maxlen=20)
        self.ready = threading.Event()
        """Set once the log's end at start-up is reached, or the model has stopped short of it."""
        self.progress = Progress()
        self.restorer = Restorer(name, log, shelf, self.warn)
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
                except NewerEventError as error:
                    fault = faults.newer_event(self.name, entry.position, str(error))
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
        if self.must_restore:
            self._adopt(self.restorer.latest())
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
            state = self.restorer.beyond(self.state) if fault else None
        elif (state := self.restorer.across_gap(self.state)) is not None:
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
        if fault or self.position >= min(self._first_goal, head.last):
            self.ready.set()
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
            if switch.rebuild is not None:
                self._take_rebuilt(switch, switch.rebuild, entry.position)
                fold.pass_over(entry, Outcome())
            elif switch.reaches is None:
                fold.pass_over(entry, Outcome(created=self._take_imported(switch, entry.position)))
            else:
                self.state = self._load_state(switch)
                self.state.switched = entry.position
        except (DamagedError, ModelFileError, UnavailableError) as error:
            return faults.unreadable_file(self.name, entry.position, str(error).rstrip("."))
        note_switch(self.state, switch, entry.position)
        return None

    def _take_imported(self, switch: Switch, position: Position) -> bool:
        """True if that creates the model."""
        with self.shelf.open_file(switch.file, switch.checksum) as file:
            model = oplt.OPLT.load(file)
        state, created = self.state, self.state.model is None
        if created:
            state.limits = Limits(**switch.limits)
            state.start_over(model, position)
        else:
            # The duplicate window stays: a retry from before the import still adds nothing.
            state.replace_model(model, position, "Another model was imported meanwhile.")
        state.lineage.lacks = IMPORTED
        return created

    def _take_rebuilt(self, switch: Switch, token: str, position: Position) -> None:
        if self.state.is_rebuilding(token):
            rebuilt = self._load_state(switch)
            catch_up = CatchUp(rebuilt, self.state.lineage, self.pace)
            for entries in self.history.read(rebuilt.cursor, self.state.cursor.position):
                catch_up.apply(entries)
            hand_over(self.state, rebuilt, switch.counts, position)

    def _load_state(self, switch: Switch) -> State:
        with self.shelf.open_file(switch.file, switch.checksum) as file:
            return State.load(file)

    def _fail(self, entries: list[Entry], error: Exception) -> None:
        """The state may be half changed, so it is loaded again and brought up to the event."""
        logger.error("Model %s: the learner failed.", self.name, exc_info=error)
        self.must_restore = True
        if len(entries) == 1:
            self._failure = faults.learner_failure(self.name, entries[0].position, error)
        else:
            self._suspect = entries[-1].position


def note_switch(state: State, switch: Switch, position: Position) -> None:
    state.milestone = position
    state.files = dict([*state.files.items(), (switch.file, str(position))][-_FILES_KEPT:])
