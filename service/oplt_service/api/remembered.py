"""Keeps the input of a prediction beside the log, so that its labels can come later without it.

An id is turned back into its input before feedback is logged: the fold has no clock, and so never
meets one. An id starts with the second at which it expires, which tells an expired id from a
wrong one long after its input is gone.
"""

import math
import re
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

import orjson

from oplt import ConflictError, Example, InputError
from oplt.data.example import embedding_text
from oplt_service.config import Config
from oplt_service.errors import ExpiredError, check_version
from oplt_service.events import Limits
from oplt_service.events.limits import too_large
from oplt_service.log import Inputs
from oplt_service.replica.served import ServedModel

# Of an input's stored form.
_VERSION = 1
_FIELD = "prediction_id"
_ID = re.compile("[0-9a-f]{32}")
_TIME_DIGITS = 10
_ADVICE = "send the text or features instead"
Locate = Callable[[InputError, int], InputError]
"""Names the place of an example in its error, given its index."""


def remember(
    store: Inputs, config: Config, served: ServedModel, examples: Sequence[Example]
) -> list[dict[str, Any]]:
    """Store all the inputs or none, and return what each one's reply gains.

    An erased record gets an id like any other, but nothing of its input is stored.
    """
    expires = math.ceil(time.time() + config.remember_seconds)
    packed = (_pack(Example() if served.is_erased(one) else one) for one in examples)
    inputs = {f"{expires:0{_TIME_DIGITS}x}{secrets.token_hex(11)}": one for one in packed}
    # An id that was given out must stay good, so a full store refuses rather than evicts.
    if inputs and not store.remember(served.name, inputs, expires, int(config.remember_bytes)):
        rule = f"would keep more than {int(config.remember_bytes)} bytes (remember_bytes)"
        raise ConflictError(
            "remember", f"{rule}; raise it, lower remember_seconds, or leave it out"
        )
    return [{_FIELD: id_, "expires": expires} for id_ in inputs]


def find_ids(items: Sequence[Any], locate: Locate) -> dict[int, str]:
    """The ids that examples give in place of an input, by index. Each is one that may be good."""
    ids = {}
    for index, item in enumerate(items):
        if isinstance(item, dict) and _FIELD in item:
            try:
                ids[index] = _check_id(item)
            except InputError as error:
                raise locate(error, index) from None
    return ids


def recall(
    store: Inputs, name: str, limits: Limits, items: list[Any], ids: dict[int, str], locate: Locate
) -> set[int]:
    """Put each id's input in its place in `items`. Returns the indexes of the erased ones."""
    most, erased = limits.max_body_size, set()
    inputs = store.recall(name, list(ids.values()), most)
    if len(inputs) < len(ids):
        raise too_large("body", "bytes with its remembered inputs", "max_body_size", most)
    for index, data in zip(ids, inputs, strict=True):
        if data is None:
            error = ExpiredError(_FIELD, f"is not one that this model remembers; {_ADVICE}")
            raise locate(error, index)
        del items[index][_FIELD]
        items[index] |= (fields := unpack_input(data))
        if not fields:
            erased.add(index)
    return erased


def _pack(example: Example) -> bytes:
    """
    >>> _pack(Example("rye"))
    b'{"v":1,"text":"rye"}'
    """
    given = {"v": _VERSION, "text": example.text, "features": example.features}
    given["embedding"] = example.embedding and embedding_text(example.embedding)
    return orjson.dumps({field: value for field, value in given.items() if value is not None})


def unpack_input(data: bytes) -> dict[str, Any]:
    """The fields of an example that take the place of its `prediction_id`."""
    fields: dict[str, Any] = orjson.loads(data)
    check_version("the remembered input", fields.pop("v"), _VERSION)
    return fields


def _check_id(item: dict[str, Any]) -> str:
    id_ = item[_FIELD]
    if not (isinstance(id_, str) and _ID.fullmatch(id_)):
        raise InputError(_FIELD, "must be one that a prediction with remember: true returned")
    if item.get("text") is not None or item.get("features") is not None:
        raise InputError(_FIELD, "stands for the text and features; give it or them, not both")
    if (expires := int(id_[:_TIME_DIGITS], 16)) <= time.time():
        when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(expires))
        raise ExpiredError(_FIELD, f"expired at {when} (remember_seconds); {_ADVICE}")
    return id_
