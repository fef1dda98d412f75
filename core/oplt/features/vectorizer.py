"""Online tf-idf over hashed features."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array
from oplt.compiled.records import Vectors, new_record
from oplt.compiled.table import BUCKET_BYTES, BUCKET_WORDS, FRESH, FULL, SLOTS, new_buckets
from oplt.data.example import Example
from oplt.features import characters
from oplt.features.inputs import Reading, feature_key, text_fields, without_html
from oplt.features.state import STATE
from oplt.features.weigh import Packed, weigh
from oplt.features.words import tokens_of
from oplt.recipe import Recipe
from oplt.settings import Settings, parse_weights
from oplt.stage import Stage
from oplt.storage.checks import count, require

# The part of `max_memory` that the counts may take. Past it, the rarest are forgotten.
MEMORY_SHARE = 1 / 16


class Vectorizer(Stage):
    """Counts each feature's document frequency, and weighs inputs by tf-idf.

    Weighing needs no lock: a table only gains entries, and a grown one replaces it whole.
    """

    def __init__(self, recipe: Recipe) -> None:
        settings, constants = recipe.settings, asdict(recipe.features)
        kinds = [constants.pop(f"{kind}_weight") for kind in ("whole", "stem", "pair", "gram")]
        constants["gram_characters"] *= settings.preset == "accurate"
        self.state = new_record(STATE, **constants, kind_weights=(1, *kinds), texts=0, keys=0)
        self.counts, self._max_memory = new_buckets(64), settings.max_memory
        self.reading = Reading(settings.strip_html, parse_weights(settings.field_weights))

    @property
    def bytes(self) -> int:
        return self.counts.nbytes

    def holdings(self) -> dict[str, int]:
        return {"feature counts": int(self.state["keys"][0])}

    def weigh(self, inputs: Packed) -> tuple[Vectors, Array]:
        """The weighted features, and for each input whether the model has seen any of it."""
        stop = len(inputs.field_bounds) - 1
        keys, values, bounds, familiar, _ = weigh(
            self.state, self.counts, characters.TABLE, inputs, 0, stop, False, False
        )
        return Vectors(keys, values, bounds), familiar

    def count(self, inputs: Packed) -> Iterator[tuple[int, Vectors, Array]]:
        """As `weigh`, counting each input. Yields runs of inputs, each with its first index.

        The table grows only between runs, so whoever learns each run before taking the next sees
        the same memory at each example, however the stream was cut into batches.
        """
        start, stop, force = 0, len(inputs.field_bounds) - 1, False
        while start < stop:
            keys, values, bounds, familiar, needed = weigh(
                self.state, self.counts, characters.TABLE, inputs, start, stop, True, force
            )
            if len(familiar):
                yield start, Vectors(keys, values, bounds), familiar
            start, force = start + len(familiar), True
            if needed:
                self._rebuild(needed)

    def copy_counts(self, other: "Vectorizer") -> None:
        counts = new_buckets(other.bytes // BUCKET_BYTES)
        counts[:] = other.counts
        self.state, self.counts = other.state.copy(), counts

    def resize(self, settings: Settings) -> None:
        self._max_memory = settings.max_memory
        if self.bytes > self._max_memory * MEMORY_SHARE:
            self._rebuild(0)

    def _rebuild(self, more: int) -> None:
        """Make a table that takes `more` keys, within its share of `max_memory`."""
        most = int(self._max_memory * MEMORY_SHARE) // BUCKET_BYTES
        keys, least = int(self.state["keys"][0]), 1
        size = min(most, int((keys + more) / (FRESH if keys > 100_000 else FRESH / 2)) + 1)
        room = int(size * FULL * 0.85) - min(more, size)
        if keys > room:
            seen = self.counts.reshape(-1, 2, SLOTS)[:, 1]
            while np.count_nonzero(seen >= least) > room:
                least += 1 + least // 2
        counts = new_buckets(size)
        self.state["keys"] = table.rebuild(self.counts, counts, least)
        self.counts = counts

    def sources(self, x: str | Example) -> dict[int, str]:
        """The word, pair of words or feature name behind each key. A stem stands for its word."""
        named = {} if isinstance(x, str) else x.features or {}
        sources = {feature_key(name): name for name in named}
        for text in map(
            characters.fold, text_fields(without_html(x) if self.reading.strip_html else x)
        ):
            tokens, total = tokens_of(self.state, characters.TABLE, characters.encode([text])[0])
            for key, _, start, stop in zip(*(one[:total].tolist() for one in tokens), strict=True):
                sources.setdefault(key, text[start:stop])
        return sources

    def header(self) -> Any:
        counted = {name: int(self.state[name][0]) for name in ("texts", "keys")}
        return counted | {"buckets": self.bytes // BUCKET_BYTES}

    def restore(self, header: Any) -> None:
        self.state["texts"], self.state["keys"] = count(header["texts"]), count(header["keys"])
        buckets = count(header["buckets"])
        require(0 < buckets * BUCKET_BYTES <= self._max_memory, "the counts pass max_memory")
        self.counts = new_buckets(buckets)

    def arrays(self) -> dict[str, Array]:
        return {"counts": self.counts}

    def check(self) -> None:
        keys = self.state["keys"][0]
        fits = keys <= len(self.counts) // BUCKET_WORDS * FULL
        require(fits and table.count_keys(self.counts) == keys, "the counts are out of order")
