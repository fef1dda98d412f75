"""The ranker's network: one layer of sixteen units, which add to the tree's log odds.

Unit 0 is linear, and its output weight stays 1. The others are rectified. Row `i` of the weights
holds input `i`'s weight in each unit, and the last row the output weights.
"""

import math

import numpy as np

from oplt.compiled.jit import Array, Record, f32, inline, kernel, step
from oplt.compiled.lanes import LANES, Lanes, below, everywhere, lane, maximum, square_root, where
from oplt.compiled.records import NONE, Candidates, Targets
from oplt.compiled.simd import load_16_floats, store_16_floats
from oplt.memory.remember import holds
from oplt.ranking.evidence import BASE, COLUMNS, INPUTS, NAME_COVERAGE, REJECTION, Sources, describe
from oplt.ranking.order import sort_places

CONSTANTS = np.dtype(
    [(name, "<i8") for name in ("one_label", "tree_candidates", "other_candidates", "vote_power")]
    + [
        (name, "<f8")
        for name in ("least_coverage", "rejection_odds", "prior_examples", "rate", "label_rate")
    ]
    + [("fading", "<f8"), ("prior", "<f8", (INPUTS,))]
)
# A label's examples; its own bias and trust in its name; and their summed squared gradients.
LABEL = np.dtype([(name, "<f4") for name in ("examples", "bias", "name", "squares")])
WEIGHTS, SQUARES = range(2)
_ROW = 4 * LANES


@inline
def _units(weights: Array, inputs: Array) -> Lanes:
    total = everywhere(0)
    for column in range(INPUTS):
        total += load_16_floats(weights, column * _ROW) * inputs[column]
    return where(1, total, maximum(total, 0))


@inline
def _odds(tuned: Record, weights: Array, counts: Array, label: int, row: Array, age: int) -> float:
    """The prior, which is what serves on most corpora, comes in as the model grows older."""
    outputs = _units(weights, row) * load_16_floats(weights, INPUTS * _ROW)
    odds, prior = row[BASE] - tuned.rejection_odds * row[REJECTION], 0.0
    for unit in range(LANES):
        odds += lane(outputs, unit)
    for column in range(INPUTS):
        prior += tuned.prior[column] * row[column]
    if label < len(counts):
        odds += counts[label].bias + counts[label].name * row[NAME_COVERAGE]
    return odds + prior * age / (age + tuned.prior_examples)  # type: ignore[no-any-return]


@step
def _learn(
    tuned: Record,
    state: Array,
    counts: Array,
    labels: Array,
    rows: Array,
    errors: Array,
    sums: Array,
) -> None:
    """One AdaGrad step, whose squared gradients fade, so that it follows an improving tree."""
    weights, squares = state[WEIGHTS], state[SQUARES]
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
        moved = load_16_floats(weights, offset) + slope * tuned.rate / square_root(square + 1)
        store_16_floats(weights, offset, moved)


@step
def _to_costs(tuned: Record, odds: Array, tree_costs: Array, places: Array) -> float:
    """Turn log odds into costs, and sort the places. Returns what other labels add to their cost.

    Those follow the last place that the tree's candidates could fill, and never score more than
    the tree gave them. Scores that sum to 1 leave them a share.
    """
    shift = -1.0
    if tuned.one_label:
        rest, top = 1.0, -30.0
        for cost in tree_costs:
            rest -= math.exp(-cost)
        for value in odds:
            top = max(top, value)
        total = max(rest, 0) * math.exp(-top - 1) + 1e-30
        for value in odds:
            total += math.exp(value - top)
        shift = top + math.log(total)
        for at in range(len(odds)):
            odds[at] = shift - odds[at]
    else:
        for at in range(len(odds)):
            odds[at] = max(-odds[at], 0) + math.log1p(math.exp(-abs(odds[at])))
    for at in range(len(odds)):
        places[at] = at
    sort_places(places[: len(odds)], odds)
    last = odds[places[len(tree_costs) - 1]]
    return max(0.0, shift + 1, last - tree_costs[-1] + 1e-6)


@kernel
def rerank(
    constants: Array,
    state: Array,
    counts: Array,
    tree: Candidates,
    sources: Sources,
    targets: Targets,
    trains: Array,
    age: int,
) -> tuple[Array, Array, Array]:
    """The parts of `Candidates`: the tree's and others, the first of each input sorted.

    `targets.sample` gives each example's row among the inputs, or NONE. Where there are targets,
    each example is counted after it was ranked, and learned if it `trains`.
    """
    tuned, inputs, is_learning = constants[0], len(tree.bounds) - 1, len(trains) > 0
    most = tuned.tree_candidates + sources.matches.entries.shape[1] + tuned.other_candidates
    size = len(tree.labels) + inputs * most
    ranked, ranked_costs = np.empty(size, np.int64), np.empty(size)
    bounds, places = np.zeros(inputs + 1, np.int64), np.empty(size + most, np.int64)
    labels, costs, tree_costs = np.empty(most, np.int64), np.empty(most), np.empty(most)
    rows, sums, end = np.empty((most, COLUMNS), f32), np.empty((INPUTS + 1) * LANES, f32), 0
    for index in range(len(targets.sample)):
        row, now = targets.sample[index], age + index * is_learning
        true = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
        found = 0
        for place in range(tree.bounds[row], tree.bounds[row + 1] if row != NONE else 0):
            places[most + found] = place
            found += tree.costs[place] < np.inf
        if found:
            by_cost, listed = places[most : most + found], min(found, tuned.tree_candidates)
            sort_places(by_cost, tree.costs)
            for at in range(listed):
                labels[at], tree_costs[at] = tree.labels[by_cost[at]], tree.costs[by_cost[at]]
            count = describe(tuned, sources, row, counts, tree_costs[:listed], labels, rows)
            for at in range(count):
                costs[at] = _odds(tuned, state[WEIGHTS], counts, labels[at], rows[at], now)
            shift = _to_costs(tuned, costs[:count], tree_costs[:listed], places)
            for at in places[:count]:
                ranked[end], ranked_costs[end], end = labels[at], costs[at], end + 1
            for place in by_cost[listed:]:
                ranked[end], ranked_costs[end] = tree.labels[place], tree.costs[place] + shift
                end += not holds(labels[listed:count], tree.labels[place])
            if is_learning and trains[index]:
                for at in range(count):
                    costs[at] = holds(true, labels[at]) - math.exp(-costs[at])
                _learn(tuned, state, counts, labels[:count], rows, costs, sums)
        if row != NONE:
            bounds[row + 1] = end
        for label in true:
            counts[label].examples += 1
    return ranked[:end], ranked_costs[:end], bounds
