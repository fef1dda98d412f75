"""Routes that teach a model: examples and vocabularies."""

import asyncio
import logging
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt_service.api.access import ADMIN, WRITE
from oplt_service.api.batch import EXAMPLE, Batch
from oplt_service.api.bodies import INLINE_BYTES, NDJSON_TYPES, media_type, read_json_bytes, reply
from oplt_service.api.openapi import Responses, reference, refusal, takes
from oplt_service.api.query import DEFAULT_TIMEOUT, Timeout
from oplt_service.api.schemas import Logged
from oplt_service.api.serving import (
    IdempotencyKey,
    ModelName,
    Receipt,
    find_model,
    in_log_thread,
    replica_of,
    submit,
    wait_for,
)
from oplt_service.api.vocabularies import VocabularyRequest, read_vocabulary
from oplt_service.replica import Follower

logger = logging.getLogger("oplt.labels")
router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])
_CATCH_UP_SECONDS = 2.0

Wait = Annotated[bool, Query(description="Reply once this replica has learned it.")]


class Accepted(Logged):
    accepted: int = Field(description="How many examples or labels are in the log.")


class Skipped(BaseModel):
    index: int | None = Field(description="Its place in the request; null for all of it.")
    reason: str = Field(description="Why it was not learned.")


class Applied(Accepted):
    learned: int = Field(description="How many of them were learned.")
    duplicates: int = Field(description="How many had been learned before.")
    skipped: list[Skipped] = Field(description="Those that the model refused.")


_REPLIES: Responses = {
    200: {"model": Applied, "description": "With `wait`: this replica has applied it."},
    202: {"model": Accepted, "description": "It is in the log."},
    **refusal(429),
}
_ONE = reference("Example")
_BODY = takes({"anyOf": [_ONE, {"type": "array", "items": _ONE}], "$defs": {"Example": EXAMPLE}})
_BODY["requestBody"]["content"][NDJSON_TYPES[0]] = {
    "schema": {"type": "string", "description": "One example a line."}
}


@router.post(
    "/feedback",
    status_code=202,
    dependencies=[WRITE],
    responses=_REPLIES | refusal(410, "A `prediction_id` has expired, or is not this model's."),
    openapi_extra=_BODY,
)
async def feedback(
    request: Request,
    name: ModelName,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    key: IdempotencyKey = None,
) -> Response:
    """Log one example, an array of them, or one a line. All are logged, or none."""
    follower = await find_model(request, name)
    body = await read_json_bytes(request, also=NDJSON_TYPES)
    replica_of(request).check_room(follower)
    by_line = media_type(request) in NDJSON_TYPES
    if len(body) <= INLINE_BYTES:
        batch = Batch(follower.limits, body, by_line)
    else:
        batch = await asyncio.to_thread(Batch, follower.limits, body, by_line)
    if batch.ids:
        await in_log_thread(request, batch.recall, follower)
    if follower.model.settings.closed_vocabulary:
        await _refuse_typos(request, follower, batch)
    event, count = batch.event, len(batch.examples)
    del batch  # Its examples would be held, at many times the body's size, all through the wait.
    receipt = await submit(request, follower, event, wait=timeout if wait else None, key=key)
    return _acknowledge(receipt, count)


@router.put(
    "/vocabulary",
    status_code=202,
    dependencies=[ADMIN],
    responses=_REPLIES,
    openapi_extra=takes(VocabularyRequest),
)
async def import_vocabulary(
    request: Request,
    name: ModelName,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    key: IdempotencyKey = None,
) -> Response:
    """Give labels their display names. Labels that are not listed stay as they are."""
    follower = await find_model(request, name)
    body = await read_json_bytes(request)
    event = await asyncio.to_thread(read_vocabulary, follower.limits, body)
    receipt = await submit(request, follower, event, wait=timeout if wait else None, key=key)
    named = sum(1 for display in event.names.values() if display and not display.isspace())
    details = {"position": str(receipt.position), "teach": event.teach}
    details |= {"named": named, "retired": len(event.names) - named}
    logger.info("Model %s: a vocabulary is logged.", follower.name, extra=details)
    return _acknowledge(receipt, len(event.names))


async def _refuse_typos(request: Request, follower: Follower, batch: Batch) -> None:
    """A label may be in a vocabulary that is logged but not yet applied, so look twice.

    A replica that cannot catch up soon lets the batch pass, and the fold skips what it must.
    """
    if await asyncio.to_thread(batch.find_typo, follower.model):
        head = await in_log_thread(request, follower.look)
        if await wait_for(follower, head.last, _CATCH_UP_SECONDS) and (
            typo := await asyncio.to_thread(batch.find_typo, follower.model)
        ):
            raise typo


def _acknowledge(receipt: Receipt, count: int) -> Response:
    accepted = {"accepted": count, "position": str(receipt.position)}
    if (outcome := receipt.outcome) is None:
        return reply(accepted, 202)
    skipped = [{"index": skip.example, "reason": skip.reason} for skip in outcome.skipped]
    applied = {"learned": outcome.learned, "duplicates": outcome.duplicates, "skipped": skipped}
    return reply(accepted | applied)
