"""The stored form of a prediction's input, which waits beside the log for its labels."""

from typing import Any

import orjson

from oplt import Example
from oplt_service.errors import check_version

_VERSION = 1


def pack_input(example: Example) -> bytes:
    """
    >>> pack_input(Example("rye"))
    b'{"v":1,"text":"rye"}'
    """
    given = {"v": _VERSION, "text": example.text, "features": example.features}
    return orjson.dumps({field: value for field, value in given.items() if value is not None})


def unpack_input(data: bytes) -> dict[str, Any]:
    """The fields of an example that take the place of its `prediction_id`."""
    fields: dict[str, Any] = orjson.loads(data)
    check_version("the remembered input", fields.pop("v"), _VERSION)
    return fields
