"""Routes that erase examples for good, and say how far that has come."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import InputError
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import check_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, find_model, replica_of
from oplt_service.api.openapi import error_response, request_body, schema_of
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Timeout
from oplt_service.api.routes.rebuild import Name, OneOrMany, catch_up_briefly
from oplt_service.api.schemas import Body
from oplt_service.errors import UnavailableError
from oplt_service.events import Erase, Position, parse_json
from oplt_service.replica.erasure.queued import erase_records
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.erasure import Erasure, name_hash
from oplt_service.replica.writer import check_learning

router = APIRouter(prefix="/v1/models/{name}/erase", tags=["rebuild"], dependencies=[ADMIN])
_STEPS = ["remembered inputs", "model", "log", "snapshots", "archive"]
_PUBLISH_SECONDS = 5.0


class EraseRequest(Body):
    """An example is erased if either fits it, and it was logged before the request."""

    ids: list[Name] = Field([], description="Records, in all their forms.")
    source: OneOrMany = Field([], description="A source, or several.")
    accept_incomplete: bool = Field(
        False,
        description="Where the history is incomplete, let the model forget all that is not in it, "
        "an imported model included. Without this, such an erasure ends as `incomplete`.",
    )


class ErasureCounts(BaseModel):
    ids: int = Field(description="Named by the request.")
    sources: int = Field(description="Named by the request.")
    queued: int = Field(description="Records that were taken from the review queue.")
    examples: int | None = Field(
        description="Found in the log and the archive, less their retries."
    )
    copies: int | None = Field(
        description="Examples and queued records of the same text but other names. They stay."
    )


class ErasureStatus(BaseModel):
    state: Literal["none", "running", "done", "incomplete"] = Field(
        description="`incomplete` has ended, and `problems` says what it could not do."
    )
    position: str | None = Field(description="The request's, by which to ask for its status.")
    ended: str | None = Field(description="The position at which it ended.")
    left: list[str] = Field(description=f"What is yet to be cleared, of: {', '.join(_STEPS)}.")
    counts: ErasureCounts | None = Field(description="What it names, and what it has found.")
    waits_for: str | None = Field(description="What holds it up on this replica, if anything.")
    problems: list[str] = Field(description="What it could not do.")
    notes: list[str] = Field(description="What else to know of the result.")


_BODY = schema_of(EraseRequest) | {"examples": [{"ids": ["ticket-4711"]}]}


@router.post(
    "",
    status_code=202,
    response_model=ErasureStatus,
    response_description="It has begun.",
    responses=error_response(409, "The model has stopped."),
    openapi_extra=request_body(_BODY),
)
async def erase(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Erase examples from the model, and from all that the service stores. It cannot be undone.

    The model is rebuilt without them while it goes on learning and predicting. Requests that come
    together, or during a rebuild, share the next one.
    """
    served = await find_model(replica := replica_of(request), name)
    asked = check_as(EraseRequest, parse_json(await read_json_bytes(request), "body"))
    if not (asked.ids or asked.source):
        raise InputError("body", "names nothing; give ids or a source")
    served.limits.check_batch("ids", len(asked.ids))
    served.limits.check_batch("source", len(asked.source))
    check_learning(served)
    replica.pairing.require_log()
    # The queue comes first, so that no answer to an erased record is logged after the request.
    queued = await replica.writer.in_thread(
        erase_records, replica.log, name, asked.ids, asked.source
    )
    event = Erase(
        ids=sorted(set(map(name_hash, asked.ids))),
        sources=sorted(set(map(name_hash, asked.source))),
        accept_incomplete=asked.accept_incomplete,
        queued=queued,
    )
    position = (await replica.writer.change(served, event, timeout)).position
    counts = {"ids": len(event.ids), "sources": len(event.sources), "queued": queued}
    erasure = _find(served, position) or Erasure(position, [], [], False, counts)
    return reply(await _status(replica, served, erasure), 202)


@router.get("", response_model=ErasureStatus, response_description="Its status.")
async def erasure_status(
    request: Request,
    served: CaughtUp,
    position: Annotated[
        str | None, Query(description="A request's. By default the latest, which ends last.")
    ] = None,
) -> Response:
    """How far an erasure has come. The latest 1,000 that have ended are remembered."""
    await catch_up_briefly(replica := replica_of(request), served)
    if position is None:
        erasure = next(reversed(served.state.erasures), None)
    else:
        if (erasure := _find(served, at := Position.parse(position))) is None:
            if served.position < at <= served.head.last:
                raise UnavailableError("This replica has not yet come to that request; retry.")
            raise InputError("position", "is not that of an erasure which the model remembers")
    if erasure is None:
        empty = {"state": "none", "left": [], "problems": [], "notes": []}
        return reply(dict.fromkeys(ErasureStatus.model_fields) | empty)
    return reply(await _status(replica, served, erasure))


def _find(served: ServedModel, position: Position) -> Erasure | None:
    return next((one for one in served.state.erasures if one.position == position), None)


async def _status(replica: Replica, served: ServedModel, erasure: Erasure) -> dict[str, Any]:
    # Workers answer from the old model until they have been given the new one.
    has_ended = erasure.ended is not None and await served.wait_for(erasure.ended, _PUBLISH_SECONDS)
    notes, waits_for = list(erasure.notes), None
    if has_ended:
        state, left = "incomplete" if erasure.problems else "done", []
    else:
        state, left = "running", _STEPS[2 if erasure.rebuilt else min(erasure.attempts, 1) :]
        stop = served.fault and served.fault.detail
        waits_for = replica.pairing.outage or stop or replica.eraser.obstacles.get(served.name)
    if copies := erasure.counts.get("copies"):
        stay = "Records with the same text, but another id and source, stay"
        notes.append(f"{stay}: {copies:,}. Name their ids or sources to erase them too.")
    return {
        "state": state,
        "position": str(erasure.position),
        "ended": str(erasure.ended) if has_ended else None,
        "left": left,
        "counts": dict.fromkeys(ErasureCounts.model_fields) | erasure.counts,
        "waits_for": waits_for,
        "problems": erasure.problems,
        "notes": notes,
    }
