"""The source that a model has if it has an `embedding_size`."""

from typing import Any

import numpy as np

from oplt.candidates.embeddings import describe
from oplt.candidates.embeddings.describe import COLUMNS, LONG_TEXT, SHORT_TEXT, Searched
from oplt.candidates.embeddings.means import MEAN, Means, add_names, join
from oplt.candidates.evidence import Evidence
from oplt.candidates.source import Inputs, Request, Run, Source
from oplt.compiled.arrays import Array
from oplt.compiled.records import lengthened
from oplt.data.edits import LabelChanges
from oplt.features.inputs import embedding_matrix
from oplt.labels.registry import Labels
from oplt.memory.dense_index import ROW, DenseIndex
from oplt.memory.entries import StoreArrays
from oplt.settings import Settings
from oplt.storage.checks import count, require, within

# The parts of `max_memory` that the labels' means and the dense index may take.
_MEANS_SHARE, _INDEX_SHARE = 3 / 32, 1 / 32
# Every prediction reads the whole index, so more rows cost time.
_MOST_ROWS = 32_768


class Embeddings(Source):
    """Ranking takes no lock: arrays are replaced whole, or no change leads it out of bounds."""

    name, columns, proposals = "embeddings", COLUMNS, 24
    version = 2
    base_weights = describe.BASE_WEIGHTS

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self._labels, self._size = labels, settings.embedding_size or 0
        self._means = Means(np.zeros((0, self._size), np.int16), np.zeros(0, MEAN))
        no_vectors = np.zeros((0, self._size), np.int8)
        self._index = DenseIndex(np.zeros(1, np.int64), no_vectors, np.zeros(0, ROW))
        self._set_limits(settings)

    def _set_limits(self, settings: Settings) -> None:
        self._settings = settings
        mean_bytes = 2 * self._size + MEAN.itemsize
        self._most_labels = int(settings.max_memory * _MEANS_SHARE) // mean_bytes
        rows = int(settings.max_memory * _INDEX_SHARE) // (self._size + ROW.itemsize)
        self._most_rows = max(1, min(rows, _MOST_ROWS))

    @property
    def bytes(self) -> int:
        means, index = self._in_use()
        return sum(array.nbytes for array in (*means, *index[1:]))

    @property
    def reserved_bytes(self) -> int:
        return int(self._settings.max_memory * (_MEANS_SHARE + _INDEX_SHARE))

    def holdings(self) -> dict[str, int]:
        means, index = self._in_use()
        return {"embeddings": len(means.records) + len(index.rows)}

    def _in_use(self, more: int = 0) -> tuple[Means, DenseIndex]:
        """Views that reach to the last label, and have rows for so many more examples."""
        (vectors, records), index = self._means, self._index
        labels = min(len(self._labels.names), self._most_labels)
        rows = min(int(index.used[0]) + more, self._most_rows)
        means = Means(vectors[:labels], records[:labels])
        return means, DenseIndex(index.used, index.vectors[:rows], index.rows[:rows])

    def _make_room(self, more: int) -> tuple[Means, DenseIndex]:
        labels, used = len(self._labels.names), self._index.used
        rows = (lengthened(part, int(used[0]) + more, self._most_rows) for part in self._index[1:])
        self._means = Means(*(lengthened(part, labels, self._most_labels) for part in self._means))
        self._index = DenseIndex(used, *rows)
        return self._in_use(more)

    def propose(self, request: Request, evidence: Evidence) -> None:
        inputs, searched = request.inputs, Searched(*self._in_use(), request.neighbours.store)
        given = inputs.embeddings, _length_shares(inputs), request.tail, request.age
        describe.propose(evidence, self.first_column, searched, *given, self._settings.one_label)

    def propose_held_out(self, request: Request, numbers: Array, evidence: Evidence) -> None:
        searched = Searched(*self._make_room(0), request.neighbours.store)
        describe.propose_held_out(
            evidence, self.first_column, searched, numbers, request.age, self._settings.one_label
        )

    def learn(self, run: Run, evidence: Evidence) -> None:
        if not (remembered := run.remembered):
            return
        describe.learn(
            evidence,
            self.first_column,
            Searched(*self._make_room(len(run.rows)), remembered.neighbours.store),
            run.inputs.embeddings,
            _length_shares(run.inputs),
            remembered.answers,
            remembered.replaced,
            run.rows,
            run.age,
            self._settings.one_label,
        )

    def recall(self, inputs: Inputs, serial: int) -> Inputs:
        _, vectors, rows = self._in_use()[1]
        found = vectors[(rows["serial"] == serial) & (rows["scale"] > 0)][:1]
        return inputs._replace(embeddings=found) if len(found) else inputs

    def withdraw(self, store: StoreArrays, number: int) -> None:
        describe.withdraw(Searched(*self._make_room(0), store), number)

    def resize(self, settings: Settings) -> None:
        shrinks = settings.max_memory < self._settings.max_memory
        self._set_limits(settings)
        if shrinks:
            means, (_, vectors, rows) = self._in_use()
            self._means = Means(*(part.copy() for part in means))
            self._index = DenseIndex(np.array([len(rows)]), vectors.copy(), rows.copy())

    def follow(self, changes: LabelChanges) -> None:
        means, edited = self._make_room(0)[0], set(changes.edited)
        for number in changes.edited:
            for part in set(self._labels.leaves_of(number)) - {number}:
                join(means, number, part)
        weights = means.records["weight"]
        named = {
            number: embedding
            for number, embedding in changes.embeddings.items()
            if number < len(weights) and (number in edited or not weights[number])
        }
        if named:
            vectors = embedding_matrix(named.values(), self._size)
            has_vector = vectors.any(axis=1)
            add_names(means, np.fromiter(named, np.int64)[has_vector], vectors[has_vector])

    # The model file

    def header(self) -> Any:
        return {"rows": int(self._index.used[0])}

    def restore(self, header: Any) -> None:
        require(count(header["rows"]) <= self._most_rows, "the dense index passes its budget")
        self._index.used[0] = header["rows"]

    def arrays(self) -> dict[str, Array]:
        (means, records), (_, vectors, rows) = self._make_room(0)
        return {"means": means, "labels": records, "vectors": vectors, "rows": rows}

    def check(self) -> None:
        means, index = self._in_use()
        require(within(index.rows["scale"], 0, 1), "bad embeddings")
        require(within(means.records.view(np.float64), 0, 2**62), "bad embeddings")


def _length_shares(inputs: Inputs) -> Array:
    ends = inputs.packed.text_bounds[inputs.packed.field_bounds[: len(inputs.familiar) + 1]]
    shares: Array = (ends[1:] - ends[:-1] - SHORT_TEXT) / (LONG_TEXT - SHORT_TEXT)
    return np.minimum(np.maximum(shares, 0.0), 1.0)
