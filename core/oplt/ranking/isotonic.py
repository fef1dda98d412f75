"""A strictly increasing map from raw scores to how often labels with them applied."""

import math

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import inline, step
from oplt.storage.checks import within

# The map is straight between these raw scores: exp(-t²) for evenly spaced t, and 0.
KNOTS = np.array([0.0] + [math.exp(-((index / 6) ** 2)) for index in range(24, -1, -1)])

# The rows of its table: faded counts of labels and of hits near each knot, and the map.
SEEN, HITS, MAP = range(3)

# The part of the raw score that is mixed in, so that the map is strictly increasing.
_SLOPE = 0.01


def new_table() -> Array:
    return np.vstack([np.zeros((2, len(KNOTS))), KNOTS])


def is_sound(table: Array) -> bool:
    seen, hits, values = table
    rises = values[0] == 0 and values[-1] <= 1 + 1e-9 and (np.diff(values) > 0).all()
    return bool(rises and within(table, 0, 1e18) and (hits <= seen + 1e-9).all())


@inline
def _locate(raw: float) -> tuple[int, float]:
    """The knot below a raw score, and how far on toward the next it lies."""
    knot = 0
    for inner in range(1, len(KNOTS) - 1):
        knot += KNOTS[inner] <= raw
    return knot, (raw - KNOTS[knot]) / (KNOTS[knot + 1] - KNOTS[knot])


@inline
def mapped(values: Array, raw: float) -> float:
    """`values` has the map at each knot."""
    knot, part = _locate(raw)
    return min(1.0, values[knot] + part * (values[knot + 1] - values[knot]))


@inline
def fade(table: Array, keep: float) -> None:
    for knot in range(len(KNOTS)):
        table[SEEN, knot] *= keep
        table[HITS, knot] *= keep


@inline
def copy(table: Array, into: Array) -> None:
    for row in range(len(table)):
        for knot in range(len(KNOTS)):
            into[row, knot] = table[row, knot]


@inline
def count(table: Array, raw: float, hit: float, weight: float) -> None:
    knot, part = _locate(raw)
    for near, share in ((knot, 1 - part), (knot + 1, part)):
        table[SEEN, near] += weight * share
        table[HITS, near] += weight * share * hit


@step
def refit(table: Array, prior: float, pools: Array) -> None:
    """Isotonic regression, by pooling adjacent violators. `pools` is scratch, shaped as the table.

    Each knot also has `prior` imagined labels, for which the raw score was right.
    """
    weight, hits, end = pools[0], pools[1], pools[2]
    count = 0
    for knot in range(1, len(KNOTS)):
        weight[count] = table[SEEN, knot] + prior
        hits[count] = table[HITS, knot] + prior * KNOTS[knot]
        while count and hits[count - 1] * weight[count] >= hits[count] * weight[count - 1]:
            count -= 1
            weight[count] += weight[count + 1]
            hits[count] += hits[count + 1]
        end[count] = knot
        count += 1
    pool = 0
    for knot in range(1, len(KNOTS)):
        pool += knot > end[pool]
        table[MAP, knot] = (1 - _SLOPE) * hits[pool] / weight[pool] + _SLOPE * KNOTS[knot]
