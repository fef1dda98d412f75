"""What embeddings say of each candidate, and their pass over a run of examples.

Encoders differ in how alike they find unrelated texts. So a cosine c counts by its
`nearness = (c - usual) / (1 - usual)`, where `usual` is the input's mean cosine with all labels.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.candidates.embeddings import means as label_means
from oplt.candidates.embeddings.means import Means, cosine_with, has_mean
from oplt.candidates.evidence import BASE, Columns, Evidence, add
from oplt.candidates.neighbours import add_rejections
from oplt.compiled.arrays import Array, Float64s, Int64s
from oplt.compiled.jit import allocating, inline, kernel, step
from oplt.compiled.records import NONE, Answers, Candidates, holds
from oplt.memory import dense_index
from oplt.memory.dense_index import DenseIndex, Nearest, scale_of
from oplt.memory.entries import StoreArrays, labels_of

# How many of the nearest labels, and of the nearest examples, propose candidates.
NEAR_LABELS, NEAR_EXAMPLES = 12, 16
# A label's share, and an example's vote, are softmaxes of `_SHARPNESS * nearness`.
_SHARPNESS = 15.0

COLUMNS = Columns()
PRESENT = COLUMNS.add("present")  # 1 if the input has an embedding. Otherwise all are 0.
WORD_ODDS = COLUMNS.add("word_odds")  # max(`BASE` as the earlier sources left it, -16) / 4
# By those odds: `max(ln score - ln best score, -12) / 4`, and that times the trust in them.
WORD_GAP = COLUMNS.add("word_gap")
TRUSTED_GAP = COLUMNS.add("trusted_gap")
MEAN_SHARE = COLUMNS.add("mean_share")  # the share of the label's mean
MEAN_ODDS = COLUMNS.add("mean_odds")  # max(ln mean_share, -16) / 4
MEAN_NEARNESS = COLUMNS.add("mean_nearness")  # 2 nearness of its mean
# `_SHARPNESS * (nearness of its nearest example - that of the nearest of all) / 4`
EXAMPLE_GAP = COLUMNS.add("example_gap")
VOTE = COLUMNS.add("vote")  # the votes of its examples
LOG_VOTE = COLUMNS.add("log_vote")  # ln(1 + 30 vote) / 4

# `BASE` is replaced by a sum of columns with these weights, which serve a model with no examples.
BASE_WEIGHTS = np.zeros(len(COLUMNS))
BASE_WEIGHTS[[WORD_GAP, TRUSTED_GAP, MEAN_ODDS]] = 0.6, 7.0, 3.2
BASE_WEIGHTS[[EXAMPLE_GAP, VOTE, LOG_VOTE]] = 1.2, 2.0, 1.0

# An encoder is made for sentences, and reads only a text's start. So the trust in words is
# `max(length share, _AGED_TRUST * age / (age + _TRUST_EXAMPLES))`, where the length share goes from
# 0 at `SHORT_TEXT` characters to 1 at `LONG_TEXT`.
SHORT_TEXT, LONG_TEXT, _AGED_TRUST, _TRUST_EXAMPLES = 150, 500, 0.4, 200.0

Embeddings = Annotated[Array, np.int8, 2]


class Searched(NamedTuple):
    means: Means
    examples: DenseIndex
    store: StoreArrays


class EmbeddingScratch(NamedTuple):
    vector: Array
    labels: Nearest
    examples: Nearest


@allocating
def _new_scratch(size: int) -> EmbeddingScratch:
    return EmbeddingScratch(
        np.empty(size, np.int16),
        Nearest(np.empty(NEAR_LABELS, np.int64), np.empty(NEAR_LABELS)),
        Nearest(np.empty(NEAR_EXAMPLES, np.int64), np.empty(NEAR_EXAMPLES)),
    )


@inline
def _load(embedding: Array, scratch: EmbeddingScratch) -> bool:
    """Widen an embedding, which makes its products quicker. False if the input has none."""
    for at in range(len(embedding)):
        scratch.vector[at] = embedding[at]
    return scale_of(scratch.vector) > 0


@inline
def _trust(length_share: float, age: int) -> float:
    return max(length_share, _AGED_TRUST * age / (age + _TRUST_EXAMPLES))


@kernel
def propose(
    evidence: Evidence,
    first: int,
    searched: Searched,
    embeddings: Embeddings,
    length_shares: Float64s,
    tail: Candidates,
    age: int,
    one_label: bool,
) -> None:
    """It also revises the costs of the tail, which would else go by the words alone."""
    scratch, means = _new_scratch(embeddings.shape[1]), searched.means
    for row in range(len(embeddings)):
        if not _load(embeddings[row], scratch):
            continue
        trust, scale = _trust(length_shares[row], age), scale_of(scratch.vector)
        usual = _describe(evidence, row, first, searched, scratch, trust, 2**62, one_label)
        for at in range(tail.bounds[row], tail.bounds[row + 1]):
            label, cosine = tail.labels[at], usual
            if has_mean(means, label):
                cosine = cosine_with(means, label, scratch.vector, scale)
            behind = _SHARPNESS * max(0.0, scratch.labels.cosines[0] - cosine) / (1 - usual)
            tail.costs[at] *= (BASE_WEIGHTS[WORD_GAP] + BASE_WEIGHTS[TRUSTED_GAP] * trust) / 4
            tail.costs[at] += BASE_WEIGHTS[MEAN_ODDS] * behind / 4


@kernel
def learn(
    evidence: Evidence,
    first: int,
    searched: Searched,
    embeddings: Embeddings,
    length_shares: Float64s,
    answers: Answers,
    replaced: Int64s,
    rows: Int64s,
    age: int,
    one_label: bool,
) -> None:
    scratch, (means, index, store) = _new_scratch(embeddings.shape[1]), searched
    for at in range(len(rows)):
        has_embedding, now = _load(embeddings[at], scratch), age + at
        place = NONE if replaced[at] == NONE else _take_out(searched, replaced[at])
        if not has_embedding:
            continue
        if rows[at] != NONE:
            trust = _trust(length_shares[at], now)
            _describe(evidence, rows[at], first, searched, scratch, trust, now, one_label)
        for label in answers.labels[answers.bounds[at] : answers.bounds[at + 1]]:
            label_means.move(means, label, scratch.vector, answers.weights[at])
        place = dense_index.free_row(index, store, now) if place == NONE else place
        dense_index.put(index, place, scratch.vector, now)
        index.rows[place].length_share = length_shares[at]


@kernel
def propose_held_out(
    evidence: Evidence, first: int, searched: Searched, numbers: Int64s, age: int, one_label: bool
) -> None:
    """Each entry's embedding is taken out while it is described."""
    (means, index, store), scratch = searched, _new_scratch(searched.examples.vectors.shape[1])
    for row, number in enumerate(numbers):
        place, entry = _take_out(searched, number), store.entries[number]
        if place != NONE and _load(index.vectors[place], scratch):
            trust = _trust(index.rows[place].length_share, age)
            _describe(evidence, row, first, searched, scratch, trust, 2**62, one_label)
            for label in labels_of(store, number):
                label_means.move(means, label, scratch.vector, entry.weight)
            dense_index.put(index, place, scratch.vector, entry.serial)


@kernel
def withdraw(searched: Searched, number: int) -> None:
    _take_out(searched, number)


@step
def _take_out(searched: Searched, number: int) -> int:
    """Take an entry's embedding out of the index and the means. Returns its row, or NONE."""
    means, index, store = searched
    place = dense_index.row_of(index, store.entries[number].serial)
    if place != NONE and index.rows[place].scale > 0:
        for label in labels_of(store, number):
            label_means.move(means, label, index.vectors[place], -store.entries[number].weight)
        index.rows[place].scale = 0
    return place


@step
def _describe(
    evidence: Evidence,
    row: int,
    first: int,
    searched: Searched,
    scratch: EmbeddingScratch,
    trust: float,
    now: int,
    one_label: bool,
) -> float:
    """Add the proposals, and fill in the columns of all candidates. Returns the usual cosine."""
    (means, index, store), (vector, labels, examples) = searched, scratch
    total, n_means = label_means.find(means, vector, labels)
    dense_index.find(index, store, vector, now, examples)
    # One imagined label, at a cosine of 0, keeps the scale of a model with very few labels sane.
    usual, scale = min(0.95, total / (n_means + 1)), scale_of(vector)
    rate, nearest, farthest = _SHARPNESS / (1 - usual), examples.cosines[0], examples.cosines[0]

    shares, votes = 0.0, 1e-9
    for place, label in enumerate(labels.numbers):
        shares += math.exp(rate * (labels.cosines[place] - labels.cosines[0]))
        if label != NONE:
            add(evidence, row, label)
    for place, number in enumerate(examples.numbers):
        if number != NONE:
            farthest = examples.cosines[place]
            votes += math.exp(rate * (farthest - nearest))
            for label in labels_of(store, number):
                add(evidence, row, label)
    # While few labels have an example, the nearest mean takes a share of the votes, or one far
    # example would have them all.
    if n_means and examples.numbers[0] != NONE:
        unfilled = max(0.0, 1 - index.used[0] / (4.0 * n_means))
        votes += unfilled * math.exp(min(50.0, rate * (labels.cosines[0] - nearest)))

    _describe_words(evidence, row, first, trust, one_label)
    for at in range(evidence.lengths[row]):
        own, label = evidence.columns[row, at, first:], evidence.labels[row, at]
        cosine = cosine_with(means, label, vector, scale) if has_mean(means, label) else usual
        odds = rate * min(0, cosine - labels.cosines[0]) - math.log(shares) if n_means else 0
        own[PRESENT], own[MEAN_NEARNESS] = 1, 2 * (cosine - usual) / (1 - usual)
        own[MEAN_SHARE], own[MEAN_ODDS] = math.exp(odds), max(odds, -16) / 4
        # A label with no example among the nearest counts as having one at the edge of them.
        own_nearest, vote = farthest, 0.0
        for place, number in enumerate(examples.numbers):
            if number != NONE and holds(labels_of(store, number), label):
                own_nearest = max(own_nearest, examples.cosines[place])
                vote += math.exp(rate * (examples.cosines[place] - nearest)) / votes
        own[EXAMPLE_GAP] = rate * (own_nearest - nearest) / 4
        own[VOTE], own[LOG_VOTE] = vote, math.log(1 + 30 * vote) / 4
        base = 0.0
        for column, weight in enumerate(BASE_WEIGHTS):
            base += weight * own[column]
        evidence.columns[row, at, BASE] = base

    for place in range(len(examples.cosines)):
        examples.cosines[place] = (examples.cosines[place] - usual) / (1 - usual)
    add_rejections(evidence, row, store, examples.numbers, examples.cosines)
    return usual


@step
def _describe_words(
    evidence: Evidence, row: int, first: int, trust: float, one_label: bool
) -> None:
    best = -np.inf
    for at in range(evidence.lengths[row]):
        own = evidence.columns[row, at]
        odds, own[first + WORD_ODDS] = max(own[BASE], -100.0), max(own[BASE], -16) / 4
        own[first + WORD_GAP] = odds if one_label else -math.log1p(math.exp(-odds))
        best = max(best, own[first + WORD_GAP])
    for at in range(evidence.lengths[row]):
        own = evidence.columns[row, at, first:]
        own[WORD_GAP] = max(own[WORD_GAP] - best, -12) / 4
        own[TRUSTED_GAP] = trust * own[WORD_GAP]
