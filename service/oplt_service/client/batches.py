"""The library's kinds of input as requests, and large batches in parts that the service takes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from oplt import Example, InputError
from oplt.data.example import check_name, check_number, embedding_text, entry_field
from oplt.formats import Reader, frames
from oplt_service.client.records import Input, Receipt, ServiceError

_Reply = TypeVar("_Reply")
# The service's default for max_batch_size. Where a limit is lower, its refusal halves the part.
_PART = 10_000
_INPUT = ("text", "features", "embedding")


def request_input(x: Any) -> dict[str, Any]:
    """One input as a request has it. A dict is in that form already, or in the library's.

    >>> request_input({"title": "Rye", "price": 3})
    {'text': {'title': 'Rye'}, 'features': {'price': 3.0}}
    """
    if isinstance(x, str):
        return {"text": x}
    if isinstance(x, Example):
        return {key: value for key, value in x.to_dict().items() if key in _INPUT}
    if not isinstance(x, Mapping):
        raise InputError("x", "must be a string, or a dict of text fields and numbers")
    if getattr(x.get("embedding"), "ndim", 0) or isinstance(x.get("embedding"), list | tuple):
        rest = request_input({name: x[name] for name in x if name != "embedding"})
        return rest | {"embedding": embedding_text(x["embedding"])}
    nested = any(isinstance(x.get(key), Mapping) for key in ("text", "features"))
    if nested or isinstance(x.get("known"), list | tuple | set) or x.keys() == {"text"}:
        return dict(x)
    text, features = {}, {}
    for name, value in x.items():
        if isinstance(value, str):
            text[str(name)] = value
        elif value is not None:
            features[str(name)] = check_number(entry_field("x", name), value)
    return {"text": text, "features": features}


def request_inputs(X: Any) -> list[dict[str, Any]]:
    """Whatever `OPLT.rank_many` takes."""
    if isinstance(X, str | bytes | Mapping | Example):
        raise InputError("inputs", "must be a list of inputs; for one, call predict")
    rows = frames.input_rows(X)
    if getattr(rows, "ndim", 0) == 2:
        rows = frames.matrix_rows(rows)
    inputs = []
    for index, x in enumerate(rows):
        try:
            inputs.append(request_input(x))
        except InputError as error:
            raise error.within(f"inputs[{index}]") from None
    return inputs


def request_examples(X: Any, Y: Any, weights: Any) -> list[dict[str, Any]]:
    """Whatever `OPLT.learn_many` takes."""
    inputs = request_inputs(X)
    for x, weight in zip(inputs, frames.weight_rows(weights, len(inputs)), strict=True):
        x.update({} if weight == 1 else {"weight": weight})
    inputs, labels = frames.labelled_only(inputs, frames.label_rows(Y, len(inputs)))
    named = (sorted(y, key=str) if isinstance(y, set) else y for y in labels)
    return [
        x | {"labels": [check_name("Y", label) for label in y]}
        for x, y in zip(inputs, named, strict=True)
    ]


def request_records(records: Input | Iterable[Input]) -> list[Mapping[str, Any]]:
    """Whatever `Client.queue_records` takes, without any labels but a machine's."""

    def as_json(record: Input) -> Mapping[str, Any]:
        if isinstance(record, Example):
            labels = record.labels if record.is_by_machine else ()
            return replace(record, labels=labels, rejected=(), partial=False, weight=1).to_dict()
        return {"text": record} if isinstance(record, str) else record

    if frames.is_frame(records):
        records = Reader(records, labelled=False, proposals=True)
    return [*map(as_json, [records] if isinstance(records, str | Example | Mapping) else records)]


def listed(names: str | int | Iterable[str | int]) -> Any:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def in_parts(
    items: list[Any], send: Callable[[int, list[Any]], _Reply], size: int = _PART
) -> Iterator[tuple[int, _Reply]]:
    """Call `send` with the start and the items of each part. Gives each start with its reply."""
    start = 0
    while True:
        part = items[start : start + size]
        try:
            reply = send(start, part)
        except ServiceError as error:
            # A fault that names one item, as in `[3].text`, is not cured by sending fewer.
            before, bracket, rest = error.field.partition("[")
            index, _, after = rest.partition("]")
            if bracket and index.isdecimal():
                field = f"{before}[{start + int(index)}]{after}"
                detail = error.detail.replace(error.field, field, 1)
                raise ServiceError(error.status, detail, code=error.code, field=field) from None
            if error.status != 413 or len(part) < 2:
                raise
            size = len(part) // 2
            continue
        yield start, reply
        start += len(part)
        if start >= len(items):
            return


def joined(parts: list[tuple[int, Receipt]]) -> Receipt:
    """One receipt for all the parts of a batch."""

    def total(name: str) -> Any:
        counts = [getattr(receipt, name) for _, receipt in parts]
        return None if None in counts else sum(counts)

    skipped = [
        one if one.index is None else replace(one, index=start + one.index)
        for start, receipt in parts
        for one in receipt.skipped
    ]
    counts = {name: total(name) for name in ("accepted", "learned", "duplicates", "erased")}
    note = next((receipt.note for _, receipt in parts if receipt.note), None)
    return replace(parts[-1][1], skipped=skipped, note=note, **counts)
