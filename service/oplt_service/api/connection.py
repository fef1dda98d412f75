"""Ends connections on which a request has stalled, which Uvicorn would keep for ever.

Connections are checked every `OPLT_REQUEST_TIMEOUT`. One whose request came at less than 1 KB a
second throughout is closed. On Linux, so is one whose reply goes unread for twice that time.
"""

import asyncio
import socket
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from oplt_service.api.problems import HttpError, problem

# The slowest that a request may come, on average over `request_timeout`.
_BYTES_PER_SECOND = 1000


class Connection(HttpToolsProtocol):
    """A timer for each connection, rather than each request, which would slow predictions."""

    def __init__(self, *arguments: Any, timeout: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._timeout, self._received = timeout, 0
        self._is_awaited = self._was_awaited = True
        """Whether a request, or the rest of one, is to come: now, and all through this period."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._timeout, self._check)
        # The system ends a connection whose client does not read its reply.
        with suppress(AttributeError, OSError):
            option = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT
            transport.get_extra_info("socket").setsockopt(*option, int(2000 * self._timeout))

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._is_awaited = True
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._is_awaited = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_awaited = self._was_awaited = False
        super().on_message_complete()

    def _check(self) -> None:
        # While reading is paused, it is the client that waits.
        is_awaited = self._is_awaited and self.transport.is_reading()
        if is_awaited and self._was_awaited and self._received < self._timeout * _BYTES_PER_SECOND:
            if self.scope and not (self.cycle and self.cycle.response_started):
                self.transport.write(_timed_out(self._timeout))
            self.transport.close()
            return
        self._was_awaited, self._received = is_awaited, 0
        self._timer = self.loop.call_later(self._timeout, self._check)


def _timed_out(seconds: float) -> bytes:
    detail = f"The request stalled for {seconds:g} seconds (request_timeout). Send it again."
    reply = problem(HttpError(408, "request_timeout", detail, {"Connection": "close"}))
    headers = b"".join(b"%b: %b\r\n" % header for header in reply.raw_headers)
    return b"HTTP/1.1 408 Request Timeout\r\n%b\r\n%b" % (headers, bytes(reply.body))
