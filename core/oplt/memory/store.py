"""The store of examples: hashed features, labels and ids, and never text.

When its share of `max_memory` is full, it keeps an even sample of the stream, and favours the
newest examples, rejections and the examples of rare labels.

- An example with a known `id` replaces the earlier one, and a partial one amends it. A
  withdrawal removes it.
- When a kind of input moves to another label, its older examples follow. See `moves`.
- A stream in which one label comes too often in a row for chance is taken to be sorted. A few past
  examples are then learned again beside each new one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, Vectors, bounds_from, lengthened, ranges
from oplt.compiled.table import BUCKET_BYTES, SLOTS, new_buckets
from oplt.data.answer import Answer, amend
from oplt.data.edits import LabelChanges
from oplt.labels.registry import Labels
from oplt.memory import entries, eviction, remember, sparse_index
from oplt.memory.budget import PURPOSES, Budget
from oplt.memory.entries import BY_MACHINE, ENTRY, RIVALS, USED, Neighbours, StoreArrays
from oplt.memory.rehearsal import Schedule, new_schedule, recall
from oplt.memory.remember import Arrivals
from oplt.memory.sparse_index import ENTRY_BITS, new_neighbours
from oplt.memory.stream import LABEL, Stream
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import count, require, within
from oplt.threads import ReadWriteLock

_MEMORY_SHARE = 1 / 8

# The sparse index has a bucket for this many cells, and the table of ids for this many entries.
_CELLS_PER_BUCKET, _ENTRIES_PER_BUCKET = 24, 4
_CELL_BYTES = 6 + BUCKET_BYTES / _CELLS_PER_BUCKET
_ENTRY_BYTES = ENTRY.itemsize + BUCKET_BYTES / _ENTRIES_PER_BUCKET

# A copy is `_GROWTH` times what it holds, and at least `_LEAST_GROWTH` times where it must evict.
_GROWTH, _LEAST_GROWTH = 1.6, 1.15

# A label that should have come so many times is overdue. By chance one in e⁸ is, or 1 in 3,000.
_OVERDUE = 8

# Entries are unpacked so many at a time, to bound the memory.
CHUNK = 1024

# No UTF-8 text has this byte, which fills an id up to whole cells.
_PADDING = b"\xff"
_NO_CELLS = np.zeros(0, np.uint32)
_NOTED_LABELS = "expected", "instead", "moved_from", "moved_to"


class Remembered(NamedTuple):
    """What became of a run of examples."""

    neighbours: Neighbours
    """Of each example, before it was stored."""
    replaced: Array
    """The entry that had each example's id, or NONE. An example that has one comes alone."""
    answers: Answers
    """As amended."""
    schedule: Schedule


class ExampleStore(Stage):
    """`held` is replaced by each copy. Only the thread that changes it may do without the lock."""

    version = 2
    bytes_per_label = LABEL.itemsize

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self._settings, self._labels = settings, labels
        self._by_label, self._sorted_share = np.zeros(0, LABEL), np.zeros(1)
        self._spent = np.zeros(len(PURPOSES))
        self.lock, self.revision = ReadWriteLock(), 0
        """It rises after entries have been renumbered, or their labels have changed."""
        self._hold(_allocate(0, 0, 1, 1))

    def _hold(self, arrays: StoreArrays) -> None:
        with self.lock.writing:
            self.held = arrays
            self.revision += 1
        self._bytes = sum(array.nbytes for array in arrays[1:]) - 2 * BUCKET_BYTES

    @property
    def bytes(self) -> int:
        return self._bytes

    @property
    def _most_bytes(self) -> int:
        return int(self._settings.max_memory * _MEMORY_SHARE)

    @property
    def fullness(self) -> float:
        used, entries, cells = self.held[:3]
        shares = used[0]["entries"] / max(1, len(entries)), used[0]["cells"] / max(1, len(cells))
        return float(self.bytes * max(shares) / self._most_bytes)

    def holdings(self) -> dict[str, int]:
        return {"remembered examples": int((self.entries["removed"] == 0).sum())}

    @property
    def entries(self) -> Array:
        return self.held.entries[: self.held.used[0]["entries"]]

    def answer(self, number: int) -> Answer[int]:
        entry = self.held.entries[number]
        cells, labels = self.held.cells[entry["start"] + entry["features"] :], entry["labels"]
        parts = cells[:labels], cells[labels : labels + entry["rejected"]]
        return Answer(tuple(parts[0].tolist()), tuple(parts[1].tolist()), bool(entry["partial"]))

    # Finding

    def entry_of(self, id: str | None) -> int:
        """The last entry that had this id, though it may have been removed; or NONE."""
        return entries.find_id(self.held, pack_ids([id], 1)[0])

    def knows(self, id: str) -> tuple[bool, bool]:
        """Whether the id has an entry, and whether that is live. Any thread may ask."""
        with self.lock.reading:
            number = self.entry_of(id)
            return number != NONE, number != NONE and not self.held.entries[number]["removed"]

    def labeller_of(self, id: str) -> int | None:
        """That of the id's entry, if it has a live one."""
        entry = None if (number := self.entry_of(id)) == NONE else self.held.entries[number]
        return None if entry is None or entry["removed"] else int(entry["labeller"])

    def find(self, vectors: Vectors, familiar: Array) -> Neighbours:
        """The nearest entries by the sparse index."""
        with self.lock.reading:
            held = self.held
            found = sparse_index.find_all(held, sparse_index.workspace(held), vectors, familiar)
        return Neighbours(held, *found)

    def near(self, numbers: Array) -> Neighbours:
        """The nearest entries to these, themselves included."""
        return self.find(recall(self.held, numbers)[0], np.ones(len(numbers), np.bool_))

    def nearest_others(self, numbers: Array) -> tuple[Array, Array]:
        """For each entry a row of other entries, with NONE in its own place; and their cosines."""
        parts = [self.near(numbers[at : at + CHUNK]) for at in range(0, len(numbers) + 1, CHUNK)]
        near = np.concatenate([part.entries for part in parts])
        is_other = near != numbers[:, None]
        return np.where(is_other, near, NONE), np.concatenate([p.cosines for p in parts]) * is_other

    def unit_vectors(self, numbers: Array) -> tuple[Array, Array, Array]:
        return unit_vectors(recall(self.held, numbers)[0])

    def nearest_ids(self, vectors: Vectors) -> list[tuple[str, float, list[int]]]:
        """The neighbours of one input that have an id, each with its cosine and its labels."""
        (store, numbers, cosines), listed = self.find(vectors, np.ones(1, np.bool_)), []
        for number, cosine in zip(numbers[0], cosines[0].tolist(), strict=True):
            if number != NONE and (entry := store.entries[number])["id"]:
                cells = store.cells[entry["start"] + entry["features"] :]
                id = cells[entry["labels"] + entry["rejected"] :][: entry["id"]].tobytes()
                labels = cells[: entry["labels"]].tolist()
                listed.append((id.rstrip(_PADDING).decode(errors="replace"), cosine, labels))
        return listed

    # Learning

    def remember(
        self,
        vectors: Vectors,
        answers: Answers,
        ids: Sequence[str | None],
        age: int,
        holds_out: bool,
    ) -> Remembered:
        """Store the first examples of a run: as many as there is room for, and at least one.

        The arrays are copied only before the first. So a caller that learns these before it offers
        the rest sees the same store at each example, however the stream was cut.
        """
        total, force = len(answers.partial), False
        stream, packed_ids = self.stream(age, holds_out), pack_ids(ids, total)
        replaced, schedule = np.empty(total, np.int64), new_schedule(total)
        while True:
            amended, found = self._amended(answers, ids), new_neighbours(self.held, total)
            arrivals = Arrivals(vectors, answers, amended, *packed_ids)
            with self.lock.writing:
                taken, length, lacked = remember.remember(
                    stream,
                    arrivals,
                    force,
                    sparse_index.workspace(self.held),
                    found,
                    replaced,
                    schedule,
                )
            if taken:
                break
            force = True
            # One giant example must not flush out everything else.
            if lacked * 40 < self._most_bytes:
                self._make_room(lacked)
        schedule = Schedule(schedule.order[:length], *(part[:taken] for part in schedule[1:]))
        return Remembered(found, replaced, amended.part(0, taken), schedule)

    def stream(self, age: int, holds_out: bool) -> Stream:
        self._by_label = lengthened(self._by_label, len(self._labels.names))
        seed, counts = self._settings.seed, self._labels.counts
        return Stream(age, seed, holds_out, counts, self._by_label, self._sorted_share)

    def _amended(self, answers: Answers, ids: Sequence[str | None]) -> Answers:
        """The answers as they are to be stored. A first one that amends an entry is taken alone."""
        number = self.entry_of(ids[0]) if ids and answers.partial[0] else NONE
        if number == NONE or self.held.entries[number]["removed"]:
            return answers
        later = tuple(answers.labels_at(0).tolist()), tuple(answers.rejected_at(0).tolist())
        earlier = self.answer(number)
        # After a merge an entry may hold a label twice.
        earlier = earlier._replace(labels=tuple(dict.fromkeys(earlier.labels)))
        labels, rejected, partial = amend(earlier, Answer(*later, True), self._settings.one_label)
        completeness = np.array([answers.completeness[0] if partial else 1.0])
        lists = *_flat(labels), *_flat(rejected)
        return Answers(*lists, np.array([partial]), completeness, answers.weights[:1])

    def note_labeller(self, remembered: Remembered, age: int, labeller: int) -> None:
        """Mark the entries of the run that began at this age, before the sources learn it."""
        held = self.entries
        first = max(0, len(held) - len(remembered.answers.partial))
        numbers = first + (held["serial"][first:] >= age).nonzero()[0]
        held["labeller"][numbers] = labeller
        if labeller == BY_MACHINE:
            held["expected"][numbers] = held["instead"][numbers] = 0
            # A person may answer it by its id alone, and a refit then holds that out.
            remembered.schedule.drawn[held["serial"][numbers] - age] = numbers

    def remove(self, number: int, age: int) -> None:
        with self.lock.writing:
            self.held.entries[number]["removed"] = age

    # Moving

    def budget(self, purpose: int, age: int) -> Budget:
        return Budget(self._spent, purpose, age, len(self.entries))

    def holding(self, label: int) -> Array:
        """By entry: whether it is live and has the label."""
        return self._judging(label, rejects=False)

    def rejecting(self, label: int) -> Array:
        return self._judging(label, rejects=True)

    def _judging(self, label: int, *, rejects: bool) -> Array:
        held, (numbers, places) = self.entries, self._cells_of(label)
        firsts = held["start"][numbers] + held["features"][numbers] + held["labels"][numbers]
        result = np.zeros(len(held), np.bool_)
        result[numbers[(places >= firsts) == rejects]] = True
        return result & (held["removed"] == 0)  # type: ignore[no-any-return]

    def _cells_of(self, labels: Array | int) -> tuple[Array, Array]:
        """The entries that have or reject one of these labels, and the cells where they do."""
        places = self._label_cells()
        places = places[np.isin(self.held.cells[places], labels)]
        return self.entries["start"].searchsorted(places, "right") - 1, places

    def relabel(self, numbers: Array, old: int, new: int) -> None:
        """Put one label in the place of another. That undoes a move, or is noted as one."""
        held, (owners, places) = self.entries, self._cells_of(old)
        undoes = (held["moved_from"][numbers] == new + 1) & (held["moved_to"][numbers] == old + 1)
        held["moved_from"][numbers] = np.where(undoes, 0, old + 1)
        held["moved_to"][numbers] = np.where(undoes, 0, new + 1)
        self.rewrite(numbers, places[np.isin(owners, numbers)], new)

    def rewrite(self, numbers: Array, cells: Array, labels: Array | int) -> None:
        """Write labels to cells of these entries, which then choose their rivals anew."""
        with self.lock.writing:
            self.held.cells[cells] = labels
            self.entries["rivals"][numbers] = 0
            self.revision += 1

    def label_cells_of(self, numbers: Array) -> tuple[Array, Array, Array]:
        """For each label that these entries have: the entry, its place there, and its cell."""
        counts = self.entries["labels"][numbers]
        owners = np.repeat(numbers, counts)
        slots = ranges(np.zeros_like(counts), counts)
        return owners, slots, (self.entries["start"] + self.entries["features"])[owners] + slots

    # Refitting

    def overdue_share(self, age: int) -> float:
        """The share of the examples whose label should have come often since it last did."""
        total = min(len(self._labels.names), len(self._by_label))
        counts, gaps = self._labels.counts[:total], 1 - self._by_label["last"][:total] / max(1, age)
        return float(counts[counts * gaps > _OVERDUE].sum() / max(1, counts.sum()))

    def learnable(self, numbers: Array) -> Array:
        """Those that are live and not set aside. A copy of the store may have dropped some."""
        held = self.entries
        numbers = numbers[numbers < len(held)]
        return numbers[(held["removed"][numbers] == 0) & (held["set_aside"][numbers] == 0)]  # type: ignore[no-any-return]

    def naming(self, labels: Array) -> Array:
        """The entries that have, reject or are set against one of these labels."""
        held = self.entries
        is_used = np.arange(RIVALS) < held["rivals"][:, None]
        is_rival = np.isin(held["rival_labels"], labels) & is_used
        return np.union1d(self._cells_of(labels)[0], is_rival.nonzero()[0])

    def _make_room(self, more_cells: int) -> None:
        """Copy the entries to arrays with room for more, and evict those that do not fit."""
        held, budget = self.entries, self._most_bytes
        keys = eviction.keys(self.held, self._labels.counts, self._settings.seed)
        numbers = np.argsort(keys, kind="stable")
        numbers = numbers[held["removed"][numbers] == 0][: int(2**ENTRY_BITS / _GROWTH)]
        cells = np.cumsum(np.append(more_cells, _sizes(held)[numbers]))
        sizes = np.arange(len(cells)) + 1
        needs = cells * _CELL_BYTES + sizes * _ENTRY_BYTES
        kept = max(0, int(needs.searchsorted(budget / _LEAST_GROWTH)) - 1)
        growth = min(max(_GROWTH, 16_000 / (needs[kept] + 1)), budget / (needs[kept] + 1))
        size, room = min(int(sizes[kept] * growth), 2**ENTRY_BITS), int(cells[kept] * growth)
        arrays = _allocate(
            size, room, 1 + size // _ENTRIES_PER_BUCKET, 1 + room // _CELLS_PER_BUCKET
        )
        eviction.copy(self.held, np.sort(numbers[:kept]), arrays)
        self._hold(arrays)

    def resize(self, settings: Settings) -> None:
        shrinks, self._settings = settings.max_memory < self._settings.max_memory, settings
        if shrinks and self.bytes > self._most_bytes:
            self._make_room(0)

    def follow(self, changes: LabelChanges) -> None:
        """After a merge, the examples of a label's parts are its own."""
        if any(number in self._labels.merged for number in changes.edited):
            places, cells = self._label_cells(), self.held.cells
            with self.lock.writing:
                owners = self._labels.owners()
                cells[places] = owners[cells[places]]
                for name in _NOTED_LABELS:
                    self.entries[name] = np.append(0, owners + 1)[self.entries[name]]
                self.revision += 1

    def forget_unknown_labels(self) -> None:
        """After a failure, the registry may have dropped labels whose examples were stored."""
        held, places, cells = self.entries, self._label_cells(), self.held.cells
        unknown = places[cells[places] >= len(self._labels.names)]
        with self.lock.writing:
            held["removed"][held["start"].searchsorted(unknown, "right") - 1] = 1
            cells[unknown] = 0
            for name in _NOTED_LABELS:
                held[name][held[name] > len(self._labels.names)] = 0
            self.revision += 1

    def _label_cells(self) -> Array:
        """Where the labels are, rejected ones included."""
        held = self.entries
        return ranges(held["start"] + held["features"], held["labels"] + held["rejected"])

    # The model file

    def header(self) -> Any:
        held = self.held
        return {
            "entries": [int(held.used[0]["entries"]), len(held.entries)],
            "cells": [int(held.used[0]["cells"]), len(held.cells)],
            "id_buckets": held.ids.nbytes // BUCKET_BYTES,
            "posting_buckets": held.postings.nbytes // BUCKET_BYTES,
        }

    def restore(self, header: Any) -> None:
        (used, size), (used_cells, room) = (map(count, header[n]) for n in ("entries", "cells"))
        buckets = count(header["id_buckets"]), count(header["posting_buckets"])
        needed = size * ENTRY.itemsize + room * 6 + sum(buckets) * BUCKET_BYTES
        require(needed <= self._settings.max_memory, "the store passes max_memory")
        sound = used <= size <= 2**ENTRY_BITS and used_cells <= room and min(buckets) > 0
        require(sound, "the store's sizes are wrong")
        self._hold(_allocate(size, room, *buckets))
        self.held.used[0] = used, used_cells

    def arrays(self) -> dict[str, Array]:
        held, labels = self.held, len(self._labels.names)
        self._by_label, cells = lengthened(self._by_label, labels), held.used[0]["cells"]
        return {
            "sorted_share": self._sorted_share,
            "spent": self._spent,
            "labels": self._by_label[:labels],
            "entries": self.entries,
            "cells": held.cells[:cells],
            "values": held.values[:cells],
            "postings": held.postings,
            "ids": held.ids,
        }

    def check(self) -> None:
        held, (used, all_entries, cells, _, ids, postings) = self.entries, self.held
        require(within(self._by_label.view(np.float64), 0, 2**62), "a label's counts are wrong")
        require(within(self._spent, 0, 2**62), "the budget of moves is wrong")
        counts = np.array([held[name] for name in ("labels", "rejected", "id", "given", "partial")])
        sound = within(held["features"], 1, 2**30) and within(counts, 0, 2**28)
        ends = np.cumsum(np.append(0, _sizes(held)))
        packed = np.array_equal(held["start"], ends[:-1]) and ends[-1] == used[0]["cells"]
        require(sound and packed, "the store's entries overlap")
        known = within(cells[self._label_cells()], 0, len(self._labels.names) - 1)
        for name in ("mentioned", *_NOTED_LABELS):
            known &= within(held[name], 0, len(self._labels.names))
        require(known and within(held["rivals"], 0, RIVALS), "the store has a bad label")
        indexed = within(postings[postings > 0] % 2**ENTRY_BITS, 0, len(held) - 1)
        listed = within(ids.reshape(-1, 2, SLOTS)[:, 1], 0, len(held))
        free = len(ids) // 2 - (len(all_entries) - len(held))
        require(indexed and listed and 0 <= table.count_keys(ids) < free, "a bad index")


def unit_vectors(vectors: Vectors) -> tuple[Array, Array, Array]:
    """Rows, keys and sizes. A negative value is another feature, and the bias has no size."""
    bounds = vectors.bounds
    rows = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    keys, values = vectors.keys[: len(rows)], vectors.values[: len(rows)].copy()
    values[bounds[1:] - 1] = 0
    norms = np.sqrt(np.bincount(rows, values**2) + 1e-12)
    return rows, np.where(values < 0, ~keys, keys), abs(values) / norms[rows]


def _allocate(size: int, cells: int, id_buckets: int, posting_buckets: int) -> StoreArrays:
    return StoreArrays(
        np.zeros(1, USED),
        zeros(size, ENTRY),
        zeros(cells, np.uint32),
        zeros(cells, np.int16),
        new_buckets(id_buckets),
        new_buckets(posting_buckets),
    )


def _sizes(held: Array) -> Array:
    return held["features"].astype(np.int64) + held["labels"] + held["rejected"] + held["id"]  # type: ignore[no-any-return]


def _flat(labels: Sequence[int]) -> tuple[Array, Array]:
    return np.array(labels, np.int64), bounds_from([len(labels)])


def pack_ids(ids: Sequence[str | None], total: int) -> tuple[Array, Array]:
    """The cells of some ids, and their bounds."""
    if not any(ids):
        return _NO_CELLS, np.zeros(total + 1, np.int64)
    padded = [(text := (id or "").encode()) + _PADDING * (-len(text) % 4) for id in ids]
    return np.frombuffer(bytearray().join(padded), np.uint32), bounds_from(map(len, padded)) // 4
