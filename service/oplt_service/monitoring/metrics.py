"""A replica's metrics, in Prometheus's text format."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from http import HTTPMethod
from types import SimpleNamespace

import prometheus_client as prometheus
from prometheus_client import multiprocess, values
from prometheus_client.core import Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oplt_service.errors import NeedsLearnerError

logger = logging.getLogger("oplt.access")
_BUCKETS = 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60
_METHODS = frozenset(map(str, HTTPMethod))
MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


def count_across_processes(folder: str) -> None:
    """Have the processes forked from here on count in files, which any of them can sum."""
    os.environ[_FOLDER] = folder
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = prometheus.CollectorRegistry()
        self.processes: Callable[[], dict[str, int]] | None = None
        """With workers: the id of each process, by its name."""
        labels = ["method", "route"]
        self._requests = prometheus.Counter(
            "oplt_requests", "Requests.", [*labels, "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "oplt_request_seconds", "Time to reply.", labels, registry=registry, buckets=_BUCKETS
        )
        # Finding a series by its labels takes longer than counting in it.
        self.series = cache(self._series)

    def _series(
        self, method: str, route: str, status: int
    ) -> tuple[prometheus.Counter, prometheus.Histogram]:
        return self._requests.labels(method, route, status), self._seconds.labels(method, route)

    def text(self, readings: Iterable[Metric]) -> bytes:
        """The metrics of requests and of the process, with these present readings."""
        if self.processes:
            summed = multiprocess.MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
            families = [*summed, *_of_processes(self.processes()), *readings]
        else:
            own = prometheus.ProcessCollector(registry=None).collect()
            families = [*self._registry.collect(), *own, *readings]
        return as_text(families)


def as_text(families: Iterable[Metric]) -> bytes:
    return prometheus.generate_latest(SimpleNamespace(collect=lambda: families))


def _of_processes(processes: dict[str, int]) -> Iterator[Metric]:
    """The usual figures of each process, under the label `process`."""
    joined: dict[str, Metric] = {}
    for name, pid in sorted(processes.items()):
        for family in prometheus.ProcessCollector(pid=pid.__int__, registry=None).collect():
            samples = [sample._replace(labels={"process": name}) for sample in family.samples]
            family.samples = []
            joined.setdefault(family.name, family).samples += samples
    return iter(joined.values())


class MetricsMiddleware:
    """A request counts under its route's template, so no caller can add a series at will."""

    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self._app, self._metrics, self._access_log = app, metrics, access_log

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
        except NeedsLearnerError:
            status = 0  # The learner will count it.
            raise
        finally:
            if status:
                self._count(scope, status, time.perf_counter() - began)

    def _count(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        requests, times = self._metrics.series(method, route, status)
        requests.inc()
        times.observe(seconds)
        if self._access_log:
            details = {"method": method, "path": scope["path"], "status": status}
            logger.info("A request.", extra=details | {"seconds": round(seconds, 6)})
