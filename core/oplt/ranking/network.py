"""The ranker's network: one layer of sixteen units, which add to the tree's log odds.

Unit 0 is linear, and its output weight stays 1. The others are rectified. Row `i` of the weights
holds input `i`'s weight in each unit, and the last row the output weights.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import f32, inline, step
from oplt.compiled.lanes import LANES, Lanes, below, everywhere, lane, maximum, square_root, where
from oplt.compiled.simd import load_16_floats, store_16_floats
from oplt.ranking.evidence import BASE, INPUTS, NAME_COVERAGE, REJECTION

CONSTANTS = np.dtype(
    [(name, "<i8") for name in ("one_label", "tree_candidates", "other_candidates", "vote_power")]
    + [(name, "<f8") for name in ("rejection_odds", "prior_examples", "miss_examples")]
    + [(name, "<f8") for name in ("rate", "floor", "fading", "label_rate")]
    + [(f"untaught_{name}", "<f8") for name in ("tree", "mention", "offset", "doubt")]
    + [("prior", "<f8", (INPUTS,))]
)
# A label's examples; its own bias and trust in its name; and their summed squared gradients.
LABEL = np.dtype([(name, "<f4") for name in ("examples", "bias", "name", "squares")])
WEIGHTS, SQUARES = range(2)
_ROW = 4 * LANES


class Network(NamedTuple):
    constants: Annotated[Array, CONSTANTS]
    layers: Annotated[Array, np.float32, 3]
    """The weights, and their summed squared gradients."""
    labels: Annotated[Array, LABEL]


@inline
def _units(weights: Array, inputs: Array) -> Lanes:
    total = everywhere(0)
    for column in range(INPUTS):
        total += load_16_floats(weights, column * _ROW) * inputs[column]
    return where(1, total, maximum(total, 0))


@inline
def odds(net: Network, label: int, row: Array, age: int) -> float:
    """The prior, which is what serves on most corpora, comes in as the model grows older."""
    tuned, weights, counts = net.constants[0], net.layers[WEIGHTS], net.labels
    outputs = _units(weights, row) * load_16_floats(weights, INPUTS * _ROW)
    total, prior = row[BASE], 0.0
    for unit in range(LANES):
        total += lane(outputs, unit)
    for column in range(INPUTS):
        prior += tuned.prior[column] * row[column]
    if label < len(counts):
        total += counts[label].bias + counts[label].name * row[NAME_COVERAGE]
    total += prior * age / (age + tuned.prior_examples)
    return total - row[REJECTION] * (max(total, 0) + tuned.rejection_odds)  # type: ignore[no-any-return]


@step
def learn(net: Network, labels: Array, rows: Array, errors: Array, sums: Array) -> None:
    """One AdaGrad step, whose squared gradients fade, so that it follows an improving tree."""
    tuned, counts = net.constants[0], net.labels
    weights, squares = net.layers[WEIGHTS], net.layers[SQUARES]
    outputs = load_16_floats(weights, INPUTS * _ROW)
    sums[:] = 0
    for at in range(len(labels)):
        row, error = rows[at], f32(errors[at])
        if abs(error) < 0.002:
            continue
        units = _units(weights, row)
        back = where(below(0, units) | 1, outputs * error, 0)
        for column in range(INPUTS + 1):
            slope = back * row[column] if column < INPUTS else where(1, 0, units * error)
            store_16_floats(sums, column * _ROW, load_16_floats(sums, column * _ROW) + slope)
        own = counts[labels[at]]
        own.squares += error * error
        move = tuned.label_rate * error / math.sqrt(1 + own.squares)
        own.bias, own.name = own.bias + move, own.name + move * row[NAME_COVERAGE]
    for offset in range(0, (INPUTS + 1) * _ROW, _ROW):
        slope = load_16_floats(sums, offset)
        square = load_16_floats(squares, offset) * tuned.fading + slope * slope
        store_16_floats(squares, offset, maximum(square, 1e-9))
        moved = load_16_floats(weights, offset) + slope * tuned.rate / square_root(
            square + tuned.floor
        )
        store_16_floats(weights, offset, moved)
