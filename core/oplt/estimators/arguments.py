"""Checking the examples that an estimator is given, before anything changes."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, compress, islice
from typing import Any

from oplt.data.batch import Batch, CheckedInputs, as_blank, as_input
from oplt.data.example import (
    MACHINE,
    Example,
    as_labels,
    check_disjoint,
    check_labeller,
    check_name,
    check_weight,
)
from oplt.errors import InputError
from oplt.features import inputs
from oplt.formats import frames
from oplt.model import Model

_STREAMED = 1024


def check_one(x: object, y: Any, partial: bool, rejected: Any, weight: Any) -> Batch:
    checked, labels = inputs.check_input(x), as_labels("labels", y)
    for label in labels:
        check_name("labels", label)
    given = as_labels("rejected", rejected)
    turned_down = {0: _check_rejected(given, labels)} if given else {}
    return Batch(
        [checked],
        [labels],
        [bool(partial)],
        turned_down,
        (),
        {} if weight == 1 else {0: check_weight("weight", weight)},
        wants_trials=False,
    )


def check_many(X: Any, Y: Any, weights: Any, model: Model) -> Batch:
    """Raises if the model would refuse any example, so that none is learned."""
    batch, settings = inputs.check_batch(X), model.recipe.settings
    given = frames.label_rows(Y, inputs.count(batch))
    batch, label_sets = frames.labelled_only(batch, given)
    flat = list(chain.from_iterable(label_sets))
    try:
        # A set would let 1.0 and True hide behind 1.
        model.labels.unseen(set(flat) if set(map(type, flat)) <= {str, int} else flat, settings)
        for y in label_sets if settings.one_label or settings.families else ():
            model.labels.check_one(y, settings)
    except InputError:
        for index, y in enumerate(given):
            try:
                if y is not None:
                    model.labels.check_example(y, settings)
            except InputError as error:
                raise error.within(f"Y[{index}]") from None
        raise
    weighted = {}
    if weights is not None:
        kept = compress(frames.weight_rows(weights, len(given)), (y is not None for y in given))
        weighted = {index: weight for index, weight in enumerate(kept) if weight != 1}
    return Batch(batch, label_sets, [False] * len(label_sets), {}, (), weighted, wants_trials=False)


def check_known(given: Any, batch: CheckedInputs) -> list[list[str]]:
    label_sets = [ys or () for ys in frames.label_rows(given, inputs.count(batch), "known")]
    return [[check_name(f"known[{at}]", y) for y in ys] for at, ys in enumerate(label_sets)]


def check_examples(given: Iterable[Example]) -> Batch:
    """Examples may have been built by hand. Raises if one is malformed, so that none is learned."""
    batch, labels, partial, rejected, ids, weights = [], [], [], {}, [], {}
    by_id, by_machine = {}, set()
    for index, example in enumerate(given):
        try:
            if not isinstance(example, Example):
                raise InputError("", "must be an Example; make one with Example.from_dict")
            if check_labeller(example.labelled_by) == MACHINE:
                by_machine.add(index)
            if example.is_by_id:
                by_id[index], example = bool(example.withdrawn), as_blank(example)
            batch.append(inputs.check_input(as_input(example)))
            labels.append(as_labels("labels", example.labels))
            for label in labels[-1]:
                if type(label) is not str:
                    check_name("labels", label)
            if example.rejected:
                rejected[index] = _check_rejected(example.rejected, labels[-1])
            if example.weight != 1:
                weights[index] = check_weight("weight", example.weight)
            ids.append(None if example.id is None else check_name("id", example.id))
        except InputError as error:
            raise error.within(f"examples[{index}]") from None
        partial.append(bool(example.partial))
    return Batch(batch, labels, partial, rejected, ids, weights, by_id, by_machine)


def check_history(X: Any, Y: Any, weights: Any, model: Model) -> Iterator[Batch]:
    """Past examples: `X` and `Y`, or a stream of `Example`, which is read a part at a time."""
    if Y is not None:
        yield check_many(X, Y, weights, model)
        return
    if weights is not None:
        raise InputError("weights", "go with Y; an Example has its own weight")
    stream = iter(X if isinstance(X, Iterable) else [X])
    while examples := list(islice(stream, _STREAMED)):
        if not all(isinstance(example, Example) for example in examples):
            rule = "is missing; give the labels of X, or X as an iterable of Example"
            raise InputError("Y", rule)
        yield check_examples(examples)


def _check_rejected(given: Any, labels: Collection[Any]) -> Collection[Any]:
    names = [check_name("rejected", label) for label in as_labels("rejected", given)]
    check_disjoint((check_name("labels", label) for label in labels), names)
    return names
