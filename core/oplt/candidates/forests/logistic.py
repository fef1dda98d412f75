"""FastXML's second step: a logistic regression with an L1 penalty, which tells the sides apart.

Each round minimises the loss's quadratic approximation by coordinate descent.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.candidates.forests.level import Entries, Level, Split, end_of_column
from oplt.candidates.forests.rows import Rows, first_at_least
from oplt.compiled.arrays import Array, UInt8s
from oplt.compiled.jit import f32, inline, kernel, step, u64
from oplt.compiled.lanes import LANES

# A floor on the loss's curvature `p (1 - p)`, so that Newton steps do not overshoot.
_LEAST_CURVATURE = 0.02
# An example's weight is `min(n / (2 n_side), MOST_WEIGHT)`. Balanced sides keep trees shallow.
MOST_WEIGHT = 2.0


class Solver(NamedTuple):
    loss_weight: float
    rounds: int
    passes: int
    """In each round, over the weights that are not zero."""
    known_from: int
    """The columns from here on describe the known labels, and get a separator of their own."""
    known_weight: float
    first_column: int = 0
    """Where descent starts. The first of correlated features takes their weight, so vary it."""


class _SolverScratch(NamedTuple):
    margins: Array
    gradients: Array
    curvatures: Array
    """These three are by example, and the rest by column of the node."""
    bounds: Array
    weights: Array
    active: Array


@kernel
def separate(level: Level, sides: UInt8s, solver: Solver, width: int) -> Split:
    """Child 1 gets the separator's weights, and child 0 none."""
    entries, nodes, count = level.entries, len(level.starts), len(sides)
    each = np.zeros((4, count), np.float32)
    bounds, active = np.zeros(width + 1, np.int64), np.zeros(width, np.int64)
    scratch = _SolverScratch(each[0], each[1], each[2], bounds, np.zeros(width, np.float32), active)
    totals, choices, used = each[3], np.zeros(count, np.uint8), 0
    room = min(len(entries.values), nodes * width)
    kept = Rows(np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(nodes + 1, np.int64))
    for node in range(nodes):
        examples = level.examples[level.bounds[node] : level.bounds[node + 1]]
        start, stop = level.starts[node], level.stops[node]
        middle = first_at_least(entries.columns, start, stop, solver.known_from)
        for low, high, scale in ((start, middle, 1.0), (middle, stop, solver.known_weight)):
            for column in range(_fit(entries, low, high, examples, sides, solver, scratch)):
                if not scratch.weights[column]:
                    continue
                kept.columns[used] = entries.columns[bounds[column]] * LANES + 1
                kept.values[used] = scratch.weights[column] * scale
                _add(entries, bounds[column], bounds[column + 1], kept.values[used], totals)
                used += 1
        kept.bounds[node + 1] = used
        for example in examples:
            choices[example] = totals[example] > 0
    return Split(choices, Rows(kept.columns[:used], kept.values[:used], kept.bounds))


@inline
def _add(entries: Entries, start: int, stop: int, weight: float, margins: Array) -> None:
    for at in range(start, stop):
        margins[u64(entries.examples[u64(at)])] += weight * entries.values[u64(at)]


@step
def _fit(
    entries: Entries,
    start: int,
    stop: int,
    examples: Array,
    sides: Array,
    solver: Solver,
    scratch: _SolverScratch,
) -> int:
    """Returns how many columns there are. Their weights are in `scratch`."""
    margins, gradients, curvatures, bounds, weights, active = scratch
    width, first, right, count = 0, 0, 0, 0
    while start < stop:
        bounds[width], weights[width] = start, 0
        first += entries.columns[start] < solver.first_column
        start, width = end_of_column(entries.columns, start, stop), width + 1
    bounds[width] = stop
    for example in examples:
        right += sides[example]
    half = len(examples) / 2
    costs = min(half / (len(examples) - right), MOST_WEIGHT), min(half / right, MOST_WEIGHT)
    for _ in range(solver.rounds if width and 0 < right < len(examples) else 0):
        for example in examples:
            margins[example] = 0
        for column in active[:count]:
            _add(entries, bounds[column], bounds[column + 1], weights[column], margins)
        for example in examples:
            chance = 1 / (1 + math.exp(-margins[example]))
            cost = solver.loss_weight * costs[sides[example]]
            gradients[example] = cost * (chance - sides[example])
            curvatures[example] = cost * max(chance * (1 - chance), _LEAST_CURVATURE)
        for column in range(width):
            active[column] = column + first - width * (column + first >= width)
        count = width
        for _ in range(solver.passes):
            listed, count = active[:count], 0
            for column in listed:
                low, high = bounds[u64(column)], bounds[u64(column + 1)]
                weight = _descend(entries, low, high, weights[u64(column)], gradients, curvatures)
                weights[u64(column)], active[u64(count)] = weight, column
                count += weight != 0
    return width


@inline
def _descend(
    entries: Entries, start: int, stop: int, weight: float, gradients: Array, curvatures: Array
) -> float:
    """One soft-thresholded Newton step. Returns the new weight, and updates `gradients`."""
    _, examples, values = entries
    gradient, curvature = f32(0), f32(1e-9)
    for at in range(start, stop):
        gradient += gradients[u64(examples[u64(at)])] * values[u64(at)]
    if weight == 0 and abs(gradient) <= 1:
        return weight
    for at in range(start, stop):
        curvature += curvatures[u64(examples[u64(at)])] * values[u64(at)] * values[u64(at)]
    pull = weight * curvature - gradient
    new: float = f32(math.copysign(max(abs(pull) - 1, 0), pull) / curvature)
    for at in range(start, stop):
        example = u64(examples[u64(at)])
        gradients[example] += (new - weight) * curvatures[example] * values[u64(at)]
    return new
