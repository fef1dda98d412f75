"""The memory of examples: hashed features, labels and ids, and never text.

When its share of `max_memory` is full, it keeps an even sample of the stream, and favours the
newest examples, rejections and the examples of rare labels.

- An example with a known `id` replaces the earlier one, and a partial one amends it.
- A rejection counts against its label for inputs that are nearly the same, until one of them is
  given that label again.
- When neighbours agree on a label and are wrong far more often than they used to be, its meaning
  has changed, and its examples are forgotten.
- A stream in which one label comes too often in a row for chance is taken to be sorted. A few past
  examples are then learned again beside each new one.
"""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Targets, Vectors, bounds_from, lengthened, new_record
from oplt.labels.registry import Labels
from oplt.memory import remember
from oplt.memory.neighbours import Neighbours
from oplt.memory.remember import CONSTANTS, LABEL, Details
from oplt.memory.store import Store, new_neighbours
from oplt.modelfile.checks import require, within
from oplt.recipe import Recipe
from oplt.threads import ReadWriteLock

# No UTF-8 text has this byte, which fills an id up to whole words.
_PADDING = b"\xff"
_NO_LABELS, _NO_WORDS = np.zeros(0, np.int64), np.zeros(0, np.uint32)


class Schedule(NamedTuple):
    """Some new examples with the rehearsals between them, in the order to learn them."""

    vectors: Vectors
    targets: Targets
    rows: Array
    """Where each new example is in those."""
    order: Array
    """For each row a new example's index, or minus one minus the number of an entry."""
    neighbours: Neighbours
    """Of each example, before it was stored."""
    in_run: Array
    """Whether it is one of an unlikely number in a row with one label, as in a sorted file."""


def _details(count: int, by_index: dict[int, list[int]], ids: Sequence[str | None]) -> Details:
    if not (by_index or any(ids)):
        return Details(_NO_LABELS, bounds := np.zeros(count + 1, np.int64), _NO_WORDS, bounds)
    rejected = [by_index.get(index, ()) for index in range(count)]
    encoded = [(id or "").encode() for id in ids or [None] * count]
    padded = [id + _PADDING * (-len(id) % 4) for id in encoded]
    return Details(
        np.fromiter(chain.from_iterable(rejected), np.int64),
        bounds_from(map(len, rejected)),
        np.frombuffer(bytearray().join(padded), np.uint32),
        bounds_from(map(len, padded)) // 4,
    )


class Memory:
    def __init__(self, recipe: Recipe, labels: Labels) -> None:
        self._tuned, settings, self._labels = recipe.memory, recipe.settings, labels
        self._constants = new_record(CONSTANTS, asdict(self._tuned) | settings.to_dict())
        self._budget = int(settings.max_memory * self._tuned.examples_share)
        self.store = Store(**asdict(self._tuned))
        self._counts = np.zeros(0, LABEL)
        self._run_share = np.zeros(1)
        self.lock = ReadWriteLock()

    def take(
        self,
        inputs: Vectors,
        targets: Targets,
        rejected: dict[int, list[int]],
        ids: Sequence[str | None],
        serial: int,
    ) -> Schedule:
        """Store the first examples, as many as there is room for and at least one.

        The targets, given and returned, are labels' numbers, where the trees take all their leaves.
        The arrays are copied only before the first, so a caller that learns each schedule before it
        takes the next sees the same memory at each example, however the stream was cut.
        """
        self._counts = lengthened(self._counts, len(self._labels.forms))
        details = _details(len(targets.partial), rejected, ids)
        found, force = new_neighbours(len(targets.partial), self._tuned.neighbours), False
        while True:
            arrays = self.store.arrays
            with self.lock.writing:
                order, in_run, skipped, lacked = remember.remember(
                    self._constants,
                    arrays,
                    self._counts,
                    self._run_share,
                    inputs,
                    targets,
                    details,
                    serial,
                    force,
                    found,
                )
            if len(in_run):
                break
            force = True
            # One giant example must not flush out everything else.
            if lacked * 40 < self._budget:
                self._make_room(lacked)
        *vectors, labels, bounds, partial = remember.lay_out(
            arrays, inputs, targets, order, skipped
        )
        rows = (order >= 0).nonzero()[0]
        laid_out = Targets(labels, bounds, partial, np.full(len(order), NONE))
        return Schedule(Vectors(*vectors), laid_out, rows, order, found, in_run)

    def _make_room(self, words: int) -> None:
        keys = remember.eviction_keys(self._constants, self.store.arrays, self._counts)
        arrays = self.store.copy(keys, self._budget, 1, words)
        with self.lock.writing:
            self.store.arrays = arrays

    def fit(self, max_memory: int) -> None:
        self._budget = int(max_memory * self._tuned.examples_share)
        if self.store.bytes > self._budget:
            self._make_room(0)

    def update_label(self, number: int) -> None:
        """After a merge, the examples of the label's parts are its own."""
        if parts := [leaf for leaf in self._labels.leaves_of(number) if leaf != number]:
            places, words = self.store.label_places(), self.store.arrays.words
            self._counts = lengthened(self._counts, len(self._labels.forms))
            self._counts["examples"][number] = self._labels.examples[number]
            with self.lock.writing:
                words[places[np.isin(words[places], parts)]] = number

    def forget_unknown_labels(self) -> None:
        """After a failure, the registry may have dropped labels whose examples were stored."""
        held, places, words = self.store.entries, self.store.label_places(), self.store.arrays.words
        unknown = places[words[places] >= len(self._labels.forms)]
        with self.lock.writing:
            held["removed"][held["start"].searchsorted(unknown, "right") - 1] = 1
            words[unknown] = 0

    def ids(self, inputs: Vectors) -> list[tuple[str, float, list[int]]]:
        """The neighbours of one input that have an id, each with its cosine and its labels."""
        listed = []
        with self.lock.reading:
            found = self.store.find(inputs, np.ones(1, np.bool_), self._tuned.neighbours)
            for number, cosine in zip(found.entries[0], found.cosines[0].tolist(), strict=True):
                if number >= 0:
                    start, _, features, labels, rejected, id, *_ = self.store.entries[number].item()
                    words = self.store.arrays.words[start + features :][: labels + rejected + id]
                    name = words[labels + rejected :].tobytes().rstrip(_PADDING)
                    listed.append((name.decode(errors="replace"), cosine, words[:labels].tolist()))
        return [neighbour for neighbour in listed if neighbour[0]]

    def header(self) -> Any:
        return self.store.header()

    def restore(self, header: Any) -> None:
        self.store.restore(header, self._budget)

    def arrays(self) -> list[Array]:
        self._counts = lengthened(self._counts, len(self._labels.forms))
        return [self._run_share, self._counts[: len(self._labels.forms)], *self.store.in_use()]

    def check(self) -> None:
        require(within(self._counts.view(np.float64), 0, 2**62), "a label's counts are wrong")
        self.store.check(len(self._labels.forms))
