"""Routes that show what went wrong with a model, and get one that has stopped going again."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt.model import factory
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, find_model, open_stream, replica_of
from oplt_service.api.model_info import ModelInfo, describe
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import ModelName, Offset
from oplt_service.api.schemas import Body
from oplt_service.errors import UnknownModelError
from oplt_service.events import Position
from oplt_service.replica.follow.recovery import recover, skip
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.state import SKIPPED_KEPT

router = APIRouter(prefix="/v1/models/{name}", tags=["operate"])
_RESUME_SECONDS = 2.0
_RESUMED = "The model. If `stopped` is set, it has met another fault."


class SkipRequest(Body):
    position: str = Field(description="The one in the model's `stopped`.")


class SkippedEvent(BaseModel):
    position: str = Field(description="The event's.")
    index: int | None = Field(description="The example's place in it; null for the whole event.")
    id: str | None = Field(description="The example's, if it has one.")
    reason: str = Field(description="Why it was not learned.")


class SkippedPage(BaseModel):
    total: int = Field(
        description=f"All that were ever skipped. The latest {SKIPPED_KEPT} are kept."
    )
    skipped: list[SkippedEvent] = Field(description="Newest first.")


class Digest(BaseModel):
    digest: str = Field(description="Comparable within one release, on one platform.")
    position: str = Field(description="Exactly how far the model had learned.")


@router.get(
    "/skipped",
    dependencies=[ADMIN],
    response_model=SkippedPage,
    response_description="A page of them.",
)
async def list_skipped(
    served: CaughtUp,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=SKIPPED_KEPT, description="The most to list.")] = 100,
) -> Response:
    """The events and examples that were not learned, each with its id and its reason."""
    state = served.state
    page = list(state.skipped.copy())[::-1][offset : offset + limit]
    items = [
        {"position": one.position, "index": one.example, "id": one.id, "reason": one.reason}
        for one in page
    ]
    return reply({"total": state.n_skipped, "skipped": items})


@router.get(
    "/digest", dependencies=[ADMIN], response_model=Digest, response_description="The hash."
)
async def digest(served: CaughtUp) -> Response:
    """A hash of the whole model. Replicas at one position have the same."""

    def measure() -> dict[str, str]:
        with served.paused():
            return {"position": str(served.position), "digest": factory.digest(served.model)}

    return reply(await asyncio.to_thread(measure))


@router.post(
    "/recover",
    name="recover",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    response_description=_RESUMED,
    responses=error_response(409, "The model has not stopped at a gap."),
)
async def accept_gap(request: Request, name: ModelName) -> Response:
    """Accept a gap in the log. Every replica goes on from what this one has learned."""
    served = await _find_stopped(replica := replica_of(request), name)
    return await _resumed(
        replica, served, await asyncio.to_thread(recover, replica.followers[name])
    )


@router.post(
    "/skip",
    name="skip",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    response_description=_RESUMED,
    responses=error_response(409, "The model has not stopped at this event."),
    openapi_extra=request_body(SkipRequest),
)
async def give_up_event(request: Request, name: ModelName) -> Response:
    """Give up the event at which the model has stopped, on every replica."""
    served = await _find_stopped(replica := replica_of(request), name)
    position = Position.parse(parse_as(SkipRequest, await read_json_bytes(request)).position)
    switch = await asyncio.to_thread(skip, replica.followers[name], position)
    return await _resumed(replica, served, switch)


async def _find_stopped(replica: Replica, name: str) -> ServedModel:
    """A stream can stop before its model is created."""
    replica.pairing.require_log()
    served = replica.models.get(name)
    return await (open_stream if served and served.fault else find_model)(replica, name)


async def _resumed(replica: Replica, served: ServedModel, switch: Position) -> Response:
    await served.wait_for(switch, _RESUME_SECONDS)
    if not served.exists:
        raise UnknownModelError("The stream goes on, but holds no model; create it with PUT.")
    return reply(describe(replica, served))
