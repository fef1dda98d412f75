"""Past examples as a source of candidates: the nearest ones vote for their labels.

A rejection counts against its label for inputs that are nearly the same, until one of them is given
that label again.
"""

import math

import numpy as np

from oplt.candidates.evidence import EXAMPLES, REJECTION, Columns, Evidence, add, fill, place_of
from oplt.candidates.source import Request, Run, Source
from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import NONE, holds
from oplt.memory.entries import Neighbours, StoreArrays, labels_of, rejected_of

# Sums run over the neighbours that have the label, each with its cosine c.
COLUMNS = Columns()
VOTE = COLUMNS.add("vote")  # Σ c⁴, as a share of that of all neighbours
LOG_VOTE = COLUMNS.add("log_vote", prior=0.7)  # ln(1 + 100 vote) / 4
EVEN_VOTE = COLUMNS.add("even_vote")  # Σ c, as a share likewise
DENSITY = COLUMNS.add("density")  # 4 Σ c² / √(1 + examples)
# The vote, with each neighbour weighted by the main source's scores for its other labels.
CO_OCCURRENCE = COLUMNS.add("co_occurrence")
NEAREST = COLUMNS.add("nearest")  # max c
NEAREST_OF_ALL = COLUMNS.add("nearest_of_all")  # the same over all neighbours
NEAREST_RATIO = COLUMNS.add("nearest_ratio")  # nearest / nearest_of_all
SAME_INPUT = COLUMNS.add("same_input", prior=2.0)  # c¹⁶, if the nearest of all has the label

# Many copies of one example must not lead the network far from what it was trained on.
_LARGEST = 1.5
# A later example takes a rejection back unless its cosine is lower by more than this.
_AS_NEAR = 0.05


class NearestExamples(Source):
    """It learns nothing itself: the store does."""

    name, columns, proposals = "neighbours", COLUMNS, 12

    def propose(self, request: Request, evidence: Evidence) -> None:
        rows = np.arange(len(evidence.lengths))
        describe(evidence, self.first_column, request.neighbours, rows)

    def learn(self, run: Run, evidence: Evidence) -> None:
        if run.remembered and len(evidence.lengths):
            describe(evidence, self.first_column, run.remembered.neighbours, run.rows)


@kernel
def describe(evidence: Evidence, first: int, found: Neighbours, rows: Int64s) -> None:
    nearness = np.empty(found.cosines.shape[1])
    for index, row in enumerate(rows):
        if row == NONE:
            continue
        numbers, cosines = found.entries[index], found.cosines[index]
        fill(evidence, row, first + NEAREST_OF_ALL, cosines[0])
        _add_votes(evidence, row, first, found.store, numbers, cosines)
        for place in range(len(nearness)):
            nearness[place] = cosines[place]
        add_rejections(evidence, row, found.store, numbers, nearness)
        for at in range(evidence.lengths[row]):
            own, examples = evidence.columns[row, at, first:], evidence.columns[row, at, EXAMPLES]
            own[LOG_VOTE] = math.log(1 + 100 * own[VOTE]) / 4
            own[DENSITY] = min(own[DENSITY] / math.sqrt(1 + examples), _LARGEST)
            own[CO_OCCURRENCE] = min(own[CO_OCCURRENCE], _LARGEST)
            own[NEAREST_RATIO] = own[NEAREST] / (cosines[0] + 1e-6)


@inline
def _weight(store: StoreArrays, number: int) -> float:
    """An example that only rejects labels takes no votes from the others."""
    if number == NONE or (store.entries[number].partial and not store.entries[number].labels):
        return 0.0
    return float(store.entries[number].weight)


@inline
def _main_score(evidence: Evidence, row: int, at: int) -> float:
    return 0.0 if at == NONE else math.exp(-evidence.costs[row, at])


@step
def _add_votes(
    evidence: Evidence, row: int, first: int, store: StoreArrays, numbers: Array, cosines: Array
) -> None:
    total, even_total = 1e-9, 1e-9
    for place, cosine in enumerate(cosines):
        weight = _weight(store, numbers[place])
        total, even_total = total + weight * cosine**4, even_total + weight * cosine
    for place in range(len(numbers)):
        if numbers[place] == NONE:
            break
        labels, cosine = labels_of(store, numbers[place]), np.float64(cosines[place])
        weight = _weight(store, numbers[place])
        vote, expected = weight * cosine**4 / total, 0.0
        for label in labels if len(labels) > 1 else labels[:0]:
            expected += _main_score(evidence, row, place_of(evidence, row, label))
        for index, label in enumerate(labels):
            at = add(evidence, row, label)
            # After a merge an entry may hold a label twice.
            if at == NONE or holds(labels[:index], label):
                continue
            own = evidence.columns[row, at, first:]
            own[VOTE] += vote
            own[EVEN_VOTE] += weight * cosine / even_total
            if len(labels) > 1:
                others = expected - _main_score(evidence, row, at)
                own[CO_OCCURRENCE] += 2 * vote * others / math.sqrt(len(labels) - 1)
            own[DENSITY] += 4 * weight * cosine * cosine
            own[NEAREST] = max(own[NEAREST], cosine)
            own[SAME_INPUT] += (place == 0) * min(1, weight) * cosine**16


@step
def add_rejections(
    evidence: Evidence, row: int, store: StoreArrays, numbers: Array, nearness: Array
) -> None:
    """Raise `REJECTION` to `nearness¹⁶` for each label that a neighbour rejected."""
    for place, number in enumerate(numbers):
        if number == NONE:
            break
        for label in rejected_of(store, number):
            # After a merge, one label may be both given and rejected.
            stands = not holds(labels_of(store, number), label)
            for other, later in enumerate(numbers):
                if later > number and nearness[other] > nearness[place] - _AS_NEAR:
                    stands &= not holds(
                        labels_of(store, later)[: store.entries[later].given], label
                    )
            at = place_of(evidence, row, label)
            if stands and at != NONE:
                own = evidence.columns[row, at]
                own[REJECTION] = max(own[REJECTION], max(0.0, nearness[place]) ** 16)
