"""Routes for whoever runs the service: health, what was skipped, and ways out of a fault."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import documents, parse_as, read_json_bytes, reply
from oplt_service.api.models import describe
from oplt_service.api.schemas import Digest, ModelInfo, Offset, SkipBody, SkippedPage, Timeout
from oplt_service.api.serving import (
    DEFAULT_TIMEOUT,
    ModelName,
    catch_up,
    find_model,
    open_stream,
    replica_of,
    wait_for,
)
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import Position
from oplt_service.replica import Follower, recovery
from oplt_service.replica.state import SKIPPED_KEPT

router = APIRouter(tags=["operate"])
_MODEL = "/v1/models/{name}"


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """503 until every model has first caught up. A later burst or outage does not undo it."""
    if not replica_of(request).is_ready:
        raise UnavailableError("This replica has not caught up with the log yet.")
    return {"status": "ready"}


@router.get(f"{_MODEL}/skipped", response_model=SkippedPage)
async def skipped(
    request: Request,
    name: ModelName,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=SKIPPED_KEPT)] = 100,
) -> Response:
    """The events and examples that were not learned, newest first, each with its reason."""
    state = (await find_model(request, name)).served
    page = list(state.skipped.copy())[::-1][offset : offset + limit]
    items = [
        {"position": skip.position, "index": skip.example, "id": skip.id, "reason": skip.reason}
        for skip in page
    ]
    return reply({"total": state.n_skipped, "skipped": items})


@router.get(f"{_MODEL}/digest", dependencies=[ADMIN], response_model=Digest)
async def digest(
    request: Request, name: ModelName, after: str | None = None, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """A hash of the whole model. Replicas at one position have the same."""
    follower = await find_model(request, name)
    await catch_up(follower, after, timeout)

    def measure() -> dict[str, str]:
        with follower.paused():
            return {"position": str(follower.position), "digest": follower.model.digest()}

    return reply(await asyncio.to_thread(measure))


@router.post(f"{_MODEL}/recover", dependencies=[ADMIN], response_model=ModelInfo)
async def recover(request: Request, name: ModelName) -> Response:
    """Accept a gap in the log. Every replica goes on from what this one has learned."""
    follower = await _find_stopped(request, name)
    return await _resumed(request, follower, await asyncio.to_thread(recovery.recover, follower))


@router.post(
    f"{_MODEL}/skip",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    openapi_extra=documents(SkipBody),
)
async def skip(request: Request, name: ModelName) -> Response:
    """Give up the event at which the model has stopped, on every replica."""
    follower = await _find_stopped(request, name)
    position = Position.parse(parse_as(SkipBody, await read_json_bytes(request)).position)
    switch = await asyncio.to_thread(recovery.skip, follower, position)
    return await _resumed(request, follower, switch)


async def _find_stopped(request: Request, name: str) -> Follower:
    """A stream can stop before its model is created."""
    follower = replica_of(request).followers.get(name)
    return await (open_stream if follower and follower.fault else find_model)(request, name)


async def _resumed(request: Request, follower: Follower, switch: Position) -> Response:
    await wait_for(follower, switch, 2)
    if not follower.exists:
        raise UnknownModelError("The stream goes on, but holds no model; create it with PUT.")
    return reply(describe(replica_of(request), follower))
