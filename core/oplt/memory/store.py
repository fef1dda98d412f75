"""The arrays of a set of entries: how they grow within a budget, and how they are stored."""

from typing import Any

import numpy as np

from oplt.compiled import table
from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array
from oplt.compiled.records import Vectors, new_record
from oplt.compiled.table import BUCKET_BYTES, SLOTS, new_buckets
from oplt.memory import entries, neighbours
from oplt.memory.entries import ENTRY, ENTRY_BITS, STATE, Arrays
from oplt.memory.neighbours import Neighbours
from oplt.modelfile.checks import count, require, within

# The index has a bucket for this many words, and the table of ids one for this many entries.
_BUCKET_WORDS, _BUCKET_ENTRIES = 24, 4
_WORD_BYTES = 6 + BUCKET_BYTES / _BUCKET_WORDS
_ENTRY_BYTES = ENTRY.itemsize + BUCKET_BYTES / _BUCKET_ENTRIES
# A copy leaves this much room for more, and at least the second where it must drop entries.
_GROWTH, _LEAST_GROWTH = 1.6, 1.15


def new_neighbours(rows: int, length: int) -> Neighbours:
    return Neighbours(np.empty((rows, length), np.int64), np.empty((rows, length), np.float32))


class Store:
    """`arrays` is replaced by each copy. Only the thread that changes it may do without a lock."""

    def __init__(self, **constants: float) -> None:
        self._constants = constants
        self.arrays = self._allocate(0, 0)
        self.bytes = 0

    def _allocate(self, size: int, words: int) -> Arrays:
        arrays = Arrays(
            new_record(STATE, self._constants),
            zeros(size, ENTRY),
            zeros(words, np.uint32),
            zeros(words, np.int16),
            *(new_buckets(1 + n) for n in (words // _BUCKET_WORDS, size // _BUCKET_ENTRIES)),
        )
        self.bytes = sum(array.nbytes for array in arrays[1:]) - 2 * BUCKET_BYTES
        return arrays

    @property
    def entries(self) -> Array:
        return self.arrays.entries[: self.arrays.state[0]["entries"]]

    def find(self, inputs: Vectors, wanted: Array, length: int) -> Neighbours:
        found = new_neighbours(len(wanted), length)
        neighbours.find_all(self.arrays, inputs, wanted, found)
        return found

    def copy(self, priorities: Array, budget: int, more: int, more_words: int) -> Arrays:
        """New arrays with room for more. Entries of the highest priority values may be left out."""
        held = self.entries
        numbers = np.argsort(priorities, kind="stable")
        numbers = numbers[held["removed"][numbers] == 0][: int(2**ENTRY_BITS / _GROWTH)]
        words = np.cumsum(np.append(more_words, _sizes(held)[numbers]))
        sizes = np.arange(len(words)) + more
        needs = words * _WORD_BYTES + sizes * _ENTRY_BYTES
        kept = max(0, int(needs.searchsorted(budget / _LEAST_GROWTH)) - 1)
        growth = min(max(_GROWTH, 16_000 / (needs[kept] + 1)), budget / (needs[kept] + 1))
        size = min(int(sizes[kept] * growth), 2**ENTRY_BITS)
        arrays = self._allocate(size, int(words[kept] * growth))
        entries.copy(self.arrays, np.sort(numbers[:kept]), arrays)
        return arrays

    def header(self) -> Any:
        state = self.arrays.state[0]
        sizes = (len(self.arrays.entries), len(self.arrays.words), state["entries"], state["words"])
        return [int(size) for size in sizes]

    def restore(self, header: Any, budget: int) -> None:
        size, words, used, used_words = map(count, header)
        fits = (
            words * _WORD_BYTES + size * _ENTRY_BYTES <= budget + 2 * BUCKET_BYTES
            and size <= 2**ENTRY_BITS
        )
        require(fits and used <= size and used_words <= words, "the memory passes its budget")
        self.arrays = self._allocate(size, words)
        self.arrays.state["entries"], self.arrays.state["words"] = used, used_words

    def in_use(self) -> list[Array]:
        arrays, words = self.arrays, self.arrays.state[0]["words"]
        return [
            self.entries,
            arrays.words[:words],
            arrays.values[:words],
            arrays.postings,
            arrays.ids,
        ]

    def label_places(self) -> Array:
        """Where in the words the labels are, rejected ones included."""
        held = self.entries
        counts = held["labels"] + held["rejected"]
        firsts = held["start"] + held["features"] - (np.cumsum(counts) - counts)
        return np.repeat(firsts, counts) + np.arange(counts.sum())  # type: ignore[no-any-return]

    def check(self, labels: int) -> None:
        held, (state, _, words, _, index, ids) = self.entries, self.arrays
        counts = [
            held[name] for name in ("labels", "rejected", "id", "given", "partial", "removed")
        ]
        sound = within(held["features"], 1, 2**30) and within(np.array(counts), 0, 2**28)
        ends = np.cumsum(np.append(0, _sizes(held)))
        packed = np.array_equal(held["start"], ends[:-1]) and ends[-1] == state[0]["words"]
        require(sound and packed, "the memory's entries overlap")
        require(within(words[self.label_places()], 0, labels - 1), "the memory has a bad label")
        indexed = within(index[index > 0] % 2**ENTRY_BITS, 0, len(held) - 1)
        listed = within(ids.reshape(-1, 2, SLOTS)[:, 1], 0, len(held))
        require(indexed and listed and 0 <= table.count_keys(ids) <= len(held), "a bad index")


def _sizes(held: Array) -> Array:
    return held["features"].astype(np.int64) + held["labels"] + held["rejected"] + held["id"]  # type: ignore[no-any-return]
