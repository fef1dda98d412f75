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

    def affords(self, searches: float) -> bool:
        """Ask before a job's first step, or cheap steps would leave nothing for the last."""
        return self._spent + searches <= _RATE * self.age + _BURST

    def take(self, searches: float) -> None:
        self.spent[self.purpose] = self._spent + searches

    @property
    def _spent(self) -> float:
        return float(max(self.spent[self.purpose], _RATE * self.age - self.entries))
