"""Noticing that a kind of input has moved from one label to another, and finding its old entries.

Each entry notes the label that its neighbours *expected*. If it had another instead, it is a
*witness* of that pair of labels. A move shows as a change point in one of two sequences:

- The entries that expected the old label, among which the witnesses become more frequent. The
  entries since then vote, each for its own label, and their votes diffuse among the older ones.
- The entries that are nearly identical to a witness, whose label changes. All older ones follow.

All evidence is kept in the entries. A pair is judged anew as further witnesses come, so an entry
that was moved too soon is put back. A test that the budget cannot pay for is skipped, and waits for
more witnesses. Only people's entries are witnesses, and only theirs vote.
"""

from collections.abc import Iterator

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE
from oplt.memory import budget
from oplt.memory.budget import READ
from oplt.memory.moves.copies import follow_copies
from oplt.memory.moves.move import Move
from oplt.memory.moves.pairs import follow_pairs
from oplt.memory.moves.votes import put_back
from oplt.memory.remember import ALIKE, COPIES
from oplt.memory.store import ExampleStore

# Pairs are tested once in so many examples, or in a large store so many times as it doubles.
_PERIOD, _SCANS = 128, 64


def after_run(store: ExampleStore, age: int, cosines: Array) -> Iterator[Move]:
    """The moves that are due at this age. Each must be made before the next is asked for.

    `cosines` are those of the last example's neighbours.
    """
    if cosines[COPIES - 1] >= ALIKE:
        newest = store.entries[-1]
        if newest["instead"] and newest["serial"] == age - 1:
            yield from follow_copies(store, store.budget(budget.COPIES, age))
    if age % _PERIOD == 0 and (size := len(store.entries)):
        period = max(_PERIOD, 2 ** size.bit_length() // (2 * _SCANS))
        if age % period == 0:
            yield from follow_pairs(store, age, period)


def after_removal(store: ExampleStore, number: int, age: int) -> Iterator[Move]:
    """A witness that is corrected or withdrawn votes against the move that it helped to make."""
    held, left = store.entries, store.budget(budget.UNDOING, age)
    old, new = int(held[number]["expected"]) - 1, int(held[number]["instead"]) - 1
    if new == NONE or not left.affords(len(held)):
        return
    left.take(READ * len(held))
    yield from put_back(store, old, new, number, left)
