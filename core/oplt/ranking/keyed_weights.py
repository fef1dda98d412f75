"""Carrying over the classifiers of a model file of version 2.

It held them in buckets of eight keys and eight values. A key is a hash of a label and a feature,
which cannot be undone, so the pairs that may have a weight are looked up.
"""

from typing import Annotated

import numpy as np

from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import i64, kernel, step, u64
from oplt.compiled.records import NONE
from oplt.compiled.simd import first_of_8
from oplt.compiled.table import BUCKET_CELLS, SLOTS, mix
from oplt.memory.entries import Neighbours, labels_of
from oplt.memory.store import ExampleStore
from oplt.ranking.label_weights import SHARPNESS, UNIT, cell_of, sign_of

# The most frequent features are tried with every label, up to this many pairs.
_PAIRS = 3 * 10**8
# A value's upper half is its weight, as a multiple of this.
_UNIT = 2.0**-11

_Cells = Annotated[Array, np.int16]


def carry(
    buckets: Array, weights: Array, features: Array, labels: int, store: ExampleStore
) -> None:
    """Move what is found from `buckets` to `weights`. `features` go from frequent to rare."""
    frequent = features[: _PAIRS // max(1, labels)]
    _carry_all(buckets, weights, frequent, np.arange(labels))
    # A rare feature has weights for the labels of its entries, and of their neighbours.
    total = len(store.entries) if len(frequent) < len(features) else 0
    for first in range(0, total, 4096):
        _carry_near(buckets, weights, first, store.near(np.arange(first, min(first + 4096, total))))


@kernel
def _carry_all(buckets: UInt32s, weights: _Cells, features: UInt32s, labels: Int64s) -> None:
    _carry(buckets, weights, features, labels)


@kernel
def _carry_near(buckets: UInt32s, weights: _Cells, first: int, found: Neighbours) -> None:
    store = found.store
    for row, near in enumerate(found.entries):
        entry = store.entries[first + row]
        features = store.cells[entry.start : entry.start + entry.features]
        _carry(buckets, weights, features, labels_of(store, first + row))
        for other in near[near != NONE]:
            _carry(buckets, weights, features, labels_of(store, other))


@step
def _carry(buckets: Array, weights: Array, features: Array, labels: Array) -> None:
    for label in labels:
        multiplier = u64(mix(label)) << u64(32) | u64(mix(-1 - i64(label))) | u64(1)
        for feature in features:
            key = max(1, i64(multiplier * u64(feature) >> u64(32)))
            cell = i64(u64(key) * u64(len(buckets) // BUCKET_CELLS) >> u64(32)) * BUCKET_CELLS
            place = first_of_8(buckets, 4 * cell, key)
            if place < SLOTS:
                old = i64(np.int32(buckets[cell + SLOTS + place])) >> 16
                hashed, buckets[cell + SLOTS + place] = mix(feature), 0
                weight = i64(np.rint(old * _UNIT / UNIT / SHARPNESS))
                weights[cell_of(weights, hashed, label)] += weight * sign_of(hashed)
