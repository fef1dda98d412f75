"""What the ranker knows of each candidate, from the tree, the neighbours and the names."""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s, Record
from oplt.compiled.jit import inline, step
from oplt.compiled.records import NONE, holds
from oplt.memory.entries import Arrays, labels_of, rejected_of
from oplt.memory.mentions import Mentions
from oplt.memory.neighbours import Neighbours

# The columns of a candidate's row. Each is about 1 in size.
(
    ONE,
    # The tree's score, as log odds and as it is; how far it is below the best; one over its place;
    # whether the tree did not list it; and the best score.
    TREE_ODDS,
    TREE_SCORE,
    TREE_GAP,
    TREE_PLACE,
    UNLISTED,
    TREE_BEST,
    # Its share of the neighbours' votes, when near ones count for much more, its logarithm, and
    # when they count for little more; the votes for its number of examples; and the votes of
    # neighbours whose other labels the tree expects too.
    VOTE,
    LOG_VOTE,
    EVEN_VOTE,
    VOTE_DENSITY,
    CO_OCCURRENCE,
    # The cosine of the nearest example with the label, that of the nearest of all, their ratio,
    # and whether that one has the label and is nearly the same input.
    NEAREST,
    NEAREST_OF_ALL,
    NEAREST_RATIO,
    SAME_INPUT,
    # How many examples it has had.
    LOG_COUNT,
    RARITY,
    # How much of its name the text holds, whether that is nearly all, and the log of its strength.
    NAME_COVERAGE,
    WHOLE_NAME,
    NAME_STRENGTH,
    # Its own classifier's margin, its share in a softmax over the candidates, and how far it is
    # below the best.
    MARGIN,
    MARGIN_SHARE,
    MARGIN_GAP,
    INPUTS,
) = range(25)
# Further columns, which the network does not see: the tree's log odds before any clipping, and
# how near an example is in which the label was rejected.
BASE, REJECTION, COLUMNS = range(INPUTS, INPUTS + 3)


class Sources(NamedTuple):
    """What was found for each input, and the arrays that it was found in."""

    examples: Arrays
    neighbours: Neighbours
    mentions: Mentions
    hidden: Int64s
    """The retired labels, sorted."""


@inline
def _place(labels: Array, count: int, label: int) -> int:
    """The label's row, or `count`."""
    at = 0
    while at < count and labels[at] != label:
        at += 1
    return at


@inline
def _row_for(labels: Array, rows: Array, count: int, label: int, hidden: Array) -> tuple[int, int]:
    """The label's row, which is added if there is room, or else NONE; and the new count."""
    at = _place(labels, count, label)
    if at < count:
        return at, count
    low, high = 0, len(hidden)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if hidden[middle] < label else (low, middle)
    if count == len(labels) or (low < len(hidden) and hidden[low] == label):
        return NONE, count
    labels[at], rows[at] = label, 0
    return at, count + 1


@step
def describe(
    tuned: Record,
    sources: Sources,
    row: int,
    counts: Array,
    costs: Array,
    labels: Array,
    rows: Array,
) -> int:
    """Add candidates to the tree's, which are sorted and have these costs, and fill in their rows.

    Returns their number.
    """
    count = listed = len(costs)
    for at in range(listed):
        rows[at] = 0
        rows[at, TREE_SCORE] = math.exp(-costs[at])
    mentions = sources.mentions
    for place in range(mentions.labels.shape[1]):
        label = mentions.labels[row, place]
        if label != NONE:
            at, count = _row_for(labels, rows, count, label, sources.hidden)
            if at != NONE:
                coverage = mentions.coverages[row, place]
                rows[at, NAME_COVERAGE], rows[at, WHOLE_NAME] = coverage, coverage**4
                rows[at, NAME_STRENGTH] = math.log(1 + 10 * mentions.strengths[row, place]) / 2
    count = _add_votes(tuned, sources, row, listed, count, labels, rows)
    _add_rejections(sources, row, labels[:count], rows)
    nearest = sources.neighbours.cosines[row, 0]
    for at in range(count):
        own, cost = rows[at], costs[at] if at < listed else costs[listed - 1] + 1
        seen = counts[labels[at]].examples if labels[at] < len(counts) else 0
        own[BASE] = -cost if tuned.one_label else -cost - math.log(1.02 - math.exp(-cost))
        own[ONE], own[TREE_ODDS] = 1, max(own[BASE], -16) / 4
        if not seen:
            by_name = tuned.untaught_offset + tuned.untaught_mention * 2 * own[NAME_STRENGTH]
            behind = math.log(1 + 10 * mentions.strengths[row, 0]) - 2 * own[NAME_STRENGTH]
            by_tree = own[BASE] - tuned.untaught_doubt * behind
            own[BASE] = max(tuned.untaught_tree * own[BASE] + by_name, by_tree)
        own[TREE_GAP], own[TREE_BEST] = min(cost - costs[0], 12) / 4, math.exp(-costs[0])
        own[TREE_PLACE], own[UNLISTED] = 1 / (1 + min(at, listed)), at >= listed
        own[LOG_VOTE] = math.log(1 + 100 * own[VOTE]) / 4
        # Many copies of one example must not lead the network far from what it was trained on.
        own[VOTE_DENSITY] = min(own[VOTE_DENSITY] / math.sqrt(1 + seen), 1.5)
        own[CO_OCCURRENCE] = min(own[CO_OCCURRENCE], 1.5)
        own[NEAREST_OF_ALL], own[NEAREST_RATIO] = nearest, own[NEAREST] / (nearest + 1e-6)
        own[LOG_COUNT], own[RARITY] = math.log(1 + seen) / 5, 2 / (2 + seen)
    return count


@inline
def _add_votes(
    tuned: Record, sources: Sources, row: int, listed: int, count: int, labels: Array, rows: Array
) -> int:
    store = sources.examples
    numbers, cosines = sources.neighbours.entries[row], sources.neighbours.cosines[row]
    total, even_total = 1e-9, 1e-9
    for cosine in cosines:
        total, even_total = total + cosine**tuned.vote_power, even_total + cosine
    for place in range(len(numbers)):
        number, cosine = numbers[place], np.float64(cosines[place])
        if number == NONE:
            break
        vote, expected, own_labels = cosine**tuned.vote_power / total, 0.0, labels_of(store, number)
        for label in own_labels:
            at = _place(labels, listed, label)
            expected += rows[at, TREE_SCORE] if at < listed else 0
        for index, label in enumerate(own_labels):
            at, count = _row_for(labels, rows, count, label, sources.hidden)
            # After a merge an entry may hold a label twice.
            if at != NONE and not holds(own_labels[:index], label):
                own = rows[at]
                others = (expected - own[TREE_SCORE]) / math.sqrt(max(1, len(own_labels) - 1))
                own[VOTE], own[EVEN_VOTE] = own[VOTE] + vote, own[EVEN_VOTE] + cosine / even_total
                own[CO_OCCURRENCE] += 2 * vote * others
                own[VOTE_DENSITY] += 4 * cosine * cosine
                own[NEAREST] = max(own[NEAREST], cosine)
                own[SAME_INPUT] += (place == 0) * cosine**16
    return count


@inline
def _add_rejections(sources: Sources, row: int, labels: Array, rows: Array) -> None:
    """A later example, as near, that was given the label takes a rejection back."""
    store = sources.examples
    numbers, cosines = sources.neighbours.entries[row], sources.neighbours.cosines[row]
    for place, number in enumerate(numbers):
        if number == NONE:
            break
        for label in rejected_of(store, number):
            # After a merge, one label may be both given and rejected.
            strength = cosines[place] ** 4 * (not holds(labels_of(store, number), label))
            for other, later in enumerate(numbers):
                if later > number and cosines[other] > cosines[place] - 0.05:
                    given = labels_of(store, later)[: store.entries[later].given]
                    strength *= not holds(given, label)
            at = _place(labels, len(labels), label)
            if at < len(labels):
                rows[at, REJECTION] = max(rows[at, REJECTION], strength)


@step
def add_margins(margins: Array, rows: Array) -> None:
    best, total = -np.inf, 0.0
    for margin in margins:
        best = max(best, margin)
    for margin in margins:
        total += math.exp(margin - best)
    for at in range(len(margins)):
        rows[at, MARGIN] = max(-12, min(margins[at], 12)) / 4
        rows[at, MARGIN_GAP] = max(margins[at] - best, -12) / 4
        rows[at, MARGIN_SHARE] = math.exp(margins[at] - best) / total
