"""An event's form in the log.

An entry has the fields `json` (the event's body), `type` (left out for feedback), `v` (the
version of the format, 1 if left out), and optionally `key`, `ticket`, `erased` and, from version
3, `served`. A release that adds a kind of event, or a field or a value to one, or that changes what
one does, must write it with a higher version: older replicas then stop at it instead of learning
something else.

`served` counts the raw scores of predictions. It is a JSON array of two objects, for each input's
best label and for its five best, and each maps a bin from 0 to 31 to a count. A model with
families has two for each. Feedback that is logged only for these counts has the body `[]`.

From version 3, an example may have a `weight`, `labelled_by`, no input, or `withdrawn`. One that is
`recalled` came without an input, and has the one that was last sent under its id. A machine's
answer in the review queue has the record's source as `record_source`, which only erasure reads.

An event has the lowest version that can hold it. `create`, `clear` and `rebuild` hold the whole
recipe, and `create` every limit, so no default of the release that reads a log changes how it
replays. A `create` without a recipe means recipe 1, and a `clear` without one keeps the model's. A
setting, constant or limit that is missing has its value of release 0.1.0, or for a later one, the
value that changes nothing.
"""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import orjson

from oplt import InputError, NewerModelFileError, Recipe, Settings
from oplt.data.served import SHAPE
from oplt.recipe import VERSION
from oplt_service.errors import NewerFormatError, check_version
from oplt_service.events import kinds
from oplt_service.events.kinds import Change, Counts, Create, Event, Feedback, Switch
from oplt_service.events.limits import Limits

_NEWEST_VERSION = 3
# The version that brought each field, if not the first. Such a field is left out while it is unset.
_ADDED_IN = dict.fromkeys(
    ["recipe", "all_former_names", "details", "from_import", "erases", "erased_labels"], 2
) | dict.fromkeys(["key", "unmatched", "strays_before", "recipe_version"], 3)
_ADDED_IN |= dict.fromkeys(["compare_only", "accept_worse", "accepts", "comparison", "examples"], 3)
_KIND_ADDED_IN: dict[type, int] = {
    kinds.Erase: 2,
    kinds.Erased: 2,
    kinds.KeepOut: 3,
    kinds.Admit: 3,
    kinds.Refit: 3,
    kinds.Taxonomy: 3,
}
# The kinds whose effect changed with version 3. See `Change.old_rules`.
_CHANGED_IN_3 = kinds.Edit | kinds.Rebuild | Switch
_BINS, _MAX_COUNT = [str(number) for number in range(SHAPE[1])], 10**12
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
    if isinstance(event, Feedback):
        entry = {b"v": b"3" if event.needs_format_3 else b"1", b"json": event.json} | (
            {b"erased": b"1"} if event.lacks_erased else {}
        )
        if event.served:
            rows = [{b: n for b, n in zip(_BINS, row, strict=True) if n} for row in event.served]
            entry |= {b"v": b"3", b"served": orjson.dumps(rows)}
    else:
        # Each event has the lowest version that can hold it, so that older replicas read on.
        body = _stored_fields(event)
        versions = [_KIND_ADDED_IN.get(type(event), 1), *(_ADDED_IN.get(name, 1) for name in body)]
        if not body.pop("old_rules") and isinstance(event, _CHANGED_IN_3):
            versions.append(3)
        entry = {
            b"v": b"%d" % max(versions),
            b"type": type(event).__name__.lower().encode(),
            b"json": orjson.dumps(body, default=_stored_fields),
        }
    return entry | {b"key": key} if key else entry


def _stored_fields(part: Change | kinds.Without) -> dict[str, Any]:
    return {name: value for name, value in part if value or name not in _ADDED_IN}


def decode(entry: dict[bytes, bytes]) -> Event:
    """The event in an entry's fields; `InputError` if it holds none."""
    version = entry.get(b"v", b"1")
    if not (version.isdigit() and len(version) < 10 and int(version) > 0):
        raise InputError("v", "must be the version of the event format, or be left out")
    check_version("the event", int(version), _NEWEST_VERSION)
    if b"json" not in entry:
        raise InputError("json", "is missing; an entry needs a field of this name")
    if b"type" not in entry:
        return Feedback(entry[b"json"], b"erased" in entry, read_served(entry))
    kind = _CHANGES.get(entry[b"type"])
    if kind is None:
        raise InputError("type", "is not a kind of event; leave it out for feedback")
    try:
        # Not `parse_json`: a lone surrogate that got into the state would fail every snapshot.
        change = kind.model_validate(orjson.loads(entry[b"json"]))
    except ValueError:
        raise InputError("json", f"is not the body of a {kind.__name__.lower()} event") from None
    _refuse_newer(change)
    old_rules = int(version) < 3 and isinstance(change, _CHANGED_IN_3)
    return change.model_copy(update={"old_rules": old_rules})


def read_served(entry: dict[bytes, bytes]) -> Counts | None:
    """None unless the field holds counts: another program may have one of this name."""
    if b"served" not in entry or entry.get(b"v", b"1") in (b"1", b"2"):
        return None
    with suppress(orjson.JSONDecodeError):
        rows = orjson.loads(entry[b"served"])
        if isinstance(rows, list) and len(rows) % SHAPE[0] == 0 and all(map(_is_row, rows)):
            return [[row.get(name, 0) for name in _BINS] for row in rows]
    return None


def _is_row(row: object) -> bool:
    return isinstance(row, dict) and all(
        name in _BINS and type(count) is int and 0 <= count <= _MAX_COUNT
        for name, count in row.items()
    )


def makes_model(event: Event) -> bool:
    """Whether a model exists after this event though none did before: a creation or an import."""
    return isinstance(event, Create) or (isinstance(event, Switch) and event.reaches is None)


def _refuse_newer(change: Change) -> None:
    """Skipping the event would leave this replica with another model than the newer ones have."""
    if any(getattr(change, part, {}).keys() - known for part, known in _NAMES.items()):
        raise NewerFormatError("the event has a setting that this oplt lacks; upgrade oplt")
    if isinstance(change, Switch):
        check_version("the recipe", change.recipe_version, VERSION)
    try:
        if recipe := getattr(change, "recipe", None):
            Recipe.from_dict(recipe)
    except NewerModelFileError as error:
        raise NewerFormatError(str(error)) from None
