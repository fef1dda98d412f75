"""The mean embedding of each label, and an exhaustive search of them."""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.memory.dense_index import Nearest, clear, dot, insert, scale_of

# A mean of unit vectors is stored as multiples of `1 / _SCALE`.
_SCALE = 16384
# A mean counts the label's name as `_NAME_WEIGHT` examples, and follows about its last `_MEMORY`.
_NAME_WEIGHT, _MEMORY = 2.0, 200.0

# `scale = 1 / |stored mean|`, or 0 where there is none. `weight` counts what went into it.
MEAN = np.dtype([("scale", "<f8"), ("weight", "<f8")])


class Means(NamedTuple):
    """By label. Only the first labels have one, as many as there is room for."""

    vectors: Annotated[Array, np.int16, 2]
    records: Annotated[Array, MEAN]


@inline
def has_mean(means: Means, label: int) -> bool:
    return label < len(means.records) and means.records[label].scale > 0


@inline
def cosine_with(means: Means, label: int, vector: Array, scale: float) -> float:
    return dot(means.vectors, label, vector) * means.records[label].scale * scale  # type: ignore[no-any-return]


@step
def find(means: Means, vector: Array, nearest: Nearest) -> tuple[float, int]:
    """Fill `nearest` with labels. Returns the sum of all the cosines, and their number."""
    clear(nearest)
    scale, total, count = scale_of(vector), 0.0, 0
    for label in range(len(means.records)):
        if has_mean(means, label):
            cosine = cosine_with(means, label, vector, scale)
            total, count = total + cosine, count + 1
            if cosine >= nearest.cosines[-1]:
                insert(nearest, label, cosine)
    return total, count


@step
def move(means: Means, label: int, vector: Array, weight: float) -> None:
    """Count a vector into a label's mean. A negative weight takes it out again."""
    if label >= len(means.records):
        return
    own, mean, scale = means.records[label], means.vectors[label], _SCALE * scale_of(vector)
    own.weight = max(0, min(own.weight + weight, _MEMORY))
    for at in range(len(mean)):
        moved = mean[at] + (vector[at] * scale - mean[at]) * weight / max(own.weight, abs(weight))
        mean[at] = np.rint(max(-_SCALE, min(_SCALE, moved))) if own.weight > 1e-6 else 0
    own.scale = scale_of(mean)


@kernel
def add_names(means: Means, labels: Int64s, vectors: Annotated[Array, np.int8, 2]) -> None:
    for at in range(len(labels)):
        move(means, labels[at], vectors[at], _NAME_WEIGHT)


def join(means: Means, whole: int, part: int) -> None:
    """After a merge, the part's mean counts for the whole."""
    vectors, records = means
    if max(whole, part) < len(records) and records["weight"][part]:
        weights = records["weight"][[whole, part]]
        mean = np.rint(np.average(vectors[[whole, part]], axis=0, weights=weights))
        vectors[whole], square = mean, (mean * mean).sum()
        records[whole] = 1 / np.sqrt(square) if square else 0, weights.sum()
        records[part] = 0
