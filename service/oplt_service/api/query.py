"""Refuses query parameters that a route does not have, so that a typo cannot pass silently."""

from collections.abc import Iterator

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant

from oplt import InputError


def _names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _names(inner)


async def _check(request: Request) -> None:
    if request.scope["query_string"]:
        known = sorted(_names(request.scope["route"].dependant))
        if not set(request.query_params) <= set(known):
            mend = f"it has {', '.join(known)}" if known else "put options in the body"
            raise InputError("query", f"has a parameter that this call does not; {mend}")


KNOWN_PARAMETERS = Depends(_check)
