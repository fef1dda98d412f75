"""Holding Ctrl-C back while a model is half changed, or a lock half taken.

Python raises KeyboardInterrupt between any two steps of the main thread. Inside `deferred` it is
raised at the end instead; a second Ctrl-C gets through at once. A program's own handler is left be.
"""

# `signal` wraps these in conversions to enums, which cost as much as a prediction's search.
from _signal import SIGINT, default_int_handler, getsignal, signal  # type: ignore[import-not-found]
from threading import get_ident


class _Deferred:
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


deferred = _Deferred()
