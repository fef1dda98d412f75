"""An inverted index of the store, by which an input finds the entries that share its features.

A feature's posting list holds the entries in which it weighs most. The index only proposes: each
proposal's cosine is then worked out from the entry itself.
"""

from typing import NamedTuple

import numpy as np

from oplt.compiled import heap, simd
from oplt.compiled.arrays import Array, Bools
from oplt.compiled.jit import allocating, f32, i64, inline, kernel, step, u64
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.table import BUCKET_WORDS, mix
from oplt.memory.entries import UNIT, Neighbours, StoreArrays

# A posting list has up to `_DEPTH` buckets of 16 postings, and takes no weight under
# `_LEAST_WEIGHT`. `_PROPOSALS` entries are compared in full, and the nearest `NEIGHBOURS` kept.
# More of each finds truer neighbours, more slowly.
_DEPTH, _LEAST_WEIGHT, _PROPOSALS, NEIGHBOURS = 4, 0.08, 32, 16

# Posting bits: `weight:6, tag:6, entry:20`. The tag is a hash of the feature. 0 is a free place.
ENTRY_BITS, _TAG_BITS = 20, 6
_ENTRY_MASK, _TAG_MASK = (1 << ENTRY_BITS) - 1, (1 << _TAG_BITS) - 1

_SLOT_BITS = 13
_SLOTS = 1 << _SLOT_BITS


class SearchScratch(NamedTuple):
    """Two hash tables, which are empty between searches."""

    met: Array
    """`entry + 1`, for each entry in a posting list of the input."""
    sums: Array
    """Beside `met`: the dot product, as far as the postings give it."""
    filled: Array
    """The slots of `met` that are in use."""
    keys: Array
    values: Array
    """With `keys`, the input itself."""
    best: Array
    """A heap of the proposals."""


@allocating
def new_scratch() -> SearchScratch:
    return SearchScratch(
        np.zeros(_SLOTS, np.uint32),
        np.empty(_SLOTS, f32),
        np.empty(_SLOTS, np.uint32),
        np.zeros(_SLOTS, np.uint32),
        np.zeros(_SLOTS, f32),
        np.empty(_PROPOSALS, np.int64),
    )


def new_neighbours(store: StoreArrays, inputs: int) -> Neighbours:
    shape = inputs, NEIGHBOURS
    return Neighbours(store, np.empty(shape, np.int64), np.empty(shape, np.float32))


@inline
def _bucket(postings: Array, key: int, depth: int) -> int:
    """The first place of a bucket of a feature's posting list. Lists share buckets."""
    buckets = len(postings) // BUCKET_WORDS
    return (mix(i64(key) | depth << 32) * buckets >> 32) * BUCKET_WORDS


@inline
def _slot(key: int) -> np.uint64:
    return (u64(key) * u64(0x9E3779B1) & u64(0xFFFFFFFF)) >> u64(32 - _SLOT_BITS)  # type: ignore[no-any-return]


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
    entry = store.entries[number]
    stop = entry.start + entry.features - 1
    least = _least_weight(store.values[entry.start : stop], UNIT)
    for at in range(entry.start, stop):
        key, value = _signed(store.cells[at], store.values[at]), abs(store.values[at] * UNIT)
        if value >= least:
            weight = max(1, min(63, int(value * 64)))
            _post(store.postings, key, (weight << _TAG_BITS | _tag(key)) << ENTRY_BITS | number)


@inline
def _post(postings: Array, key: int, posting: int) -> None:
    """Take the first free place in the list, or else the lightest in one of its buckets."""
    first = 0
    for depth in range(_DEPTH + 1):
        first = _bucket(
            postings, key, depth if depth < _DEPTH else (posting & _ENTRY_MASK) % _DEPTH
        )
        if postings[first + BUCKET_WORDS - 1] == 0:
            break
    least = first
    for place in range(first + 1, first + BUCKET_WORDS):
        least = place if postings[place] < postings[least] else least
    if posting >> ENTRY_BITS >= postings[least] >> ENTRY_BITS:
        postings[least] = posting


@inline
def _propose(store: StoreArrays, keys: Array, values: Array, scratch: SearchScratch) -> int:
    """Put the entries with the largest indexed products in `scratch.best`; return their number."""
    postings, met, sums, touched = store.postings, scratch.met, scratch.sums, 0
    least = _least_weight(values, 1.0)
    for at in range(len(keys)):
        if abs(values[at]) >= least:
            simd.prefetch(postings, 4 * _bucket(postings, _signed(keys[at], values[at]), 0))
    for at in range(len(keys)):
        key, value = _signed(keys[at], values[at]), abs(values[at])
        tag = _tag(key)
        for depth in range(_DEPTH if value >= least else 0):
            first = _bucket(postings, key, depth)
            is_full = postings[first + BUCKET_WORDS - 1] != 0
            if is_full:
                simd.prefetch(postings, 4 * _bucket(postings, key, depth + 1))
            for posting in postings[first : first + BUCKET_WORDS]:
                if (
                    posting >> ENTRY_BITS & _TAG_MASK != tag
                    or not posting
                    or touched == _SLOTS // 2
                ):
                    continue
                marked = (posting & _ENTRY_MASK) + 1
                slot = _slot(marked)
                while met[slot] and met[slot] != marked:
                    slot = (slot + u64(1)) & u64(_SLOTS - 1)
                if not met[slot]:
                    met[slot], sums[slot], scratch.filled[touched] = marked, 0, slot
                    touched += 1
                sums[slot] += value * f32(posting >> ENTRY_BITS + _TAG_BITS)
            if not is_full:
                break
    kept = 0
    for slot in scratch.filled[:touched]:
        entry = heap.entry(sums[slot], met[slot] - 1)
        met[slot], is_full = 0, kept == len(scratch.best)
        if (is_full and entry <= scratch.best[0]) or store.entries[heap.place_of(entry)].removed:
            continue
        if not is_full:
            kept = heap.push(scratch.best, kept, entry)
        else:
            heap.replace_least(scratch.best, kept, entry)
    return kept


@step
def find(keys: Array, values: Array, scratch: SearchScratch, found: Neighbours, row: int) -> None:
    """Fill a row of `found`. Of equally similar entries, the newest comes first."""
    store, keys, values, square = found.store, keys[:-1], values[:-1], 1e-12
    kept = _propose(store, keys, values, scratch)
    for proposal in scratch.best[:kept]:
        start = store.entries[heap.place_of(proposal)].start
        simd.prefetch(store.cells, 4 * start)
        simd.prefetch(store.values, 2 * start)
    for at in range(len(keys)):
        slot, square = _slot(keys[at]), square + values[at] * values[at]
        # The few features that share a slot with a heavier one are left out.
        if abs(values[at]) > abs(scratch.values[slot]):
            scratch.keys[slot], scratch.values[slot] = keys[at], values[at]
    numbers, cosines = found.entries[row], found.cosines[row]
    numbers[:], cosines[:] = NONE, 0
    for proposal in scratch.best[:kept]:
        number = heap.place_of(proposal)
        entry, product, whole = store.entries[number], f32(0), f32(1e-6)
        for at in range(entry.start, entry.start + entry.features - 1):
            key, value = store.cells[u64(at)], f32(store.values[u64(at)])
            matched = value * f32(scratch.keys[_slot(key)] == key)
            product += matched * scratch.values[_slot(key)]
            whole += value * value
        cosine, place = f32(product / np.sqrt(square * whole)), len(numbers)
        while place and (cosine, number) > (cosines[place - 1], numbers[place - 1]):
            place -= 1
        if place < len(numbers) and cosine > 0:
            for at in range(len(numbers) - 1, place, -1):
                numbers[at], cosines[at] = numbers[at - 1], cosines[at - 1]
            numbers[place], cosines[place] = number, cosine
    for key in keys:
        scratch.keys[_slot(key)], scratch.values[_slot(key)] = 0, 0


@kernel
def find_all(inputs: Vectors, familiar: Bools, found: Neighbours) -> None:
    """Fill `found`. An input that is not `familiar` has no neighbours."""
    scratch = new_scratch()
    for row in range(len(familiar)):
        start, stop = inputs.bounds[row], inputs.bounds[row + 1]
        stop = stop if familiar[row] else start
        find(inputs.keys[start:stop], inputs.values[start:stop], scratch, found, row)
