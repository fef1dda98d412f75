"""The layout of the store: sparse vectors with their labels and ids, and a table of those ids.

Entries are only appended, in order of their serial numbers. A removed one is marked, and its space
comes back when the store is next copied.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numba
import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Float32Matrix, Int64Matrix, UInt32s
from oplt.compiled.jit import f32, i64, inline, kernel, step
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_CELLS, mix

# The hard negatives that an entry keeps for the classifiers. More cost time at each visit.
RIVALS = 12
# The labels' names that are noted of its text, if it may be held out.
MENTIONS = 6
# An entry's `labeller`. A person's is untested if it has replaced a machine's, so that the trees
# already knew its input, and no refit has since held it out.
BY_PERSON, BY_MACHINE, UNTESTED = range(3)

ENTRY = np.dtype(
    [
        # Its first cell. Its cells hold its features' keys, its labels, those rejected, and its id.
        ("start", "<i8"),
        # How many examples the model had learned before it.
        ("serial", "<i8"),
        # 0, or the serial number of the first example that came after it was removed.
        ("removed", "<i8"),
        # How many cells each part takes.
        ("features", "<i4"),
        ("labels", "<i4"),
        ("rejected", "<i4"),
        ("id", "<i4"),
        # The first `given` labels came with it, and the others with the example that it amends.
        ("given", "<i4"),
        ("partial", "<i2"),
        ("labeller", "<i2"),
        # As in `Answers`.
        ("completeness", "<f4"),
        ("weight", "<f4"),
        # 0, or if it may be held out, the number by which it was drawn. See `holdout`.
        ("draw", "<f4"),
        # See `moves`; each is a label's number plus one, or 0. The label that its neighbours agreed
        # on when it came, and if that was wrong, the label that it had instead.
        ("expected", "<i4"),
        ("instead", "<i4"),
        # A label that it had, and the one that newer examples have put in its place.
        ("moved_from", "<i4"),
        ("moved_to", "<i4"),
        # 1 while a refit holds it out.
        ("set_aside", "<i2"),
        # The first `rivals` of these are in use.
        ("rivals", "<i2"),
        ("rival_labels", "<i4", (RIVALS,)),
        ("rival_duals", "<i2", (RIVALS,)),
        # Each label's number plus one; and its coverage and its strength, as 16-bit floats.
        ("mentioned", "<i4", (MENTIONS,)),
        ("mention_bits", "<i2", (2, MENTIONS)),
    ]
)
USED = np.dtype([("entries", "<i8"), ("cells", "<i8")])

# A feature's value is stored as a multiple of this.
UNIT_BITS = 12
UNIT = f32(2**-UNIT_BITS)


class StoreArrays(NamedTuple):
    used: Annotated[Array, USED]
    entries: Annotated[Array, ENTRY]
    cells: UInt32s
    values: Annotated[Array, np.int16]
    """By cell: a feature's value, or a label's dual variable in the classifiers."""
    ids: UInt32s
    """A hash table from an id's hash to `entry + 1`."""
    postings: UInt32s
    """The sparse index."""


class Neighbours(NamedTuple):
    """For each input a row of entries of `store`, nearest first, padded with NONE."""

    store: StoreArrays
    entries: Int64Matrix
    cosines: Float32Matrix

    def without(self, numbers: Array) -> "Neighbours":
        is_out = np.isin(self.entries, numbers)
        parts = np.where(is_out, NONE, self.entries), np.where(is_out, f32(0), self.cosines)
        order = np.argsort(is_out, kind="stable")
        return Neighbours(self.store, *(np.take_along_axis(part, order, 1) for part in parts))


_Slicer = Callable[[StoreArrays, int], Array]
# A step may return a slice only if Numba itself pastes it into its caller.
_view: Callable[[_Slicer], _Slicer] = numba.njit(inline="always")


@_view
def labels_of(store: StoreArrays, number: int) -> Array:
    first = store.entries[number].start + store.entries[number].features
    return store.cells[first : first + store.entries[number].labels]


@_view
def rejected_of(store: StoreArrays, number: int) -> Array:
    entry = store.entries[number]
    first = entry.start + entry.features + entry.labels
    return store.cells[first : first + entry.rejected]


@_view
def id_of(store: StoreArrays, number: int) -> Array:
    entry = store.entries[number]
    first = entry.start + entry.features + entry.labels + entry.rejected
    return store.cells[first : first + entry.id]


@step
def with_serial(store: StoreArrays, serial: int, now: int) -> int:
    """The entry of this serial number, unless it was evicted, or removed before example `now`."""
    low, high = 0, store.used[0].entries
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if store.entries[middle].serial < serial else (low, middle)
    if low == store.used[0].entries or store.entries[low].serial != serial:
        return NONE
    return NONE if 0 < store.entries[low].removed <= now else low


@step
def _id_slot(store: StoreArrays, id: Array) -> tuple[int, int]:
    """Where the id is in its table, or else belongs; and its key there."""
    key = 0
    for cell in id:
        key = mix(key << 32 | cell)
    while True:
        slot = table.slot_for(store.ids, 0, len(store.ids) // BUCKET_CELLS, key | 1)
        number = i64(store.ids[slot + table.SLOTS]) - 1
        same = number == NONE or len(id_of(store, number)) == len(id)
        for at in range(len(id) if same and number != NONE else 0):
            same &= id_of(store, number)[at] == id[at]
        if same:
            return slot, key | 1
        key = (key + 2) & 0xFFFFFFFF


@inline
def with_id(store: StoreArrays, id: Array) -> int:
    """The last entry that had this id, or NONE."""
    return i64(store.ids[_id_slot(store, id)[0] + table.SLOTS]) - 1 if len(id) else NONE


@kernel
def find_id(store: StoreArrays, id: UInt32s) -> int:
    return with_id(store, id)


@inline
def in_units(value: float) -> int:
    return max(-32767, min(32767, i64(np.rint(value / UNIT))))


@inline
def has_room(store: StoreArrays, cells: int) -> bool:
    used = store.used[0]
    return used.entries < len(store.entries) and used.cells + cells <= len(store.cells)  # type: ignore[no-any-return]


@inline
def append_cells(store: StoreArrays, cells: Array) -> int:
    """Returns their number."""
    used = store.used[0]
    for at in range(len(cells)):
        store.cells[used.cells + at] = cells[at]
    used.cells += len(cells)
    return len(cells)


@step
def publish(store: StoreArrays) -> int:
    """Count the entry that has been written, enter its id, and return its number."""
    number = i64(store.used[0].entries)
    store.used[0].entries += 1
    if store.entries[number].id:
        slot, key = _id_slot(store, id_of(store, number))
        store.ids[slot], store.ids[slot + table.SLOTS] = key, number + 1
    return number  # type: ignore[no-any-return]
