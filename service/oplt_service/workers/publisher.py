"""In the learner: keeps the workers' models up to date.

A model is saved to shared memory, and each worker maps the file. Workers then learn the next 64
examples themselves, as they come, which takes the same time at any size of model. Each has its own
copy of the pages that this changes, until the next save: after 32 examples, or else a minute.

More examples at once, a refit or an edit take a save. Saving takes time in proportion to the
model's size, and gets at most a tenth of the learner's time. Answers then trail the learner by
about ten times the time of a save, or by a second if that is more. `wait` and `after` bring the
next save forward, and wait until every worker has it.
"""

import ctypes
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from typing import IO, cast

from oplt.compiled.pages import map_over
from oplt.model import Model
from oplt_service.events import Cursor
from oplt_service.replica.follow.follower import Follower
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.journal import MOST_EXAMPLES, Lessons
from oplt_service.workers.messages import Heartbeat, Published, Taught, Use, Withdrawn

logger = logging.getLogger("oplt.workers")
_TICK_SECONDS = 0.25
# The rest between two publications of a model, in multiples of the time that the first took: while
# a request waits for it, and otherwise. Longer rests learn faster, but leave answers behind.
_REST_IF_AWAITED, _REST = 1, 9
# And at least this long while the learner is behind the log, when answers are so anyway.
_BUSY_REST_SECONDS = 1.0
# And this long if the workers have learned a few examples, so that a save only frees memory.
_TAUGHT_REST_SECONDS = 60.0
# A worker that takes longer to answer is killed, as it would go on with an outdated model.
_PATIENCE_SECONDS = 60
_MFD_CLOEXEC = 1


@dataclass
class _Publication:
    message: Published
    file: IO[bytes]
    cursor: Cursor
    """How far the workers are, with what they were `taught` since."""
    ended_at: float
    seconds: float
    taught: list[Taught] = field(default_factory=list)

    @property
    def examples(self) -> int:
        return sum(max(1, one.lessons.examples) for one in self.taught)

    def can_take(self, lessons: Lessons) -> bool:
        is_little = self.examples + lessons.examples <= MOST_EXAMPLES
        # Until the learner has caught up, a worker may have kept a later file.
        return lessons.after == self.cursor and self.message.has_caught_up and is_little


class Publisher:
    """A request that waits for a position goes on only once every worker answers from it."""

    def __init__(self, replica: Replica, listener: socket.socket) -> None:
        self._replica, self._listener = replica, listener
        self._changes: SimpleQueue[str] = SimpleQueue()
        self._pending: set[str] = set()
        self._latest: dict[str, _Publication] = {}
        self._workers: dict[Connection, tuple[str, int]] = {}
        self._beat_at = 0.0
        replica.loaded.on_change = self._changes.put
        listener.setblocking(False)
        threading.Thread(target=self._run, name="publisher", daemon=True).start()

    def processes(self) -> dict[str, int]:
        """The id of each process, by its name."""
        return {"learner": os.getpid()} | dict(self._workers.copy().values())

    def _run(self) -> None:
        while True:
            with suppress(Empty):
                seconds = _TICK_SECONDS / 10 if self._pending else _TICK_SECONDS
                self._pending.add(self._changes.get(timeout=seconds))
                while True:
                    self._pending.add(self._changes.get_nowait())
            try:
                self._greet_new_workers()
                self._pending = {name for name in self._pending if not self._update(name)}
                if time.monotonic() > self._beat_at + _TICK_SECONDS:
                    self._tell(self._workers, Heartbeat(self._replica.is_ready))
                    self._beat_at = time.monotonic()
            except Exception:
                logger.exception("A model could not be published, so the workers are behind.")
                time.sleep(1)

    def _greet_new_workers(self) -> None:
        with suppress(BlockingIOError):
            while True:
                worker = Connection(self._listener.accept()[0].detach())
                with suppress(OSError, EOFError):
                    name, pid, held = worker.recv()
                    self._workers[worker] = name, pid
                    for model in held:  # From an earlier learner.
                        self._replica.follow(model, is_asked_for=False).note_change()
                    for latest in self._latest.values():
                        self._tell([worker], latest.message, latest.file)
                        for taught in latest.taught:
                            self._tell([worker], taught)

    def _update(self, name: str) -> bool:
        """Bring the workers up to date with a model. False if a save is still to come."""
        follower, latest = self._replica.followers.get(name), self._latest.get(name)
        if follower is None:
            self._withdraw(name)
            return True
        served = follower.served
        if not served.ready.is_set():
            return True  # It will be announced again.
        if latest:
            self._teach(served, latest)
            rest = max(_REST * latest.seconds, _BUSY_REST_SECONDS if served.lag else 0)
            if latest.cursor == served.state.cursor and latest.message.has_caught_up:
                served.published.advance(latest.cursor.position, {})
                if not latest.taught:
                    return True
                if latest.examples < MOST_EXAMPLES // 2:
                    rest = max(rest, _TAUGHT_REST_SECONDS)
            elif served.published.is_awaited(served.position):
                rest = _REST_IF_AWAITED * latest.seconds if served.lag else 0
            if time.monotonic() < latest.ended_at + rest:
                return False
        return self._publish(follower)

    def _teach(self, served: ServedModel, latest: _Publication) -> None:
        while served.journal:
            if latest.can_take(lessons := served.journal.popleft()):
                self._tell(self._workers, taught := Taught(served.name, lessons))
                latest.taught.append(taught)
                latest.cursor = lessons.through
                served.published.advance(latest.cursor.position, {})

    def _publish(self, follower: Follower) -> bool:
        served, file = follower.served, None
        with served.paused():
            state, began = served.state, time.monotonic()
            cursor, latest = state.cursor, self._latest.get(served.name)
            if latest and (not follower.is_settled or not served.has_caught_up):
                return True  # It may be half changed, and is being loaded again.
            if latest and served.journal and latest.can_take(served.journal[0]):
                return False  # It was listed just now.
            served.journal.clear()
            message = Published(served.name, cursor.position, state.limits, served.has_caught_up)
            if state.model is not None:
                file = _share(state.model)
        if file is None:
            self._withdraw(served.name)
        else:
            self._tell(self._workers, message, file)
            now = time.monotonic()
            self._latest[served.name] = _Publication(message, file, cursor, now, now - began)
            if latest:
                latest.file.close()
        served.published.advance(cursor.position, {})
        return True

    def _withdraw(self, name: str) -> None:
        self._tell(self._workers, Withdrawn(name))
        if latest := self._latest.pop(name, None):
            latest.file.close()

    def _tell(
        self, workers: Iterable[Connection], message: object, file: IO[bytes] | None = None
    ) -> None:
        """Returns once each worker has acted on the message, or is gone."""
        for worker in (workers := [one for one in workers if one in self._workers]):
            with suppress(OSError):
                worker.send(message)
                if file:
                    send_handle(worker, file.fileno(), 0)
        for worker in workers:
            try:
                if not worker.poll(_PATIENCE_SECONDS):
                    os.kill(self._workers[worker][1], signal.SIGKILL)
                use: Use = worker.recv()
            except (OSError, EOFError):
                del self._workers[worker]
                worker.close()
                continue
            for served in filter(None, map(self._replica.models.get, use.names)):
                served.asked_at = time.monotonic()
                served.wake()
            for name, counts in use.served.items():
                if loaded := self._replica.models.get(name):
                    loaded.traffic.put(counts)


def _share(model: Model) -> IO[bytes]:
    """Save a model to a file in memory, whose pages the model takes in place of its own.

    So there is one copy, but for the pages that the model changes afterwards.
    """
    with ExitStack() as on_error:
        file = on_error.enter_context(_file_in_memory())

        def write(piece: bytes | memoryview) -> None:
            offset = file.tell()
            file.write(piece)
            file.flush()
            map_over(memoryview(piece), file.fileno(), offset)

        model.save(cast(IO[bytes], SimpleNamespace(write=write)))
        on_error.pop_all()
    return file


def _file_in_memory() -> IO[bytes]:
    """Asks the C library itself, because conda's builds of Python lack `os.memfd_create`."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"oplt-model", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return open(descriptor, "wb")
