"""Reads request bodies within the size limit, and writes JSON replies."""

from collections.abc import AsyncIterator, Mapping
from typing import TypeVar

import orjson
from fastapi import Request, Response
from pydantic import BaseModel, ValidationError

from oplt_service.api.problems import HttpError, first_error
from oplt_service.events import parse_json
from oplt_service.events.limits import too_large

Schema = TypeVar("Schema", bound=BaseModel)
NDJSON_TYPES = ("application/x-ndjson", "application/ndjson", "application/jsonl")
# Up to this many bytes, the work on a body takes less time than handing it to a thread.
INLINE_BYTES = 4096


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(body), status, headers, "application/json")


async def stream_body(request: Request, limit: str = "max_body_size") -> AsyncIterator[bytes]:
    """The body in pieces. `limit` names the setting that bounds it."""
    most, size = int(getattr(request.app.state.replica.config, limit)), 0
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise too_large("body", "bytes", limit, most)
    async for piece in request.stream():
        size += len(piece)
        if size > most:
            raise too_large("body", "bytes", limit, most)
        yield piece


async def read_body(request: Request) -> bytes:
    return b"".join([piece async for piece in stream_body(request)])


async def read_json_bytes(request: Request, also: tuple[str, ...] = ()) -> bytes:
    """The body, if its content type is JSON, one of `also`, or not given."""
    kind = media_type(request)
    if kind not in ("application/json", "") and kind not in also and not kind.endswith("+json"):
        form = " (curl -d sends a form unless told)" if "form" in kind else ""
        detail = f"The body must be JSON: send the header Content-Type: application/json{form}."
        raise HttpError(415, "unsupported_media_type", detail)
    return (await read_body(request)).removeprefix(b"\xef\xbb\xbf")


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def parse_as(schema: type[Schema], body: bytes) -> Schema:
    return check_as(schema, parse_json(body, "body"))


def check_as(schema: type[Schema], data: object) -> Schema:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise first_error(error.errors(include_input=False, include_url=False)) from None
