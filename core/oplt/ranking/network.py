"""The ranker's network: one layer of sixteen units, whose sum is added to a candidate's log odds.

With x for a candidate's inputs:

    odds = base + maturity * (prior · x) + w₀ · x + Σᵤ vᵤ relu(wᵤ · x) + bias + trust * mention
    odds -= rejection * (max(odds, 0) + _REJECTION_ODDS)

`bias` and `trust` are the label's own. `maturity = age / (age + _PRIOR_EXAMPLES)` brings the prior,
which is what serves on most corpora, in as the model grows older. Row `i` of the weights holds
input `i`'s weight in each unit, and the last row the output weights v, of which v₀ stays 1.

Each step moves all scores together, by a point or two over a few hundred steps. Predictions
therefore use an exponential moving average of the weights (Polyak and Juditsky, 1992).
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.candidates.evidence import BASE, FIRST_INPUT, MENTION, REJECTION
from oplt.compiled.arrays import Array, Float64Matrix, Float64s
from oplt.compiled.jit import allocating, f32, inline, step
from oplt.compiled.lanes import LANES, Lanes, below, everywhere, lane, maximum, square_root, where
from oplt.compiled.simd import load_16_floats, store_16_floats

PRIOR_EXAMPLES = 100.0
# A rejection for the very same input leaves a label's log odds at least this far under 0.
REJECTION_ODDS = 7.0

# AdaGrad: `G = FADING * G + g²` and `w += RATE * g / √(G + FLOOR)`. Fading lets the network follow
# sources that improve. A label's own weights have `LABEL_RATE`, a floor of 1, and no fading.
RATE, FLOOR, FADING, LABEL_RATE = 0.1, 20.0, 0.9999, 0.1
# So have the terms of `label_sets`, with this rate, within ±`LARGEST_TERM`.
SET_RATE, LARGEST_TERM = 0.5, 8.0
# A candidate with a smaller error is passed over, which saves most of the time.
LEAST_ERROR = 0.002
# The average is over so many steps, or over this share of a model's age. Longer ones are steadier,
# and lag behind sources that improve.
_AVERAGED, _AVERAGED_SHARE = 600, 1 / 8

LABEL = np.dtype([(name, "<f4") for name in ("bias", "trust", "squares")])
PLANES = 4
WEIGHTS, SQUARES, LAGS, CHECKPOINT = range(PLANES)
_ROW_BYTES = 4 * LANES


class Network(NamedTuple):
    prior: Float64s
    layers: Annotated[Array, np.float32, 3]
    """The weights, their G, their lags (`average - weight`), and their last checkpoint."""
    labels: Annotated[Array, LABEL]
    set_terms: Float64Matrix
    """The log potential of each size of set, and the log odds of all other labels; likewise."""


NO_NETWORK = Network(
    np.zeros(0), np.zeros((PLANES, 1, LANES), f32), np.zeros(0, LABEL), np.zeros((PLANES, 0))
)


@allocating
def averaged(net: Network) -> Network:
    """The network that predicts. It has only weights."""
    mean = Network(net.prior, net.layers[:1].copy(), net.labels, net.set_terms[:1].copy())
    update_average(net, mean)
    return mean


@step
def update_average(net: Network, mean: Network) -> None:
    for offset in range(0, mean.layers.size * 4, _ROW_BYTES):
        own = load_16_floats(net.layers[WEIGHTS], offset) + load_16_floats(net.layers[LAGS], offset)
        store_16_floats(mean.layers, offset, own)
    for term, lag in enumerate(net.set_terms[LAGS]):
        mean.set_terms[WEIGHTS, term] = net.set_terms[WEIGHTS, term] + lag


@step
def checkpoint(net: Network) -> None:
    for offset in range(0, net.layers[WEIGHTS].size * 4, _ROW_BYTES):
        store_16_floats(net.layers[CHECKPOINT], offset, load_16_floats(net.layers[WEIGHTS], offset))
    for term, weight in enumerate(net.set_terms[WEIGHTS]):
        net.set_terms[CHECKPOINT, term] = weight


@step
def roll_back(net: Network) -> None:
    """Take the weights back to the checkpoint. Their average has hardly moved since, and stays."""
    weights, lags = net.layers[WEIGHTS], net.layers[LAGS]
    for offset in range(0, weights.size * 4, _ROW_BYTES):
        kept = load_16_floats(net.layers[CHECKPOINT], offset)
        moved = load_16_floats(weights, offset) - kept
        store_16_floats(lags, offset, load_16_floats(lags, offset) + moved)
        store_16_floats(weights, offset, kept)
    terms = net.set_terms
    for term, weight in enumerate(terms[CHECKPOINT]):
        terms[LAGS, term] += terms[WEIGHTS, term] - weight
        terms[WEIGHTS, term] = weight


@inline
def persistence(age: int) -> float:
    """The share of the average that a step keeps."""
    return 1 - 1 / min(1 + age * _AVERAGED_SHARE, _AVERAGED)


@inline
def _units(weights: Array, inputs: Array) -> Lanes:
    total = everywhere(0)
    for column in range(len(inputs)):
        total += load_16_floats(weights, column * _ROW_BYTES) * inputs[column]
    return where(1, total, maximum(total, 0))


@inline
def odds(net: Network, label: int, columns: Array, age: int) -> float:
    weights, inputs = net.layers[WEIGHTS], columns[FIRST_INPUT:]
    outputs = _units(weights, inputs) * load_16_floats(weights, len(inputs) * _ROW_BYTES)
    total, prior = np.float64(columns[BASE]), 0.0
    for unit in range(LANES):
        total += lane(outputs, unit)
    for column in range(len(inputs)):
        prior += net.prior[column] * inputs[column]
    if label < len(net.labels):
        total += net.labels[label].bias + net.labels[label].trust * columns[MENTION]
    total += prior * age / (age + PRIOR_EXAMPLES)
    return after_rejection(total, columns)


@inline
def after_rejection(log_odds: float, columns: Array) -> float:
    return log_odds - columns[REJECTION] * (max(log_odds, 0) + REJECTION_ODDS)  # type: ignore[no-any-return]


@inline
def learn_set_term(net: Network, term: int, error: float, keep: float) -> None:
    terms, squares = net.set_terms[WEIGHTS], net.set_terms[SQUARES]
    squares[term] = FADING * squares[term] + error * error
    moved = terms[term] + SET_RATE * error / math.sqrt(1 + squares[term])
    moved = max(-LARGEST_TERM, min(moved, LARGEST_TERM))
    net.set_terms[LAGS, term] = (net.set_terms[LAGS, term] + terms[term] - moved) * keep
    terms[term] = moved


@step
def learn(
    net: Network, labels: Array, columns: Array, errors: Array, keep: float, gradient: Array
) -> None:
    """One step up `Σ error * odds` over an input's candidates, leaving rejections aside."""
    weights, squares, size = net.layers[WEIGHTS], net.layers[SQUARES], len(net.prior)
    lags, outputs = net.layers[LAGS], load_16_floats(weights, size * _ROW_BYTES)
    gradient[:] = 0
    for at in range(len(labels)):
        inputs, error = columns[at, FIRST_INPUT:], f32(errors[at])
        if abs(error) < LEAST_ERROR:
            continue
        units = _units(weights, inputs)
        back = where(below(0, units) | 1, outputs * error, 0)
        for column in range(size + 1):
            slope = back * inputs[column] if column < size else where(1, 0, units * error)
            offset = column * _ROW_BYTES
            store_16_floats(gradient, offset, load_16_floats(gradient, offset) + slope)
        own = net.labels[labels[at]]
        own.squares += error * error
        move = LABEL_RATE * error / math.sqrt(1 + own.squares)
        own.bias, own.trust = own.bias + move, own.trust + move * columns[at, MENTION]
    for offset in range(0, (size + 1) * _ROW_BYTES, _ROW_BYTES):
        slope = load_16_floats(gradient, offset)
        square = load_16_floats(squares, offset) * FADING + slope * slope
        # The least values keep what fades from becoming subnormal, which is slow.
        store_16_floats(squares, offset, maximum(square, 1e-9))
        move = slope * RATE / square_root(square + FLOOR)
        store_16_floats(weights, offset, load_16_floats(weights, offset) + move)
        lag = (load_16_floats(lags, offset) - move) * keep
        store_16_floats(lags, offset, where(below(1e-18, lag * lag), lag, 0))
