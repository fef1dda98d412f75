"""An inverted index of the store, by which an input finds the entries that share its features.

A feature's posting list holds the entries in which it weighs most. The index only proposes: each
proposal's cosine is then worked out from the entry itself.
"""

import threading
from typing import NamedTuple

import numpy as np

from oplt.compiled import heap, simd
from oplt.compiled.arrays import Array, Bools, UInt32s
from oplt.compiled.jit import allocating, f32, i64, inline, kernel, step, u64
from oplt.compiled.lanes import lowest_bit
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.table import BUCKET_CELLS, mix
from oplt.memory.entries import ENTRY, UNIT, Neighbours, StoreArrays, in_units

# A posting list has up to `_DEPTH` buckets of 16 postings, and takes no weight under
# `_LEAST_WEIGHT`. `_PROPOSALS` entries are compared in full, and the nearest `NEIGHBOURS` kept.
# More of each finds truer neighbours, more slowly.
_DEPTH, _LEAST_WEIGHT, _PROPOSALS, NEIGHBOURS = 4, 0.08, 32, 16

# Posting bits: `weight:6, tag:6, entry:20`. The tag is a hash of the feature. 0 is a free place.
ENTRY_BITS, _TAG_BITS = 20, 6
_ENTRY_MASK, _TAG_MASK = (1 << ENTRY_BITS) - 1, (1 << _TAG_BITS) - 1
_ALL_BITS, _ENTRY_BYTES = 0xFFFFFFFF, ENTRY.itemsize

_SLOT_BITS = 13
_SLOTS = 1 << _SLOT_BITS
# A search meets at most so many entries, and sorts their sums into so many bins.
_MOST_MET, _BINS = 4096, 256


class SearchScratch(NamedTuple):
    input: Array
    """A hash table of the input's features, with the bits `hash:16, value:16`."""
    sums: Array
    """By entry: the dot product, as far as the postings give it. Both are zero between searches."""
    met: Array
    """The entries that have a sum."""
    features: Array
    """Those whose posting lists go on."""
    bins: Array
    best: Array
    """A heap of the proposals."""


_threads = threading.local()


def workspace(store: StoreArrays) -> Array:
    """This thread's zeros for `SearchScratch`. Clearing them would cost more than a search."""
    room: Array | None = getattr(_threads, "room", None)
    if room is None or len(room) < _SLOTS + len(store.entries):
        room = _threads.room = np.zeros(_SLOTS + len(store.entries), np.uint32)
    return room


@allocating
def new_scratch(room: Array) -> SearchScratch:
    return SearchScratch(
        room[:_SLOTS],
        room[_SLOTS:].view(f32),
        np.empty(_MOST_MET + BUCKET_CELLS, np.uint32),
        np.empty(_MOST_MET, np.uint32),
        np.empty(_BINS, np.uint16),
        np.empty(_PROPOSALS, np.int64),
    )


@allocating
def new_neighbours(store: StoreArrays, inputs: int) -> Neighbours:
    shape = inputs, NEIGHBOURS
    return Neighbours(store, np.empty(shape, np.int64), np.empty(shape, np.float32))


@inline
def _bucket(postings: Array, key: int, depth: int) -> int:
    """The first place of a bucket of a feature's posting list. Lists share buckets."""
    buckets = len(postings) // BUCKET_CELLS
    return (mix(i64(key) | depth << 32) * buckets >> 32) * BUCKET_CELLS


@inline
def _hash(key: int) -> np.uint32:
    return np.uint32(u64(key) * u64(0x9E3779B1))


@inline
def _slot(key: int) -> np.uint64:
    return u64(_hash(key)) >> u64(32 - _SLOT_BITS)  # type: ignore[no-any-return]


@inline
def _tag(key: int) -> int:
    return i64(_slot(key)) & _TAG_MASK  # type: ignore[no-any-return]


@inline
def _signed(key: int, value: float) -> int:
    """To the index, a negative value is another feature."""
    return i64(key) ^ 0x5BD1E995 * (value < 0)  # type: ignore[no-any-return]


@inline
def _least_weight(values: Array, unit: float) -> float:
    """The least weight that is indexed or looked up. A dense vector has only light features."""
    heaviest = 1e-9
    for value in values:
        heaviest = max(heaviest, abs(value * unit))
    return min(_LEAST_WEIGHT, 0.7 * heaviest)


@step
def add(store: StoreArrays, number: int) -> None:
    """Index an entry. Its last feature is the bias, which all entries share."""
    entry, postings = store.entries[number], store.postings
    stop = entry.start + entry.features - 1
    least = _least_weight(store.values[entry.start : stop], UNIT)
    for is_ahead in (True, False):
        for at in range(entry.start, stop):
            key, value = _signed(store.cells[at], store.values[at]), abs(store.values[at] * UNIT)
            if value >= least and is_ahead:
                simd.prefetch(postings, 4 * _bucket(postings, key, 0))
                simd.prefetch(postings, 4 * _bucket(postings, key, 1))
            elif value >= least:
                weight = max(1, min(63, int(value * 64)))
                _post(postings, key, (weight << _TAG_BITS | _tag(key)) << ENTRY_BITS | number)


@inline
def _post(postings: Array, key: int, posting: int) -> None:
    """Take the first free place in the list, or else the lightest in one of its buckets."""
    first = 0
    for depth in range(_DEPTH + 1):
        first = _bucket(
            postings, key, depth if depth < _DEPTH else (posting & _ENTRY_MASK) % _DEPTH
        )
        if postings[u64(first + BUCKET_CELLS - 1)] == 0:
            break
    least = postings[u64(first)]
    for place in range(BUCKET_CELLS):
        least = min(least, postings[u64(first + place)])
    if posting >> ENTRY_BITS >= least >> ENTRY_BITS:
        place = lowest_bit(simd.matches_of_16(postings, 4 * first, _ALL_BITS, least))
        postings[u64(first + place)] = posting


@inline
def _sum_postings(postings: Array, keys: Array, values: Array, scratch: SearchScratch) -> int:
    """Fill `sums` and `met`, and return how many entries were met.

    All lists are read one bucket deep before any goes deeper, so that their cache misses overlap.
    """
    least, sums, lists, met = _least_weight(values, 1.0), scratch.sums, 0, 0
    for at in range(len(keys)):
        if abs(values[at]) >= least and lists < len(scratch.features):
            simd.prefetch(postings, 4 * _bucket(postings, _signed(keys[at], values[at]), 0))
            scratch.features[lists], lists = at, lists + 1
    for depth in range(_DEPTH):
        features, lists = scratch.features[:lists], 0
        for at in features:
            key, value = _signed(keys[at], values[at]), abs(values[at])
            first = _bucket(postings, key, depth)
            free = simd.matches_of_16(postings, 4 * first, _ALL_BITS, 0)
            simd.prefetch(postings, 4 * (first if free else _bucket(postings, key, depth + 1)))
            scratch.features[u64(lists)], lists = at, lists + (free == 0)
            tag, mask = _tag(key) << ENTRY_BITS, _TAG_MASK << ENTRY_BITS
            own = simd.matches_of_16(postings, 4 * first, mask, tag) & ~free
            own *= met < _MOST_MET
            while own:
                posting, own = postings[u64(first + lowest_bit(own))], own & own - 1
                number = u64(posting & _ENTRY_MASK)
                scratch.met[u64(met)], met = number, met + (sums[number] == 0)
                sums[number] += value * f32(posting >> ENTRY_BITS + _TAG_BITS)
    return met


@inline
def _bin(total: np.float32) -> np.uint64:
    return u64(min(total * f32(4), f32(_BINS - 1)))  # type: ignore[no-any-return]


@inline
def _propose(store: StoreArrays, keys: Array, values: Array, scratch: SearchScratch) -> int:
    """Put the entries with the largest indexed products in `scratch.best`; return their number."""
    met, sums = scratch.met[: _sum_postings(store.postings, keys, values, scratch)], scratch.sums
    scratch.bins[:] = 0
    for number in met:
        scratch.bins[_bin(sums[number])] += 1
    floor, above, kept = _BINS, 0, 0
    while floor and above < _PROPOSALS:
        floor, above = floor - 1, above + scratch.bins[floor - 1]
    # Those below the floor are needed only if some above it have been removed.
    for is_above in (True, False):
        chosen = 0
        for number in met if kept < _PROPOSALS else met[:0]:
            scratch.features[u64(min(chosen, _MOST_MET - 1))] = number
            chosen += (i64(_bin(sums[number])) >= floor) == is_above
        numbers = scratch.features[:chosen]
        for number in numbers:
            simd.prefetch(store.entries, number * _ENTRY_BYTES)
        for number in numbers:
            if store.entries[number].removed:
                continue
            entry = heap.entry(sums[number], number)
            if kept < _PROPOSALS:
                kept = heap.push(scratch.best, kept, entry)
            elif entry > scratch.best[0]:
                heap.replace_least(scratch.best, kept, entry)
    for number in met:
        sums[number] = 0
    return kept


@inline
def _cosine(store: StoreArrays, number: int, input: Array, square: int) -> np.float32:
    """The sums are of integers, which the compiler is free to vectorise."""
    entry, product, whole = store.entries[number], 0, 0
    for at in range(entry.start, entry.start + entry.features - 1):
        key, value = store.cells[u64(at)], i64(store.values[u64(at)])
        cell = input[_slot(key)]
        product += value * np.int16(cell) * (cell >> 16 == _hash(key) & 0xFFFF)
        whole += value * value
    return f32(product / np.sqrt(np.float64(square) * whole + 1e-6))  # type: ignore[no-any-return]


@step
def find(keys: Array, values: Array, scratch: SearchScratch, found: Neighbours, row: int) -> None:
    """Fill a row of `found`. Of equally similar entries, the newest comes first."""
    store, keys, values, square = found.store, keys[:-1], values[:-1], 0
    kept = _propose(store, keys, values, scratch)
    for proposal in scratch.best[:kept]:
        entry = store.entries[heap.place_of(proposal)]
        for at in range(entry.start, entry.start + min(entry.features, 128), BUCKET_CELLS):
            simd.prefetch(store.cells, 4 * at)
            simd.prefetch(store.values, 2 * at)
    for at in range(len(keys)):
        slot, value = _slot(keys[at]), in_units(values[at])
        square += value * value
        # The few features that share a slot with a heavier one are left out.
        if abs(value) > abs(np.int16(scratch.input[slot])):
            scratch.input[slot] = i64(_hash(keys[at])) << 16 | value & 0xFFFF
    numbers, cosines = found.entries[row], found.cosines[row]
    numbers[:], cosines[:] = NONE, 0
    for proposal in scratch.best[:kept]:
        number, place = heap.place_of(proposal), len(numbers)
        cosine = _cosine(store, number, scratch.input, square)
        while cosine > 0 and place and (cosine, number) > (cosines[place - 1], numbers[place - 1]):
            place -= 1
            if place + 1 < len(numbers):
                numbers[place + 1], cosines[place + 1] = numbers[place], cosines[place]
        if place < len(numbers):
            numbers[place], cosines[place] = number, cosine
    for key in keys:
        scratch.input[_slot(key)] = 0


@kernel
def find_all(
    store: StoreArrays, room: UInt32s, inputs: Vectors, familiar: Bools
) -> tuple[Array, Array]:
    """The entries and cosines of `Neighbours`. An input that is not `familiar` has none."""
    scratch, found = new_scratch(room), new_neighbours(store, len(familiar))
    for row in range(len(familiar)):
        start, stop = inputs.bounds[row], inputs.bounds[row + 1]
        stop = stop if familiar[row] else start
        find(inputs.keys[start:stop], inputs.values[start:stop], scratch, found, row)
    return found.entries, found.cosines
