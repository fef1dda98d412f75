"""Checking what callers pass as inputs, and packing it into arrays."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from oplt.compiled.arrays import Array
from oplt.compiled.records import bounds_from
from oplt.data.batch import CheckedInputs
from oplt.data.example import (
    Example,
    check_embedding,
    check_features,
    check_number,
    check_string,
    check_text,
    entry_field,
)
from oplt.errors import InputError
from oplt.features import characters
from oplt.features.markup import strip_html
from oplt.features.weigh import Packed
from oplt.features.words import LENGTH_KEY
from oplt.formats.frames import input_rows

Input = str | Mapping[Any, Any] | Example

_COLUMNS = 2**31 - 1
_NO_KEYS, _NO_NUMBERS = np.zeros(0, np.uint32), np.zeros(0)
_NO_TEXT, _NO_TEXT_BOUNDS = characters.encode([])
_ONE_FIELD, _ONE_WITHOUT_NUMBERS = np.arange(2), np.zeros(2, np.int64)
# Inputs are packed a few at a time, so that the arrays stay in the processor's cache and
# Python keeps the GIL only briefly.
_CHUNK_INPUTS, _CHUNK_SIZE = 1024, 200_000


class Reading(NamedTuple):
    """The settings `strip_html` and `field_weights`."""

    strip_html: bool
    weights: Mapping[str, float]


_AS_GIVEN = Reading(False, {})


def check_input(x: object) -> str | Example:
    """In a mapping, strings are text fields and numbers are features."""
    if isinstance(x, str):
        return check_string("text", x)
    if isinstance(x, Example):
        return _check_example(x)
    if not isinstance(x, dict | Mapping):
        raise InputError("x", "must be a string, or a dict of text fields and numbers")
    text, features, embedding = {}, {}, None
    for name, value in x.items():
        try:
            key = name if type(name) is str and name.isascii() else check_string("", str(name))
            if isinstance(value, str):
                text[key] = check_string("", value)
            elif key == "embedding" and isinstance(value, Sized):
                embedding = check_embedding("", value)
            elif value is not None:
                features[key] = check_number("", value)
        except InputError as error:
            raise error.within(entry_field("x", name)) from None
    return Example(text, features, embedding=embedding)


def _check_example(x: Example) -> Example:
    """An `Example` is nearly always valid already, so a cheap test comes before the full one."""
    text, features = x.text, x.features
    if text is not None:
        check_text(text)
    if x.embedding is not None:
        x = Example(text, features, embedding=check_embedding("embedding", x.embedding))
    if features is None or (
        type(features) is dict
        and set(map(type, features)) <= {str}
        and set(map(type, features.values())) <= {float}
        and "".join(features).isascii()
        and math.isfinite(sum(features.values()))
    ):
        return x
    return Example(text, check_features(features), embedding=x.embedding)


def check_batch(inputs: Any) -> CheckedInputs:
    inputs = input_rows(inputs)
    if hasattr(inputs, "tocsr") or (isinstance(inputs, np.ndarray) and inputs.ndim == 2):
        return _check_matrix(inputs)
    if isinstance(inputs, str | bytes | Mapping) or not hasattr(inputs, "__iter__"):
        raise InputError("X", "must be a list of inputs, or a SciPy matrix")
    checked = list(inputs)
    for index, x in enumerate(checked):
        if not (type(x) is str and x.isascii()):
            try:
                checked[index] = check_input(x)
            except InputError as error:
                raise error.within(f"X[{index}]") from None
    return checked


def count(batch: CheckedInputs) -> int:
    return len(batch) if isinstance(batch, list) else int(batch.shape[0])


def chunks(batch: CheckedInputs) -> Iterator[tuple[int, int]]:
    """The starts and stops of the parts in which a batch is packed."""
    total, start = count(batch), 0
    while start < total:
        stop = min(total, start + _CHUNK_INPUTS)
        if stop - start > 1:
            if isinstance(batch, list):
                # Estimate the inputs' size from a sample.
                sampled = batch[start:stop:16]
                size = sum(map(_size, sampled)) * (stop - start) // len(sampled)
            else:
                size = int(batch.indptr[stop] - batch.indptr[start])
            stop = start + max(1, (stop - start) * _CHUNK_SIZE // max(size, _CHUNK_SIZE))
        yield start, stop
        start = stop


def pack(batch: CheckedInputs, places: Sequence[int], reading: Reading = _AS_GIVEN) -> Packed:
    if not isinstance(places, range):
        chosen = [batch[at] for at in places] if isinstance(batch, list) else batch[places]
        return pack(chosen, range(len(places)), reading)
    if isinstance(batch, list):
        return pack_list(batch[places.start : places.stop], reading)
    bounds = batch.indptr[places.start : places.stop + 1].astype(np.int64)
    part = slice(bounds[0], bounds[-1])
    keys = batch.indices[part].astype(np.uint32) + np.uint32(1)
    numbers = batch.data[part].astype(np.float64)
    no_fields = np.zeros(len(bounds), np.int64)
    return Packed(_NO_TEXT, _NO_TEXT_BOUNDS, no_fields, keys, numbers, bounds - bounds[0])


def pack_list(inputs: Sequence[Any], reading: Reading = _AS_GIVEN) -> Packed:
    if reading.strip_html:
        inputs = [without_html(x) for x in inputs]
    if len(inputs) == 1 and type(inputs[0]) is str:
        text, bounds = characters.encode(inputs)
        return Packed(text, bounds, _ONE_FIELD, _NO_KEYS, _NO_NUMBERS, _ONE_WITHOUT_NUMBERS)
    if set(map(type, inputs)) <= {str}:
        text, bounds = characters.encode(inputs)
        size = len(bounds)
        return Packed(
            text, bounds, np.arange(size), _NO_KEYS, _NO_NUMBERS, np.zeros(size, np.int64)
        )
    texts: list[str] = []
    names: list[int] = []
    values: list[float] = []
    field_counts, feature_counts = [], []
    for x in inputs:
        fields = text_fields(x)
        texts += fields
        field_counts.append(len(fields))
        named = None if isinstance(x, str) else x.features
        feature_counts.append(len(named) if named else 0)
        if named:
            names += map(feature_key, named)
            values += named.values()
    keys, numbers = _NO_KEYS, _NO_NUMBERS
    field_weights, number_weights = _weights(inputs, reading.weights)
    if names:
        keys, numbers = np.array(names, np.uint32), np.array(values, np.float64)
        # In order of key, so that sums do not depend on the order of a dict.
        order = (np.repeat(np.arange(len(inputs)) << 32, feature_counts) | keys).argsort()
        keys, numbers = keys[order], numbers[order]
        number_weights = number_weights[order] if reading.weights else number_weights
    text, bounds = characters.encode(texts)
    parts = text, bounds, bounds_from(field_counts), keys, numbers, bounds_from(feature_counts)
    return Packed(*parts, field_weights, number_weights)


def embedding_matrix(embeddings: Iterable[bytes | None], size: int) -> Array:
    """A row of signed bytes for each, or of zeros where there is none of this size."""
    rows = (one if one and len(one) == size else bytes(size) for one in embeddings)
    return np.frombuffer(bytearray().join(rows), np.int8).reshape(-1, size)


def without_html(x: str | Example) -> str | Example:
    text = x if isinstance(x, str) else x.text
    if isinstance(text, dict):
        text = {name: strip_html(field) for name, field in text.items()}
    elif text is not None:
        text = strip_html(text)
    return Example(text, None if isinstance(x, str) else x.features)


def _weights(inputs: Sequence[Any], weights: Mapping[str, float]) -> tuple[Array, Array]:
    """A text without a name is the field `text`, and `colour=red` has the weight of `colour`."""
    if not weights:
        return _NO_NUMBERS, _NO_NUMBERS
    fields, numbers = [], []
    for x in inputs:
        text, features = (x, None) if isinstance(x, str) else (x.text, x.features)
        names = ["text"] if isinstance(text, str) else sorted(text or ())
        fields += [weights.get(name, 1.0) for name in names]
        numbers += [weights.get(name.partition("=")[0], 1.0) for name in features or ()]
    return np.array(fields, np.float64), np.array(numbers, np.float64)


def text_fields(x: str | Example) -> list[str]:
    """An input's texts, in order of their names."""
    text = x if isinstance(x, str) else x.text
    if isinstance(text, str):
        return [text]
    return [text[name] for name in sorted(text)] if text else []


@lru_cache(maxsize=1 << 15)
def feature_key(name: str) -> int:
    """The feature named j is column j of a matrix. Other names are hashed to the keys above."""
    if name.isascii() and name.isdigit() and len(name) < 11:
        column = int(name)
        if column < _COLUMNS and str(column) == name:
            return column + 1
    return min(xxh32_intdigest(name.encode()) | 2**31, LENGTH_KEY - 1)


def _size(x: str | Example) -> int:
    features = 0 if isinstance(x, str) else len(x.features or ())
    return sum(map(len, text_fields(x))) + 8 * features


def _check_matrix(given: Any) -> Any:
    from scipy import sparse

    if given.ndim != 2 or given.dtype.kind not in "biuf" or given.shape[1] > _COLUMNS:
        raise InputError("X", f"must be a matrix of real numbers, with up to {_COLUMNS} columns")
    matrix = sparse.csr_array(given)
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError("X", f"is not a valid CSR matrix: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    finite = np.isfinite(matrix.data)
    if not finite.all():
        place = int(finite.argmin())
        row = int(np.searchsorted(matrix.indptr, place, side="right")) - 1
        raise InputError(
            f"X[{row}, {matrix.indices[place]}]", "must be finite, not NaN or infinity"
        )
    return matrix
