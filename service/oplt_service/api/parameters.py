"""The parameters that routes share, and the refusal of a query parameter that a route lacks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request
from fastapi.dependencies.models import Dependant
from pydantic import Field

from oplt import InputError
from oplt_service.events import DEFAULT_MODEL, NAME_PATTERN, Position

DEFAULT_TIMEOUT = 30.0
MAX_TIMEOUT = 300.0

ModelName = Annotated[
    str,
    Path(
        description="The model's name.",
        json_schema_extra={"pattern": NAME_PATTERN},
        openapi_examples={"default": {"value": DEFAULT_MODEL}},
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=1000, description="A retry with it adds nothing."),
]
_AFTER = "First wait until this replica has learned up to this position."
After = Annotated[str | None, Query(description=_AFTER)]
AfterInBody = Annotated[str | None, Field(description=_AFTER)]
TimeoutInBody = Annotated[
    float, Field(ge=0, le=MAX_TIMEOUT, description="Seconds to wait for that at most.")
]
Timeout = Annotated[float, Query(ge=0, le=MAX_TIMEOUT, description="Seconds to wait at most.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")]


def position_of(text: str, field: str, *, is_end: bool = False) -> Position:
    """The first or the last position that a day, a time or a position stands for.

    >>> position_of("1970-01-02", "from"), position_of("1970-01-02", "to", is_end=True)[0]
    (Position(milliseconds=86400000, sequence=0), 172799999)
    >>> position_of("1970-01-01T03:00+02:00", "from"), position_of("17-0", "from")
    (Position(milliseconds=3600000, sequence=0), Position(milliseconds=17, sequence=0))
    """
    # 2026-12 and 27-12 would pass for stream ids, and so for the start of time.
    if re.fullmatch(r"\d+-\d+", text) and not re.fullmatch(r"\d{1,4}-0?[1-9]\d{0,3}", text):
        return Position.parse(text, field)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        forms = "a day such as 2026-12-27, a time such as 2026-12-27T09:30Z, or a position"
        raise InputError(field, f"must be {forms}") from None
    with suppress(ValueError):
        moment = datetime.combine(date.fromisoformat(text), time.max if is_end else time.min)
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return Position(max(0, since // timedelta(milliseconds=1)), (2**64 - 1) * is_end)


def _names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _names(inner)


async def _check(request: Request) -> None:
    """A typo must not pass silently."""
    if request.scope["query_string"]:
        known = sorted(_names(request.scope["route"].dependant))
        if not set(request.query_params) <= set(known):
            advice = f"it has {', '.join(known)}" if known else "it takes none"
            raise InputError("query", f"has a parameter that this call does not; {advice}")


KNOWN_PARAMETERS = Depends(_check)
