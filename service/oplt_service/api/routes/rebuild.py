"""Routes that start, watch and cancel a rebuild."""

import asyncio
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from oplt import ConflictError
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import read_json_bytes, reply
from oplt_service.api.openapi import refusal, takes
from oplt_service.api.orders import order_schema, read_order
from oplt_service.api.query import DEFAULT_TIMEOUT, Timeout
from oplt_service.api.serving import (
    CaughtUp,
    ModelName,
    change,
    check_learning,
    find_model,
    in_log_thread,
    replica_of,
    wait_for,
)
from oplt_service.errors import UnavailableError
from oplt_service.events import Abandon
from oplt_service.replica import Exclusion, Follower

router = APIRouter(prefix="/v1/models/{name}/rebuild", tags=["rebuild"])
_LAG_SECONDS = 1.0


class RebuildCounts(BaseModel):
    examples: int = Field(description="Learned.")
    left_out: int = Field(description="Named by `without`, now or earlier.")
    repeats: int = Field(description="Named by it, but only repeats of examples that stay.")
    replaced: int = Field(description="Replaced by a later form of their record.")
    refused: int = Field(description="Refused by the model.")


class LeftOut(BaseModel):
    source: list[str] = Field(description="The sources.")
    ids: int = Field(description="How many records.")
    first: str | None = Field(alias="from", description="The first position of the range.")
    last: str | None = Field(alias="to", description="Its last position.")
    before: str = Field(description="The position of the request. Later examples stay.")


class RebuildStatus(BaseModel):
    state: Literal["none", "running", "done", "failed", "cancelled"] = Field(
        description="A replica that says `done` serves the new model."
    )
    position: str | None = Field(description="The request's.")
    ended: str | None = Field(description="The position of the switch, or of the failure.")
    tree: str | None = Field(description="As requested.")
    epochs: int | None = Field(description="As requested.")
    stage: Literal["reading", "planning", "training", "catching up", "switching"] | None = Field(
        description="Set while it is running."
    )
    progress: float | None = Field(description="The share of the stage that is done, if known.")
    counts: RebuildCounts = Field(description="What became of the history's examples.")
    detail: str | None = Field(
        description="Why it failed or was cancelled, or what to know of its result."
    )
    without: list[LeftOut] = Field(description="What every later rebuild leaves out.")


_NO_COUNTS = dict.fromkeys(RebuildCounts.model_fields, 0)


@router.post(
    "",
    status_code=202,
    dependencies=[ADMIN],
    response_model=RebuildStatus,
    response_description="It has begun.",
    responses=refusal(409, "One is running, the history is incomplete, or the model has stopped."),
    openapi_extra=takes(order_schema(), required=False),
)
async def rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Make the model anew from its history, in the background, and switch every replica to it."""
    follower = await find_model(request, name)
    order = await asyncio.to_thread(read_order, await read_json_bytes(request))
    await _see_the_log(request, follower)
    check_learning(follower)
    replica = replica_of(request)
    replica.check_log()
    position = await in_log_thread(request, replica.rebuilds.begin, follower, order)
    if not await wait_for(follower, position, timeout):
        waiting = {"state": "running", "position": str(position), "stage": "reading"}
        return reply(_blank(follower) | waiting | {"tree": order.tree, "epochs": order.epochs}, 202)
    attempt = follower.served.rebuild
    if attempt is None or attempt.token != order.token:
        detail = "Another rebuild, or a deletion, came first; look at the model."
        raise ConflictError("", detail, code="rebuild_running" if attempt else "conflict")
    return reply(await _status(request, follower), 202)


@router.get("", response_model=RebuildStatus, response_description="Its status.")
async def rebuild_status(request: Request, follower: CaughtUp) -> Response:
    """The latest rebuild, whichever replica runs it."""
    await _see_the_log(request, follower)
    return reply(await _status(request, follower))


@router.delete(
    "",
    dependencies=[ADMIN],
    response_model=RebuildStatus,
    response_description="Its status: `done` if its switch came first.",
    responses=refusal(409, "None is running, or the model has stopped."),
)
async def cancel_rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Cancel the running rebuild."""
    follower = await find_model(request, name)
    await _see_the_log(request, follower)
    attempt = follower.served.running_rebuild
    if attempt is None:
        raise ConflictError("", "No rebuild is running.")
    event = Abandon(rebuild=attempt.token, reason="A request cancelled it.", cancelled=True)
    await change(request, follower, event, timeout)
    return reply(await _status(request, follower))


async def _see_the_log(request: Request, follower: Follower) -> None:
    """Else a call just after one to another replica could be told of the rebuild before."""
    if not (follower.fault or replica_of(request).outage):
        try:
            head = await in_log_thread(request, follower.look)
        except UnavailableError:
            return
        await wait_for(follower, head.last, _LAG_SECONDS)


async def _status(request: Request, follower: Follower) -> dict[str, Any]:
    replica, attempt, status = replica_of(request), follower.served.rebuild, _blank(follower)
    if attempt is None:
        return status
    status |= {
        "state": attempt.status,
        "position": str(attempt.position),
        "ended": attempt.ended and str(attempt.ended),
        "tree": attempt.tree,
        "epochs": attempt.epochs,
        "counts": attempt.counts or _NO_COUNTS,
        "detail": attempt.detail,
    }
    if attempt.status == "running":
        status["stage"] = "reading"
        if not replica.outage:
            status |= await in_log_thread(request, replica.rebuilds.progress, follower, attempt)
    return status


def _blank(follower: Follower) -> dict[str, Any]:
    without = [_describe(exclusion) for exclusion in follower.served.lineage.exclusions]
    known = {"state": "none", "counts": _NO_COUNTS, "without": without}
    return dict.fromkeys(RebuildStatus.model_fields) | known


def _describe(exclusion: Exclusion) -> dict[str, Any]:
    without, before = exclusion.without, exclusion.before
    span = {"from": without.first, "to": without.last, "before": str(before)}
    return {"source": without.sources, "ids": len(without.ids)} | span
