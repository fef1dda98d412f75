"""Notices when a stream of hits and misses gets worse."""

import math
from typing import NamedTuple

# The bound on false alarms. The usual 0.002 suits a benchmark; this runs for months.
_DELTA = 1e-4
# The detector looks back over this many values at least, and twice as many at most.
_MEMORY = 4096
# Values from one test to the next, and the fewest on either side of a cut.
_EVERY, _FEWEST = 32, 5


class Fall(NamedTuple):
    """The share of hits before and after the change."""

    before: float
    after: float


class Drift:
    """ADWIN's test (Bifet and Gavaldà, 2007) on a window of bits, which is all of its state.

    River's detector cannot be stored, and its package takes a second and 50 MB to import.

    >>> drift = Drift()
    >>> falls = [drift.update(hit) for hit in [True] * 500 + [False] * 100]
    >>> [place for place, fall in enumerate(falls) if fall]
    [543]
    """

    def __init__(self, values: bytes = b"") -> None:
        self.values = bytearray(values)

    def update(self, hit: bool) -> Fall | None:
        """A rise is a change too, but it is what learning is for, and raises no alarm."""
        if len(self.values) == 2 * _MEMORY:
            del self.values[:_MEMORY]
        self.values.append(hit)
        if len(self.values) % _EVERY or not (change := self._clearest_change()):
            return None
        self.values.clear()
        return change if change.after < change.before else None

    def _clearest_change(self) -> Fall | None:
        """The cut whose two sides differ most beyond chance. Cuts thin out towards the past."""
        size, hits = len(self.values), self.values.count(1)
        variance = hits / size * (1 - hits / size)
        confidence = math.log(2 * math.log(size) / _DELTA)
        clearest, change, newer = 1.0, None, _FEWEST
        while (older := size - newer) >= _FEWEST:
            recent = self.values.count(1, older)
            before, after = (hits - recent) / older, recent / newer
            spread = confidence * (1 / (older - _FEWEST + 1) + 1 / (newer - _FEWEST + 1))
            excess = abs(before - after) / (math.sqrt(2 * spread * variance) + 2 / 3 * spread)
            if excess > clearest:
                clearest, change = excess, Fall(before, after)
            newer += 1 + newer // 5
        return change
