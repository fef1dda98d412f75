"""Past examples, as the two matrices that planners read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from oplt.compiled.arrays import Array
from oplt.data.batch import Batch
from oplt.data.results import Label, Learned
from oplt.features import inputs
from oplt.features.vectorizer import Vectorizer
from oplt.features.words import LENGTH_KEY
from oplt.labels.registry import Labels
from oplt.planning.matrices import Matrix, sums_by_label
from oplt.recipe import Recipe


@dataclass
class History:
    """The examples that the model would learn. Labels are numbered in order of arrival."""

    names: list[Label]
    labels: Matrix
    """Examples by labels, 1 where a label applies."""
    features: Matrix
    """Examples by features, weighted as the model will see them. Empty unless asked for."""
    partial: Array

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.labels.indices, minlength=len(self.names))

    @cached_property
    def label_vectors(self) -> Matrix:
        """Each label as the normalised sum of its examples. All the trees of a model share it."""
        return sums_by_label(self.labels, self.features)

    def by_frequency(self, rng: np.random.Generator) -> Array:
        """The labels, most frequent first. Ties fall at random, so that trees differ."""
        shuffled = rng.permutation(len(self.names))
        return shuffled[np.argsort(-self.counts[shuffled], kind="stable")]


def read_history(
    recipe: Recipe, known: Labels, batches: Iterable[Batch], with_features: bool
) -> History:
    """One pass, which leaves `known` as it is. Of a stream, only the weighted features stay."""
    # Character 4-grams would only blur what two labels have in common.
    fast = replace(recipe, features=replace(recipe.features, gram_characters=0))
    labels, vectorizer = known.without_labels(), Vectorizer(fast)
    targets, vectors, partial = _Rows(), _Rows(), []
    for batch in batches:
        for start, stop in inputs.chunks(batch.inputs):
            places, answers = labels.resolve(
                batch, start, stop, recipe.settings, Learned({}, [], [])
            )
            partial += answers.partial.tolist()
            targets.add(answers.labels, np.ones(len(answers.labels), np.float32), answers.bounds)
            packed = with_features and inputs.pack(batch.inputs, places, vectorizer.reading)
            runs = vectorizer.count(packed) if packed else ()
            for _, (keys, values, ends), _ in runs:
                # The bias and the length say nothing of what an example is about.
                telling = np.flatnonzero(keys[: ends[-1]] < LENGTH_KEY)
                vectors.add(keys[telling], values[telling], np.searchsorted(telling, ends))
    return History(labels.names, targets.matrix(), vectors.matrix(), np.array(partial, np.bool_))


class _Rows:
    """A sparse matrix, gathered a run of rows at a time. Its columns are the keys that occur."""

    def __init__(self) -> None:
        self._keys: list[Array] = [np.zeros(0, np.uint32)]
        self._values: list[Array] = [np.zeros(0, np.float32)]
        self._lengths: list[Array] = [np.zeros(1, np.int64)]

    def add(self, keys: Array, values: Array, bounds: Array) -> None:
        self._keys.append(keys.astype(np.uint32, copy=False))
        self._values.append(values)
        self._lengths.append(np.diff(bounds))

    def matrix(self) -> Matrix:
        keys, values = _joined(self._keys), _joined(self._values)
        bounds = np.cumsum(_joined(self._lengths))
        distinct = np.sort(keys)
        distinct = np.append(distinct[:1], distinct[1:][distinct[1:] != distinct[:-1]])
        for start in range(0, len(keys), 1 << 20):
            piece = keys[start : start + (1 << 20)]
            # In order, the searches stay in the processor's cache.
            order = np.argsort(piece)
            piece[order] = np.searchsorted(distinct, piece[order])
        if len(keys) < 2**31:
            bounds = bounds.astype(np.int32)
        shape = (len(bounds) - 1, len(distinct))
        return sparse.csr_array((values, keys.view(np.int32), bounds), shape=shape)


def _joined(pieces: list[Array]) -> Array:
    whole = np.concatenate(pieces)
    pieces.clear()
    return whole
