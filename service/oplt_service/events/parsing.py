"""JSON from outside, read by the same rules in a request and in the log."""

import json
from typing import Any

import orjson

from oplt import InputError


def parse_json(data: bytes, field: str) -> Any:
    """Decode UTF-8 JSON, or say where it is broken.

    NaN and lone surrogates come through, so that the check of a value can name its field.

    >>> parse_json(b'{"price": NaN}', "body")
    {'price': nan}
    >>> parse_json(b'{"price" 3}', "body")
    Traceback (most recent call last):
    oplt.errors.InputError: body: is not valid JSON at line 1, column 10
    """
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        too_deep = "depth" in error.msg or "recursion" in error.msg
    try:
        if too_deep:
            raise RecursionError
        return json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        rule = f"is not UTF-8 at byte {error.start}"
    except json.JSONDecodeError as error:
        rule = f"is not valid JSON at line {error.lineno}, column {error.colno}"
    except RecursionError:
        rule = "is past the limit on nesting; no valid input is more than 4 levels deep"
    except ValueError:
        rule = "holds a number with too many digits"
    raise InputError(field, rule)
