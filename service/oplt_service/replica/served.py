"""What requests see of one model: its state, its health, and how far it has learned."""

import asyncio
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Literal, NamedTuple

from oplt import Example
from oplt.model import Model
from oplt_service.events import START, Cursor, Feedback, Limits, Position
from oplt_service.log import Head
from oplt_service.monitoring.estimate import headline
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.fold.fold import Outcome
from oplt_service.replica.history import History
from oplt_service.replica.state import State
from oplt_service.replica.state.journal import MOST_EXAMPLES, Lessons
from oplt_service.replica.traffic import Logged, Traffic


class Fault(NamedTuple):
    """Why a model has stopped learning, in words for the operator."""

    kind: Literal["gap", "newer", "failure", "file"]
    position: Position
    """The event that cannot be applied. For a gap or a newer file, the last one that was."""
    cause: str
    advice: str = ""
    missing: int | None = None
    """How many events a gap lacks, where that can be known."""

    @property
    def detail(self) -> str:
        return f"{self.cause} {self.advice}".rstrip()

    @property
    def code(self) -> str:
        return "newer_format" if self.kind == "newer" else "model_stopped"

    def describe(self) -> dict[str, Any]:
        where = {"kind": self.kind, "position": str(self.position)}
        return where | {"detail": self.detail, "missing": self.missing}


class KnownSnapshot(NamedTuple):
    cursor: Cursor
    logged_bytes: int
    seen_at: float
    """When this replica took, found or loaded it, by the monotonic clock."""
    busy_seconds: float
    """The model's, at that moment."""


class ServedModel:
    """The follower and the snapshotter keep it up to date. All others only read it."""

    def __init__(self, history: History, on_change: Callable[[str], None] | None) -> None:
        self.name, self.history = history.name, history
        self.logger = ModelLogger("oplt.replica", self.name)
        self.state = State()
        self.progress = Progress()
        self.published = Progress() if on_change else self.progress
        """How far predictions have got. With workers, that comes after the learning."""
        self.journal: deque[Lessons] = deque(maxlen=MOST_EXAMPLES if on_change else 0)
        """With workers: the latest feedback, until the publisher takes it."""
        self.traffic = Traffic()
        """Predictions that people may review count their scores in it."""
        self.wake: Callable[[], bool] = bool
        """The follower's `wake`."""
        self.asked_at = 0.0
        self.requests: set[object] = set()
        """While there are any, it is not unloaded."""
        self._on_change = on_change
        self.head = Head()
        """The stream's extent, as last seen."""
        self.has_caught_up = False
        """The log's end at start-up was reached, or the model has stopped short of it."""
        self.ready = threading.Event()
        """Set once requests may be answered: it has caught up, or has a model and cannot."""
        self.fault: Fault | None = None
        self.outage: str | None = None
        """Why the log or the store cannot be read just now."""
        self.warnings: deque[str] = deque(maxlen=20)
        self.busy_seconds = 0.0
        """How long its learner has spent on events."""
        self.snapshot = KnownSnapshot(START, 0, time.monotonic(), 0.0)
        self.snapshot_error: str | None = None
        self.cleared = START.position
        """The latest deletion or emptying whose texts are known to be gone from storage."""
        self._lock, self._next_in_line = threading.Lock(), threading.Lock()

    @property
    def model(self) -> Model:
        """For predicting and reading only: every change must go through the log."""
        return self.state.require_model()

    @property
    def exists(self) -> bool:
        return self.state.model is not None

    @property
    def limits(self) -> Limits:
        return self.state.limits

    @property
    def position(self) -> Position:
        return self.state.cursor.position

    @property
    def lag(self) -> int:
        """The events in the log that are not yet applied, as last seen."""
        return max(self.head.added - self.state.cursor.ordinal, self.progress.unapplied_events)

    def is_erased(self, example: Example) -> bool:
        """Whether it is a record that was erased, and so must be neither learned nor stored."""
        erased = self.state.erased
        return bool(erased) and erased.has(example.to_dict())

    def log_feedback(self, event: Feedback, append: Callable[[Feedback], Logged]) -> Logged:
        """Until the upgrade, an earlier release may be reading, and would stop at the counts."""
        return append(event) if self.state.needs_upgrade else self.traffic.log_with(event, append)

    @property
    def logs_traffic(self) -> bool:
        """Whether its counts of served scores may have an entry of their own."""
        return self.exists and not (self.fault or self.state.needs_upgrade)

    @property
    def has_erasing_to_do(self) -> bool:
        state = self.state
        has_strays = self.exists and bool(state.strays)
        is_uncleared = has_strays or self.cleared < state.discarded
        return state.is_erasing or is_uncleared or state.has_unremembered_erasures

    def refresh_head(self) -> Head:
        """Ask the log where it ends, which also brings `lag` up to date."""
        self.head = head = self.history.events.head(self.name)
        return head

    @property
    def is_settled(self) -> bool:
        """Whether it has nothing to do, and nobody waits for it."""
        is_awaited = self.progress.has_waiters or self.published.has_waiters
        has_work = self.state.running_rebuild or self.has_erasing_to_do
        is_busy = is_awaited or self.lag or self.fault or has_work
        return self.has_caught_up and not is_busy

    async def wait_for(self, position: Position, timeout: float) -> bool:
        """Whether predictions got as far as the position in time."""
        future = self.published.reached(position)
        if not future.done():
            self.wake()
            self.note_change()
        return await is_done_within(future, timeout)

    def note_change(self) -> None:
        if self._on_change:
            self._on_change(self.name)

    def describe(self, outage: str | None = None) -> dict[str, Any]:
        """The model as a reply shows it. `outage` is the log's."""
        # In this order, a lag of 0 means that the counts are complete.
        lag, position, model, fault = self.lag, self.position, self.model, self.fault
        snapshot = self.snapshot.cursor
        warnings = [outage or self.outage, self.snapshot_error, *self.warnings]
        warnings += self.state.quality.warnings()
        return {
            "name": self.name,
            "settings": model.recipe.settings.to_dict(),
            "recipe": model.recipe.version,
            "limits": asdict(self.limits),
            "examples": model.n_examples,
            "labels": model.labels.n_in_use,
            "has_taxonomy": model.labels.broader.exists,
            "position": str(position),
            "lag": lag,
            "skipped": self.state.n_skipped,
            "memory_bytes": model.memory_bytes,
            "at_ceiling": model.at_ceiling,
            "refit": "running" if model.refit_left else "due" if model.needs_refit else None,
            "loaded": True,
            "snapshot": None if snapshot == START else str(snapshot.position),
            "stopped": fault and fault.describe(),
            "quality": headline(model),
            "flagged_sources": self.state.quality.summary()["flagged_sources"],
            "warnings": [warning for warning in warnings if warning],
        }

    def snapshot_at(self, cursor: Cursor, logged_bytes: int) -> KnownSnapshot:
        return KnownSnapshot(cursor, logged_bytes, time.monotonic(), self.busy_seconds)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.logger.warning("%s", warning)
            self.warnings.append(warning)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the learner between two events. Predictions go on."""
        # Python's locks are not fair: with only one, a busy learner would starve everyone else.
        with self._next_in_line:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()


async def is_done_within(future: Future[None], timeout: float) -> bool:
    try:
        if not future.done():
            await asyncio.wait_for(asyncio.wrap_future(future), timeout)
    except TimeoutError:
        return False
    return True


class Progress:
    """Lets requests wait for the learner, and measures how far behind it is."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.position = START.position
        self._waiting: dict[Future[None], Position] = {}
        self._outcomes: dict[bytes, Outcome | None] = {}
        self._unapplied: deque[tuple[Position, int]] = deque()
        self.unapplied_bytes = 0
        """Of the events that this replica itself has logged."""

    @property
    def unapplied_events(self) -> int:
        return len(self._unapplied)

    @property
    def has_waiters(self) -> bool:
        return bool(self._waiting)

    def is_awaited(self, position: Position) -> bool:
        """Whether reaching the position would end anyone's wait."""
        return any(at <= position for at in self._waiting.copy().values())

    def logged(self, position: Position, size: int) -> None:
        with self._lock:
            if position > self.position:
                self._unapplied.append((position, size))
                self.unapplied_bytes += size

    def reached(self, position: Position) -> Future[None]:
        """Done once the position is applied. Cancel it to stop waiting."""
        future: Future[None] = Future()
        with self._lock:
            if position > self.position:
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
            self.position = position
            self._outcomes.update({t: o for t, o in outcomes.items() if t in self._outcomes})
            while self._unapplied and self._unapplied[0][0] <= position:
                self.unapplied_bytes -= self._unapplied.popleft()[1]
            due = [future for future, at in self._waiting.copy().items() if at <= position]
            for future in due:
                if self._waiting.pop(future, None) and future.set_running_or_notify_cancel():
                    future.set_result(None)
