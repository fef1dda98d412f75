"""The ledger: by id, the labels with which an example is counted.

It lets a correction or a withdrawal take the earlier example out of the counts, also in a model
that has no store or has evicted the example. It holds hashes, and when full drops the oldest.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import i64, inline, kernel, step
from oplt.compiled.records import NONE, Answers, holds
from oplt.data.answer import Answer, amend
from oplt.labels.registry import Labels
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import count, require, within

# An example with one label takes 24 bytes, so 1 GB holds the last million.
LEDGER_SHARE = 1 / 32
# A record's cells: the two halves of its key, `2 * labels + is_withdrawn`, and then its labels.
# The top bit, which no key has, marks a machine's example.
_HEAD, _BY_MACHINE = 3, 1 << 31
# A cell, and half a slot. A record has three cells or more, so a third of the slots stay free.
_CELL_BYTES, _LEAST_CELLS, _MOST_CELLS = 6, 256, 2**30


class LedgerArrays(NamedTuple):
    used: Int64s
    """One number: the cells in use."""
    cells: UInt32s
    """Records, oldest first."""
    slots: UInt32s
    """A hash table with linear probing, from a key to its latest record's `first cell + 1`."""


def keys_of(ids: Sequence[str | None]) -> Array:
    """A 63-bit hash of each id, or 0 where there is none."""
    hashes = (0 if id is None else xxh3_64_intdigest(id.encode()) >> 1 or 1 for id in ids)
    return np.fromiter(hashes, np.int64, len(ids))


class Ledger(Stage):
    """It keeps the registry's counts. Any thread may read it: a record is written before its slot.

    `stored` is the labels of the store's entry for an id. They stand in where the ledger has
    dropped the id, or the model comes from a release that had no ledger.
    """

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self._settings, self._labels, self.held = settings, labels, _allocate(0)
        self.uncounted = 0
        """How many examples have been replaced or withdrawn."""

    @property
    def bytes(self) -> int:
        return len(self.held.cells) * _CELL_BYTES

    @property
    def _most_cells(self) -> int:
        return min(int(self._settings.max_memory * LEDGER_SHARE) // _CELL_BYTES, _MOST_CELLS)

    def holdings(self) -> dict[str, int]:
        return {"ids": len(_live_records(self.held))}

    def has(self, key: int) -> bool:
        return _find(self.held, key) != NONE

    def is_by_person(self, key: int) -> bool:
        start = _find(self.held, key)
        return start != NONE and not self.held.cells[start + 1] & _BY_MACHINE

    def note_machine(self, keys: Array) -> None:
        """Mark examples that have just been counted."""
        for key in keys[keys > 0].tolist():
            self.held.cells[_find(self.held, key) + 1] |= _BY_MACHINE

    def run_length(self, keys: Array, answers: Answers) -> int:
        """How many of these examples may be learned as one run.

        Within a run, counts only rise and the same labels are shown. So an example is a run of its
        own if it replaces another, brings back an unused label, or makes the ledger grow.
        """
        labels = self._labels
        return max(1, count_plain(self.held, keys, answers, labels.counts, labels.shown))

    def count(self, keys: Array, answers: Answers, stored: Sequence[int] | None) -> list[int]:
        """Count a run that has been learned. Returns the labels that went, or came back."""
        if len(keys) > 1:
            self._labels.tally(answers)
            enter(self.held, keys, answers)
            return []
        earlier = self._take_out(keys[0], stored) if keys[0] else []
        if earlier and answers.partial[0]:
            given = tuple(answers.labels_at(0).tolist()), tuple(answers.rejected_at(0).tolist())
            before = Answer(tuple(dict.fromkeys(earlier)), (), False)
            now = amend(before, Answer(*given, True), self._settings.one_label).labels
            answers = Answers.of(np.array(now, np.int64), np.array([0, len(now)]), answers.partial)
        self._labels.tally(answers)
        own = answers.labels_at(0).tolist()
        if keys[0]:
            if self.held.used[0] + _HEAD + len(own) > len(self.held.cells):
                self._make_room(_HEAD + len(own))
            enter(self.held, keys, answers)
        return self._labels.follow_counts([*earlier, *own])

    def withdraw(self, key: int, stored: Sequence[int] | None) -> list[int]:
        """Returns the labels that went."""
        return self._labels.follow_counts(self._take_out(key, stored))

    def _take_out(self, key: int, stored: Sequence[int] | None) -> list[int]:
        """Stop counting the example of this key, if there is one. Returns its labels."""
        labels, cells = self._labels, self.held.cells
        if (start := _find(self.held, key)) != NONE:
            stored = cells[start + _HEAD :][: cells[start + 2] // 2].tolist()
            cells[start + 2] |= 1
        if stored is None:
            return []
        # An example of two labels that have since been merged counts twice for the whole.
        earlier = [labels.numbers[labels.names[leaf]] for leaf in stored]
        for number in earlier:
            labels.counts[number] = max(0, labels.counts[number] - 1)
        self.uncounted += 1
        return earlier

    def _make_room(self, more: int) -> None:
        """Copy the newest records that fit to arrays with room for more."""
        starts, most = _live_records(self.held), self._most_cells
        sizes = _HEAD + self.held.cells[starts + 2].astype(np.int64) // 2
        needs = np.cumsum(np.append(more, sizes[::-1]))
        kept = max(0, int(needs.searchsorted(most * 3 // 4, "right")) - 1)
        arrays = _allocate(max(more, min(most, max(_LEAST_CELLS, 2 * int(needs[kept])))))
        _copy(self.held, starts[len(starts) - kept :], arrays)
        self.held = arrays

    def resize(self, settings: Settings) -> None:
        self._settings = settings
        if len(self.held.cells) > self._most_cells:
            self._make_room(0)

    # The model file

    def header(self) -> Any:
        held = self.held
        return {"cells": [int(held.used[0]), len(held.cells)], "uncounted": self.uncounted}

    def restore(self, header: Any) -> None:
        (used, room), self.uncounted = map(count, header["cells"]), count(header["uncounted"])
        sound = used <= room <= min(self._settings.max_memory // _CELL_BYTES, _MOST_CELLS)
        require(sound, "the ledger's sizes are wrong")
        self.held = _allocate(room)
        self.held.used[0] = used

    def arrays(self) -> dict[str, Array]:
        used, cells, slots = self.held
        return {"cells": cells[: used[0]], "slots": slots}

    def check(self) -> None:
        used, cells, slots = self.held
        bounds = _record_bounds(self.held)
        require(bounds[-1] == used[0], "the ledger's records overlap")
        is_start, is_label = np.zeros(used[0], np.bool_), np.ones(used[0], np.bool_)
        is_start[bounds[:-1]] = True
        is_label[(bounds[:-1, None] + np.arange(_HEAD)).ravel()] = False
        known = within(cells[: used[0]][is_label], 0, len(self._labels.names) - 1)
        require(known, "the ledger has a bad label")
        starts = slots[slots > 0] - 1
        sound = len(starts) < len(bounds) and within(starts, 0, used[0] - 1)
        require(sound and is_start[starts].all(), "the ledger has a bad index")


def _allocate(cells: int) -> LedgerArrays:
    slots = zeros(cells // 2 + 1, np.uint32)
    return LedgerArrays(np.zeros(1, np.int64), zeros(cells, np.uint32), slots)


@inline
def _key_at(ledger: LedgerArrays, start: int) -> int:
    return i64(ledger.cells[start]) | (i64(ledger.cells[start + 1]) & ~_BY_MACHINE) << 32  # type: ignore[no-any-return]


@inline
def _size_at(ledger: LedgerArrays, start: int) -> int:
    return _HEAD + i64(ledger.cells[start + 2]) // 2  # type: ignore[no-any-return]


@step
def _slot(ledger: LedgerArrays, key: int) -> int:
    """Where a key is in the table, or else belongs."""
    slots = ledger.slots
    slot = (key & 0xFFFFFFFF) * len(slots) >> 32
    while slots[slot] and _key_at(ledger, i64(slots[slot]) - 1) != key:
        slot = (slot + 1) % len(slots)
    return slot


@step
def _record(ledger: LedgerArrays, key: int) -> int:
    """The first cell of a key's record, or NONE if it has none or was withdrawn."""
    start: int = i64(ledger.slots[_slot(ledger, key)]) - 1
    return NONE if start == NONE or ledger.cells[start + 2] & 1 else start


@step
def _append(ledger: LedgerArrays, key: int, labels: Array) -> None:
    start, cells = ledger.used[0], ledger.cells
    cells[start], cells[start + 1], cells[start + 2] = key & 0xFFFFFFFF, key >> 32, 2 * len(labels)
    for at in range(len(labels)):
        cells[start + _HEAD + at] = labels[at]
    ledger.used[0] += _HEAD + len(labels)
    ledger.slots[_slot(ledger, key)] = start + 1


@kernel
def _find(ledger: LedgerArrays, key: int) -> int:
    return _record(ledger, key)


@kernel
def count_plain(
    ledger: LedgerArrays, keys: Int64s, answers: Answers, counts: Int64s, shown: Int64s
) -> int:
    """How many examples come before the first that must be a run of its own."""
    room = len(ledger.cells) - ledger.used[0]
    for index, key in enumerate(keys):
        labels = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
        for label in labels:
            if shown[label] == NONE and not counts[label]:
                return index
        if key:
            room -= _HEAD + len(labels)
            if room < 0 or _record(ledger, key) != NONE or holds(keys[:index], key):
                return index
    return len(keys)


@kernel
def enter(ledger: LedgerArrays, keys: Int64s, answers: Answers) -> None:
    for index, key in enumerate(keys):
        if key:
            _append(ledger, key, answers.labels[answers.bounds[index] : answers.bounds[index + 1]])


@kernel
def _record_bounds(ledger: LedgerArrays) -> Array:
    """Where each record starts, and where the last one stops."""
    bounds, total = np.zeros(ledger.used[0] // _HEAD + 1, np.int64), 0
    while bounds[total] + _HEAD <= ledger.used[0]:
        bounds[total + 1] = bounds[total] + _size_at(ledger, bounds[total])
        total += 1
    return bounds[: total + 1]


def _live_records(ledger: LedgerArrays) -> Array:
    """The first cells of those that are neither replaced nor withdrawn, oldest first."""
    starts: Array = np.sort(ledger.slots[ledger.slots > 0]).astype(np.int64) - 1
    return starts[ledger.cells[starts + 2] % 2 == 0]  # type: ignore[no-any-return]


@kernel
def _copy(old: LedgerArrays, starts: Int64s, new: LedgerArrays) -> None:
    for start in starts:
        first = new.used[0]
        _append(new, _key_at(old, start), old.cells[start + _HEAD : start + _size_at(old, start)])
        new.cells[first + 1] = old.cells[start + 1]
