"""Sparse vectors with labels and ids, and their index.

Entries are only appended. A removed one is marked, and its space comes back at the next copy.
The index holds, for each feature, the entries in which it weighs most.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numba
import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import f32, i64, inline, kernel, step, u64
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_WORDS, mix

# An entry's 32-bit words are its features' keys, the labels that apply, those rejected, and its id.
# The first labels were `given` with it, and the others with the example that it amends.
ENTRY = np.dtype(
    [(name, "<i8") for name in ("start", "serial")]
    + [(name, "<i4") for name in ("features", "labels", "rejected", "id", "given")]
    + [(name, "<i2") for name in ("partial", "removed")]
)
STATE = np.dtype(
    [(name, "<i8") for name in ("entries", "words", "index_depth", "proposals")]
    + [("index_least", "<f8")]
)
# A value is stored as a multiple of this.
UNIT = f32(2**-12)
# A posting is a weight above a part of its key's hash above an entry's number. 0 is a free place.
ENTRY_BITS, TAG_BITS = 20, 6
ENTRY_MASK, TAG_MASK = (1 << ENTRY_BITS) - 1, (1 << TAG_BITS) - 1
_CELL_BITS = 13
CELLS = 1 << _CELL_BITS
_Slicer = Callable[["Arrays", int], Array]
# A step may return a slice only if Numba itself pastes it into its caller.
_view: Callable[[_Slicer], _Slicer] = numba.njit(inline="always")


class Arrays(NamedTuple):
    state: Annotated[Array, STATE]
    entries: Annotated[Array, ENTRY]
    words: UInt32s
    values: Annotated[Array, np.int16]
    postings: UInt32s
    ids: UInt32s
    """A hash table from an id's hash to its entry's number, plus one."""


@_view
def labels_of(store: Arrays, number: int) -> Array:
    first = store.entries[number].start + store.entries[number].features
    return store.words[first : first + store.entries[number].labels]


@_view
def rejected_of(store: Arrays, number: int) -> Array:
    entry = store.entries[number]
    first = entry.start + entry.features + entry.labels
    return store.words[first : first + entry.rejected]


@_view
def id_of(store: Arrays, number: int) -> Array:
    entry = store.entries[number]
    first = entry.start + entry.features + entry.labels + entry.rejected
    return store.words[first : first + entry.id]


@inline
def bucket_of(store: Arrays, key: int, depth: int) -> int:
    """The first word of one of a key's buckets."""
    buckets = len(store.postings) // BUCKET_WORDS
    return (mix(i64(key) | depth << 32) * buckets >> 32) * BUCKET_WORDS


@inline
def cell_of(key: int) -> np.uint64:
    return (u64(key) * u64(0x9E3779B1) & u64(0xFFFFFFFF)) >> u64(32 - _CELL_BITS)  # type: ignore[no-any-return]


@inline
def tag_of(key: int) -> int:
    return i64(cell_of(key)) & TAG_MASK  # type: ignore[no-any-return]


@step
def _id_slot(store: Arrays, id: Array) -> tuple[int, int]:
    """Where the id is in its table, or else belongs; and its key there."""
    key = 0
    for word in id:
        key = mix(key << 32 | word)
    while True:
        slot = table.slot_for(store.ids, 0, len(store.ids) // BUCKET_WORDS, key | 1)
        number = i64(store.ids[slot + table.SLOTS]) - 1
        same = number == NONE or len(id_of(store, number)) == len(id)
        for at in range(len(id) if same and number != NONE else 0):
            same &= id_of(store, number)[at] == id[at]
        if same:
            return slot, key | 1
        key = (key + 2) & 0xFFFFFFFF


@inline
def with_id(store: Arrays, id: Array) -> int:
    """The entry that has this id, or NONE."""
    number = i64(store.ids[_id_slot(store, id)[0] + table.SLOTS]) - 1 if len(id) else NONE
    return NONE if number == NONE or store.entries[number].removed else number


@inline
def has_room(store: Arrays, words: int) -> bool:
    state = store.state[0]
    return state.entries < len(store.entries) and state.words + words <= len(store.words)  # type: ignore[no-any-return]


@inline
def append_word(store: Arrays, word: int) -> None:
    store.words[store.state[0].words] = word
    store.state[0].words += 1


@step
def begin(store: Arrays, keys: Array, values: Array, serial: int) -> None:
    """Write the features of the next entry. Its labels and its id follow, and then `finish`."""
    state = store.state[0]
    entry = store.entries[state.entries]
    entry.start, entry.serial, entry.features = state.words, serial, len(keys)
    for at in range(len(keys)):
        store.values[state.words] = max(-32767, min(32767, np.rint(values[at] / UNIT)))
        append_word(store, keys[at])


@inline
def least_indexed(store: Arrays, values: Array, unit: float) -> float:
    """The least weight that the index takes. A dense vector has only light features."""
    heaviest = 1e-9
    for value in values:
        heaviest = max(heaviest, abs(value * unit))
    return min(store.state[0].index_least, 0.7 * heaviest)


@inline
def signed_key(key: int, value: float) -> int:
    """To the index, a negative value is another feature."""
    return i64(key) ^ 0x5BD1E995 * (value < 0)  # type: ignore[no-any-return]


@step
def finish(store: Arrays) -> None:
    """Index the next entry. It replaces any other of the same id."""
    state = store.state[0]
    number, entry = state.entries, store.entries[state.entries]
    state.entries += 1
    if entry.id:
        slot, id_key = _id_slot(store, id_of(store, number))
        if store.ids[slot]:
            store.entries[store.ids[slot + table.SLOTS] - 1].removed = 1
        store.ids[slot], store.ids[slot + table.SLOTS] = id_key, number + 1
    # The last feature is the bias, which all entries share.
    stop = entry.start + entry.features - 1
    least = least_indexed(store, store.values[entry.start : stop], UNIT)
    for at in range(entry.start, stop):
        key, value = signed_key(store.words[at], store.values[at]), abs(store.values[at] * UNIT)
        if value >= least:
            weight = max(1, min(63, int(value * 64)))
            _post(store, key, (weight << TAG_BITS | tag_of(key)) << ENTRY_BITS | number)


@inline
def _post(store: Arrays, key: int, posting: int) -> None:
    """Take the first free place in the key's buckets, or else the lightest of one of them."""
    index, deepest = store.postings, store.state[0].index_depth
    word = 0
    for depth in range(deepest + 1):
        word = bucket_of(store, key, depth if depth < deepest else (posting & ENTRY_MASK) % deepest)
        if index[word + BUCKET_WORDS - 1] == 0:
            break
    least = word
    for place in range(word + 1, word + BUCKET_WORDS):
        least = place if index[place] < index[least] else least
    if posting >> ENTRY_BITS >= index[least] >> ENTRY_BITS:
        index[least] = posting


@kernel
def copy(old: Arrays, numbers: Int64s, new: Arrays) -> None:
    """Append these entries, for which `new` has room."""
    state = new.state[0]
    for number in numbers:
        entry = old.entries[number]
        new.entries[state.entries] = entry
        new.entries[state.entries].start = state.words
        size = entry.features + entry.labels + entry.rejected + entry.id
        for at in range(entry.start, entry.start + size):
            new.values[state.words] = old.values[at]
            append_word(new, old.words[at])
        finish(new)
