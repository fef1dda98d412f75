"""A linear classifier for each label, trained only against the labels that it is confused with.

The trees judge a label along its path, and never compare two labels from different branches. These
classifiers do. They propose nothing, but score the candidates of all other sources. A new example,
a rehearsal and a refit are all the same step: a visit to one entry, as `duals` describes it.
"""

import math
from typing import Any

import numpy as np

from oplt.candidates.evidence import BASE, Columns, Evidence
from oplt.candidates.source import Request, Run, Source
from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array, Bools, Int64Matrix, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import NONE, Vectors, holds
from oplt.compiled.sorting import sort_places
from oplt.compiled.table import mix
from oplt.data.edits import LabelChanges
from oplt.labels.registry import Labels
from oplt.memory.entries import Neighbours, StoreArrays, labels_of, with_serial
from oplt.memory.store import ExampleStore
from oplt.ranking import duals, label_weights
from oplt.ranking.duals import MOST_OFFERED, DualScratch
from oplt.ranking.label_weights import SHARPNESS, Weights
from oplt.recipe import Recipe
from oplt.settings import Settings
from oplt.storage.checks import count, require

COLUMNS = Columns()
MARGIN = COLUMNS.add("margin")  # margin / 4, within ±3
SHARE = COLUMNS.add("share", prior=1.0)  # its softmax over the candidates
GAP = COLUMNS.add("gap", prior=0.3)  # max(margin - best margin, -12) / 4

# The weights take from half of this share of `max_memory` up to all of it.
_MEMORY_SHARE = 1 / 12
# The least weights for each cell of the store. Fewer share places more, which adds noise.
_WEIGHTS_PER_CELL, _LEAST_WEIGHTS = 6, 1 << 14
# An example that was ranked is offered this many of its best candidates as rivals.
_RANKED = 6
# Neighbours that are visited with each example, as it has moved their margins most.
_REHEARSALS = 3
# In a refit, an entry is offered the labels of so many random entries.
_DRAWS = 4


class Classifiers(Source):
    """Scoring needs no lock: a weight changes in one step, and a new array replaces the old."""

    name, columns, proposals = "classifiers", COLUMNS, 0
    version = 2

    def __init__(self, recipe: Recipe, labels: Labels, store: ExampleStore) -> None:
        self._max_memory, self._labels, self._store = recipe.settings.max_memory, labels, store
        cells = np.zeros(_LEAST_WEIGHTS, np.int16)
        self.weights = Weights(cells, bool(recipe.features.classifiers_take_roots))

    @property
    def bytes(self) -> int:
        return self.weights.cells.nbytes

    def holdings(self) -> dict[str, int]:
        return {"ranker weights": len(self.weights.cells)}

    def propose(self, request: Request, evidence: Evidence) -> None:
        describe_all(self.weights, evidence, self.first_column, request.inputs.vectors)

    def learn(self, run: Run, evidence: Evidence) -> None:
        if remembered := run.remembered:
            examples = run.inputs.vectors, run.rows, run.trains, run.age, remembered.replaced
            found, order = remembered.neighbours, remembered.schedule.order
            learn_run(self.weights, evidence, self.first_column, *examples, found, order)

    def withdraw(self, store: StoreArrays, number: int) -> None:
        _take_out(self.weights, store, np.array([number]))

    def set_aside(self, numbers: Array) -> None:
        """Take these entries out, until they are next visited."""
        _take_out(self.weights, self._store.held, numbers)

    def rehearse(self, numbers: Array, seed: int, near: Array | None = None) -> None:
        """Visit entries. Each is offered the labels of its row of `near`, and of random entries."""
        near = np.zeros((len(numbers), 0), np.int64) if near is None else near
        _rehearse(self.weights, self._store.held, numbers, seed, near)

    def maintain(self, n_labels: int) -> None:
        wanted = max(
            len(self.weights.cells), _WEIGHTS_PER_CELL * int(self._store.held.used[0]["cells"])
        )
        old, size = self.weights.cells, self._size_for(wanted)
        if size == len(old):
            return
        new = self._empty(size)
        if size < len(old):
            old.reshape(-1, size).sum(0, np.int16, out=new.cells)
        else:
            # What the entries do not account for was learned from examples that have been evicted.
            _add_all(rest := new._replace(cells=old.copy()), self._store.held, -1)
            new.cells.reshape(-1, len(old))[:] = rest.cells
            _add_all(new, self._store.held, 1)
        self.weights = new

    def _empty(self, size: int) -> Weights:
        return self.weights._replace(cells=zeros(size, np.int16))

    def _size_for(self, wanted: int) -> int:
        most = min(int(self._max_memory * _MEMORY_SHARE) // 2, 2**31)
        return min(1 << (wanted - 1).bit_length(), 1 << most.bit_length() - 1)

    def resize(self, settings: Settings) -> None:
        self._max_memory = settings.max_memory
        if self._size_for(len(self.weights.cells)) < len(self.weights.cells):
            self.maintain(0)

    def follow(self, changes: LabelChanges) -> None:
        """After a merge, the entries that name a part are learned again under the whole."""
        labels, store = self._labels, self._store
        if parts := [leaf for number in changes.edited for leaf in labels.merged.get(number, ())]:
            numbers = store.naming(np.array(parts))
            self.set_aside(numbers)
            store.follow(changes)
            # Their rivals may now be their own labels, so they choose anew.
            store.entries["rivals"][numbers] = 0
            numbers = store.learnable(np.random.RandomState(0).permutation(numbers))
            self.rehearse(numbers, 0, store.near(numbers).entries)
            for seed in range(1, 4):
                self.rehearse(numbers, seed)

    # The model file

    def header(self) -> Any:
        return len(self.weights.cells)

    def restore(self, header: Any) -> None:
        require(count(header) == self._size_for(max(1, header)), "the classifiers' size is wrong")
        self.weights = self._empty(header)

    def arrays(self) -> dict[str, Array]:
        """Any bits are safe to use, so there is nothing to check."""
        return {"weights": self.weights.cells}

    def convert(self, buckets: Array, features: Array) -> None:
        """Take over the weights of a file of version 2, once the store is loaded and checked."""
        from oplt.ranking.keyed_weights import carry

        self.weights = self._empty(self._size_for(max(1 << 20, 2 * len(buckets))))
        carry(buckets, self.weights.cells, features, len(self._labels.names), self._store)
        self.follow(LabelChanges([*self._labels.merged], {}))


@step
def _describe(
    weights: Weights,
    evidence: Evidence,
    row: int,
    first: int,
    inputs: Vectors,
    index: int,
    margins: Array,
) -> None:
    labels, best, total = evidence.labels[row, : evidence.lengths[row]], -np.inf, 0.0
    start, stop = inputs.bounds[index], inputs.bounds[index + 1]
    keys, values = inputs.keys[start:stop], inputs.values[start:stop]
    label_weights.score(weights, keys, values, SHARPNESS, labels, margins)
    for margin in margins[: len(labels)]:
        best = max(best, margin)
    for margin in margins[: len(labels)]:
        total += math.exp(margin - best)
    for at, margin in enumerate(margins[: len(labels)]):
        own = evidence.columns[row, at, first:]
        own[MARGIN] = max(-12, min(margin, 12)) / 4
        own[SHARE], own[GAP] = math.exp(margin - best) / total, max(margin - best, -12) / 4


@kernel
def describe_all(weights: Weights, evidence: Evidence, first: int, inputs: Vectors) -> None:
    margins = np.empty(evidence.labels.shape[1], np.float32)
    for row in range(len(evidence.lengths)):
        _describe(weights, evidence, row, first, inputs, row, margins)


@kernel
def learn_run(
    weights: Weights,
    evidence: Evidence,
    first: int,
    inputs: Vectors,
    rows: Int64s,
    trains: Bools,
    age: int,
    replaced: Int64s,
    found: Neighbours,
    order: Int64s,
) -> None:
    """`order` is that of the store's schedule."""
    scratch, store, scheduled = duals.new_scratch(), found.store, 0
    offered = np.empty(MOST_OFFERED, np.int64)
    for index, row in enumerate(rows):
        now, near, length = age + index, found.entries[index], 0
        if row != NONE:
            _describe(weights, evidence, row, first, inputs, index, scratch.margins)
        if trains[index]:
            length = _offer_candidates(evidence, row, offered, scratch)
        if replaced[index] != NONE:
            duals.take_out(weights, store, replaced[index], scratch)
        for number in near:
            if number != NONE:
                length = _offer(offered, length, labels_of(store, number))
        own = with_serial(store, now, now)
        if own != NONE:
            duals.visit(weights, store, own, offered[:length], scratch)
            # Its neighbours are confused with its labels, and with its hardest rivals.
            length = _offer(offered, 0, labels_of(store, own)[:8])
            rivals = store.entries[own].rival_labels[: min(3, store.entries[own].rivals)]
            length = _offer(offered, length, rivals)
        while order[scheduled] < 0:
            _revisit(weights, store, ~order[scheduled], now, offered[:length], scratch)
            scheduled += 1
        scheduled += 1
        for draw in range(_REHEARSALS):
            number = near[mix(now * 64 + draw) * len(near) >> 32]
            _revisit(weights, store, number, now, offered[:length], scratch)


@inline
def _revisit(
    weights: Weights,
    store: StoreArrays,
    number: int,
    now: int,
    offered: Array,
    scratch: DualScratch,
) -> None:
    if number == NONE:
        return
    entry = store.entries[number]
    if not (0 < entry.removed <= now + 1 or entry.set_aside):
        duals.visit(weights, store, number, offered, scratch)


@inline
def _offer(offered: Array, length: int, labels: Array) -> int:
    """Append those labels that are new, while there is room. Returns the new length."""
    for label in labels:
        if length < len(offered) and not holds(offered[:length], label):
            offered[length], length = label, length + 1
    return length


@step
def _offer_candidates(evidence: Evidence, row: int, offered: Array, scratch: DualScratch) -> int:
    """The best by `base + margin`. The scratch still has the margins."""
    places, keys = scratch.places[: evidence.lengths[row]], scratch.margins
    for at in range(len(places)):
        places[at], keys[at] = at, -(evidence.columns[row, at, BASE] + keys[at])
    sort_places(places, keys)
    for place, at in enumerate(places[:_RANKED]):
        offered[place] = evidence.labels[row, at]
    return min(len(places), _RANKED)


@kernel
def _rehearse(
    weights: Weights, store: StoreArrays, numbers: Int64s, seed: int, near: Int64Matrix
) -> None:
    scratch, offered = duals.new_scratch(), np.empty(MOST_OFFERED, np.int64)
    for row, number in enumerate(numbers):
        length = 0
        for other in near[row]:
            if other != NONE:
                length = _offer(offered, length, labels_of(store, other))
        for draw in range(_DRAWS):
            other = mix(mix(seed + draw) << 20 | number) * store.used[0].entries >> 32
            length = _offer(offered, length, labels_of(store, other)[:1])
        duals.visit(weights, store, number, offered[:length], scratch)


@kernel
def _take_out(weights: Weights, store: StoreArrays, numbers: Int64s) -> None:
    scratch = duals.new_scratch()
    for number in numbers:
        duals.take_out(weights, store, number, scratch)


@kernel
def _add_all(weights: Weights, store: StoreArrays, sign: int) -> None:
    scratch = duals.new_scratch()
    for number in range(store.used[0].entries):
        duals.add(weights, store, number, sign, scratch)
