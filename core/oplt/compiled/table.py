"""Hash tables from a feature's key to a number, laid in a shared array of buckets.

A bucket is one cache line: eight keys, then their eight values. It fills from the left and
overflows into the next. Key 0 is an empty slot, with value 0. A table always has an empty slot.
"""

import numpy as np

from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array, UInt32s
from oplt.compiled.jit import i64, inline, kernel, step, u64
from oplt.compiled.simd import first_of_8, prefetch

SLOTS = 8
BUCKET_CELLS = 2 * SLOTS
BUCKET_BYTES = 4 * BUCKET_CELLS
# Keys a bucket may hold on average. Fuller tables are smaller, but misses probe further.
FULL = 6.75
# Keys a bucket holds in a table that was just sized. Emptier tables are rebuilt less often.
FRESH = 4.5


def buckets_for(keys: int) -> int:
    return int(keys / FRESH) + 1


def new_buckets(size: int) -> Array:
    """Zeros, each bucket on a cache line."""
    cells = zeros((size + 1) * BUCKET_CELLS, np.uint32)
    return cells[-cells.ctypes.data % BUCKET_BYTES // 4 :][: size * BUCKET_CELLS]


@inline
def mix(number: int) -> int:
    """32 well-mixed bits."""
    mixed = (u64(number) + u64(1)) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
    return i64(mixed >> u64(32))  # type: ignore[no-any-return]


@inline
def _home(key: int, size: int) -> int:
    spread = (u64(key) * u64(0x9E3779B1)) & u64(0xFFFFFFFF)
    return i64((spread * u64(size)) >> u64(32))  # type: ignore[no-any-return]


@inline
def prefetch_bucket(buckets: Array, start: int, size: int, key: int) -> None:
    """Start fetching the bucket that a lookup will need."""
    prefetch(buckets, (start + _home(key, size)) * BUCKET_BYTES)


@inline
def _probe(buckets: Array, bucket: int, key: int) -> tuple[int, bool]:
    """The key's value or 0, unless the bucket overflows. A miss reads its last slot."""
    cell = bucket * BUCKET_CELLS
    slot = u64(cell + min(first_of_8(buckets, cell * 4, key), SLOTS - 1))
    there = buckets[slot]
    return i64(buckets[slot + u64(SLOTS)]), min(there, there ^ np.uint32(key)) != 0


@inline
def look_up(buckets: Array, start: int, size: int, key: int) -> int:
    """The key's value, or 0."""
    bucket = _home(key, size)
    while True:
        value, overflows = _probe(buckets, start + bucket, key)
        if not overflows:
            return value
        bucket = bucket + 1 if bucket + 1 < size else 0


@inline
def look_at_home(buckets: Array, start: int, size: int, key: int) -> tuple[int, bool]:
    """`look_up` without a branch, and whether it failed. The next bucket is then on its way."""
    bucket = start + _home(key, size)
    value, overflows = _probe(buckets, bucket, key)
    prefetch(buckets, (bucket + overflows) * BUCKET_BYTES)
    return value * (1 - overflows), overflows


@inline
def slot_for(buckets: Array, start: int, size: int, key: int) -> int:
    """Where the key is, or else where it belongs. Its value is at `slot + SLOTS`."""
    bucket = _home(key, size)
    while True:
        cell = (start + bucket) * BUCKET_CELLS
        place: int = min(first_of_8(buckets, cell * 4, key), first_of_8(buckets, cell * 4, 0))
        if place < SLOTS:
            return cell + place
        bucket = bucket + 1 if bucket + 1 < size else 0


@inline
def put(buckets: Array, start: int, size: int, key: int, value: int) -> None:
    slot = slot_for(buckets, start, size, key)
    buckets[u64(slot + SLOTS)] = value
    buckets[u64(slot)] = key


@step
def clear(buckets: Array, start: int, size: int) -> None:
    for cell in range(start * BUCKET_CELLS, (start + size) * BUCKET_CELLS):
        buckets[u64(cell)] = 0


@step
def refill(old: Array, buckets: Array, start: int, size: int, least: int) -> int:
    """Make a table of the entries of `old` whose value is `least` or more, and count them."""
    clear(buckets, start, size)
    kept = 0
    for cell in range(0, len(old), BUCKET_CELLS):
        for slot in range(cell, cell + SLOTS):
            if old[u64(slot + SLOTS)] >= least:
                put(buckets, start, size, old[u64(slot)], old[u64(slot + SLOTS)])
                kept += 1
    return kept


@kernel
def rebuild(old: UInt32s, new: UInt32s, least: int) -> int:
    return refill(old, new, 0, len(new) // BUCKET_CELLS, least)


@kernel
def count_keys(buckets: UInt32s) -> int:
    return keys_in(buckets)


@step
def keys_in(buckets: Array) -> int:
    """The keys in a table, or -1 unless each bucket fills from the left, with a value for each."""
    keys = 0
    for cell in range(0, len(buckets), BUCKET_CELLS):
        for slot in range(cell, cell + SLOTS):
            taken = buckets[slot] != 0
            if taken != (buckets[slot + SLOTS] != 0):
                return -1
            if taken and slot > cell and buckets[slot - 1] == 0:
                return -1
            keys += taken
    return keys
