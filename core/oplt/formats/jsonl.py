"""JSON Lines: an object on each line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from oplt.data.layout import TABLE_OPTIONS
from oplt.errors import InputError
from oplt.formats.objects import parse_objects
from oplt.formats.options import Options
from oplt.formats.records import Record, mostly
from oplt.formats.source import Source

OPTIONS = TABLE_OPTIONS
_OBJECT = re.compile(r"""\s*\{\s*["'}]""")
# Python's json module writes these, though JSON has no such numbers.
_NOT_FINITE = re.compile(r"NaN|Infinity")


def recognises(head: list[str], options: Options) -> bool:
    return bool(_OBJECT.match(head[0])) or mostly(head, _OBJECT.match)


def parse(source: Source, options: Options) -> Iterator[Record]:
    # A line means exactly what it would as a request's body, so its accents are left as they are.
    lines = source.lines(compose=False)
    return parse_objects(source, options, ((at, _decoded(one)) for at, one in lines if one.strip()))


def _decoded(line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError as error:
        if _NOT_FINITE.match(line, max(0, error.colno - 1)):
            with suppress(ValueError, RecursionError):
                return json.loads(line)
        return InputError("", f"is not valid JSON: {error.msg}, at column {error.colno}")
