"""Raising the labels that co-occur with an input's known labels in the stored examples."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import kernel
from oplt.compiled.records import Candidates, holds
from oplt.labels.registry import Labels
from oplt.memory.entries import StoreArrays, labels_of

# Added to both probabilities of a gain, so that rare co-occurrences count for little.
_FLOOR = 0.02
# How many of the labels that gain most are ranked, whether or not a source proposes them.
_RAISED = 12


class KnownLabels(NamedTuple):
    """What the known labels add to each label's log odds."""

    gains: Array
    best: Array
    """The labels that gain most."""

    @classmethod
    def of(cls, known: Collection[int], store: StoreArrays, labels: Labels) -> "KnownLabels":
        """`gain = ln((P(label | a known label) + _FLOOR) / (P(label) + _FLOOR))`"""
        conditional, marginal = _probabilities(
            store, np.array(sorted(known), np.int64), len(labels.names)
        )
        gains = np.log((conditional + _FLOOR) / (marginal + _FLOOR))
        (raised,) = (gains > 0).nonzero()
        best = raised[np.argsort(-gains[raised], kind="stable")[:_RAISED]]
        return cls(gains, best[labels.shown[best] == best])

    def apply(self, candidates: Candidates) -> Candidates:
        gains = np.append(self.gains, 0)[np.minimum(candidates.labels, len(self.gains))]
        return candidates._replace(costs=np.log1p(np.expm1(candidates.costs) * np.exp(-gains)))


@kernel
def _probabilities(store: StoreArrays, known: Int64s, labels: int) -> tuple[Array, Array]:
    """By label, `P(label | k)` averaged over the known labels k, and `P(label)`.

    `P(label | k) = (n(label, k) + 2 P(label)) / (n(k) + 2)`
    """
    conditional, marginal, counts = np.zeros(labels), np.zeros(labels), np.full(len(known), 2.0)
    total = store.used[0].entries
    matches, found = np.empty(total, np.int64), 0
    for number in range(total):
        own, matches[found], is_match = labels_of(store, number), number, False
        if not store.entries[number].removed:
            for label in own:
                marginal[min(label, labels - 1)] += 1 / total
            for at in range(len(known)):
                counts[at] += holds(own, known[at])
                is_match |= holds(own, known[at])
        found += is_match
    for at in range(len(known)):
        share = 1 / (counts[at] * len(known))
        for label in range(labels):
            conditional[label] += 2 * share * marginal[label]
        for number in matches[:found]:
            for label in labels_of(store, number):
                conditional[min(label, labels - 1)] += share * holds(
                    labels_of(store, number), known[at]
                )
    return conditional, marginal
