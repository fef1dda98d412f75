"""The parameters that routes share, and the refusal of a query parameter that a route lacks."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request
from fastapi.dependencies.models import Dependant

from oplt import InputError
from oplt_service.events import DEFAULT_MODEL, NAME_PATTERN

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
After = Annotated[
    str | None, Query(description="First wait until this replica has learned up to this position.")
]
Timeout = Annotated[float, Query(ge=0, le=MAX_TIMEOUT, description="Seconds to wait at most.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")]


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
