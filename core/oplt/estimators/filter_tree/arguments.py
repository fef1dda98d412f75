"""From what callers pass to numbered features and labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from oplt.compiled.arrays import Array
from oplt.data.batch import CheckedInputs
from oplt.data.example import Example, as_labels, check_name, entry_field
from oplt.data.results import Label
from oplt.errors import InputError
from oplt.estimators.filter_tree.costs import LARGEST
from oplt.formats.cells import are_indicators
from oplt.formats.frames import frame_rows, indicator_rows, is_frame

# An example takes time in the cube of the number of labels.
_MAX_LABELS = 500


def features(x: str | Example) -> dict[str, float]:
    """In order of their names, so that the order in which they were given changes no sum."""
    if isinstance(x, str) or x.text:
        raise InputError("x", "must hold numbers only; put River's TFIDF in front for text")
    named = dict(sorted((x.features or {}).items()))
    for name, value in named.items():
        if not abs(value) <= LARGEST:
            raise InputError(entry_field("x", name), f"must be from {-LARGEST} to {LARGEST}")
    return named


def labelling(y: Any) -> tuple[dict[str, Label], set[str]]:
    """The labels that `y` speaks of, by name, and the names of those that apply."""
    true = as_labels("labels", y)
    named = {
        check_name("labels", label): label for label in (y if isinstance(y, Mapping) else true)
    }
    return named, set(map(str, true))


def with_labels(known: dict[str, Label], named: dict[str, Label]) -> dict[str, Label]:
    labels = known | {name: named[name] for name in sorted(named.keys() - known.keys())}
    if len(labels) > _MAX_LABELS:
        raise InputError("labels", f"would number over {_MAX_LABELS}; use OPLT with select")
    return labels


def matrix(batch: CheckedInputs) -> tuple[dict[str, int], Any]:
    """The column of each feature that occurs, and the inputs with their bias."""
    if isinstance(batch, list):
        rows = []
        for index, x in enumerate(batch):
            try:
                rows.append(features(x))
            except InputError as error:
                raise error.within(f"X[{index}]") from None
        names = sorted({name for row in rows for name in row})
        place = {name: index for index, name in enumerate(names)}
        indices = np.array([place[name] for row in rows for name in row], np.int64)
        values = np.array([value for row in rows for value in row.values()], np.float64)
        bounds = np.cumsum([0, *map(len, rows)])
    else:
        used, indices = np.unique(batch.indices, return_inverse=True)
        names, values, bounds = list(map(str, used)), batch.data.astype(np.float64), batch.indptr
        if np.abs(values).max(initial=0) > LARGEST:
            raise InputError("X", f"must hold numbers from {-LARGEST} to {LARGEST}")
    height = len(bounds) - 1
    given = sparse.csr_array((values, indices, bounds), (height, len(names)))
    biased = sparse.hstack([sparse.csr_array(np.ones((height, 1))), given], "csr")
    return {name: column for column, name in enumerate(names, 1)}, biased


def truths(given: Any) -> tuple[dict[str, Label], Array]:
    """The labels in order of their names, and which of them each example has."""
    if hasattr(given, "tocsr") and given.ndim == 2:
        width = min(given.shape[1], _MAX_LABELS + 1)
        named: dict[str, Label] = {str(column): column for column in range(width)}
        labels = with_labels({}, named)
        return labels, _as_matrix(labels, [{*map(str, y)} for y in indicator_rows(given, "Y")])
    if is_frame(given):
        names, rows = frame_rows(given)
        given = [dict(zip(names, row, strict=True)) for row in rows]
    is_matrix = hasattr(given, "tocsr") or getattr(given, "ndim", 0) == 2
    if is_matrix or are_indicators(given := as_labels("Y", given)):
        raise InputError("Y", "must be lists of labels, or a sparse matrix of 0 and 1")
    named, true_sets = {}, []
    for index, y in enumerate(given):
        try:
            spoken_of, true = labelling(y)
        except InputError as error:
            raise error.within(f"Y[{index}]") from None
        for name, label in spoken_of.items():
            named.setdefault(name, label)
        true_sets.append(true)
    labels = with_labels({}, named)
    return labels, _as_matrix(labels, true_sets)


def _as_matrix(labels: dict[str, Label], true_sets: list[set[str]]) -> Array:
    return np.array([[name in true for name in labels] for true in true_sets], np.bool_)
