"""The stage that a model has if it has an `embedding_size`. It ranks after the words have."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain, pairwise
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from oplt.compiled.arrays import Array
from oplt.compiled.records import (
    NONE,
    Candidates,
    Shortlists,
    Targets,
    bounds_from,
    lengthened,
    new_record,
    new_shortlists,
)
from oplt.edits import LabelEdit, Vocabulary
from oplt.embeddings import scoring
from oplt.embeddings.scoring import INPUTS, NAMES, Examples
from oplt.embeddings.vectors import CONSTANTS, ENTRY, LABEL, Arrays, add_names
from oplt.encoder import check_size
from oplt.errors import InputError
from oplt.features.inputs import text_fields
from oplt.labels.editing import Edited
from oplt.labels.registry import Labels
from oplt.model import CheckedInputs
from oplt.modelfile.checks import count, require, within
from oplt.recipe import Recipe


class Embeddings:
    """Only the first labels have a mean, as many as there is room for. Ranking takes no lock: it
    reads arrays that are replaced whole, or changed in ways that keep it within bounds."""

    def __init__(self, recipe: Recipe, labels: Labels) -> None:
        self._tuned, self._settings, self._labels = recipe.embeddings, recipe.settings, labels
        self._size = size = recipe.settings.embedding_size or 0
        tuned = asdict(self._tuned) | recipe.settings.to_dict()
        self._constants = new_record(CONSTANTS, tuned | {"shortlist": recipe.decisions.shortlist})
        priors = [tuned[f"weight_{name}"] for name in NAMES]
        self._weights = np.vstack([priors, np.eye(INPUTS) * self._tuned.prior_variance])
        self._counters = np.zeros(3, np.int64)
        self._arrays = Arrays(
            np.zeros((0, size), np.int16),
            np.zeros(0, LABEL),
            np.zeros((0, size), np.int8),
            np.zeros(0, ENTRY),
        )
        self._hidden = np.zeros(0, np.bool_)
        self.fit(recipe.settings.max_memory)

    @property
    def bytes(self) -> int:
        """What is in use of `budget`."""
        return sum(array.nbytes for array in self._in_use())

    def fit(self, max_memory: int) -> None:
        for_labels = int(max_memory * self._tuned.labels_share)
        for_examples = int(max_memory * self._tuned.examples_share)
        self.budget = for_labels + for_examples
        self._most_labels = for_labels // (2 * self._size + LABEL.itemsize)
        rows = max(1, min(for_examples // (self._size + ENTRY.itemsize), self._tuned.most_examples))
        self._counters[1] = min(self._counters[1], self._constants["rows"][0], rows)
        self._constants["rows"] = rows
        self._arrays = Arrays(*(array.copy() for array in self._in_use()))

    def _in_use(self, more: int = 0) -> Arrays:
        """Views that reach to the last label, and have rows for so many more examples."""
        labels = min(len(self._labels.forms), self._most_labels)
        rows = min(int(self._counters[1]) + more, int(self._constants["rows"][0]))
        lengths = labels, labels, rows, rows
        return Arrays(*(array[:n] for array, n in zip(self._arrays, lengths, strict=True)))

    def _make_room(self, more: int) -> Arrays:
        most_labels, most_rows = self._most_labels, int(self._constants["rows"][0])
        labels, rows = len(self._labels.forms), int(self._counters[1]) + more
        means, records, vectors, entries = self._arrays
        self._arrays = Arrays(
            *(lengthened(array, labels, most_labels) for array in (means, records)),
            *(lengthened(array, rows, most_rows) for array in (vectors, entries)),
        )
        if (start := len(self._hidden)) < labels:
            # A label may be retired before it comes.
            retired = np.fromiter(map(self._labels.is_retired, range(start, labels)), np.bool_)
            self._hidden = np.append(self._hidden, retired)
        return self._in_use(more)

    def refusals(self, inputs: CheckedInputs) -> dict[int, InputError]:
        """For each input whose embedding has another length, the error."""
        refused = {}
        for index, x in enumerate(inputs if isinstance(inputs, list) else ()):
            try:
                if embedding := getattr(x, "embedding", None):
                    check_size(self._settings, embedding)
            except InputError as error:
                refused[index] = error
        return refused

    def vectors(self, inputs: CheckedInputs, places: Sequence[int]) -> Array:
        """A row for each place, as `Examples.vectors` has them."""
        rows = np.zeros((len(places), self._size + 1), np.int8)
        short, long = self._tuned.short_text, self._tuned.long_text
        for row, x in enumerate(inputs[at] for at in places if isinstance(inputs, list)):
            if len(getattr(x, "embedding", None) or b"") == self._size:
                length = (sum(map(len, text_fields(x))) - short) / max(1, long - short)
                rows[row, :-1] = np.frombuffer(x.embedding, np.int8)
                rows[row, -1] = 127 * min(1, max(0, length))
        return rows

    def _matrix(self, embeddings: Sequence[Any]) -> Array:
        rows = (one if one and len(one) == self._size else bytes(self._size) for one in embeddings)
        return np.frombuffer(bytearray().join(rows), np.int8).reshape(-1, self._size)

    def rank(self, vectors: Array, words: Candidates) -> Candidates:
        """The candidates by the words, with new costs, and those that are near by embedding."""
        total = len(vectors)
        nothing = np.zeros(0, np.int64), np.zeros(total + 1, np.int64), np.zeros(total, np.bool_)
        examples = Examples(vectors, Targets(*nothing, np.arange(total)), np.zeros(0, np.uint64))
        return self._rerank(self._in_use(), examples, words, False)

    def learn(
        self,
        vectors: Array,
        targets: Targets,
        rejected: Mapping[int, list[int]],
        ids: Sequence[str | None],
        words: Shortlists,
    ) -> Shortlists:
        """Rank the sampled examples and learn all. Returns those rankings, in place of `words`."""
        total, forms, numbers = len(targets.partial), self._labels.forms, self._labels.numbers
        feedback = []
        for index, (start, stop) in enumerate(pairwise(targets.bounds.tolist())):
            given = {numbers[forms[leaf]] + 1: None for leaf in targets.leaves[start:stop].tolist()}
            feedback.append([*given, *(-1 - number for number in rejected.get(index, ()))])
        flat = np.fromiter(chain.from_iterable(feedback), np.int64)
        ends = bounds_from(map(len, feedback))
        hashes = [xxh3_64_intdigest(id.encode()) if id else 0 for id in ids[:total]] or [0] * total
        stored = targets._replace(leaves=flat, bounds=ends)
        examples = Examples(vectors[:total], stored, np.array(hashes, np.uint64))
        rows, length = words.labels.shape
        listed = Candidates(words.labels.ravel(), words.costs.ravel(), np.arange(rows + 1) * length)
        labels, costs, bounds = self._rerank(self._make_room(total), examples, listed, True)
        best = new_shortlists(rows, length)
        best.labels[:], best.costs[:] = NONE, np.inf
        for row, (start, stop) in enumerate(pairwise(bounds.tolist())):
            places = start + costs[start:stop].argsort(kind="stable")[:length]
            best.labels[row, : len(places)] = labels[places]
            best.costs[row, : len(places)] = costs[places]
        return best

    def _rerank(
        self, arrays: Arrays, examples: Examples, words: Candidates, is_learning: bool
    ) -> Candidates:
        # A copy, so that another thread's ranking sees whole weights.
        weights = self._weights.copy() if is_learning else self._weights
        state = self._constants, weights, self._counters, arrays, self._hidden
        ranked = Candidates(*scoring.rerank(*state, examples, words, is_learning))
        if is_learning:
            self._weights = weights
        return ranked

    def update_labels(self, edit: LabelEdit, edited: Edited) -> None:
        """Follow an edit, once its new labels are there."""
        labels, arrays, changed = self._labels, self._make_room(0), set(edited.changed)
        for number in edited.changed:
            self._hidden[number] = labels.is_retired(number)
            for part in set(labels.leaves_of(number)) - {number}:
                self._hidden[part] = True
                _join(arrays, number, part)
        unnamed = arrays.labels["weight"] == 0
        named = {
            labels.numbers[label]: concept.embedding
            for label, concept in (edit.concepts if isinstance(edit, Vocabulary) else {}).items()
            if (own := labels.numbers.get(label)) is not None
            and (label in edited.to_teach or own in changed or unnamed[own])
            and not labels.is_former(label)
        }
        numbers, vectors = np.fromiter(named, np.int64), self._matrix(list(named.values()))
        has_vector = vectors.any(axis=1)
        add_names(self._constants, arrays, numbers[has_vector], vectors[has_vector])

    def header(self) -> Any:
        return self._counters.tolist()

    def restore(self, header: Any) -> None:
        self._counters[:] = [count(value) for value in header]
        self._make_room(0)
        self._hidden |= self._labels.owners() != np.arange(len(self._hidden))

    def arrays(self) -> list[Array]:
        return [self._weights, *self._make_room(0)]

    def check(self) -> None:
        _, labels, _, entries = self._in_use()
        leaves = len(self._labels.forms)
        require(within(entries["labels"], -leaves, leaves), "an embedding has a bad label")
        scales = within(entries["scale"], 0, 1) and within(labels.view(np.float64), 0, 2**62)
        require(scales and within(self._weights, -1e6, 1e6), "bad embeddings")


def _join(arrays: Arrays, whole: int, part: int) -> None:
    """After a merge, the part's examples and its mean count for the whole."""
    slots, records = arrays.entries["labels"], arrays.labels
    slots[slots == part + 1], slots[slots == -part - 1] = whole + 1, -whole - 1
    if max(whole, part) < len(records) and records["weight"][part]:
        weights = records["weight"][[whole, part]]
        mean = np.rint(np.average(arrays.means[[whole, part]], axis=0, weights=weights))
        arrays.means[whole], square = mean, (mean * mean).sum()
        records["scale"][whole] = 1 / np.sqrt(square) if square else 0
        records["weight"][whole] = weights.sum()
        records["examples"][whole] += records["examples"][part]
        records[part] = 0
