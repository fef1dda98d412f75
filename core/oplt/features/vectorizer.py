"""Online tf-idf over hashed features."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array
from oplt.compiled.records import Vectors, new_record
from oplt.compiled.table import BUCKET_BYTES, BUCKET_WORDS, FRESH, FULL, SLOTS, new_buckets
from oplt.example import Example
from oplt.features import characters
from oplt.features.inputs import Reading, feature_key, text_fields, without_html
from oplt.features.state import STATE
from oplt.features.weigh import Inputs, weigh
from oplt.features.words import tokens_of
from oplt.modelfile.checks import count, require
from oplt.recipe import Recipe
from oplt.settings import parse_weights


class Vectorizer:
    """Counts in how many examples each feature was, and weighs inputs by that.

    Weighing needs no lock: a table only gains entries, and a grown one replaces it whole.
    """

    def __init__(self, recipe: Recipe) -> None:
        tuned = recipe.features
        self._share, self._max_memory = tuned.memory_share, recipe.settings.max_memory
        self.state = new_record(STATE, asdict(tuned))
        details = tuned.whole_weight, tuned.stem_weight, tuned.pair_weight, tuned.gram_weight
        self.state["kind_weights"] = 1, *details
        self.state["gram_characters"] *= recipe.settings.preset == "accurate"
        self.counts = new_buckets(64)
        self.reading = Reading(
            recipe.settings.strip_html, parse_weights(recipe.settings.field_weights)
        )

    @property
    def bytes(self) -> int:
        return self.counts.nbytes

    def weigh(self, inputs: Inputs) -> tuple[Vectors, Array]:
        """The weighted features, and for each input whether the model has seen any of it."""
        stop = len(inputs.field_bounds) - 1
        keys, values, bounds, familiar, _ = weigh(
            self.state, self.counts, characters.TABLE, inputs, 0, stop, False, False
        )
        return Vectors(keys, values, bounds), familiar

    def count(self, inputs: Inputs) -> Iterator[tuple[int, Vectors, Array]]:
        """As `weigh`, counting each input. Yields runs of them, each with its first index.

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
                self.fit(self._max_memory, needed)

    def fit(self, max_memory: int, more: int = 0) -> None:
        """Rebuild the table to take `more` keys, within its share of `max_memory`."""
        self._max_memory = max_memory
        most = int(max_memory * self._share) // BUCKET_BYTES
        if not more and self.bytes <= most * BUCKET_BYTES:
            return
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

    def arrays(self) -> list[Array]:
        return [self.counts]

    def check(self) -> None:
        keys = self.state["keys"][0]
        fits = keys <= len(self.counts) // BUCKET_WORDS * FULL
        require(fits and table.count_keys(self.counts) == keys, "the counts are out of order")
