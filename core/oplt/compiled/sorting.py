"""Sorting inside a kernel."""

from oplt.compiled.arrays import Array
from oplt.compiled.jit import step


@step
def sort_places(places: Array, keys: Array) -> None:
    """Sort indexes by their keys. Shell sort needs no memory, and is quick on a short list."""
    gap = len(places) // 8 + 1
    while gap:
        for end in range(gap, len(places)):
            moved, at = places[end], end
            while at >= gap and keys[places[at - gap]] > keys[moved]:
                places[at], at = places[at - gap], at - gap
            places[at] = moved
        gap = max(gap // 3, 1) if gap > 1 else 0
