"""One id stands for one record: taken for a duplicate, a second would get the first's labels."""

from collections.abc import Mapping
from typing import Any

import orjson
from xxhash import xxh3_128_digest

from oplt import Example, InputError
from oplt.formats.source import quoted


class SeenIds:
    """The ids in one request or file. It keeps a digest of each input, and no text.

    >>> seen = SeenIds()
    >>> seen.check(Example("Rye", id="a")), seen.check(Example("Rye", id="a"))
    (None, None)
    >>> seen.check(Example("Tea", id="a"))
    Traceback (most recent call last):
    oplt.errors.InputError: id: 'a' is also the id of an earlier, different record; change it
    """

    def __init__(self) -> None:
        self._digests: dict[str, bytes] = {}

    def check(self, example: Example) -> None:
        if example.id is None:
            return
        digest = _digest(example.to_dict())
        if self._digests.setdefault(example.id, digest) != digest:
            rule = f"{quoted(example.id)} is also the id of an earlier, different record; change it"
            raise InputError("id", rule, code="id_in_use")


def check_same(id_: str, given: Example, queued: Mapping[str, Any]) -> None:
    """Refuse an input that differs from the one that is queued under its id."""
    if _digest(given.to_dict()) != _digest(queued):
        advice = "change it, or remove that record first"
        rule = f"{quoted(id_)} belongs to another record in the queue; {advice}"
        raise InputError("id", rule, code="id_in_use")


def _digest(fields: Mapping[str, Any]) -> bytes:
    input_ = [fields.get("text"), fields.get("features")]
    return xxh3_128_digest(orjson.dumps(input_, option=orjson.OPT_SORT_KEYS))
