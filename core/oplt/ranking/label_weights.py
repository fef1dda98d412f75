"""The weights of all labels' classifiers, hashed into one array.

They are a sum over the store's entries, `w[label] = Σ α[entry, label] · x[entry]`, and each entry
keeps its own dual variables α. The sum is of integers, so an entry can be taken out again exactly.
"""

from typing import Annotated

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import f32, i64, inline, step, u64
from oplt.compiled.table import mix
from oplt.memory.entries import UNIT_BITS

# A weight and a dual variable are multiples of this.
UNIT = 2.0**-10
# Regularisation makes margins too flat to be log odds, by about this factor.
SHARPNESS = 1.3

Weights = Annotated[Array, np.int16]
"""Their number is a power of two."""


@inline
def cell_of(weights: Array, hashed: int, label: int) -> np.uint64:
    """A feature's weights lie side by side, so a few labels share one cache line."""
    return u64(hashed + label) & u64(len(weights) - 1)  # type: ignore[no-any-return]


@inline
def sign_of(hashed: int) -> int:
    """Random signs make the weights that share a cell cancel on average."""
    return 1 - 2 * (hashed >> 31)


@step
def score(
    weights: Array, keys: Array, values: Array, unit: float, labels: Array, margins: Array
) -> None:
    """Write each label's `w · x`, where `x = values * unit`."""
    for at in range(len(labels)):
        margins[at] = 0
    for index in range(len(keys)):
        hashed = mix(keys[index])
        value = f32(values[index] * unit * UNIT * sign_of(hashed))
        for at in range(len(labels)):
            margins[at] += f32(weights[cell_of(weights, hashed, labels[at])]) * value


@step
def move(weights: Array, keys: Array, values: Array, labels: Array, old: Array, new: Array) -> None:
    """Follow a change of one entry's dual variables."""
    half = 1 << UNIT_BITS - 1
    for index in range(len(keys) if len(labels) else 0):
        hashed = mix(keys[index])
        value = i64(values[index]) * sign_of(hashed)
        for at in range(len(labels)):
            change = (new[at] * value + half >> UNIT_BITS) - (old[at] * value + half >> UNIT_BITS)
            weights[cell_of(weights, hashed, labels[at])] += change
