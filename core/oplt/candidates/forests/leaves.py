"""The labels in the leaves. They go on learning, in the room that they were given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oplt.candidates.forests.rows import Rows
from oplt.compiled.arrays import Array, Float32s, Int32s, Int64Matrix, Int64s
from oplt.compiled.jit import kernel, step, u64
from oplt.compiled.records import NONE, bounds_of, ranges
from oplt.stage import Stage
from oplt.storage.checks import count, require, within

# A count that rejections bring below this frees its slot.
_LEAST = 1e-3
# A leaf keeps its `LEAF_LABELS` most frequent labels, and has room for half as many more as it
# kept, or `_SPARE_LABELS`. Memory follows both.
LEAF_LABELS, _SPARE_LABELS = 100, 4
# What a rejection leaves of a label's count in each leaf.
_REJECTED_SHARE = 0.5


class Leaves(Stage):
    """Each node has a row of slots, the most counted label first; an inner one has none.

    An empty slot has the count 0. A label that finds none takes the last.
    """

    def __init__(self, slots: Rows, sizes: Array) -> None:
        self.slots = slots
        self.sizes = sizes
        """By node: the examples that it has learned."""

    @classmethod
    def of_tree(cls, children: Array, reached: Array, labels: Rows, weights: Array) -> "Leaves":
        owners = Rows.of(reached, weights, np.arange(len(reached) + 1))
        width = int(labels.columns.max(initial=0)) + 1
        counts = owners.matrix(len(children)).T.tocsr() @ labels.matrix(width)
        kept = Rows.from_matrix(counts).heaviest_first(LEAF_LABELS)
        room = (kept.lengths + np.maximum(kept.lengths // 2, _SPARE_LABELS)) * (children == 0)
        slots = Rows.empty(0, int(room.sum()))._replace(bounds=bounds_of(room))
        places = ranges(slots.bounds[:-1], kept.lengths)
        slots.columns[places], slots.values[places] = kept.columns, kept.values
        sizes = np.bincount(reached, weights, len(children)).astype(np.float32)
        # The two sums are rounded differently.
        np.minimum(slots.values, np.repeat(sizes, room), out=slots.values)
        return cls(slots, sizes)

    @classmethod
    def joined(cls, trees: Sequence["Leaves"]) -> "Leaves":
        sizes = np.concatenate([tree.sizes for tree in trees])
        return cls(Rows.stacked([tree.slots for tree in trees]), sizes)

    @classmethod
    def one(cls, room: int) -> "Leaves":
        slots = Rows.empty(1, room)
        slots.bounds[1] = room
        return cls(slots, np.zeros(1, np.float32))

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in self.arrays().values())

    def learn(self, reached: Array, labels: Array, is_partial: bool, weight: float = 1.0) -> None:
        """Count one example. A partial one leaves the other labels' shares as they are."""
        _learn(self.slots, self.sizes, reached, labels, is_partial, weight)

    def reject(self, reached: Array, labels: Array) -> None:
        _reject(self.slots, reached, labels)

    def shares(self, reached: Array, owners: Array) -> Rows:
        """For each row of leaves, the mean over them of each label's share of their examples.

        A label counts for its entry in `owners`, unless that is NONE.
        """
        return _shares(self.slots, self.sizes, reached, owners)

    def header(self) -> Any:
        return {"nodes": len(self.sizes), "slots": len(self.slots.values)}

    def restore(self, header: Any) -> None:
        self.slots = Rows.empty(count(header["nodes"]), count(header["slots"]))
        self.sizes = np.zeros(header["nodes"], np.float32)

    def arrays(self) -> dict[str, Array]:
        return self.slots._asdict() | {"sizes": self.sizes}

    def check(self) -> None:
        require(self.slots.is_sound(2**31) and within(self.sizes, 0, 2**40), "bad leaves")
        most = np.repeat(self.sizes, self.slots.lengths)
        require(within(self.slots.values, 0, most), "a leaf's counts pass its size")


@step
def _find(slots: Rows, leaf: int, label: int) -> int:
    for at in range(slots.bounds[leaf], slots.bounds[leaf + 1]):
        if slots.columns[u64(at)] == label and slots.values[u64(at)] > 0:
            return at
    return NONE


@step
def _put(slots: Rows, leaf: int, at: int, label: int, counted: float) -> None:
    """Free a slot, and put a label in its order: before its equals, which are older."""
    labels, counts, bounds = slots
    while at > bounds[leaf] and counts[at - 1] <= counted:
        labels[at], counts[at], at = labels[at - 1], counts[at - 1], at - 1
    while at + 1 < bounds[leaf + 1] and counts[at + 1] > counted:
        labels[at], counts[at], at = labels[at + 1], counts[at + 1], at + 1
    labels[at], counts[at] = label, counted


@kernel
def _learn(
    slots: Rows, sizes: Float32s, reached: Int64s, labels: Int64s, is_partial: bool, weight: float
) -> None:
    for leaf in reached:
        sizes[leaf] += weight * (not is_partial or sizes[leaf] == 0)
        for label in labels:
            at = _find(slots, leaf, label)
            counted = min(weight + (0 if at == NONE else slots.values[at]), sizes[leaf])
            _put(slots, leaf, slots.bounds[leaf + 1] - 1 if at == NONE else at, label, counted)


@kernel
def _reject(slots: Rows, reached: Int64s, labels: Int32s) -> None:
    for leaf in reached:
        for label in labels:
            at = _find(slots, leaf, label)
            if at != NONE:
                counted = slots.values[at] * _REJECTED_SHARE
                _put(slots, leaf, at, label, counted if counted > _LEAST else 0.0)


@kernel
def _shares(slots: Rows, sizes: Float32s, reached: Int64Matrix, owners: Int64s) -> Rows:
    rows, trees = reached.shape
    room, used = 1, 0
    for row in range(rows):
        for tree in range(trees):
            room += slots.bounds[reached[row, tree] + 1] - slots.bounds[reached[row, tree]]
    found = Rows(np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(rows + 1, np.int64))
    sums = np.zeros(len(owners), np.float64)
    for row in range(rows):
        for tree in range(trees):
            leaf = reached[row, tree]
            for at in range(slots.bounds[leaf], slots.bounds[leaf + 1]):
                if slots.values[u64(at)] == 0:
                    break
                found.columns[u64(used)] = label = owners[u64(slots.columns[u64(at)])]
                if label != NONE:
                    used += sums[u64(label)] == 0
                    sums[u64(label)] += np.float64(slots.values[u64(at)]) / sizes[leaf]
        for at in range(found.bounds[row], used):
            label = found.columns[u64(at)]
            found.values[u64(at)], sums[u64(label)] = min(sums[u64(label)] / trees, 1), 0
        found.bounds[row + 1] = used
    return Rows(found.columns[:used], found.values[:used], found.bounds)
