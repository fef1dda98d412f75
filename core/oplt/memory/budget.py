"""A token bucket, by which the work of finding moves stays in proportion to the stream.

Its time is the model's age, and its tokens are searches of the index, so every replica skips the
same work. Only a stream that keeps repeating itself has been seen to empty it.
"""

import math
from typing import NamedTuple

from oplt.compiled.arrays import Array

# Each purpose has a bucket of its own, so that none starves another.
PURPOSES = COPIES, VOTES, UNDOING = range(3)
# An example earns so many searches. A bucket holds `_BURST` more than the store has entries, so any
# one vote fits in a full one.
_RATE, _BURST = 4, 2**16
# In searches, what it costs for each entry to read a field, to find a label, or to compare inputs.
READ, FIND, COMPARE = 2**-11, 2**-6, 2**-3
# A test reads every entry of a label, so the next one waits until its witnesses, for and against,
# have grown by this factor. Less follows a move sooner, and spends more on steady witnesses.
_GROWTH = 1.2


class Budget(NamedTuple):
    spent: Array
    """By purpose: the tokens that were spent, or that overflowed."""
    purpose: int
    age: int
    entries: int

    def affords(self, searches: float) -> bool:
        """Ask before a job's first step, or cheap steps would leave nothing for the last."""
        return self._spent + searches <= _RATE * self.age + _BURST

    def take(self, searches: float) -> None:
        self.spent[self.purpose] = self._spent + searches

    @property
    def _spent(self) -> float:
        return float(max(self.spent[self.purpose], _RATE * self.age - self.entries))


def has_grown(before: int, now: int) -> bool:
    """Whether a count has passed a power of `_GROWTH`.

    >>> has_grown(0, 1), has_grown(3, 4), has_grown(100, 101), has_grown(100, 120)
    (True, True, False, True)
    """
    return not before or int(math.log(before, _GROWTH)) < int(math.log(now, _GROWTH))
