"""Scores that mean what they say, learned from predictions made before learning.

The map from raw scores is a strictly increasing isotonic fit, so it changes no ranking. It is
fitted to the five best labels of the first 256 examples, and then of one in `sample_every`. Old
predictions fade, so the map follows a model that improves.
"""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from oplt.compiled.arrays import Array, Bools, Float64Matrix, Float64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import NONE, Shortlists, Targets, new_record
from oplt.modelfile.checks import count, require, within

if TYPE_CHECKING:
    from oplt.recipe import Recipe

# The map is straight between these raw scores: exp(-t²) for evenly spaced t, and 0.
KNOTS = np.array([0.0] + [math.exp(-((index / 6) ** 2)) for index in range(24, -1, -1)])
# The rows of a calibration: decayed counts of labels and of hits near each knot, and the map.
SEEN, HITS, MAP = range(3)
_CONSTANTS = np.dtype(
    [(f"calibration_{name}", "<f8") for name in ("top", "prior", "slope", "memory", "start", "age")]
)


class Calibration:
    """A strictly increasing map of the raw score, so it never changes a ranking.

    It starts as the identity, and stays that in a one-label model, whose scores sum to 1.
    """

    def __init__(self, recipe: "Recipe") -> None:
        self.fixed = recipe.settings.one_label
        self._constants = new_record(_CONSTANTS, asdict(recipe.decisions))
        self.table = np.zeros((3, len(KNOTS)))
        self.table[MAP] = KNOTS
        self.samples = 0

    @property
    def map(self) -> Array:
        """The map as it is now. It stays whole while learning goes on."""
        return KNOTS if self.fixed else self.table[MAP]

    def observe(
        self, shortlists: Shortlists, targets: Targets, familiar: Array
    ) -> tuple[Array, Array]:
        """Learn from sampled predictions. Returns their scores as they stood, and their hits."""
        table = self.table.copy()
        scores, hits, self.samples = _observe(
            self._constants, table, self.samples, shortlists, targets, familiar
        )
        self.table = table
        return np.exp(-shortlists.costs) if self.fixed else scores, hits

    def header(self) -> Any:
        return self.samples

    def restore(self, header: Any) -> None:
        self.samples = count(header)

    def arrays(self) -> list[Array]:
        return [self.table]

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
def _refit(calibration: Array, prior: float, slope: float, pools: Array) -> None:
    """Isotonic regression, by pooling adjacent violators."""
    weight, hits, end = pools[0], pools[1], pools[2]
    count = 0
    for knot in range(1, len(KNOTS)):
        weight[count] = calibration[SEEN, knot] + prior
        hits[count] = calibration[HITS, knot] + prior * KNOTS[knot]
        while count and hits[count - 1] * weight[count] >= hits[count] * weight[count - 1]:
            count -= 1
            weight[count] += weight[count + 1]
            hits[count] += hits[count + 1]
        end[count] = knot
        count += 1
    pool = 0
    for knot in range(1, len(KNOTS)):
        pool += knot > end[pool]
        calibration[MAP, knot] = (1 - slope) * hits[pool] / weight[pool] + slope * KNOTS[knot]


@kernel
def _observe(
    constants: Annotated[Array, _CONSTANTS],
    calibration: Float64Matrix,
    samples: int,
    shortlists: Shortlists,
    targets: Targets,
    familiar: Bools,
) -> tuple[Array, Array, int]:
    """Judge each shortlist, then learn from it.

    Returns the scores as they stood before, the hits, and the new count of samples. Shortlists of
    inputs that the model knew nothing of are emptied, as a user would have got no labels.
    """
    before = np.zeros(shortlists.labels.shape)
    hits = np.zeros(shortlists.labels.shape, np.bool_)
    pools, tuned = np.empty((3, len(KNOTS))), constants[0]
    for index in range(len(familiar)):
        row = targets.sample[index]
        if row == NONE:
            continue
        samples += 1
        young = tuned.calibration_start + samples / tuned.calibration_age
        keep = 1 - 1 / min(tuned.calibration_memory, young)
        for knot in range(len(KNOTS)):
            calibration[SEEN, knot] *= keep
            calibration[HITS, knot] *= keep
        for place in range(shortlists.labels.shape[1]):
            if not familiar[index]:
                shortlists.labels[row, place] = NONE
            label, cost = shortlists.labels[row, place], shortlists.costs[row, place]
            if label == NONE:
                continue
            for leaf in targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]:
                hits[row, place] |= leaf == label
            before[row, place] = _score(calibration[MAP], cost)
            if place < tuned.calibration_top:
                knot, part = _locate(math.exp(-cost))
                for near, share in ((knot, 1 - part), (knot + 1, part)):
                    calibration[SEEN, near] += share
                    calibration[HITS, near] += share * hits[row, place]
        _refit(calibration, tuned.calibration_prior, tuned.calibration_slope, pools)
    return before, hits, samples
