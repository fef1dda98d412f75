"""The weights of all labels' classifiers, hashed into one array.

They are a sum over the store's entries, `w[label] = Σ α[entry, label] φ(x[entry])`, and each entry
keeps its own dual variables α. The sum is of integers, so an entry can be taken out again exactly.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import f32, i64, inline, step, u64
from oplt.compiled.table import mix
from oplt.memory.entries import UNIT_BITS

# A weight and a dual variable are multiples of this.
UNIT = 2.0**-10
# Regularisation makes margins too flat to be log odds, by about this factor.
SHARPNESS = 1.3


class Weights(NamedTuple):
    cells: Annotated[Array, np.int16]
    """Their number is a power of two."""
    takes_roots: bool
    """Whether `φ(x) = sign(x) √|x|`, scaled to the norm of x. Otherwise `φ(x) = x`."""


@inline
def cell_of(cells: Array, hashed: int, label: int) -> np.uint64:
    """A feature's weights lie side by side, so a few labels share one cache line."""
    return u64(hashed + label) & u64(len(cells) - 1)  # type: ignore[no-any-return]


@inline
def sign_of(hashed: int) -> int:
    """Random signs make the weights that share a cell cancel on average."""
    return 1 - 2 * (hashed >> 31)


@inline
def _root_scale(weights: Weights, values: Array) -> float:
    """0 if it takes no roots."""
    squares, total = 0.0, 1e-9
    for value in values:
        squares, total = squares + f32(value) * f32(value), total + abs(f32(value))
    return math.sqrt(squares / total) * weights.takes_roots


@inline
def _phi(value: np.float32, scale: float) -> float:
    return math.copysign(np.sqrt(abs(value)), value) * scale if scale else float(value)


@step
def score(
    weights: Weights, keys: Array, values: Array, unit: float, labels: Array, margins: Array
) -> None:
    """Write each label's `w · φ(x)`, where `x = values * unit`."""
    cells, scale = weights.cells, _root_scale(weights, values)
    for at in range(len(labels)):
        margins[at] = 0
    for index in range(len(keys)):
        hashed = mix(keys[index])
        value = f32(_phi(f32(values[index]), scale) * unit * UNIT * sign_of(hashed))
        for at in range(len(labels)):
            margins[at] += f32(cells[cell_of(cells, hashed, labels[at])]) * value


@step
def move(
    weights: Weights, keys: Array, values: Array, labels: Array, old: Array, new: Array
) -> None:
    """Follow a change of one entry's dual variables."""
    if not len(labels):
        return
    cells, scale, half = weights.cells, _root_scale(weights, values), 1 << UNIT_BITS - 1
    for index in range(len(keys)):
        hashed = mix(keys[index])
        value = i64(_phi(f32(values[index]), scale)) * sign_of(hashed)
        for at in range(len(labels)):
            change = (new[at] * value + half >> UNIT_BITS) - (old[at] * value + half >> UNIT_BITS)
            cells[cell_of(cells, hashed, labels[at])] += change
