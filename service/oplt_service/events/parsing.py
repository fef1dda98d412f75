"""Parses JSON that nobody has checked, in the same way for a request and for a logged event."""

import json
from contextlib import suppress
from typing import Any

import orjson

from oplt import InputError

_MAX_DEPTH = 1024


def parse_json(data: bytes, field: str) -> Any:
    """Decode UTF-8 JSON, or say where it is broken.

    NaN and lone surrogates come through, so that the check of a value can name its field.

    >>> parse_json(b'{"price": NaN}', "body")
    {'price': nan}
    >>> parse_json(b'{"price" 3}', "body")
    Traceback (most recent call last):
    oplt.errors.InputError: body: is not valid JSON at line 1, column 10
    """
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(data)
    try:
        return _check_depth(json.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        rule = f"is not UTF-8 at byte {error.start}"
    except json.JSONDecodeError as error:
        rule = f"is not valid JSON at line {error.lineno}, column {error.colno}"
    except RecursionError:
        rule = "is past the limit on nesting; no valid input is more than 4 levels deep"
    except ValueError:
        rule = "holds a number with too many digits"
    raise InputError(field, rule)


def _check_depth(value: object) -> object:
    """Hold Python's parser, whose own limit differs between versions, to orjson's."""
    level = [value]
    for _ in range(_MAX_DEPTH):
        containers = (part for part in level if isinstance(part, list | dict))
        level = [one for c in containers for one in (c.values() if isinstance(c, dict) else c)]
    if level:
        raise RecursionError
    return value
