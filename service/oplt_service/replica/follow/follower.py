"""One model's learner: a thread that reads its stream and applies each event in order."""

import threading
import time

from oplt_service.errors import DamagedError, NewerFormatError, UnavailableError
from oplt_service.events import START, Entry, Position, Switch
from oplt_service.replica.fold.fold import Fold, Outcome
from oplt_service.replica.follow import faults
from oplt_service.replica.follow.lifecycle import LifecycleLogger
from oplt_service.replica.follow.restore import Restorer
from oplt_service.replica.follow.switching import apply_switch
from oplt_service.replica.served import Fault, ServedModel
from oplt_service.replica.state import State
from oplt_service.replica.state.journal import Lessons

_IDLE_SECONDS = 0.25
# With no event and no request for this long, the thread ends and gives up its connection.
_SLEEP_AFTER_SECONDS = 2.0


class Follower:
    """`state` is what the thread works on; `served.state` is what requests see.

    They are one object, except while an older state is catching up to take the other's place.
    An idle model has no thread, until a request or the sweep wakes it.
    """

    def __init__(self, served: ServedModel, log_is_usable: threading.Event) -> None:
        self.served, self.state = served, served.state
        self.must_restore = True
        self.is_recovering = False
        """An operator's recovery has moved the cursor, and is not yet in the log."""
        self.fed_at = time.monotonic()
        """When it last applied examples, or else when it began."""
        self._name, self._events = served.name, served.history.events
        self._log_is_usable = log_is_usable
        self._restorer = Restorer(served.history, served.warn)
        self._lifecycle = LifecycleLogger(served.logger)
        self._end_at_start: Position | None = None
        self._one_by_one_until = START.position
        self._failure: Fault | None = None
        self._closing = threading.Event()
        self.is_awake, self._needed_at, self._waking = False, 0.0, threading.Lock()
        served.wake = self.wake
        self.wake()

    def wake(self) -> bool:
        """Keep the thread going. True if it had to be started, and so may be behind the log."""
        with self._waking:
            self._needed_at = time.monotonic()
            if self.is_awake or self._closing.is_set():
                return False
            threading.Thread(target=self._run, name=f"learner {self._name}", daemon=True).start()
            self.is_awake = True
            return True

    def wake_if_behind(self) -> None:
        if not self.is_awake:
            page = self._events.read(self._name, self.state.cursor.position, count=0)
            self.served.head = page.head
            if self.served.lag or not page.follows(self.state.cursor):
                self.wake()

    @property
    def is_settled(self) -> bool:
        """Whether the served state is a true fold up to its cursor, and so fit for a snapshot."""
        return self.state is self.served.state and not (self.must_restore or self.is_recovering)

    def close(self) -> None:
        """The state stands still from here on. The thread ends when its wait for the log does."""
        with self.served.paused():
            self._closing.set()
        self.served.wake = bool  # Without this cycle, the model is freed at once.

    def apply(self, entries: list[Entry]) -> Fault | None:
        """While paused: apply entries until one cannot be, or the state must be loaded again."""
        fold, fault, model = Fold(self.state), None, self.state.model
        after, began = self.state.cursor, time.monotonic()
        try:
            for entry in entries:
                if self._failure and self._failure.position == entry.position:
                    fault = self._failure
                    break
                try:
                    switch = fold.add(entry)
                except NewerFormatError as error:
                    fault = faults.newer_event(self._name, entry.position, error)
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
        self.served.busy_seconds += time.monotonic() - began
        lessons = None
        if fold.lessons is not None and self.is_settled and self.state.cursor != after:
            lessons = Lessons(after, self.state.cursor, fold.lessons)
        if fold.last_examples:
            self.fed_at = time.monotonic()
        if self.served.has_caught_up and self.is_settled and self.state.model is not model:
            self.served.traffic.take()  # They are the scores of a model that is gone.
        elif fold.last_examples:
            self.served.traffic.note_feedback(fold.last_examples)
        self.publish(fold.outcomes, lessons)
        return fault

    def publish(self, outcomes: dict[bytes, Outcome], lessons: Lessons | None = None) -> None:
        """Serve the state unless it is behind the served one, and wake the requests that wait."""
        served, position = self.served, self.state.cursor.position
        if served.fault or position >= min(served.position, served.head.last):
            served.state = self.state
        if served.state is self.state:
            self._lifecycle.log_changes(self.state, quietly=not served.has_caught_up)
            served.progress.advance(position, outcomes)
            # Only now: once the workers have them, a request that waits reads its outcome.
            if lessons:
                served.journal.append(lessons)
            served.note_change()

    def set_fault(self, fault: Fault | None) -> None:
        if fault and fault != self.served.fault:
            self.served.logger.error("it has stopped learning. %s", fault.detail)
        elif self.served.fault and not fault:
            self.served.logger.info("it is learning again.")
        self.served.fault = fault

    def _run(self) -> None:
        served = self.served
        while not self._closing.is_set():
            try:
                began, cursor = time.monotonic(), self.state.cursor
                with served.paused():
                    busy = self._closing.is_set() or self._step()
                served.outage = None
                if self.state.cursor != cursor:
                    self._needed_at = time.monotonic()
                if busy:
                    continue
                if self._falls_asleep():
                    return
                if served.fault:
                    self._closing.wait(max(2 * _IDLE_SECONDS, 10 * (time.monotonic() - began)))
                else:
                    self._events.wait(self._name, self.state.cursor.position, 2 * _IDLE_SECONDS)
            except Exception as error:
                expected = isinstance(error, UnavailableError)
                if served.outage is None and not self._closing.is_set():
                    served.logger.warning("learning waits. %s", error, exc_info=not expected)
                served.outage = str(error) if expected else f"{type(error).__name__}; see the log."
                self._closing.wait(_IDLE_SECONDS)

    def _falls_asleep(self) -> bool:
        with self._waking:
            is_idle = time.monotonic() - self._needed_at > _SLEEP_AFTER_SECONDS
            self.is_awake = not (is_idle and self.served.is_settled)
            return not self.is_awake

    def _step(self) -> bool:
        """Apply what comes next. True if there may be more at once."""
        try:
            if not self._log_is_usable.is_set():
                raise UnavailableError("The log cannot be used yet.")
            return self._apply_next_page()
        except NewerFormatError as error:
            self._serve_fallback()
            self.set_fault(Fault("newer", self.served.position, f"In the store, {error}."))
            self._mark_caught_up()
            return False
        except UnavailableError:
            self._serve_fallback()
            raise

    def _serve_fallback(self) -> None:
        served = self.served
        if self.must_restore and served.state.cursor == START:
            served.state = self._restorer.fallback() or served.state
            served.progress.advance(served.position, {})
        if served.exists:
            served.ready.set()
            served.note_change()

    def _mark_caught_up(self) -> None:
        self.served.has_caught_up = True
        self.served.ready.set()
        self.served.note_change()

    def _apply_next_page(self) -> bool:
        if self.must_restore:
            self._continue_from(self._restorer.latest())
            self.must_restore = False
        cursor = self.state.cursor
        count = 1 if cursor.position < self._one_by_one_until else 1000
        page = self._events.read(self._name, cursor.position, count)
        self.served.head = head = page.head
        if self._end_at_start is None:
            self._end_at_start = head.last
        state: State | None = None
        if page.follows(cursor) and not self.is_recovering:
            fault = self.apply(page.entries)
            state = self._restorer.past_fault(self.state) if fault else None
        elif (state := self._restorer.across_gap(self.state)) is not None:
            fault = None
        elif archived := self._archived_entries(head.first):
            fault = self.apply(archived[:1] if count == 1 else archived)
        elif not (fault := self.served.fault) or fault[:2] != ("gap", cursor.position):
            fault = faults.gap(self._events, self._name, cursor)
        if state is not None:
            self._continue_from(state)
            return True
        self.set_fault(fault)
        if self.must_restore:
            return True
        self.publish({})
        if fault or self.state.cursor.position >= min(self._end_at_start, head.last):
            self._mark_caught_up()
        return not fault and self.state.cursor.position < head.last

    def _archived_entries(self, first_in_log: Position | None) -> list[Entry]:
        cursor = self.state.cursor
        if self.is_recovering or (first_in_log is not None and first_in_log <= cursor.position):
            return []
        return self.served.history.archive.entries_after(cursor)

    def _continue_from(self, state: State) -> None:
        if state.cursor != START:
            self.served.logger.info("it goes on from position %s.", state.cursor.position)
        self.state, self.is_recovering = state, False
        self.served.snapshot = self.served.snapshot_at(state.cursor, state.logged_bytes)

    def _switch(self, fold: Fold, entry: Entry, switch: Switch) -> Fault | None:
        try:
            self.state = apply_switch(fold, entry, switch, self.served.history)
        except NewerFormatError as error:
            return faults.newer_event(self._name, entry.position, error)
        except (DamagedError, UnavailableError) as error:
            return faults.unreadable_file(self._name, entry.position, error)
        return None

    def _fail(self, entries: list[Entry], error: Exception) -> None:
        """The state may be half changed, so it is loaded again and brought up to the event.

        If it is not known which event failed, they are then applied one by one.
        """
        self.served.logger.error("the learner failed.", exc_info=error)
        self.must_restore = True
        if len(entries) == 1:
            self._failure = faults.learner_failure(self._name, entries[0].position, error)
        else:
            self._one_by_one_until = entries[-1].position
