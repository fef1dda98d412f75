"""Reads request bodies within the limits, and writes JSON replies."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import TypeVar

import numpy as np
import orjson
from fastapi import Request, Response
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from oplt_service.api.problems import HttpError, first_error
from oplt_service.events import parse_json
from oplt_service.events.limits import too_large

Schema = TypeVar("Schema", bound=BaseModel)
NDJSON_TYPES = ("application/x-ndjson", "application/ndjson", "application/jsonl")
# Up to this many bytes, the work on a body takes less time than handing it to a thread.
INLINE_BYTES = 4096
# Parsed, an empty array or object takes thirty times its bytes. A valid body has far fewer than
# one in this many bytes of the largest, or than this many for each example.
_BYTES_PER_CONTAINER, _CONTAINERS_PER_EXAMPLE = 32, 8
_UNCOUNTED = bytes(set(range(256)) - set(b'"[{'))
_BUFFERED = 2**16


class _LargeReply(Response):
    """Ends only once it is sent, so that its request stays charged while the client reads."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        await send({"type": "http.response.body"})


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    content = orjson.dumps(body)
    kind = Response if len(content) <= _BUFFERED else _LargeReply
    return kind(content, status, headers, "application/json")


async def stream_body(request: Request, limit: str) -> AsyncIterator[bytes]:
    """The body in pieces. `limit` names the setting that bounds it."""
    most, size = int(getattr(request.app.state.replica.config, limit)), 0
    if _declared_size(request) > most:
        raise too_large("body", "bytes", limit, most)
    async for piece in request.stream():
        size += len(piece)
        if size > most:
            raise too_large("body", "bytes", limit, most)
        yield piece


async def read_body(request: Request) -> bytes:
    """The whole body. Unless it is short, it is charged to the process's budget."""
    state, declared = request.app.state, _declared_size(request)
    most = int(state.replica.config.max_body_size)
    if 0 < declared <= min(INLINE_BYTES, most):
        body = b""
        message: Message = {"more_body": True}
        while message.get("more_body"):
            if (message := await request.receive())["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message["body"]
        return body
    if INLINE_BYTES < declared <= most:
        state.budget.check(declared)
    pieces = []
    async for piece in stream_body(request, "max_body_size"):
        if piece:
            state.budget.charge(len(piece))
            pieces.append(piece)
    return b"".join(pieces)


def _declared_size(request: Request) -> int:
    declared = _header(request, b"content-length")
    return int(declared) if declared.isdecimal() else 0


def _header(request: Request, name: bytes) -> str:
    """Several times quicker than `request.headers`."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return ""


async def read_json_bytes(request: Request, also: tuple[str, ...] = ()) -> bytes:
    """The body, if its content type is JSON, one of `also`, or not given."""
    kind = media_type(request)
    if kind not in ("application/json", "") and kind not in also and not kind.endswith("+json"):
        form = " (curl -d sends a form unless told)" if "form" in kind else ""
        detail = f"The body must be JSON: send the header Content-Type: application/json{form}."
        raise HttpError(415, "unsupported_media_type", detail)
    body = (await read_body(request)).removeprefix(b"\xef\xbb\xbf")
    if len(body) > _BUFFERED:
        config = request.app.state.replica.config
        most = max(
            config.max_body_size // _BYTES_PER_CONTAINER,
            config.max_batch_size * _CONTAINERS_PER_EXAMPLE,
        )
        if len(body) > most and await asyncio.to_thread(count_containers, body) > most:
            raise too_large("body", "arrays and objects", "max_batch_size, max_body_size", most)
    return body


def count_containers(json: bytes) -> int:
    """The arrays and objects in JSON, found without the time and memory of parsing it.

    >>> count_containers(orjson.dumps([{"text": 'a "{" or a [ \\\\'}, []]))
    3
    """
    count, is_in_string = 0, False
    json = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    for start in range(0, len(json), _BUFFERED):
        marks = np.frombuffer(json[start : start + _BUFFERED].translate(None, _UNCOUNTED), np.uint8)
        if len(marks):
            quotes = marks == ord('"')
            inside = np.logical_xor.accumulate(quotes) ^ is_in_string
            count, is_in_string = count + int((~(inside | quotes)).sum()), bool(inside[-1])
    return count


def media_type(request: Request) -> str:
    return _header(request, b"content-type").partition(";")[0].strip().lower()


def parse_as(schema: type[Schema], body: bytes) -> Schema:
    return check_as(schema, parse_json(body, "body"))


def check_as(schema: type[Schema], data: object) -> Schema:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise first_error(error.errors(include_input=False, include_url=False)) from None
