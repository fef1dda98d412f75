"""Finding the entries that are most like a query.

The index only proposes: each proposal's similarity is then worked out from the entry itself.
"""

from typing import NamedTuple

import numpy as np

from oplt.compiled import heap, simd
from oplt.compiled.arrays import Array, Bools, Float32Matrix, Int64Matrix
from oplt.compiled.jit import allocating, f32, inline, kernel, step, u64
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.table import BUCKET_WORDS
from oplt.memory.entries import (
    CELLS,
    ENTRY_BITS,
    ENTRY_MASK,
    TAG_BITS,
    TAG_MASK,
    Arrays,
    bucket_of,
    cell_of,
    least_indexed,
    signed_key,
    tag_of,
)


class Neighbours(NamedTuple):
    """For each query a row, most similar first, padded with NONE."""

    entries: Int64Matrix
    cosines: Float32Matrix


class Scratch(NamedTuple):
    """Two tables, which are empty between queries: of entries' sums, and of the query itself."""

    met: Array
    sums: Array
    cells: Array
    keys: Array
    values: Array
    best: Array


@allocating
def new_scratch(store: Arrays) -> Scratch:
    return Scratch(
        np.zeros(CELLS, np.uint32),
        np.empty(CELLS, f32),
        np.empty(CELLS, np.uint32),
        np.zeros(CELLS, np.uint32),
        np.zeros(CELLS, f32),
        np.empty(store.state[0].proposals, np.int64),
    )


@inline
def _propose(store: Arrays, keys: Array, values: Array, least: float, scratch: Scratch) -> int:
    """Put the entries with the largest indexed products in `scratch.best`; return their number."""
    index, met, sums, touched = store.postings, scratch.met, scratch.sums, 0
    for at in range(len(keys)):
        if abs(values[at]) >= least:
            simd.prefetch(index, 4 * bucket_of(store, signed_key(keys[at], values[at]), 0))
    for at in range(len(keys)):
        key, value = signed_key(keys[at], values[at]), abs(values[at])
        tag = tag_of(key)
        for depth in range(store.state[0].index_depth if value >= least else 0):
            word = bucket_of(store, key, depth)
            is_full = index[word + BUCKET_WORDS - 1] != 0
            if is_full:
                simd.prefetch(index, 4 * bucket_of(store, key, depth + 1))
            for posting in index[word : word + BUCKET_WORDS]:
                if posting >> ENTRY_BITS & TAG_MASK != tag or not posting or touched == CELLS // 2:
                    continue
                marked = (posting & ENTRY_MASK) + 1
                cell = cell_of(marked)
                while met[cell] and met[cell] != marked:
                    cell = (cell + u64(1)) & u64(CELLS - 1)
                if not met[cell]:
                    met[cell], sums[cell], scratch.cells[touched] = marked, 0, cell
                    touched += 1
                sums[cell] += value * f32(posting >> ENTRY_BITS + TAG_BITS)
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
    kept = _propose(store, keys, values, least_indexed(store, values[:-1], 1.0), scratch)
    for proposal in scratch.best[:kept]:
        start = store.entries[heap.place_of(proposal)].start
        simd.prefetch(store.words, 4 * start)
        simd.prefetch(store.values, 2 * start)
    for at in range(len(keys)):
        cell, square = cell_of(keys[at]), square + values[at] * values[at]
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
            matched = value * f32(scratch.keys[cell_of(key)] == key)
            product += matched * scratch.values[cell_of(key)]
            whole += value * value
        cosine, place = f32(product / np.sqrt(square * whole)), len(numbers)
        while place and (cosine, number) > (cosines[place - 1], numbers[place - 1]):
            place -= 1
        if place < len(numbers) and cosine > 0:
            for at in range(len(numbers) - 1, place, -1):
                numbers[at], cosines[at] = numbers[at - 1], cosines[at - 1]
            numbers[place], cosines[place] = number, cosine
    for key in keys:
        scratch.keys[cell_of(key)], scratch.values[cell_of(key)] = 0, 0


@kernel
def find_all(store: Arrays, inputs: Vectors, wanted: Bools, found: Neighbours) -> None:
    """Fill the row of `found` of each input that is `wanted`."""
    scratch = new_scratch(store)
    for row in range(len(wanted)):
        start, stop = inputs.bounds[row], inputs.bounds[row + 1]
        if wanted[row]:
            find(store, inputs.keys[start:stop], inputs.values[start:stop], scratch, found, row)
