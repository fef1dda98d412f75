"""Routes that teach a model: examples and vocabularies."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response

from oplt import Example, InputError
from oplt_service.api.access import ADMIN, WRITE
from oplt_service.api.batch import Batch
from oplt_service.api.bodies import (
    INLINE_BYTES,
    NDJSON_TYPES,
    documents,
    media_type,
    parse_as,
    read_json_bytes,
    reply,
)
from oplt_service.api.labels import check_label
from oplt_service.api.schemas import EXAMPLE, Accepted, Applied, Timeout, VocabularyBody
from oplt_service.api.serving import (
    DEFAULT_TIMEOUT,
    ModelName,
    Receipt,
    find_model,
    in_log_thread,
    replica_of,
    submit,
    wait_for,
)
from oplt_service.events import Limits, Vocabulary, encode
from oplt_service.replica import Follower

router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])
_CATCH_UP_SECONDS = 2.0

Wait = Annotated[bool, Query(description="Reply once this replica has learned it.")]
Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=1000, description="A retry with it adds nothing."),
]
_REPLIES: dict[int | str, dict[str, Any]] = {200: {"model": Applied}, 202: {"model": Accepted}}
_BODY = documents({"anyOf": [EXAMPLE, {"type": "array", "items": EXAMPLE}]})
_BODY["requestBody"]["content"][NDJSON_TYPES[0]] = {"schema": {"type": "string"}}


@router.post(
    "/feedback", status_code=202, dependencies=[WRITE], responses=_REPLIES, openapi_extra=_BODY
)
async def feedback(
    request: Request,
    name: ModelName,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    key: Key = None,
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
    receipt = await submit(request, follower, event, wait=timeout if wait else None, key=_key(key))
    return _acknowledge(receipt, count)


@router.put(
    "/vocabulary",
    status_code=202,
    dependencies=[ADMIN],
    responses=_REPLIES,
    openapi_extra=documents(VocabularyBody),
)
async def vocabulary(
    request: Request,
    name: ModelName,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    key: Key = None,
) -> Response:
    """Give labels their display names. Labels that are not listed stay as they are."""
    follower = await find_model(request, name)
    body = await read_json_bytes(request)
    event = await asyncio.to_thread(_check_vocabulary, follower.limits, body)
    receipt = await submit(request, follower, event, wait=timeout if wait else None, key=_key(key))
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


def _check_vocabulary(limits: Limits, body: bytes) -> Vocabulary:
    vocabulary = parse_as(VocabularyBody, body)
    names: dict[str, str | None] = {}
    for index, term in enumerate(vocabulary.labels):
        try:
            label, name = _check_term(limits, term)
            if names.setdefault(label, name) != name:
                raise InputError("label", "is listed before with another name; keep one")
        except InputError as error:
            raise error.within(f"labels[{index}]") from None
    event = Vocabulary(names=names, teach=vocabulary.teach)
    limits.check_size("body", len(encode(event)[b"json"]))
    return event


def _check_term(limits: Limits, term: object) -> tuple[str, str | None]:
    if not isinstance(term, dict) or term.keys() != {"label", "name"}:
        raise InputError("", "must be an object with a label and a name, which may be null")
    name = term["name"]
    if not isinstance(name, str | None):
        raise InputError("name", "must be a string, or null to retire the label")
    label = check_label(limits, "label", term["label"])
    try:
        Example.from_dict({"text": name or ""}, labelled=False)
    except InputError as error:
        raise InputError("name", error.rule) from None
    limits.check_label("name", name or "")
    return label, name


def _key(header: str | None) -> bytes | None:
    return header.encode("latin-1") if header else None


def _acknowledge(receipt: Receipt, count: int) -> Response:
    accepted = {"accepted": count, "position": str(receipt.position)}
    if (outcome := receipt.outcome) is None:
        return reply(accepted, 202)
    skipped = [{"index": skip.example, "reason": skip.reason} for skip in outcome.skipped]
    applied = {"learned": outcome.learned, "duplicates": outcome.duplicates, "skipped": skipped}
    return reply(accepted | applied)
