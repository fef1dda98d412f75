"""Weighing what embeddings say of each candidate against what its words said.

The weights are those of a logistic regression, learned by a Kalman filter. That starts from weights
that serve a model with no examples, and finds a corpus's own within a few hundred.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Bools, Float64Matrix, Int64s, Record
from oplt.compiled.jit import inline, kernel, step, u64
from oplt.compiled.records import NONE, Candidates, Targets, holds
from oplt.embeddings.vectors import (
    CONSTANTS,
    SLOTS,
    Arrays,
    Nearest,
    dot,
    remember,
    scale_of,
    search,
)
from oplt.memory.runs import count_example

# A candidate's columns. Nearness is a cosine, on a scale on which that of the average is 0.
NAMES = (
    "one",
    # Its log odds by the words, and how far its log score is below the best. That gap again,
    # times the trust in words. It grows with the examples, and with the text's length: an encoder
    # is made for sentences, and reads only a text's start.
    *("word_odds", "word_gap", "trusted_gap"),
    # The log of its share by the nearness of each label's mean, that share, and the nearness.
    *("mean_odds", "mean_share", "mean_nearness"),
    # How much less near its nearest example is than the nearest of all, and its share of the votes.
    *("example_gap", "vote", "log_vote"),
    "rarity",
)
ONE, WORD_ODDS, WORD_GAP, TRUSTED_GAP, MEAN_ODDS, MEAN_SHARE, MEAN_NEARNESS = range(7)
EXAMPLE_GAP, VOTE, LOG_VOTE, RARITY, INPUTS = range(7, 12)
# A further column, whose weight is fixed.
REJECTION = INPUTS


class Examples(NamedTuple):
    """A row of `vectors` is an embedding and its text's length, from 0 to 127; or all zeros."""

    vectors: Annotated[Array, np.int8, 2]
    targets: Targets
    """Their labels are in the stored form, and those that apply come first."""
    ids: Annotated[Array, np.uint64]


@kernel
def rerank(
    constants: Annotated[Array, CONSTANTS],
    weights: Float64Matrix,
    counters: Int64s,
    arrays: Arrays,
    hidden: Bools,
    examples: Examples,
    words: Candidates,
    is_learning: bool,
) -> tuple[Array, Array, Array]:
    """The parts of `Candidates`: those of the words and those proposed here, in no order.

    `targets.sample` gives each example's row in `words`, or NONE. `weights` holds the weights
    above their covariance, and `counters` the examples seen, those kept, and whether the last was
    in a run of one label. The one that ends a run teaches the weights as little as those in it.
    """
    tuned, targets = constants[0], examples.targets
    proposals = tuned.near_labels + tuned.near_examples * SLOTS
    size = len(words.labels) + (len(words.bounds) - 1) * proposals
    labels, costs, bounds = np.empty(size, np.int64), np.empty(size), words.bounds.copy()
    longest = 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    columns, sums, end = np.empty((longest + proposals, INPUTS + 1)), np.empty(INPUTS), 0
    means = Nearest(np.empty(tuned.near_labels, np.int64), np.empty(tuned.near_labels))
    near = Nearest(np.empty(tuned.near_examples, np.int64), np.empty(tuned.near_examples))
    vector = np.empty(examples.vectors.shape[1] - 1, np.int16)
    for index in range(len(targets.sample)):
        row = targets.sample[index]
        feedback = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
        for at in range(len(vector)):
            vector[at] = examples.vectors[index, at]
        has_vector = scale_of(vector) > 0
        is_learned = is_learning and has_vector
        is_usual = is_learned and _count(tuned, arrays.labels, feedback, counters[0])
        if row != NONE:
            start = end
            for at in range(words.bounds[row], words.bounds[row + 1]):
                labels[end], costs[end] = words.labels[at], words.costs[at]
                end += words.costs[at] < np.inf
            if has_vector:
                parts = labels[start:], costs[start:], end - start, columns
                end = start + _describe(tuned, arrays, hidden, vector, means, near, *parts)
                age = tuned.aged_trust * counters[0] / (counters[0] + tuned.trust_examples)
                trust = max(examples.vectors[index, -1] / 127, age)
                for at in range(end - start):
                    columns[at, TRUSTED_GAP] = columns[at, WORD_GAP] * trust
                _score(tuned, weights[0], columns, costs[start:end])
                if is_usual and not counters[2]:
                    _learn(tuned, weights, labels[start:end], columns, feedback, sums)
            bounds[row + 1] = end
        if is_learned:
            # In a full memory a new example takes the place of a random one.
            place = counters[1]
            if place >= tuned.rows:
                place = np.int64(u64(place) * u64(0x9E3779B97F4A7C15) >> u64(33)) % tuned.rows
            partial, id = targets.partial[index], examples.ids[index]
            counters[1] += remember(tuned, arrays, place, vector, feedback, partial, id)
            counters[0], counters[2] = counters[0] + 1, not is_usual
    return labels[:end], costs[:end], bounds


@step
def _count(tuned: Record, records: Array, feedback: Array, now: int) -> bool:
    """Count an example. False if a label of it has come too often in a row, as in a sorted file."""
    is_usual = True
    for word in feedback:
        if 0 < word <= len(records):
            own = records[word - 1]
            surprise = count_example(own, now)
            is_usual &= own.scale > 0 and surprise < tuned.run_surprise and own.run < now / 2
    return is_usual


@inline
def _propose(labels: Array, count: int, label: int, hidden: Array) -> int:
    is_hidden = label < len(hidden) and hidden[label]
    if label < 0 or is_hidden or holds(labels[:count], label):
        return count
    labels[count] = label
    return count + 1


@step
def _describe(
    tuned: Record,
    arrays: Arrays,
    hidden: Array,
    vector: Array,
    means: Nearest,
    near: Nearest,
    labels: Array,
    costs: Array,
    listed: int,
    columns: Array,
) -> int:
    """Add the proposals to the `listed` candidates, fill in all columns, and return the count."""
    total, searched = search(arrays.means, arrays.labels, vector, means)
    # The imagined label, at a cosine of 0, keeps the scale of a model with very few labels sane.
    usual, count, scale = min(0.95, total / (searched + 1)), listed, scale_of(vector)
    search(arrays.vectors, arrays.entries, vector, near)
    label_rate = tuned.label_sharpness / (1 - usual)
    example_rate = tuned.example_sharpness / (1 - usual)
    shares, votes, farthest = 0.0, 1e-9, near.cosines[0]
    for place in range(len(means.rows)):
        count = _propose(labels, count, means.rows[place], hidden)
        shares += math.exp(label_rate * (means.cosines[place] - means.cosines[0]))
    for place in range(len(near.rows)):
        if near.rows[place] != NONE:
            farthest = near.cosines[place]
            votes += math.exp(example_rate * (farthest - near.cosines[0]))
            for word in arrays.entries[near.rows[place]].labels:
                count = _propose(labels, count, word - 1, hidden)
    # While few labels have an example, the nearest label's mean takes a share of the votes, or one
    # far example would have them all.
    if searched and near.rows[0] != NONE:
        unfilled = max(0.0, 1 - len(arrays.entries) / (4.0 * searched))
        votes += unfilled * math.exp(min(50.0, example_rate * (means.cosines[0] - near.cosines[0])))
    best, last = _best_and_last(costs[:listed], tuned.shortlist)
    for at in range(count):
        own, label = columns[at], labels[at]
        # Learning sees only a shortlist, so the costs beyond it only break ties.
        cost = costs[at] if at < listed else last + 20
        cost = cost if cost <= last else last + 1 + min(cost - last, 20) / 1000
        own[ONE], own[WORD_GAP] = 1, max(best - cost, -12)
        own[WORD_ODDS] = max(-cost - math.log(1.02 - math.exp(-cost)), -16)
        cosine, examples = usual, 0.0
        if label < len(arrays.labels) and arrays.labels[label].scale > 0:
            cosine = dot(arrays.means, label, vector) * arrays.labels[label].scale * scale
            examples = arrays.labels[label].examples
        odds = label_rate * min(0, cosine - means.cosines[0]) - math.log(shares) if searched else 0
        own[MEAN_ODDS], own[MEAN_SHARE] = odds, math.exp(odds)
        own[MEAN_NEARNESS], own[RARITY] = 4 * (cosine - usual) / (1 - usual), 2 / (2 + examples)
        # A label with few examples may have none nearby, and its mean stands in for them.
        nearest, vote, rejection = farthest, 0.0, 0.0
        for place in range(len(near.rows) - 1, -1, -1):
            if near.rows[place] != NONE:
                slots, nearness = arrays.entries[near.rows[place]].labels, near.cosines[place]
                if holds(slots, label + 1):
                    nearest, rejection = nearness, 0.0
                    vote += math.exp(example_rate * (nearness - near.cosines[0])) / votes
                elif holds(slots, -label - 1):
                    rejection = max(0, (nearness - usual) / (1 - usual)) ** 8
        own[EXAMPLE_GAP] = example_rate * (nearest - near.cosines[0])
        own[VOTE], own[LOG_VOTE], own[REJECTION] = vote, math.log(1 + 30 * vote), rejection
    return count


@inline
def _best_and_last(costs: Array, length: int) -> tuple[float, float]:
    """The least cost, and the greatest of the `length` least."""
    best, last = 6.0, 6.0
    for place in range(min(length, len(costs))):
        least = np.inf
        for cost in costs:
            least = min(least, cost) if cost > last or not place else least
        if least < np.inf:
            best, last = best if place else least, least
    return best, last


@inline
def _odds(tuned: Record, weights: Array, row: Array) -> float:
    odds = -tuned.rejection_odds * row[REJECTION]
    for column in range(INPUTS):
        odds += weights[column] * row[column]
    return max(-100.0, min(100.0, odds))


@step
def _score(tuned: Record, weights: Array, columns: Array, costs: Array) -> None:
    total = 0.0
    for at in range(len(costs)):
        costs[at] = _odds(tuned, weights, columns[at])
        total += math.exp(costs[at])
    for at in range(len(costs)):
        odds = costs[at]
        costs[at] = (
            max(0, math.log(total) - odds) if tuned.one_label else math.log1p(math.exp(-odds))
        )


@step
def _learn(
    tuned: Record, state: Array, labels: Array, columns: Array, feedback: Array, gains: Array
) -> None:
    weights, covariance = state[0], state[1:]
    for column in range(INPUTS):
        covariance[column, column] += tuned.drift_variance
    for at in range(len(labels)):
        row, spread = columns[at], 0.0
        score = 1 / (1 + math.exp(-_odds(tuned, weights, row)))
        error = holds(feedback, labels[at] + 1) - score
        for column in range(INPUTS):
            gains[column] = 0
            for other in range(INPUTS):
                gains[column] += covariance[column, other] * row[other]
            spread += gains[column] * row[column]
        # A sure and wrong score has no curvature, and its step would have no bound.
        curvature = score * (1 - score)
        move = error / (1 + max(curvature, abs(error) / 2) * spread)
        shrink = curvature / (1 + curvature * spread)
        for column in range(INPUTS):
            weights[column] += gains[column] * move
            for other in range(INPUTS):
                covariance[column, other] -= gains[column] * gains[other] * shrink
