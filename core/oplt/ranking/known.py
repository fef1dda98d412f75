"""Raising the labels that co-occur with an input's known labels in the stored examples.

    gain = ln((P(label | known) + _FLOOR) / (P(label) + _FLOOR))

The gain is added to a label's log odds. `P(label | known)` is the mean over the known labels k of
`(n(label, k) + 2 P(label)) / (n(k) + 2)`, counted in the newest entries that have k.
"""

import math
from collections.abc import Collection
from threading import Lock
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled import simd
from oplt.compiled.arrays import Array, Float64s, Int32s, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import holds, lengthened
from oplt.compiled.sorting import sort_places
from oplt.labels.registry import Labels
from oplt.memory.entries import ENTRY, StoreArrays, labels_of
from oplt.memory.store import ExampleStore

# Added to both probabilities of a gain, so that rare co-occurrences count for little. Those under
# a quarter of it are not listed.
_FLOOR = 0.02
# How many of the labels that gain most are ranked, whether or not a source proposes them.
_RAISED = 12
# The entries that are read for each known label. More give truer shares, more slowly.
_NEWEST = 256
_ENTRY_BYTES = ENTRY.itemsize


class Gains(NamedTuple):
    """`P(label | known) = shares[label] + prior * P(label)`, and `P(label) = counts / examples`."""

    labels: Int64s
    shares: Float64s
    prior: float
    counts: Int64s
    examples: int
    raised: Int64s
    """The labels that gain most."""


_NO_LABELS = np.zeros(0, np.int64)
NO_GAINS = Gains(_NO_LABELS, np.zeros(0), 1.0, _NO_LABELS, 1, _NO_LABELS)


class _LabelIndex(NamedTuple):
    """A linked list of each label's entries, newest first. Links are numbered from 1."""

    used: Int64s
    """The entries that are indexed, and the links."""
    heads: Int32s
    links: Annotated[Array, np.int32, 2]
    """An entry, and the next link or 0."""
    sums: Float64s
    """Scratch by label, which is zero between calls."""


class Cooccurrences:
    """Its index is made by the first query, and follows the store. No model file holds it."""

    def __init__(self, store: ExampleStore, labels: Labels) -> None:
        self._store, self._labels, self._lock = store, labels, Lock()
        self._index, self._revision = _new_index(), store.revision

    def gains(self, known: Collection[int], examples: int) -> Gains:
        numbers, counts = np.array(sorted(known), np.int64), self._labels.counts
        with self._lock:
            if self._revision != self._store.revision:
                self._index, self._revision = _new_index(), self._store.revision
            held = self._store.held
            while not _extend(self._index, held):
                used, heads, links, sums = self._index
                heads, sums = (lengthened(one, len(self._labels.names)) for one in (heads, sums))
                more = int(held.entries["labels"][used[0] : held.used[0]["entries"]].sum())
                self._index = _LabelIndex(used, heads, lengthened(links, used[1] + more + 1), sums)
            labels, shares, prior = _count(self._index, held, numbers)
        gains = Gains(labels, shares, prior, counts, max(1, examples), _NO_LABELS)
        return Gains(*gains[:-1], _most_raised(gains, numbers, self._labels.shown))


def _new_index() -> _LabelIndex:
    links = np.zeros((0, 2), np.int32)
    return _LabelIndex(np.zeros(2, np.int64), np.zeros(0, np.int32), links, np.zeros(0))


@kernel
def _extend(index: _LabelIndex, store: StoreArrays) -> bool:
    """Index the entries that have come since. False if it lacks room for one."""
    used = index.used
    while used[0] < store.used[0].entries:
        labels = labels_of(store, used[0])
        for label in labels:
            if label >= len(index.heads) or used[1] + len(labels) >= len(index.links):
                return False
        for label in labels:
            # After a merge an entry may hold a label twice.
            if not index.heads[label] or index.links[index.heads[label], 0] != used[0]:
                used[1] += 1
                index.links[used[1], 0], index.links[used[1], 1] = used[0], index.heads[label]
                index.heads[label] = used[1]
        used[0] += 1
    return True


@step
def _newest(index: _LabelIndex, store: StoreArrays, label: int, numbers: Array) -> int:
    """Fill `numbers` with the label's newest entries, and return how many of those are live."""
    link, listed, live = index.heads[label] if label < len(index.heads) else 0, 0, 0
    while link and listed < len(numbers):
        simd.prefetch(store.entries, index.links[link, 0] * _ENTRY_BYTES)
        numbers[listed], link, listed = index.links[link, 0], index.links[link, 1], listed + 1
    for number in numbers[:listed]:
        entry = store.entries[number]
        simd.prefetch(store.cells, 4 * (entry.start + entry.features))
        numbers[live], live = number, live + (entry.removed == 0)
    return live


@kernel
def _count(index: _LabelIndex, store: StoreArrays, known: Int64s) -> tuple[Array, Array, float]:
    """The first three parts of `Gains`."""
    numbers, sums, prior = np.empty(_NEWEST, np.int64), index.sums, 0.0
    labels, met = np.empty(len(sums) + 1, np.int64), 0
    for label in known:
        live = _newest(index, store, label, numbers)
        share = 1 / ((live + 2) * len(known))
        prior += 2 * share
        for number in numbers[:live]:
            for other in labels_of(store, number):
                if other < len(sums):
                    labels[met], met = other, met + (sums[other] == 0)
                    sums[other] += share
    shares, kept = np.empty(met), 0
    for label in labels[:met]:
        labels[kept], shares[kept], sums[label] = label, sums[label], 0
        kept += shares[kept] >= _FLOOR / 4
    return labels[:kept], shares[:kept], prior


@inline
def gain_of(gains: Gains, label: int) -> float:
    marginal = gains.counts[label] / gains.examples if label < len(gains.counts) else 0.0
    conditional = gains.prior * marginal
    for at, other in enumerate(gains.labels):
        conditional += gains.shares[at] if other == label else 0.0
    return math.log((conditional + _FLOOR) / (marginal + _FLOOR))


@kernel
def _most_raised(gains: Gains, known: Int64s, shown: Int64s) -> Array:
    places, losses = np.arange(len(gains.labels)), np.empty(len(gains.labels))
    for at, label in enumerate(gains.labels):
        is_shown = label < len(shown) and shown[label] == label and not holds(known, label)
        losses[at] = -gain_of(gains, label) if is_shown else 0
    sort_places(places, losses)
    raised = 0
    for at in places[:_RAISED]:
        places[raised], raised = gains.labels[at], raised + (losses[at] < 0)
    return places[:raised]
