"""Labels' names, indexed so that a text finds those that it mentions."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from oplt.compiled.jit import Array, kernel
from oplt.compiled.records import Vectors
from oplt.features.inputs import pack_list
from oplt.features.vectorizer import Vectorizer
from oplt.labels.registry import Labels
from oplt.memory import entries
from oplt.memory.entries import Arrays
from oplt.memory.store import Store
from oplt.modelfile.checks import count, require
from oplt.recipe import Recipe
from oplt.threads import ReadWriteLock

# A label that is a code or an address says nothing of its meaning.
_CODE = re.compile(r"\d\d|://")
_LONGEST = 200


class Names:
    """A label is known by its display name, or else by itself. Its number is its entry's id."""

    def __init__(self, recipe: Recipe, labels: Labels) -> None:
        tuned, self._labels = recipe.memory, labels
        # Words count most: a text has the other kinds of token only near the start of a field.
        detail = tuned.name_detail
        light = {f"{kind}_weight": detail for kind in ("whole", "stem", "pair")}
        features = replace(recipe.features, gram_weight=detail / 2, **light)  # type: ignore[arg-type]
        self._vectorizer = Vectorizer(replace(recipe, features=features))
        self._share = tuned.names_share
        self._budget = int(recipe.settings.max_memory * self._share)
        self.store = Store(index_depth=2, proposals=tuned.proposals, index_least=0.02)
        self.indexed = 0
        """The labels below this number have been looked at."""
        self.lock = ReadWriteLock()

    def update(self, leaves: int, changed: Collection[int]) -> None:
        """Index the labels that have come, up to this many leaves, and those that have changed."""
        labels = self._labels
        numbers = sorted({*changed, *range(self.indexed, leaves)})
        self.indexed = leaves
        named = {}
        for number in numbers:
            label = str(labels.forms[number])
            name = labels.vocabulary.get(label) or ("" if _CODE.search(label) else label)
            if labels.numbers[label] == number and (name or number in changed):
                named[number] = name[:_LONGEST]
        if named:
            vectors, _ = self._vectorizer.weigh(pack_list(list(named.values())))
            words, state = int(vectors.bounds[-1]) + 2 * len(named), self.store.arrays.state[0]
            lacks_entries = state["entries"] + len(named) > len(self.store.arrays.entries)
            if lacks_entries or state["words"] + words > len(self.store.arrays.words):
                self._make_room(len(named), words)
            with self.lock.writing:
                _add(self.store.arrays, vectors, np.fromiter(named, np.int64))

    def _make_room(self, more: int, words: int) -> None:
        """Past the budget, the names that came last are kept."""
        arrays = self.store.copy(-np.arange(len(self.store.entries)), self._budget, more, words)
        with self.lock.writing:
            self.store.arrays = arrays

    def fit(self, max_memory: int) -> None:
        self._budget = int(max_memory * self._share)
        if self.store.bytes > self._budget:
            self._make_room(0, 0)

    def header(self) -> Any:
        return {"indexed": self.indexed, "sizes": self.store.header()}

    def restore(self, header: Any) -> None:
        self.indexed = count(header["indexed"])
        self.store.restore(header["sizes"], self._budget)

    def arrays(self) -> list[Array]:
        return self.store.in_use()

    def check(self) -> None:
        leaves = len(self._labels.forms)
        require(self.indexed <= leaves and (self.store.entries["labels"] == 1).all(), "bad names")
        self.store.check(leaves)


@kernel
def _add(store: Arrays, names: Vectors, numbers: Array) -> None:
    for index in range(len(numbers)):
        start, stop = names.bounds[index], names.bounds[index + 1]
        if entries.has_room(store, stop - start + 2):
            entries.begin(store, names.keys[start:stop], names.values[start:stop], index)
            entry = store.entries[store.state[0].entries]
            entry.labels = entry.id = 1
            entries.append_word(store, numbers[index])
            entries.append_word(store, numbers[index])
            entries.finish(store)
