"""An event's form in the log.

An entry has the fields `json` (the event's body), `type` (left out for feedback), `v` (the
version of the format, 1 if left out), and optionally `key` and `ticket`. A release that adds a
kind of event, or a field or a value to one, must write it with a higher `version`: older replicas
then stop at it instead of skipping what the newer ones learn.
"""

import json
from contextlib import suppress
from dataclasses import fields
from typing import Any

import orjson

from oplt import InputError, Settings
from oplt_service.errors import NewerFormatError, check_version
from oplt_service.events.kinds import Change, Create, Event, Feedback, Switch
from oplt_service.events.limits import Limits

_NEWEST_VERSION = 1
_MAX_DEPTH = 1024
_CHANGES = {kind.__name__.lower().encode(): kind for kind in Change.__subclasses__()}
_NAMES = {
    "settings": frozenset(field.name for field in fields(Settings)),
    "limits": frozenset(field.name for field in fields(Limits)),
}


def encode(event: Event, key: bytes | None = None) -> dict[bytes, bytes]:
    """
    >>> encode(Feedback(b"[]"), key=b"k1")
    {b'v': b'1', b'json': b'[]', b'key': b'k1'}
    """
    entry = {b"v": b"%d" % event.version}
    if isinstance(event, Feedback):
        entry[b"json"] = event.json
    else:
        entry[b"type"] = type(event).__name__.lower().encode()
        entry[b"json"] = orjson.dumps(dict(event), default=dict)
    return entry | {b"key": key} if key else entry


def decode(entry: dict[bytes, bytes]) -> Event:
    """The event in an entry's fields; `InputError` if it holds none."""
    version = entry.get(b"v", b"1")
    if not (version.isdigit() and len(version) < 10 and int(version) > 0):
        raise InputError("v", "must be the version of the event format, or be left out")
    check_version("the event", int(version), _NEWEST_VERSION)
    if b"json" not in entry:
        raise InputError("json", "is missing; an entry needs a field of this name")
    if b"type" not in entry:
        return Feedback(entry[b"json"])
    kind = _CHANGES.get(entry[b"type"])
    if kind is None:
        raise InputError("type", "is not a kind of event; leave it out for feedback")
    try:
        # Not `parse_json`: a lone surrogate that got into the state would fail every snapshot.
        change = kind.model_validate(orjson.loads(entry[b"json"]))
    except ValueError:
        raise InputError("json", f"is not the body of a {kind.__name__.lower()} event") from None
    _check_names(change)
    return change


def makes_model(event: Event) -> bool:
    """Whether a model exists after this event though none did before: a creation or an import."""
    return isinstance(event, Create) or (isinstance(event, Switch) and event.reaches is None)


def _check_names(change: Change) -> None:
    """A new model takes nothing from this release's defaults, which another's may differ from."""
    given = {part: getattr(change, part).keys() for part in _NAMES if hasattr(change, part)}
    if any(names - _NAMES[part] for part, names in given.items()):
        raise NewerFormatError("the event has a setting that this oplt lacks; upgrade oplt")
    for part, names in given.items() if makes_model(change) else ():
        if missing := _NAMES[part] - names:
            raise InputError(f"json.{part}", f"must have all the {part}, and lacks {min(missing)}")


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
