"""In a worker: passes on to the learner each request that needs more than a published model."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress

import httpx
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oplt_service.api.problems import problem
from oplt_service.errors import NeedsLearnerError, UnavailableError

_OWN_PATHS = re.compile(
    "/v1/models/[^/]+/predict(-batch)?|/annif/v1/projects/[^/]+/suggest(-batch)?|/healthz|/readyz"
)
_OF_ONE_CONNECTION = b"connection", b"expect", b"upgrade"
_OF_ONE_REPLY = b"connection", b"date", b"transfer-encoding"
_LOST = "This replica's learner has ended, and is being started again. Retry."
# A learner that is nearly back is worth a short wait.
_RESTART_SECONDS = 2.0


class Forwarding:
    def __init__(self, app: ASGIApp, address: str, has_learner: Callable[[], bool]) -> None:
        self._app, self._has_learner = app, has_learner
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=16)
        self._learner = httpx.AsyncHTTPTransport(uds=address, limits=limits, verify=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received: list[Message] = []

        async def receive_and_keep() -> Message:
            received.append(await receive())
            return received[-1]

        if _OWN_PATHS.fullmatch(scope["path"]):
            try:
                await self._app(scope, receive_and_keep, send)
                return
            except NeedsLearnerError:
                pass
        with suppress(ClientDisconnect):
            await self._forward(scope, _body(received, receive), receive, send)

    async def _forward(
        self, scope: Scope, body: AsyncIterator[bytes], receive: Receive, send: Send
    ) -> None:
        deadline = time.monotonic() + _RESTART_SECONDS
        while not self._has_learner():
            if time.monotonic() > deadline:
                return await problem(UnavailableError(_LOST))(scope, receive, send)
            await asyncio.sleep(0.02)
        target = scope["raw_path"] + (b"?" + query if (query := scope["query_string"]) else b"")
        headers = [header for header in scope["headers"] if header[0] not in _OF_ONE_CONNECTION]
        if not any(name == b"host" for name, _ in headers):
            headers.append((b"host", b""))
        request = httpx.Request(
            scope["method"],
            "http://learner",
            headers=headers,
            stream=_Stream(body),
            extensions={"target": target},
        )
        begun = False
        try:
            async with aclosing(await self._learner.handle_async_request(request)) as reply:
                headers = [one for one in reply.headers.raw if one[0].lower() not in _OF_ONE_REPLY]
                pieces = reply.aiter_raw()
                # The learner may end between its headers and its body, and that can still be a 503.
                piece, begun = await anext(pieces, None), True
                await send(
                    {"type": "http.response.start", "status": reply.status_code, "headers": headers}
                )
                while piece is not None:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                    piece = await anext(pieces, None)
        except httpx.TransportError:
            # The server closes a reply that is left unfinished, so nobody takes it for whole.
            if not begun:
                await problem(UnavailableError(_LOST))(scope, receive, send)
            return None
        return await send({"type": "http.response.body"})


class _Stream(httpx.AsyncByteStream):
    """Unlike a body given as `content`, it leaves the headers as they came."""

    def __init__(self, pieces: AsyncIterator[bytes]) -> None:
        self._pieces = pieces

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._pieces


async def _body(received: list[Message], receive: Receive) -> AsyncIterator[bytes]:
    """What the worker has read of the body, and then the rest."""
    while True:
        message = received.pop(0) if received else await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        yield message["body"]
        if not message["more_body"]:
            return
