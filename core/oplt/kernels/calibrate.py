"""An increasing map from raw scores to the share of such labels that were right."""

import math

import numpy as np

from oplt.kernels.jit import Array, inline, kernel, step
from oplt.kernels.layout import NONE, Shortlists, Targets

# The map is straight between these raw scores: exp(-t²) for evenly spaced t, and 0.
KNOTS = np.array([0.0] + [math.exp(-((index / 6) ** 2)) for index in range(24, -1, -1)])
# The rows of a calibration: decayed counts of labels and of hits near each knot, and the map.
SEEN, HITS, MAP = range(3)
# How many of an example's best labels are counted.
TOP = 5
# Each knot starts with this many imagined labels, for which the raw score was right.
_PRIOR = 2.0
# The part of the raw score that is mixed in, so that the map is strictly increasing.
_SLOPE = 0.01
# Counts fade over this many samples at most, and over a third of a young model's life. A longer
# memory is less noisy, but lags behind a model that is still improving.
_MEMORY = 4000


@inline
def _locate(raw: float) -> tuple[int, float]:
    """The knot below a raw score, and how far on toward the next it lies."""
    knot = 0
    for inner in range(1, len(KNOTS) - 1):
        knot += KNOTS[inner] <= raw
    return knot, (raw - KNOTS[knot]) / (KNOTS[knot + 1] - KNOTS[knot])


@inline
def score(mapped: Array, cost: float) -> float:
    knot, part = _locate(math.exp(-cost))
    return min(1.0, mapped[knot] + part * (mapped[knot + 1] - mapped[knot]))


@kernel
def scores(mapped: Array, costs: Array) -> Array:
    result = np.empty(len(costs))
    for index in range(len(costs)):
        result[index] = score(mapped, costs[index])
    return result


@step
def _refit(calibration: Array, pools: Array) -> None:
    """Isotonic regression, by pooling adjacent violators."""
    weight, hits, end = pools[0], pools[1], pools[2]
    count = 0
    for knot in range(1, len(KNOTS)):
        weight[count] = calibration[SEEN, knot] + _PRIOR
        hits[count] = calibration[HITS, knot] + _PRIOR * KNOTS[knot]
        while count and hits[count - 1] * weight[count] >= hits[count] * weight[count - 1]:
            count -= 1
            weight[count] += weight[count + 1]
            hits[count] += hits[count + 1]
        end[count] = knot
        count += 1
    pool = 0
    for knot in range(1, len(KNOTS)):
        pool += knot > end[pool]
        calibration[MAP, knot] = (1 - _SLOPE) * hits[pool] / weight[pool] + _SLOPE * KNOTS[knot]


@kernel
def observe(
    calibration: Array, samples: int, shortlists: Shortlists, targets: Targets, known: Array
) -> tuple[Array, Array, int]:
    """Judge each shortlist, then learn from it.

    Returns the scores as they stood before, the hits, and the new count of samples. Shortlists of
    inputs that the model knew nothing of are emptied, as a user would have got no labels.
    """
    before = np.zeros(shortlists.labels.shape)
    hits = np.zeros(shortlists.labels.shape, np.bool_)
    pools = np.empty((3, len(KNOTS)))
    for index in range(len(known)):
        row = targets.sample[index]
        if row == NONE:
            continue
        samples += 1
        keep = 1 - 1 / min(_MEMORY, 50 + samples / 3)
        for knot in range(len(KNOTS)):
            calibration[SEEN, knot] *= keep
            calibration[HITS, knot] *= keep
        for place in range(shortlists.labels.shape[1]):
            if not known[index]:
                shortlists.labels[row, place] = NONE
            label, cost = shortlists.labels[row, place], shortlists.costs[row, place]
            if label == NONE:
                continue
            for leaf in targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]:
                hits[row, place] |= leaf == label
            before[row, place] = score(calibration[MAP], cost)
            if place < TOP:
                knot, part = _locate(math.exp(-cost))
                for near, share in ((knot, 1 - part), (knot + 1, part)):
                    calibration[SEEN, near] += share
                    calibration[HITS, near] += share * hits[row, place]
        _refit(calibration, pools)
    return before, hits, samples
