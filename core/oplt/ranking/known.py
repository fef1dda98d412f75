"""Raising the labels that go with those an input is known to have, in the remembered examples."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import kernel
from oplt.compiled.records import Candidates, holds
from oplt.labels.registry import Labels
from oplt.memory.entries import StoreArrays, labels_of

# Going with the known labels in less than this share of their examples says little.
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
        beside, usual = _shares(store, np.array(sorted(known), np.int64), len(labels.names))
        gains = np.log((beside + _FLOOR) / (usual + _FLOOR))
        (raised,) = (gains > 0).nonzero()
        best = raised[np.argsort(-gains[raised], kind="stable")[:_RAISED]]
        return cls(gains, best[labels.shown[best] == best])

    def apply(self, candidates: Candidates) -> Candidates:
        gains = np.append(self.gains, 0)[np.minimum(candidates.labels, len(self.gains))]
        return candidates._replace(costs=np.log1p(np.expm1(candidates.costs) * np.exp(-gains)))


@kernel
def _shares(store: StoreArrays, known: Int64s, labels: int) -> tuple[Array, Array]:
    """Each label's share of a known label's examples, on average, and of all examples.

    Two imagined examples draw the first toward the second.
    """
    beside, usual, counts = np.zeros(labels), np.zeros(labels), np.full(len(known), 2.0)
    total = store.used[0].entries
    matches, found = np.empty(total, np.int64), 0
    for number in range(total):
        own, matches[found], is_match = labels_of(store, number), number, False
        if not store.entries[number].removed:
            for label in own:
                usual[min(label, labels - 1)] += 1 / total
            for at in range(len(known)):
                counts[at] += holds(own, known[at])
                is_match |= holds(own, known[at])
        found += is_match
    for at in range(len(known)):
        share = 1 / (counts[at] * len(known))
        for label in range(labels):
            beside[label] += 2 * share * usual[label]
        for number in matches[:found]:
            for label in labels_of(store, number):
                beside[min(label, labels - 1)] += share * holds(labels_of(store, number), known[at])
    return beside, usual
