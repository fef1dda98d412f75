"""Counts and times the requests that pass."""

import logging
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

logger = logging.getLogger("oplt.access")
BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_METHODS = frozenset(map(str, HTTPMethod))


class Traffic:
    """Only the event loop touches it, which spares a prediction the locks of Prometheus's own."""

    def __init__(self) -> None:
        self.replies: Counter[tuple[str, str, int]] = Counter()
        """By method, route and status."""
        self.buckets: dict[tuple[str, str], list[int]] = defaultdict(
            lambda: [0] * (len(BOUNDS) + 1)
        )
        self.seconds: dict[tuple[str, str], float] = defaultdict(float)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self.replies[method, route, status] += 1
        self.buckets[method, route][bisect_left(BOUNDS, seconds)] += 1
        self.seconds[method, route] += seconds


class Meter:
    """A request counts under its route's template, so no caller can add a series at will."""

    def __init__(self, app: ASGIApp, traffic: Traffic, access_log: bool) -> None:
        self._app, self._traffic, self._access_log = app, traffic, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            seconds = time.perf_counter() - began
            method = scope["method"] if scope["method"] in _METHODS else "other"
            self._traffic.count(
                method, getattr(scope.get("route"), "path", "other"), status, seconds
            )
            if self._access_log:
                details = {"method": method, "path": scope["path"], "status": status}
                logger.info("A request.", extra=details | {"seconds": round(seconds, 6)})
