"""Sharing a model between threads, and holding Ctrl-C back while it is half changed."""

import os

# `signal` wraps these in conversions to enums, which cost as much as a prediction's search.
from _signal import SIGINT, default_int_handler, getsignal, signal  # type: ignore[import-not-found]
from threading import Lock, get_ident


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Uninterrupted:
    """Defers KeyboardInterrupt to the end of the block. A second Ctrl-C is raised at once, and a
    program's own signal handler is left alone."""

    def __init__(self) -> None:
        self._thread: int | None = None
        self._depth = 0
        self._interrupted = False

    def __enter__(self) -> None:
        if getsignal(SIGINT) is default_int_handler:
            try:
                signal(SIGINT, self._note)
            except ValueError:  # Not the main thread, so never interrupted.
                return
            self._thread, self._depth = get_ident(), 1
        elif self._thread == get_ident():
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        if self._thread == get_ident():
            self._depth -= 1
            if not self._depth:
                self._end()
                if self._interrupted:
                    self._interrupted = False
                    raise KeyboardInterrupt

    def _note(self, *_: object) -> None:
        self._interrupted = not self._interrupted
        if not self._interrupted:
            self._end()
            raise KeyboardInterrupt

    def _end(self) -> None:
        self._thread = None
        signal(SIGINT, default_int_handler)


uninterrupted = _Uninterrupted()


class _Reading:
    def __init__(self, queue: Lock, access: Lock) -> None:
        self._queue, self._access = queue, access
        self._counting = Lock()
        self._readers = 0

    def __enter__(self) -> None:
        uninterrupted.__enter__()
        with self._queue, self._counting:
            if not self._readers:
                self._access.acquire()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._readers -= 1
            if not self._readers:
                self._access.release()
        uninterrupted.__exit__()


class _Writing:
    """Writers hold Ctrl-C back themselves, over the whole of a change."""

    def __init__(self, queue: Lock, access: Lock) -> None:
        self._queue, self._access = queue, access

    def __enter__(self) -> None:
        with self._queue:
            self._access.acquire()

    def __exit__(self, *_: object) -> None:
        self._access.release()

    def pause(self) -> None:
        """Let waiting readers through. What they read must be whole at this point."""
        self._access.release()
        self.__enter__()


class ReadWriteLock:
    """A fair lock for many readers or one writer: neither side can starve the other."""

    def __init__(self) -> None:
        queue, access = Lock(), Lock()
        self.reading = _Reading(queue, access)
        self.writing = _Writing(queue, access)
        self.has_waiters = queue.locked
        """For the writer: whether anyone is waiting."""
