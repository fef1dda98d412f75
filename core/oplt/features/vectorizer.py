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

# The rules by which text becomes keys and weights. Stored models depend on them, so a change must
# take the next number, and apply only to models that carry it.
TOKENISER = 1

# A model stores these, and keeps those that it was made with.
_DEFAULTS = {
    "tokeniser": TOKENISER,
    # Shorter stems and words join more forms of a word, and more words that are unrelated.
    "stem_length": 4,
    "word_length": 7,
    # How far into a field stems and pairs are taken. They help, but double the rows.
    "detailed_characters": 200,
    "kind_weights": (1.0, 0.7, 1.0, 0.6),
    # A text keeps its heaviest features: this many, and this share of all. Time and memory follow.
    "kept_features": 48,
    "kept_share": 1 / 8,
    # Most features that are met for the first time are never met again. Less weight leaves more
    # for the known ones to learn, but a new label is then remembered less by its own words.
    "unseen_weight": 0.7,
    "unseen_priority": 0.5,
    # The lengths of the vectors. A longer one learns in larger steps, which suits rare labels;
    # numbers are more often dense and noisy than text is.
    "text_scale": 1.3,
    "number_scale": 0.85,
    "text_bias": 0.4,
    "number_bias": 0.3,
    "length_weight": 0.3,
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

    def count_one(self, inputs: Inputs) -> Vectors | None:
        """As `count`, for one input. None, with nothing counted, if the table must grow first."""
        keys, values, bounds, _, needed = weigh(
            self.recipe, self.counts, characters.TABLE, inputs, 0, 1, True, False
        )
        return None if needed else Vectors(keys, values, bounds)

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
