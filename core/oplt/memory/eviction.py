"""Choosing the entries that a full store keeps, and copying them."""

import numpy as np

from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import kernel
from oplt.compiled.table import mix
from oplt.memory import entries, sparse_index
from oplt.memory.entries import BY_MACHINE, StoreArrays, labels_of

# The examples of a label that has fewer than this are the likelier to stay.
_RARE = 4
# The newest `1 / _NEWEST` of the entries always stay.
_NEWEST = 16
# People's entries are so many times as likely to stay as a machine's, which they have to check.
_OF_PEOPLE = 10


@kernel
def keys(store: StoreArrays, counts: Int64s, seed: int) -> Array:
    """By entry. Those with the highest keys go first.

    `key = hash(serial) * min(_RARE, examples of its rarest label)`, or `hash(serial)` for a
    rejection. An entry keeps its hash for life, which makes the store an even sample of the stream.
    A machine's entry has `_OF_PEOPLE` times that key.
    """
    total = store.used[0].entries
    result = np.zeros(total)
    for number in range(total - total // _NEWEST):
        entry, rarest = store.entries[number], _RARE
        for label in labels_of(store, number):
            rarest = min(rarest, counts[label])
        result[number] = mix(entry.serial + (seed << 32)) * (1 if entry.rejected else rarest)
        result[number] *= _OF_PEOPLE if entry.labeller == BY_MACHINE else 1
    return result


@kernel
def copy(old: StoreArrays, numbers: Int64s, new: StoreArrays) -> None:
    """Append and index these entries, for which `new` has room."""
    used = new.used[0]
    for number in numbers:
        entry = old.entries[number]
        size = entry.features + entry.labels + entry.rejected + entry.id
        new.entries[used.entries] = entry
        new.entries[used.entries].start = used.cells
        for at in range(size):
            new.values[used.cells + at] = old.values[entry.start + at]
        entries.append_cells(new, old.cells[entry.start : entry.start + size])
        sparse_index.add(new, entries.publish(new))
