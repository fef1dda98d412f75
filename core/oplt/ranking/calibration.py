"""Scores that mean what they say, learned from predictions made before learning.

The map from raw scores is a strictly increasing isotonic fit, so it changes no ranking. It is
fitted to the five best labels of the first 256 examples, and then of one in `sample_every`. Old
predictions fade, so the map follows a model that improves.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, BoolMatrix, Bools, Float64Matrix, Float64s, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import Answers, Candidates, holds
from oplt.compiled.sorting import sort_places
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import count, require, within

# How many labels are kept of a sampled prediction. Longer lists cost learning speed.
SHORTLIST = 8
# A young model is sampled at every example, so that it is soon calibrated.
ALWAYS_SAMPLED = 256
# How many of an example's best labels are counted.
_TOP = 5
# Each knot starts with this many imagined labels, for which the raw score was right.
_PRIOR = 2.0
# The part of the raw score that is mixed in, so that the map is strictly increasing.
_SLOPE = 0.01
# Counts fade over `min(_START + samples / _AGE, _MEMORY)` samples. A longer memory is less noisy,
# but lags behind a model that is still improving.
_START, _AGE, _MEMORY = 50, 3.0, 4000

# The map is straight between these raw scores: exp(-t²) for evenly spaced t, and 0.
KNOTS = np.array([0.0] + [math.exp(-((index / 6) ** 2)) for index in range(24, -1, -1)])
# The rows of a calibration: decayed counts of labels and of hits near each knot, and the map.
SEEN, HITS, MAP = range(3)


class Judged(NamedTuple):
    """Sampled predictions as a user would have seen them: a row for each, best first."""

    scores: Float64Matrix
    hits: BoolMatrix
    lengths: Int64s
    true_labels: Int64s
    """How many labels applied, listed or not."""


class Calibration(Stage):
    """A strictly increasing map of the raw score, so it never changes a ranking.

    It starts as the identity, and stays that in a one-label model, whose scores sum to 1.
    """

    def __init__(self, settings: Settings) -> None:
        self.fixed = settings.one_label
        self.table = np.zeros((3, len(KNOTS)))
        self.table[MAP] = KNOTS
        self.samples = 0

    @property
    def map(self) -> Array:
        """The map as it is now. It stays whole while learning goes on."""
        return KNOTS if self.fixed else self.table[MAP]

    def learn(
        self, ranked: Candidates, answers: Answers, sampled: Array, familiar: Array
    ) -> Judged:
        """Learn from the predictions for the `sampled` examples, and judge each beforehand."""
        shape, table = (len(sampled), SHORTLIST), self.table.copy()
        judged = Judged(
            np.zeros(shape), np.zeros(shape, np.bool_), *np.zeros((2, shape[0]), np.int64)
        )
        _learn(table, self.fixed, self.samples, ranked, answers, sampled, familiar, judged)
        self.table, self.samples = table, self.samples + len(sampled)
        return judged

    def header(self) -> Any:
        return self.samples

    def restore(self, header: Any) -> None:
        self.samples = count(header)

    def arrays(self) -> dict[str, Array]:
        return {"table": self.table}

    def check(self) -> None:
        seen, hits, mapped = self.table
        rising = mapped[-1] <= 1 + 1e-9 and (np.diff(mapped) > 0).all()
        require(within(self.table, 0, 1e12) and (hits <= seen).all() and rising, "bad calibration")


def cost_bound(mapped: Array, threshold: float) -> float:
    """A cost above which no label reaches the threshold, with a little slack for rounding."""
    raw = float(np.interp(threshold, mapped, KNOTS)) if threshold else 0
    return 1e-4 - math.log(raw) if raw > 0 else math.inf


@inline
def _locate(raw: float) -> tuple[int, float]:
    """The knot below a raw score, and how far on toward the next it lies."""
    knot = 0
    for inner in range(1, len(KNOTS) - 1):
        knot += KNOTS[inner] <= raw
    return knot, (raw - KNOTS[knot]) / (KNOTS[knot + 1] - KNOTS[knot])


@inline
def _score(mapped: Array, cost: float) -> float:
    knot, part = _locate(math.exp(-cost))
    return min(1.0, mapped[knot] + part * (mapped[knot + 1] - mapped[knot]))


@kernel
def calibrate(mapped: Float64s, costs: Float64s) -> Array:
    result = np.empty(len(costs))
    for index in range(len(costs)):
        result[index] = _score(mapped, costs[index])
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
def _learn(
    calibration: Float64Matrix,
    fixed: bool,
    samples: int,
    ranked: Candidates,
    answers: Answers,
    sampled: Int64s,
    familiar: Bools,
    judged: Judged,
) -> None:
    """An input that the model knew nothing of counts as having got no labels, as a user's would."""
    pools, places = np.empty((3, len(KNOTS))), np.arange(len(ranked.labels))
    for row, index in enumerate(sampled):
        keep = 1 - 1 / min(_MEMORY, _START + (samples + row + 1) / _AGE)
        for knot in range(len(KNOTS)):
            calibration[SEEN, knot] *= keep
            calibration[HITS, knot] *= keep
        true = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
        judged.true_labels[row] = len(true)
        by_cost = places[ranked.bounds[row] : ranked.bounds[row + 1]]
        sort_places(by_cost, ranked.costs)
        for place, at in enumerate(by_cost[: SHORTLIST * familiar[index]]):
            cost, is_hit = ranked.costs[at], holds(true, ranked.labels[at])
            if cost == np.inf:
                break
            judged.scores[row, place] = math.exp(-cost) if fixed else _score(calibration[MAP], cost)
            judged.hits[row, place], judged.lengths[row] = is_hit, place + 1
            if place < _TOP:
                knot, part = _locate(math.exp(-cost))
                for near, share in ((knot, 1 - part), (knot + 1, part)):
                    calibration[SEEN, near] += share
                    calibration[HITS, near] += share * is_hit
        _refit(calibration, pools)
