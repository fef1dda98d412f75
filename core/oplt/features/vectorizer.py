"""Online tf-idf over hashed features."""

from collections.abc import Iterator

import numpy as np

from oplt.features import characters
from oplt.kernels import table
from oplt.kernels.jit import Array
from oplt.kernels.layout import Vectors
from oplt.kernels.table import BUCKET_BYTES, BUCKET_WORDS, FRESH, FULL, SLOTS
from oplt.kernels.weigh import RECIPE, Inputs, weigh
from oplt.tree.arena import Arena

# The part of a model's memory that counts may take. Past it, the rarest features are forgotten.
_SHARE = 1 / 16

# A model stores these, and keeps those that it was made with.
_DEFAULTS = {
    "stem_length": 4,
    "prefix_length": 6,
    "paired_characters": 200,
    "kind_weights": (1.0, 0.7, 0.7, 0.5),
    "text_scale": 1.0,
    "text_bias": 0.3,
    "number_scale": 1.0,
    "number_bias": 0.3,
    "q1": 0.3,
}


class Vectorizer:
    """Counts in how many examples each feature was, and weighs inputs by that.

    Weighing needs no lock: a table only gains entries, and a grown one replaces it whole.
    """

    def __init__(self) -> None:
        self.recipe = np.zeros(1, RECIPE)
        for name, value in _DEFAULTS.items():
            self.recipe[name] = value
        self.counts = new_table(64)

    @property
    def bytes(self) -> int:
        return self.counts.nbytes

    def weigh(self, inputs: Inputs) -> tuple[Vectors, Array]:
        """The weighted features, and for each input whether the model has seen any of it."""
        stop = len(inputs.field_bounds) - 1
        keys, values, bounds, known, _ = weigh(
            self.recipe, self.counts, characters.TABLE, inputs, 0, stop, False, False
        )
        return Vectors(keys, values, bounds), known

    def count(self, inputs: Inputs, max_memory: int) -> Iterator[tuple[int, Vectors, Array]]:
        """As `weigh`, counting each input. Yields runs of them, each with its first index.

        The table grows only between runs, so whoever learns each run before taking the next sees
        the same memory at each example, however the stream was cut into batches.
        """
        start, stop, squeeze = 0, len(inputs.field_bounds) - 1, False
        while start < stop:
            keys, values, bounds, known, needed = weigh(
                self.recipe, self.counts, characters.TABLE, inputs, start, stop, True, squeeze
            )
            if len(known):
                yield start, Vectors(keys, values, bounds), known
            start, squeeze = start + len(known), True
            if needed:
                self.fit(max_memory, needed)

    def fit(self, max_memory: int, more: int = 0) -> None:
        """Rebuild the table to take `more` keys, within its share of `max_memory`."""
        most = int(max_memory * _SHARE) // BUCKET_BYTES
        if not more and self.bytes <= most * BUCKET_BYTES:
            return
        keys, least = int(self.recipe["keys"][0]), 1
        size = min(most, int((keys + more) / (FRESH if keys > 100_000 else FRESH / 2)) + 1)
        room = int(size * FULL * 0.85) - min(more, size)
        if keys > room:
            seen = self.counts.reshape(-1, 2, SLOTS)[:, 1]
            while np.count_nonzero(seen >= least) > room:
                least += 1 + least // 2
        counts = new_table(size)
        self.recipe["keys"] = table.rebuild(self.counts, counts, least)
        self.counts = counts


def new_table(buckets: int) -> Array:
    arena = Arena()
    arena.reserve(buckets * BUCKET_BYTES, 0, 0)
    return arena.view(np.uint32)[: buckets * BUCKET_WORDS]
