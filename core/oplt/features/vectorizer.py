"""The stage that turns inputs into hashed features, and keeps the counts that it needs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array
from oplt.compiled.records import Vectors, new_record
from oplt.compiled.table import BUCKET_BYTES, BUCKET_CELLS, FRESH, FULL, SLOTS, new_buckets
from oplt.data.example import Example
from oplt.features import boilerplate, characters
from oplt.features.columns import COLUMN_BYTES, Columns
from oplt.features.inputs import Reading, without_html
from oplt.features.naming import feature_names
from oplt.features.state import STATE
from oplt.features.weigh import Packed, Statistics, weigh
from oplt.recipe import Recipe
from oplt.settings import Settings, parse_weights
from oplt.stage import Stage
from oplt.storage.checks import count, require

# The part of `max_memory` that the counts may take. Past it, the rarest are forgotten. The
# records of columns may take as much, and a column that finds no room is no measurement.
MEMORY_SHARE = 1 / 16
_COUNTED = ("texts", "keys", "rows", "columns", "measurements", "most_measurements")
_AVERAGED = ("usual_length", "usual_unseen")
_NOTHING = dict.fromkeys((*_COUNTED, *_AVERAGED), 0)


class Vectorizer(Stage):
    """Counts each feature's document frequency, and weighs inputs by tf-idf.

    Weighing needs no lock: a table only gains entries, and a grown one replaces it whole.
    """

    def __init__(self, recipe: Recipe) -> None:
        settings, constants = recipe.settings, asdict(recipe.features)
        kinds = [constants.pop(f"{kind}_weight") for kind in ("whole", "stem", "pair", "gram")]
        del constants["classifiers_take_roots"]
        constants["gram_characters"] *= settings.preset == "accurate"
        self.state = new_record(STATE, **constants, kind_weights=(1, *kinds), **_NOTHING)
        self.counts, self._max_memory = new_buckets(64), settings.max_memory
        self.columns = Columns.empty(0)
        self.shingles = np.zeros(boilerplate.CELLS * bool(constants["passage_words"]), np.uint32)
        self.reading = Reading(settings.strip_html, parse_weights(settings.field_weights))
        self.resize(settings)

    @property
    def bytes(self) -> int:
        return self.counts.nbytes + self.shingles.nbytes + len(self.columns.records) * COLUMN_BYTES

    @property
    def statistics(self) -> Statistics:
        return Statistics(self.state, self.counts, self.columns, self.shingles)

    def holdings(self) -> dict[str, int]:
        keys, measurements = (int(self.state[name][0]) for name in ("keys", "measurements"))
        return {"feature counts": keys, "scales of columns": measurements}

    def weigh(self, inputs: Packed) -> tuple[Vectors, Array]:
        """The weighted features, and each input's known share, as `weigh` defines it."""
        stop = len(inputs.field_bounds) - 1
        keys, values, bounds, known, _, _ = weigh(
            self.statistics, characters.TABLE, inputs, 0, stop, False, False
        )
        return Vectors(keys, values, bounds), known

    def count(self, inputs: Packed) -> Iterator[tuple[int, Vectors, Array]]:
        """As `weigh`, counting each input. Yields runs of inputs, each with its first index.

        The table grows only between runs, so whoever learns each run before taking the next sees
        the same memory at each example, however the stream was cut into batches.
        """
        start, stop, force = 0, len(inputs.field_bounds) - 1, False
        while start < stop:
            keys, values, bounds, known, needed, lacking = weigh(
                self.statistics, characters.TABLE, inputs, start, stop, True, force
            )
            if len(known):
                yield start, Vectors(keys, values, bounds), known
            start, force = start + len(known), True
            if needed:
                self._rebuild(needed)
            if lacking:
                capacity, most = len(self.columns.records), int(self.state["most_measurements"][0])
                self.columns = self.columns.copy_with(min(most, capacity + max(capacity, lacking)))

    def copy_counts(self, other: "Vectorizer") -> None:
        counts = new_buckets(other.counts.nbytes // BUCKET_BYTES)
        counts[:] = other.counts
        self.state, self.counts = other.state.copy(), counts
        self.columns = other.columns.copy_with(len(other.columns.records))
        self.shingles = other.shingles.copy()

    def resize(self, settings: Settings) -> None:
        self._max_memory = settings.max_memory
        if self.counts.nbytes > self._max_memory * MEMORY_SHARE:
            self._rebuild(0)
        most = int(self._max_memory * MEMORY_SHARE) // COLUMN_BYTES
        self.state["most_measurements"] = most
        if len(self.columns.records) > most:
            self.columns = self.columns.copy_with(most)
            self.state["measurements"] = min(most, self.state["measurements"][0])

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
        """What each key of an input's features stands for."""
        x = without_html(x) if self.reading.strip_html else x
        return feature_names(self.state, self.columns, x)

    def header(self) -> Any:
        counted = {name: self.state[name][0].item() for name in _NOTHING}
        sizes = {
            "buckets": self.counts.nbytes // BUCKET_BYTES,
            "records": len(self.columns.records),
        }
        return counted | sizes

    def restore(self, header: Any) -> None:
        """A file of version 1 or 2 has only the texts, the keys and the buckets."""
        header = _NOTHING | {"records": 0} | header
        for name in _COUNTED:
            self.state[name] = count(header[name])
        for name in _AVERAGED:
            self.state[name] = average = float(header[name])
            require(0 <= average < 2**53, "an average is out of range")
        buckets, records = count(header["buckets"]), count(header["records"])
        size = buckets * BUCKET_BYTES + records * COLUMN_BYTES
        require(buckets > 0 and size <= self._max_memory, "the counts pass max_memory")
        self.counts, self.columns = new_buckets(buckets), Columns.empty(records)

    def arrays(self) -> dict[str, Array]:
        columns = self.columns._asdict() if len(self.columns.records) else {}
        shingles = {"shingles": self.shingles} if len(self.shingles) else {}
        return {"counts": self.counts} | shingles | columns

    def check(self) -> None:
        keys = self.state["keys"][0]
        fits = keys <= len(self.counts) // BUCKET_CELLS * FULL
        require(fits and table.count_keys(self.counts) == keys, "the counts are out of order")
        require(
            self.columns.is_sound(self.state["measurements"][0]), "the columns are out of order"
        )
