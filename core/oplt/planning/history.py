"""Past examples, as the two matrices that planners read."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from oplt.errors import InputError
from oplt.example import Example
from oplt.features import inputs
from oplt.features.vectorizer import Vectorizer
from oplt.kernels.jit import Array
from oplt.kernels.words import LENGTH_KEY
from oplt.labels import Labels
from oplt.model import Model
from oplt.operations import lessons
from oplt.planning.matrices import Matrix, sums_by_label
from oplt.results import Label

_STREAMED = 1024

_Part = tuple[inputs.Batch, Sequence[Collection[Any]], Sequence[bool]]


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


def read_history(model: Model, X: Any, Y: Any, with_features: bool) -> History:
    """One pass, which leaves the model as it is. Of a stream, only the weighted features stay."""
    settings, labels, vectorizer = model.settings, Labels(), Vectorizer()
    labels.vocabulary, labels.other_bytes = model.labels.vocabulary, model.labels.other_bytes
    targets, vectors, partial = _Rows(), _Rows(), []
    for batch, label_sets, flags in _streamed(X) if Y is None else _whole(model, X, Y):
        for start, stop in inputs.chunks(batch):
            leaves, bounds, refused = labels.resolve(
                label_sets[start:stop], flags[start:stop], settings
            )
            kept = [place for place in range(start, stop) if place - start not in refused]
            partial += [flags[place] for place in kept]
            targets.add(leaves[: bounds[-1]], np.ones(bounds[-1], np.float32), bounds)
            if not with_features:
                continue
            if refused:
                packed = inputs.pack_list([batch[place] for place in kept])
            else:
                packed = inputs.pack(batch, start, stop)
            for _, (keys, values, ends), _ in vectorizer.count(packed, settings.max_memory):
                # The bias and the length say nothing of what an example is about.
                telling = np.flatnonzero(keys[: ends[-1]] < LENGTH_KEY)
                vectors.add(keys[telling], values[telling], np.searchsorted(telling, ends))
    return History(labels.forms, targets.matrix(), vectors.matrix(), np.array(partial, np.bool_))


def _whole(model: Model, X: Any, Y: Any) -> Iterator[_Part]:
    batch = inputs.check_batch(X)
    count = inputs.count(batch)
    yield batch, lessons.check_label_sets(Y, count, model.labels, model.settings), [False] * count


def _streamed(X: Any) -> Iterator[_Part]:
    misuse = InputError("Y", "is missing; give the labels of X, or X as an iterable of Example")
    if not isinstance(X, Iterable):
        raise misuse
    stream = iter(X)
    while examples := list(islice(stream, _STREAMED)):
        if not all(isinstance(example, Example) for example in examples):
            raise misuse
        yield examples, [one.labels for one in examples], [one.partial for one in examples]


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
