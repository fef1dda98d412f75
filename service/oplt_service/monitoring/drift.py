"""Notices when a stream of hits and misses gets worse."""

from typing import Any, NamedTuple

from river.drift import ADWIN

# ADWIN's bound on false alarms. River's 0.002 suits a benchmark; this runs for months.
_DELTA = 1e-4
# The detector looks back over this many values at least, and twice as many at most.
_MEMORY = 4096


class Fall(NamedTuple):
    """The share of hits in ADWIN's window, before and after it dropped the stale part."""

    before: float
    after: float


class Drift:
    """River's ADWIN, with a state that can be stored.

    ADWIN's own state can only be pickled. So `values` keeps all that the detector was given, from
    which an equal one can be made, and a new detector takes over before they grow too many.

    >>> drift = Drift()
    >>> falls = [drift.update(hit) for hit in [True] * 500 + [False] * 100]
    >>> [place for place, fall in enumerate(falls) if fall]
    [543]
    """

    def __init__(self, values: bytes = b"") -> None:
        self._replay(values)

    def update(self, hit: bool) -> Fall | None:
        """A rise is a change too, but it is what learning is for, and raises no alarm."""
        if len(self.values) == 2 * _MEMORY:
            self._replay(self.values[_MEMORY:])
        detector = self._detector
        before = detector.estimation
        detector.update(hit)
        self.values.append(hit)
        if not detector.drift_detected:
            return None
        after = detector.estimation
        self._replay(b"")
        return Fall(before, after) if after < before else None

    def _replay(self, values: bytes | bytearray) -> None:
        self.values = bytearray(values)
        self._detector: Any = ADWIN(delta=_DELTA)
        for value in values:
            self._detector.update(value)
