"""Gives predictions priority over learning, with which they share the GIL and often a core."""

import os
import threading
import time

# Examples learned at a time. Few keep a prediction's wait short; many amortise the set-up.
_BUSY_BATCH, _IDLE_BATCH = 32, 1024
_BUSY_SECONDS = 1.0


class PredictionPriority:
    """A short prediction runs inside a `with` block, and learners yield to it between batches."""

    def __init__(self) -> None:
        self.batch_size = _IDLE_BATCH
        self._predicting = threading.Lock()
        self._busy_until = 0.0

    def __enter__(self) -> None:
        self.batch_size, self._busy_until = _BUSY_BATCH, time.monotonic() + _BUSY_SECONDS
        self._predicting.acquire()

    def __exit__(self, *_: object) -> None:
        self._predicting.release()

    def yield_to_predictions(self) -> None:
        if time.monotonic() > self._busy_until:
            self.batch_size = _IDLE_BATCH
            return
        # A thread that wakes on the learner's core would else wait for the scheduler's next tick.
        os.sched_yield()
        with self._predicting:
            pass


# One for the process, as there is one GIL.
PRIORITY = PredictionPriority()
