"""The events that change a model, and their form in the log.

An entry has the fields `json` (the event's body), `type` (left out for feedback), `v` (the
version of the format, 1 if left out), and optionally `key` and `ticket`. A release that adds a
kind of event, or a field to one, must write it with a higher `version`: older replicas then stop
at it instead of skipping what the newer ones learn.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from oplt import InputError, OpltError, Settings
from oplt_service.events.entry import Position
from oplt_service.events.limits import Limits
from oplt_service.events.parsing import parse_json

NEWEST_VERSION = 1
_LimitValues = dict[str, Annotated[int, Field(ge=1, le=2**53)]]
_PositionText = Annotated[str, AfterValidator(lambda text: str(Position.parse(text)))]
_Token = Annotated[str, StringConstraints(pattern=r"^[0-9a-f-]{1,64}$")]


class NewerEventError(OpltError):
    """A later release wrote this event. It must not be skipped."""


@dataclass(slots=True)
class Feedback:
    """One example or an array of them, as JSON that nobody has to have checked."""

    json: bytes


class Change(BaseModel):
    """Any event but feedback. Its `type` in the log is its class's name in lower case."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)
    version: ClassVar[int] = 1


class Create(Change):
    """Make the model, unless it exists. Every setting is spelled out, as defaults may change."""

    settings: dict[str, Any]
    limits: _LimitValues


class Configure(Change):
    settings: dict[str, Any] = {}
    limits: _LimitValues = {}


class Clear(Change):
    """Forget all that was learned, and keep the settings."""


class Delete(Change):
    pass


class Vocabulary(Change):
    names: dict[str, str | None]
    teach: bool


class Rename(Change):
    label: str
    to: str


class Merge(Change):
    labels: list[str]
    into: str


class Retire(Change):
    label: str


class Restore(Change):
    label: str


class Without(BaseModel):
    """The examples that have one of these sources or ids, or lie in this range of positions."""

    model_config = Change.model_config

    sources: list[str] = []
    ids: list[str] = []
    first: _PositionText | None = None
    last: _PositionText | None = None


class Rebuild(Change):
    """Begin to make the model anew from the events before this one. A switch or `Abandon` ends it.

    The replica that logs it does the work, and holds a lease named by `token` while it lives.
    """

    token: _Token
    tree: str | None = None
    options: dict[str, Any] = {}
    epochs: Annotated[int, Field(ge=1, le=2**53)] = 1
    settings: dict[str, Any] = {}
    without: Without | None = None
    reinstate: bool = False
    """Whether to take back what earlier rebuilds left out."""
    accept_incomplete: bool = False


class Abandon(Change):
    """End a rebuild without a switch. It changes nothing if that rebuild has ended."""

    rebuild: _Token
    reason: str
    cancelled: bool = False


class Switch(Change):
    """Go on from a file in the store.

    Without `reaches` it is a model file, which replaces the model here. With it, the file is a
    snapshot taken at that earlier position, and the events since are applied to it again.
    """

    file: _Token
    checksum: str
    reaches: _PositionText | None = None
    skips: _PositionText | None = None
    """The position that an operator chose to skip, for whoever reads the archive."""
    limits: _LimitValues = {}
    """The limits of a model that this event creates."""
    rebuild: _Token | None = None
    """The rebuild that made the file. If that has ended, the event changes nothing."""
    counts: dict[str, Annotated[int, Field(ge=0, le=2**53)]] = {}
    """What the rebuild made of the history's examples."""


class Mark(Change):
    """Changes nothing. It gives a stream that was lost an entry to go on from."""


Event = Feedback | Change
Edit = Rename | Merge | Retire | Restore
_CHANGES = {kind.__name__.lower().encode(): kind for kind in Change.__subclasses__()}
_SETTINGS = frozenset(field.name for field in fields(Settings))
_LIMITS = frozenset(field.name for field in fields(Limits))


def encode(event: Event, key: bytes | None = None) -> dict[bytes, bytes]:
    """
    >>> encode(Delete(), key=b"k1")
    {b'v': b'1', b'type': b'delete', b'json': b'{}', b'key': b'k1'}
    """
    if isinstance(event, Feedback):
        entry = {b"json": event.json}
    else:
        entry = {
            b"v": b"%d" % event.version,
            b"type": type(event).__name__.lower().encode(),
            b"json": orjson.dumps(dict(event), default=dict),
        }
    return entry | {b"key": key} if key else entry


def decode(entry: dict[bytes, bytes]) -> Event:
    """The event in an entry's fields; `InputError` if it holds none."""
    version = entry.get(b"v")
    if version is not None:
        if not (version.isdigit() and len(version) < 10 and int(version) > 0):
            raise InputError("v", "must be the version of the event format, or be left out")
        if int(version) > NEWEST_VERSION:
            raise NewerEventError(f"has version {int(version)}; this release reads version 1")
    if b"json" not in entry:
        raise InputError("json", "is missing; an entry needs a field of this name")
    if b"type" not in entry:
        return Feedback(entry[b"json"])
    kind = _CHANGES.get(entry[b"type"])
    if kind is None:
        raise InputError("type", "is not a kind of event; leave it out for feedback")
    try:
        change = kind.model_validate(parse_json(entry[b"json"], "json"))
    except ValidationError:
        raise InputError("json", f"is not the body of a {kind.__name__.lower()} event") from None
    settings, limits = getattr(change, "settings", {}), getattr(change, "limits", {})
    if not (settings.keys() <= _SETTINGS and limits.keys() <= _LIMITS):
        raise NewerEventError("has a setting that this release does not know")
    return change
