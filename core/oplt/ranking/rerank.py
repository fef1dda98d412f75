"""One pass of the ranker over some inputs: describe each candidate, score it, and learn."""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Bools, Int64s, Record
from oplt.compiled.jit import f32, kernel, step
from oplt.compiled.lanes import LANES
from oplt.compiled.records import NONE, Candidates, Targets, Vectors, holds
from oplt.compiled.table import mix
from oplt.ranking import classifiers, network
from oplt.ranking.classifiers import Scratch, Table
from oplt.ranking.evidence import COLUMNS, INPUTS, Sources, add_margins, describe
from oplt.ranking.network import Network
from oplt.ranking.order import sort_places


class Feedback(NamedTuple):
    """What there is to learn of each input. All but `targets` are empty for a prediction."""

    targets: Targets
    """`sample` is the input's row among the trees' candidates, or NONE if it is not ranked."""
    trains: Bools
    """Whether the network learns from its ranking."""
    order: Int64s
    """As in `Schedule`."""


@step
def _to_costs(tuned: Record, odds: Array, tree_costs: Array, places: Array) -> float:
    """Turn log odds into costs, and sort the places. Returns what other labels add to their cost.

    Those follow the last place that the trees' candidates could fill, and never score more than
    the trees gave them. Scores that sum to 1 leave them a share.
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
        alone = max(-odds[at], 0) + math.log1p(math.exp(-abs(odds[at])))
        odds[at], places[at] = shift - odds[at] if tuned.one_label else alone, at
    sort_places(places[: len(odds)], odds)
    last = odds[places[len(tree_costs) - 1]]
    return max(0.0, shift + 1, last - tree_costs[-1] + 1e-6)


@step
def _to_errors(tuned: Record, labels: Array, true: Array, age: int, costs: Array) -> None:
    """A young model often proposes no true label. That says nothing of their order."""
    weight = age / (age + tuned.miss_examples)
    for label in true:
        weight = 1.0 if holds(labels, label) else weight
    for at in range(len(labels)):
        costs[at] = weight * (holds(true, labels[at]) - math.exp(-costs[at]))


@kernel
def rerank(
    net: Network,
    table: Table,
    inputs: Vectors,
    tree: Candidates,
    asked: Candidates,
    sources: Sources,
    feedback: Feedback,
    age: int,
) -> tuple[Array, Array, Array]:
    """The parts of `Candidates`: for each input those proposed, best first, then those `asked` for.

    With feedback, each input is learned after it was ranked. `age` counts the examples before.
    """
    tuned, targets, is_learning = net.constants[0], feedback.targets, len(feedback.trains) > 0
    most = tuned.tree_candidates + sources.mentions.labels.shape[1] + tuned.other_candidates
    size = len(asked.labels) + (len(tree.bounds) - 1) * most
    ranked, ranked_costs, end = np.empty(size, np.int64), np.empty(size), 0
    bounds = np.zeros(len(tree.bounds), np.int64)
    places = np.empty(most + len(tree.labels), np.int64)
    labels, costs, tree_costs = np.empty(most, np.int64), np.empty(most), np.empty(most)
    rows, sums = np.empty((most, COLUMNS), f32), np.empty((INPUTS + 1) * LANES, f32)
    scratch = Scratch(
        np.empty(256, np.int64), np.empty(256, np.int64), np.empty(256), np.empty(1024, f32)
    )
    negatives, scheduled = np.empty(128, np.int64), 0
    for index in range(len(targets.sample)):
        start, stop = inputs.bounds[index], inputs.bounds[index + 1]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        true = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
        row, now, first, found = targets.sample[index], age + index * is_learning, end, 0
        for place in range(tree.bounds[row], tree.bounds[row + 1] if row != NONE else 0):
            places[most + found] = place
            found += tree.costs[place] < np.inf
        if found:
            by_cost, listed = places[most : most + found], min(found, tuned.tree_candidates)
            sort_places(by_cost, tree.costs)
            for at in range(listed):
                labels[at], tree_costs[at] = tree.labels[by_cost[at]], tree.costs[by_cost[at]]
            count = describe(tuned, sources, index, net.labels, tree_costs[:listed], labels, rows)
            classifiers.score(table, keys, values, labels[:count], costs, places)
            add_margins(costs[:count], rows)
            for at in range(count):
                costs[at] = network.odds(net, labels[at], rows[at], now)
            shift = _to_costs(tuned, costs[:count], tree_costs[:listed], places)
            for at in places[:count]:
                ranked[end], ranked_costs[end], end = labels[at], costs[at], end + 1
            for at in range(asked.bounds[row], asked.bounds[row + 1]):
                ranked[end] = asked.labels[at]
                ranked_costs[end] = max(asked.costs[at], tree_costs[listed - 1]) + shift
                end += not holds(labels[:count], asked.labels[at])
            if is_learning and feedback.trains[index]:
                _to_errors(tuned, labels[:count], true, now, costs)
                network.learn(net, labels[:count], rows, costs, sums)
        if row != NONE:
            bounds[row + 1] = end
        if not is_learning:
            continue
        store, near, state = sources.examples, sources.neighbours.entries[index], table.state[0]
        partial = targets.partial[index]
        best = ranked[first : min(end, first + state.ranked_negatives * feedback.trains[index])]
        against = negatives[: classifiers.list_negatives(store, true, best, near, negatives)]
        while feedback.order[scheduled] < 0:
            classifiers.rehearse(table, store, -1 - feedback.order[scheduled], against, scratch)
            scheduled += 1
        scheduled += 1
        # Neighbours are confused with the same labels, so they need no search of their own.
        for draw in range(0 if partial else state.rehearsals):
            number = near[mix(now * 64 + draw) * len(near) >> 32]
            if number != NONE:
                classifiers.rehearse(table, store, number, against, scratch)
        classifiers.learn(table, keys, values, true, true[:0], partial, against, scratch)
        for label in true:
            net.labels[label].examples += 1
    return ranked[:end], ranked_costs[:end], bounds
