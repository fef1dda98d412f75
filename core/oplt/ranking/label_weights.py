"""The weights of all labels' classifiers, in one hash table keyed by label and feature.

A full bucket gives up its lightest weight.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import f32, i64, inline, kernel, step, u64
from oplt.compiled.records import NONE
from oplt.compiled.simd import first_of_8, prefetch
from oplt.compiled.table import BUCKET_WORDS, SLOTS, mix

# AdaGrad: `G += g²` and `w += RATE * g / √(G + FLOOR)`.
RATE, FLOOR = f32(0.7), f32(0.01)
# A smaller error moves nothing, and a smaller gradient adds no weight. Both save memory.
LEAST_ERROR, LEAST_SLOPE = 0.02, f32(0.01)

# Value bits: `w:16, G:16`, each a multiple of this.
UNIT = f32(2**-11)
# Tables this small stay in the processor's cache, where prefetching only costs time.
_CACHED_WORDS = 1 << 17


class WeightTable(NamedTuple):
    held: Int64s
    """One number: how many weights it holds."""
    buckets: UInt32s
    next_parts: Int64s
    """For each leaf of a merged label the next, or NONE. Each keeps its classifier."""


@inline
def _multiplier(label: int) -> np.uint64:
    return u64(mix(label)) << u64(32) | u64(mix(-1 - label)) | u64(1)  # type: ignore[no-any-return]


@inline
def _key(multiplier: np.uint64, feature: int) -> int:
    return max(1, i64(multiplier * u64(feature) >> u64(32)))


@inline
def _bucket(buckets: Array, key: int) -> int:
    """Its first word."""
    return i64(u64(key) * u64(len(buckets) // BUCKET_WORDS) >> u64(32)) * BUCKET_WORDS  # type: ignore[no-any-return]


@inline
def _weight(value: int) -> int:
    return i64(np.int32(value)) >> 16  # type: ignore[no-any-return]


@inline
def _margin(buckets: Array, keys: Array, values: Array, label: int) -> np.float32:
    own, total = _multiplier(label), f32(0)
    for index in range(len(keys)):
        key = _key(own, keys[index])
        word = _bucket(buckets, key)
        place = first_of_8(buckets, 4 * word, key)
        weight = _weight(buckets[u64(word + SLOTS + (place & 7))]) * (place < SLOTS)
        total += f32(weight) * values[index]
    return total * UNIT  # type: ignore[no-any-return]


@step
def score(
    table: WeightTable, keys: Array, values: Array, labels: Array, margins: Array, parts: Array
) -> None:
    """Write each label's margin, and the part that gave it: a merged label's is its best."""
    for at in range(-1, len(labels)):
        if at + 1 < len(labels) and len(table.buckets) > _CACHED_WORDS:
            following = _multiplier(labels[at + 1])
            for feature in keys:
                prefetch(table.buckets, 4 * _bucket(table.buckets, _key(following, feature)))
        part, best = labels[at] if at >= 0 else NONE, f32(-np.inf)
        while part != NONE:
            margin = _margin(table.buckets, keys, values, part)
            if margin > best:
                best, margins[at], parts[at] = margin, margin, part
            part = table.next_parts[part] if part < len(table.next_parts) else NONE


@step
def _move(table: WeightTable, keys: Array, values: Array, label: int, by: float) -> None:
    """One AdaGrad step for a label whose error is `by`."""
    own, buckets = _multiplier(label), table.buckets
    for index in range(len(keys)):
        key, slope = _key(own, keys[index]), f32(by) * values[index]
        word = _bucket(buckets, key)
        place, value = first_of_8(buckets, 4 * word, key), 0
        if place < SLOTS:
            value = i64(buckets[u64(word + SLOTS + place)])
        elif abs(slope) < LEAST_SLOPE:
            continue
        else:
            place = first_of_8(buckets, 4 * word, 0)
            table.held[0] += place < SLOTS
        squares = min(0xFFFF, (value & 0xFFFF) + int(slope * slope / UNIT + f32(0.5)))
        move = RATE * slope / np.sqrt(f32(squares) * UNIT + FLOOR)
        weight = max(-0x7FFF, min(0x7FFF, _weight(value) + int(np.rint(move / UNIT))))
        if place == SLOTS:
            lightest = abs(weight)
            for other in range(SLOTS):
                size = abs(_weight(buckets[u64(word + SLOTS + other)]))
                place, lightest = (other, size) if size < lightest else (place, lightest)
        if place < SLOTS:
            buckets[u64(word + SLOTS + place)] = (weight & 0xFFFF) << 16 | squares
            buckets[u64(word + place)] = key


@step
def update(
    table: WeightTable,
    keys: Array,
    values: Array,
    labels: Array,
    true: int,
    weights: Array,
    weight: float,
    odds: Array,
    parts: Array,
) -> None:
    """One step for an input, of whose `labels` the first `true` apply. The last two are scratch.

    With `R = 1 + Σ e^margin` over the labels that do not apply, the loss is
    `Σ ln(1 + R e^-margin) / √true` over those that do, or `ln R` if there are none.
    """
    score(table, keys, values, labels, odds, parts)
    rest = 1.0
    for at in range(len(labels)):
        odds[at] = math.exp(max(-40, min(40, odds[at])))
        odds[at] *= weights[at] if at >= true else 1
        rest += odds[at] * (at >= true)
    pushed, scale = (true == 0) / rest, weight / math.sqrt(max(1, true))
    for at in range(len(labels)):
        pushed += (at < true) / (rest + odds[at])
        error = scale * (rest / (rest + odds[at]) if at < true else -odds[at] * pushed)
        if abs(error) > LEAST_ERROR:
            _move(table, keys, values, parts[at], error)


@kernel
def copy(old: UInt32s, new: UInt32s) -> int:
    """Move the weights to a table of another size, as far as they fit. Returns how many do."""
    kept = 0
    for word in range(0, len(old), BUCKET_WORDS):
        for slot in range(word, word + SLOTS):
            target = _bucket(new, old[slot])
            place = first_of_8(new, 4 * target, 0)
            if old[slot] and place < SLOTS:
                new[target + place], new[target + SLOTS + place] = old[slot], old[slot + SLOTS]
                kept += 1
    return kept
