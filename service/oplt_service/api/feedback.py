"""Routes that teach a model: examples and vocabularies."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response

from oplt import Example, InputError
from oplt_service.api.access import ADMIN, WRITE
from oplt_service.api.bodies import (
    INLINE_BYTES,
    NDJSON_TYPES,
    documents,
    media_type,
    parse_as,
    read_json_bytes,
    reply,
)
from oplt_service.api.schemas import EXAMPLE, Accepted, Applied, Timeout, VocabularyBody
from oplt_service.api.serving import (
    DEFAULT_TIMEOUT,
    ModelName,
    Receipt,
    find_model,
    replica_of,
    submit,
)
from oplt_service.events import Feedback, Limits, Vocabulary, encode, parse_json
from oplt_service.replica import Follower

router = APIRouter(prefix="/v1/models/{name}", tags=["learn"])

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
        event, count = _check_feedback(follower, body, by_line)
    else:
        event, count = await asyncio.to_thread(_check_feedback, follower, body, by_line)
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


def _check_feedback(follower: Follower, body: bytes, by_line: bool) -> tuple[Feedback, int]:
    """The body goes into the log as it came, and the fold reads it by these same rules."""
    limits = follower.limits
    if by_line:
        lines = {n: line for n, line in enumerate(body.split(b"\n"), 1) if line.strip()}
        limits.check_batch("body", len(lines))
        items = [parse_json(line, f"line {number}") for number, line in lines.items()]
        places = [f"line {number}" for number in lines]
        body = b"[%b]" % b",".join(line.removeprefix(b"\xef\xbb\xbf") for line in lines.values())
    else:
        data = parse_json(body, "body")
        items, places = (data, []) if isinstance(data, list) else ([data], [""])
    limits.check_size("body", len(body))
    limits.check_batch("body", len(items))
    for index, item in enumerate(items):
        try:
            limits.check_example(Example.from_dict(item))
        except InputError as error:
            place = places[index] if places else f"[{index}]"
            raise (error.within(place) if place else error) from None
    return Feedback(body), len(items)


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
    try:
        (label,) = Example.from_dict({"text": name or "", "labels": [term["label"]]}).labels
    except InputError as error:
        raise InputError("name" if error.field == "text" else "label", error.rule) from None
    limits.check_label("label", label)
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
