"""Has the learners give way to predictions, with which they share the GIL and often a core."""

import os
import threading
import time

# Examples learned at a time. Few keep a prediction's wait short; many amortise the set-up.
_BUSY_SLICE, _QUIET_SLICE = 32, 1024
_BUSY_SECONDS = 1.0


class Pace:
    """A short prediction runs inside `with pace:`. A learner calls `give_way` between slices."""

    def __init__(self) -> None:
        self.slice = _QUIET_SLICE
        self._right_of_way = threading.Lock()
        self._busy_until = 0.0

    def __enter__(self) -> None:
        self.slice, self._busy_until = _BUSY_SLICE, time.monotonic() + _BUSY_SECONDS
        self._right_of_way.acquire()

    def __exit__(self, *_: object) -> None:
        self._right_of_way.release()

    def give_way(self) -> None:
        if time.monotonic() > self._busy_until:
            self.slice = _QUIET_SLICE
            return
        # A thread that wakes on the learner's core would else wait for the scheduler's next tick.
        os.sched_yield()
        with self._right_of_way:
            pass
