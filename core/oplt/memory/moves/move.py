"""What the search for moves finds."""

from typing import NamedTuple

from oplt.compiled.arrays import Array


class Move(NamedTuple):
    """Entries that are to have one label in the place of another."""

    numbers: Array
    old: int
    new: int
