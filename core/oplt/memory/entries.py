"""Sparse vectors with labels and ids, and an index that finds those most like a query.

Entries are only appended. A removed one is marked, and its space comes back at the next copy.
The index holds, for each feature, the entries in which it weighs most. It only proposes: each
proposal's similarity is then worked out from the entry itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from oplt.compiled import heap, simd, table
from oplt.compiled.arena import zeros
from oplt.compiled.jit import Array, f32, i64, inline, kernel, step, u64
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.table import BUCKET_BYTES, BUCKET_WORDS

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
ENTRY_BITS, _TAG_BITS = 20, 6
_ENTRY, _TAG = (1 << ENTRY_BITS) - 1, (1 << _TAG_BITS) - 1
_CELL_BITS = 13
_CELLS = 1 << _CELL_BITS
_Slicer = Callable[["Arrays", int], Array]
# A part of a kernel may return a slice only if Numba itself pastes it into its caller.
_view: Callable[[_Slicer], _Slicer] = numba.njit(inline="always")


class Arrays(NamedTuple):
    state: Array
    entries: Array
    words: Array
    values: Array
    postings: Array
    ids: Array
    """A hash table from an id's hash to its entry's number, plus one."""


class Neighbours(NamedTuple):
    """For each query a row, most similar first, padded with NONE."""

    entries: Array
    cosines: Array


class Scratch(NamedTuple):
    """Two tables, which are empty between queries: of entries' sums, and of the query itself."""

    met: Array
    sums: Array
    cells: Array
    keys: Array
    values: Array
    best: Array


def new_buckets(size: int) -> Array:
    """Zeros, each bucket on a cache line."""
    words = zeros((size + 1) * BUCKET_WORDS, np.uint32)
    return words[-words.ctypes.data % BUCKET_BYTES // 4 :][: size * BUCKET_WORDS]


@kernel
def new_scratch(store: Arrays) -> Scratch:
    return Scratch(
        np.zeros(_CELLS, np.uint32),
        np.empty(_CELLS, f32),
        np.empty(_CELLS, np.uint32),
        np.zeros(_CELLS, np.uint32),
        np.zeros(_CELLS, f32),
        np.empty(store.state[0].proposals, np.int64),
    )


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
def holds(labels: Array, label: int) -> bool:
    found = False
    for other in labels:
        found |= other == label
    return found


@inline
def mix(number: int) -> int:
    """32 well-mixed bits."""
    mixed = (u64(number) + u64(1)) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
    return i64(mixed >> u64(32))  # type: ignore[no-any-return]


@inline
def _bucket(store: Arrays, key: int, depth: int) -> int:
    """The first word of one of a key's buckets."""
    buckets = len(store.postings) // BUCKET_WORDS
    return (mix(i64(key) | depth << 32) * buckets >> 32) * BUCKET_WORDS


@inline
def _cell(key: int) -> np.uint64:
    return (u64(key) * u64(0x9E3779B1) & u64(0xFFFFFFFF)) >> u64(32 - _CELL_BITS)  # type: ignore[no-any-return]


@inline
def _tag(key: int) -> int:
    return i64(_cell(key)) & _TAG  # type: ignore[no-any-return]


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
def _least(store: Arrays, values: Array, unit: float) -> float:
    """The least weight that the index takes. A dense vector has only light features."""
    heaviest = 1e-9
    for value in values:
        heaviest = max(heaviest, abs(value * unit))
    return min(store.state[0].index_least, 0.7 * heaviest)


@inline
def _signed(key: int, value: float) -> int:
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
    least = _least(store, store.values[entry.start : stop], UNIT)
    for at in range(entry.start, stop):
        key, value = _signed(store.words[at], store.values[at]), abs(store.values[at] * UNIT)
        if value >= least:
            weight = max(1, min(63, int(value * 64)))
            _post(store, key, (weight << _TAG_BITS | _tag(key)) << ENTRY_BITS | number)


@inline
def _post(store: Arrays, key: int, posting: int) -> None:
    """Take the first free place in the key's buckets, or else the lightest of one of them."""
    index, deepest = store.postings, store.state[0].index_depth
    word = 0
    for depth in range(deepest + 1):
        word = _bucket(store, key, depth if depth < deepest else (posting & _ENTRY) % deepest)
        if index[word + BUCKET_WORDS - 1] == 0:
            break
    least = word
    for place in range(word + 1, word + BUCKET_WORDS):
        least = place if index[place] < index[least] else least
    if posting >> ENTRY_BITS >= index[least] >> ENTRY_BITS:
        index[least] = posting


@inline
def _propose(store: Arrays, keys: Array, values: Array, least: float, scratch: Scratch) -> int:
    """Put the entries with the largest indexed products in `scratch.best`; return their number."""
    index, met, sums, touched = store.postings, scratch.met, scratch.sums, 0
    for at in range(len(keys)):
        if abs(values[at]) >= least:
            simd.prefetch(index, 4 * _bucket(store, _signed(keys[at], values[at]), 0))
    for at in range(len(keys)):
        key, value = _signed(keys[at], values[at]), abs(values[at])
        tag = _tag(key)
        for depth in range(store.state[0].index_depth if value >= least else 0):
            word = _bucket(store, key, depth)
            is_full = index[word + BUCKET_WORDS - 1] != 0
            if is_full:
                simd.prefetch(index, 4 * _bucket(store, key, depth + 1))
            for posting in index[word : word + BUCKET_WORDS]:
                if posting >> ENTRY_BITS & _TAG != tag or not posting or touched == _CELLS // 2:
                    continue
                marked = (posting & _ENTRY) + 1
                cell = _cell(marked)
                while met[cell] and met[cell] != marked:
                    cell = (cell + u64(1)) & u64(_CELLS - 1)
                if not met[cell]:
                    met[cell], sums[cell], scratch.cells[touched] = marked, 0, cell
                    touched += 1
                sums[cell] += value * f32(posting >> ENTRY_BITS + _TAG_BITS)
            if not is_full:
                break
    kept = 0
    for cell in scratch.cells[:touched]:
        entry = heap.entry(sums[cell], met[cell] - 1)
        met[cell], is_full = 0, kept == len(scratch.best)
        if (is_full and entry <= scratch.best[0]) or store.entries[heap.place_of(entry)].removed:
            continue
        if not is_full:
            kept = heap.push(scratch.best, kept, entry)
        else:
            heap.replace_least(scratch.best, kept, entry)
    return kept


@step
def find(
    store: Arrays, keys: Array, values: Array, scratch: Scratch, found: Neighbours, row: int
) -> None:
    """Fill a row of `found`. Of equally similar entries, the newest comes first."""
    keys, square = keys[:-1], 1e-12
    kept = _propose(store, keys, values, _least(store, values[:-1], 1.0), scratch)
    for proposal in scratch.best[:kept]:
        start = store.entries[heap.place_of(proposal)].start
        simd.prefetch(store.words, 4 * start)
        simd.prefetch(store.values, 2 * start)
    for at in range(len(keys)):
        cell, square = _cell(keys[at]), square + values[at] * values[at]
        # The few features that share a cell with a heavier one are left out.
        if abs(values[at]) > abs(scratch.values[cell]):
            scratch.keys[cell], scratch.values[cell] = keys[at], values[at]
    numbers, cosines = found.entries[row], found.cosines[row]
    numbers[:], cosines[:] = NONE, 0
    for proposal in scratch.best[:kept]:
        number = heap.place_of(proposal)
        entry, product, whole = store.entries[number], f32(0), f32(1e-6)
        for at in range(entry.start, entry.start + entry.features - 1):
            key, value = store.words[u64(at)], f32(store.values[u64(at)])
            matched = value * f32(scratch.keys[_cell(key)] == key)
            product += matched * scratch.values[_cell(key)]
            whole += value * value
        cosine, place = f32(product / np.sqrt(square * whole)), len(numbers)
        while place and (cosine, number) > (cosines[place - 1], numbers[place - 1]):
            place -= 1
        if place < len(numbers) and cosine > 0:
            for at in range(len(numbers) - 1, place, -1):
                numbers[at], cosines[at] = numbers[at - 1], cosines[at - 1]
            numbers[place], cosines[place] = number, cosine
    for key in keys:
        scratch.keys[_cell(key)], scratch.values[_cell(key)] = 0, 0


@kernel
def find_all(store: Arrays, inputs: Vectors, wanted: Array, found: Neighbours) -> None:
    """Fill the row of `found` of each input that is `wanted`."""
    scratch = new_scratch(store)
    for row in range(len(wanted)):
        start, stop = inputs.bounds[row], inputs.bounds[row + 1]
        if wanted[row]:
            find(store, inputs.keys[start:stop], inputs.values[start:stop], scratch, found, row)


@kernel
def copy(old: Arrays, numbers: Array, new: Arrays) -> None:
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
