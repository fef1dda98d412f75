"""Checking the labels of what is to be learned, before anything changes."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oplt.errors import InputError
from oplt.example import Example, check_disjoint, check_name
from oplt.features import inputs
from oplt.kernels.layout import NONE
from oplt.labels import Labels, as_collection
from oplt.settings import Settings


class Lesson(NamedTuple):
    """What is known of the labels of each input of a batch."""

    labels: Sequence[Collection[Any]]
    partial: Sequence[bool]
    rejected: dict[int, Collection[Any]]


def check_label_sets(given: Any, count: int, labels: Labels, settings: Settings) -> list[Any]:
    """The labels of each example. Raises if the model would refuse any, so none is learned."""
    if hasattr(given, "tocsr"):
        rows = given.tocsr()
        given = np.split(np.where(rows.data, rows.indices, NONE), rows.indptr[1:-1])
        given = [row[row != NONE].tolist() for row in given[: rows.shape[0]]]
    elif hasattr(given, "columns") and hasattr(given, "to_dict"):
        given = given.to_dict("records")
    elif isinstance(given, np.ndarray) and given.ndim == 2:
        raise InputError("Y", "must be lists of labels, or a sparse matrix of 0 and 1")
    label_sets = list(as_collection("Y", given))
    if len(label_sets) != count:
        raise InputError("Y", f"has {len(label_sets)} examples, but X has {count}")
    if not set(map(type, label_sets)) <= {list, tuple, set}:
        label_sets = [as_collection(f"Y[{index}]", y) for index, y in enumerate(label_sets)]
    flat = list(chain.from_iterable(label_sets))
    try:
        # A set would let 1.0 and True hide behind 1.
        labels.unseen(set(flat) if set(map(type, flat)) <= {str, int} else flat, settings)
        for y in label_sets if settings.one_label else ():
            labels.check_one(y, False)
    except InputError:
        for index, y in enumerate(label_sets):
            try:
                check_labels(y, False, labels, settings)
            except InputError as error:
                raise error.within(f"Y[{index}]") from None
        raise
    return label_sets


def check_examples(given: Iterable[Example]) -> tuple[inputs.Batch, Lesson]:
    """Examples may have been built by hand. Raises if one is malformed, so none is learned."""
    batch, labels, partial, rejected = [], [], [], {}
    for index, example in enumerate(given):
        try:
            if not isinstance(example, Example):
                raise InputError("", "must be an Example; make one with Example.from_dict")
            text = example.text
            plain = example.features is None and type(text) is str
            batch.append(inputs.check_input(text if plain else example))
            labels.append(as_collection("labels", example.labels))
            for label in labels[-1]:
                if type(label) is not str:
                    check_name("labels", label)
            if example.rejected:
                rejected[index] = check_rejected(example.rejected, labels[-1])
        except InputError as error:
            raise error.within(f"examples[{index}]") from None
        partial.append(bool(example.partial))
    return batch, Lesson(labels, partial, rejected)


def check_rejected(given: Any, labels: Collection[Any]) -> Collection[Any]:
    names = [check_name("rejected", label) for label in as_collection("rejected", given)]
    check_disjoint((check_name("labels", label) for label in labels), names)
    return names


def check_labels(given: Collection[Any], partial: bool, labels: Labels, settings: Settings) -> None:
    labels.unseen(given, settings)
    if settings.one_label:
        labels.check_one(given, partial)
