"""A token bucket, by which the work of finding moves stays in proportion to the stream.

Its time is the model's age, and its tokens are searches of the index, so every replica skips the
same work. Only a stream that keeps repeating itself has been seen to empty it.
"""

from typing import NamedTuple

from oplt.compiled.arrays import Array

# Each purpose has a bucket of its own, so that none starves another.
PURPOSES = COPIES, VOTES, UNDOING = range(3)
# An example earns so many searches. A bucket holds `_BURST` more than the store has entries, so any
# one vote fits in a full one.
_RATE, _BURST = 4, 2**16


class Budget(NamedTuple):
    spent: Array
    """By purpose: the tokens that were spent, or that overflowed."""
    purpose: int
    age: int
    entries: int

    def take(self, searches: float) -> bool:
        """Pay for this work, unless too little is left."""
        earned = _RATE * self.age
        total = max(self.spent[self.purpose], earned - self.entries) + searches
        if fits := bool(total <= earned + _BURST):
            self.spent[self.purpose] = total
        return fits
