"""A linear classifier for each label, trained only against the labels that it is confused with.

The trees judge a label along its path, and never compare two labels from different branches. These
classifiers do: they learn by a softmax over an example's labels and its hard negatives. They
propose nothing, but score the candidates of all other sources.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oplt.candidates.evidence import BASE, Columns, Evidence
from oplt.candidates.source import Request, Run, Source
from oplt.compiled.arrays import Array, Bools, Int64s
from oplt.compiled.jit import allocating, f32, inline, kernel, step
from oplt.compiled.records import NONE, Answers, Vectors, holds
from oplt.compiled.sorting import sort_places
from oplt.compiled.table import BUCKET_BYTES, SLOTS, mix, new_buckets
from oplt.data.edits import LabelChanges
from oplt.labels.registry import Labels
from oplt.memory.entries import UNIT, Neighbours, StoreArrays, labels_of, rejected_of
from oplt.ranking import label_weights
from oplt.ranking.label_weights import WeightTable
from oplt.settings import Settings
from oplt.storage.checks import count, require

COLUMNS = Columns()
MARGIN = COLUMNS.add("margin")  # margin / 4, within ±3
SHARE = COLUMNS.add("share", prior=1.0)  # its softmax over the candidates
GAP = COLUMNS.add("gap", prior=0.3)  # max(margin - best margin, -12) / 4

_MEMORY_SHARE = 1 / 32
# An example is set against `_NEGATIVES` labels: the best `_RANKED` of its candidates, if it was
# ranked, and then its neighbours' labels.
_NEGATIVES, _RANKED = 12, 6
# Neighbours learned again for each example. That helps where labels have few examples.
_REHEARSALS = 3


class Classifiers(Source):
    """Scoring needs no lock: a weight changes in one step, and a new table replaces the old."""

    name, columns, proposals = "classifiers", COLUMNS, 0

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self._max_memory, self._labels = settings.max_memory, labels
        self.table = WeightTable(np.zeros(1, np.int64), new_buckets(64), np.zeros(0, np.int64))

    @property
    def bytes(self) -> int:
        return self.table.buckets.nbytes

    def holdings(self) -> dict[str, int]:
        return {"ranker weights": int(self.table.held[0])}

    def propose(self, request: Request, evidence: Evidence) -> None:
        _describe_all(self.table, evidence, self.first_column, request.inputs.vectors)

    def learn(self, run: Run, evidence: Evidence) -> None:
        if remembered := run.remembered:
            examples = run.inputs.vectors, remembered.answers, run.rows, run.trains, run.age
            found, order = remembered.neighbours, remembered.schedule.order
            _learn(self.table, evidence, self.first_column, *examples, found, order)

    def maintain(self, n_labels: int) -> None:
        """A table that is half full grows."""
        weights = int(self.table.held[0])
        if weights > self.bytes // BUCKET_BYTES * SLOTS // 2:
            self._rebuild(weights * 2 // 5)

    def resize(self, settings: Settings) -> None:
        self._max_memory = settings.max_memory
        self._rebuild(self.bytes // BUCKET_BYTES)

    def _rebuild(self, wanted: int) -> None:
        """Make it this many buckets, within its share."""
        (weights, buckets, _), size = self.table, self.bytes // BUCKET_BYTES
        wanted = min(wanted, int(self._max_memory * _MEMORY_SHARE) // BUCKET_BYTES)
        if wanted != size:
            weights[0] = label_weights.copy(buckets, resized := new_buckets(wanted))
            self.table = self.table._replace(buckets=resized)

    def follow(self, changes: LabelChanges) -> None:
        if changes.edited:
            self.finish_loading()

    # The model file

    def header(self) -> Any:
        return [self.bytes // BUCKET_BYTES, int(self.table.held[0])]

    def restore(self, header: Any) -> None:
        size, self.table.held[0] = map(count, header)
        require(0 < size * BUCKET_BYTES <= self._max_memory, "the classifiers pass max_memory")
        self.table = self.table._replace(buckets=new_buckets(size))

    def arrays(self) -> dict[str, Array]:
        """Any bits are safe to use, so there is nothing to check."""
        return {"buckets": self.table.buckets}

    def finish_loading(self) -> None:
        merged = self._labels.merged
        next_parts = np.full(len(self._labels.names) if merged else 0, NONE)
        for number, leaves in merged.items():
            parts = [number, *(leaf for leaf in leaves if leaf != number)]
            next_parts[parts[:-1]] = parts[1:]
        self.table = self.table._replace(next_parts=next_parts)


class ClassifierScratch(NamedTuple):
    """Its lengths bound the labels of an update, and the features of a rehearsal."""

    labels: Array
    parts: Array
    margins: Array
    shares: Array
    negatives: Array
    values: Array


@allocating
def _new_scratch() -> ClassifierScratch:
    labels, parts, negatives = (
        np.empty(256, np.int64),
        np.empty(256, np.int64),
        np.empty(128, np.int64),
    )
    return ClassifierScratch(
        labels, parts, np.empty(256), np.empty(256), negatives, np.empty(1024, f32)
    )


@step
def _describe(
    table: WeightTable,
    evidence: Evidence,
    row: int,
    first: int,
    keys: Array,
    values: Array,
    scratch: ClassifierScratch,
) -> None:
    labels = evidence.labels[row, : evidence.lengths[row]]
    margins, best, total = scratch.margins[: len(labels)], -np.inf, 0.0
    label_weights.score(table, keys, values, labels, margins, scratch.parts)
    for margin in margins:
        best = max(best, margin)
    for margin in margins:
        total += math.exp(margin - best)
    for at, margin in enumerate(margins):
        own = evidence.columns[row, at, first:]
        own[MARGIN], own[GAP] = max(-12, min(margin, 12)) / 4, max(margin - best, -12) / 4
        own[SHARE] = math.exp(margin - best) / total


@kernel
def _describe_all(table: WeightTable, evidence: Evidence, first: int, inputs: Vectors) -> None:
    scratch = _new_scratch()
    for row in range(len(evidence.lengths)):
        start, stop = inputs.bounds[row], inputs.bounds[row + 1]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        _describe(table, evidence, row, first, keys, values, scratch)


@kernel
def _learn(
    table: WeightTable,
    evidence: Evidence,
    first: int,
    inputs: Vectors,
    answers: Answers,
    rows: Int64s,
    trains: Bools,
    age: int,
    found: Neighbours,
    order: Int64s,
) -> None:
    """`order` is that of the store's schedule."""
    scratch, store, scheduled = _new_scratch(), found.store, 0
    for index, row in enumerate(rows):
        start, stop = inputs.bounds[index], inputs.bounds[index + 1]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        true = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
        rejected = answers.rejected[
            answers.rejected_bounds[index] : answers.rejected_bounds[index + 1]
        ]
        near, weights = found.entries[index], (answers.weights[index], answers.completeness[index])
        if row != NONE:
            _describe(table, evidence, row, first, keys, values, scratch)
        # The example's own labels are negatives for the neighbours that lack them.
        negatives = scratch.negatives
        length = _extend(negatives, 0, true, len(negatives) // 2)
        if trains[index]:
            length = _add_best_candidates(evidence, row, scratch, length)
        for number in near:
            if number != NONE:
                length = _extend(negatives, length, labels_of(store, number), len(negatives))
        negatives = negatives[:length]
        while order[scheduled] < 0:
            _rehearse(table, store, ~order[scheduled], negatives, scratch)
            scheduled += 1
        scheduled += 1
        # Neighbours are confused with the same labels, so they need no search of their own.
        for draw in range(_REHEARSALS):
            number = near[mix((age + index) * 64 + draw) * len(near) >> 32]
            if number != NONE:
                _rehearse(table, store, number, negatives, scratch)
        _update(table, keys, values, true, rejected, weights, negatives, scratch)


@inline
def _extend(labels: Array, length: int, more: Array, most: int) -> int:
    """Append those of `more` that are new, up to the length `most`. Returns the new length."""
    for label in more:
        if length < min(most, len(labels)) and not holds(labels[:length], label):
            labels[length], length = label, length + 1
    return length


@step
def _add_best_candidates(
    evidence: Evidence, row: int, scratch: ClassifierScratch, length: int
) -> int:
    """They go by `base + margin`. The scratch still has the margins."""
    places, keys = scratch.parts[: evidence.lengths[row]], scratch.margins
    for at in range(len(places)):
        places[at], keys[at] = at, -(evidence.columns[row, at, BASE] + keys[at])
    sort_places(places, keys)
    for at in places[:_RANKED]:
        length = _extend(scratch.negatives, length, evidence.labels[row, at : at + 1], 128)
    return length


@step
def _update(
    table: WeightTable,
    keys: Array,
    values: Array,
    true: Array,
    rejected: Array,
    weights: tuple[float, float],
    negatives: Array,
    scratch: ClassifierScratch,
) -> None:
    """`negatives` are the labels that may be wrong for the input, likeliest first."""
    labels = scratch.labels
    positive = _extend(labels, 0, true, len(labels) // 2)
    # A rejection alone would lower the label for every input that shares a feature.
    if not (positive or weights[1]):
        return
    judged, (weight, completeness) = _extend(labels, positive, rejected, len(labels)), weights
    length = _extend(labels, judged, negatives, judged + _NEGATIVES if completeness else 0)
    for at in range(length):
        scratch.shares[at] = 1 if at < judged else completeness
    label_weights.update(
        table,
        keys,
        values,
        labels[:length],
        positive,
        scratch.shares,
        weight,
        scratch.margins,
        scratch.parts,
    )


@step
def _rehearse(
    table: WeightTable,
    store: StoreArrays,
    number: int,
    negatives: Array,
    scratch: ClassifierScratch,
) -> None:
    entry = store.entries[number]
    values = scratch.values[: entry.features]
    for at in range(len(values)):
        values[at] = store.values[entry.start + at] * UNIT
    keys = store.cells[entry.start : entry.start + len(values)]
    true, rejected = labels_of(store, number), rejected_of(store, number)
    _update(
        table,
        keys,
        values,
        true,
        rejected,
        (float(entry.weight), float(entry.completeness)),
        negatives,
        scratch,
    )
