"""A replica's metrics, in Prometheus's text format."""

import logging
import time
from collections.abc import Iterator, Mapping
from http import HTTPMethod
from types import SimpleNamespace

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

logger = logging.getLogger("oplt.access")
_BUCKETS = 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60
_METHODS = frozenset(map(str, HTTPMethod))
MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
Readings = Mapping[str, float | None]
"""By name, without the prefix. None leaves a figure out."""

# A name that ends in _total is a counter.
_OF_REPLICA = {
    "ready": "1 once this replica has first caught up with the log.",
    "log_up": "1 while the log can be reached.",
}
_OF_MODEL = {
    "lag_events": "Events in the log that this replica has yet to apply.",
    "stopped": "1 while the model predicts but does not learn.",
    "events_applied_total": "Events of the model's stream that were applied.",
    "examples_learned_total": "Examples that feedback has taught.",
    "examples": "Examples that the model holds. A rebuild or an import may lower it.",
    "skipped_total": "Events and examples that could not be learned.",
    "labels": "Labels of the model.",
    "memory_bytes": "The memory that counts toward max_memory.",
    "max_memory_bytes": "The setting max_memory.",
    "snapshot_age_seconds": "Time since the last event that the newest known snapshot holds.",
    "events_since_snapshot": "Events that a restart would apply again.",
    "precision_at_1": "Rolling P@1 of predictions made before learning.",
    "precision_at_5": "Rolling P@5 of predictions made before learning.",
    "recall_at_5": "Rolling recall@5 of predictions made before learning.",
    "new_label_rate": "New labels an example, lately.",
    "drifting": "1 while the latest drift alarm lies within the rolling window.",
    "drift_alarms_total": "Falls of P@1 that ADWIN has found.",
}


class Metrics:
    def __init__(self) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        labels = ["method", "route"]
        self.requests = prometheus.Counter(
            "oplt_requests", "Requests.", [*labels, "status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "oplt_request_seconds", "Time to reply.", labels, registry=registry, buckets=_BUCKETS
        )

    def text(self, replica: Readings, models: Mapping[str, Readings]) -> bytes:
        """The metrics of requests and of the process, with these present readings."""
        families = [*self._registry.collect(), *_families(replica, models)]
        return prometheus.generate_latest(SimpleNamespace(collect=lambda: families))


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
        finally:
            seconds = time.perf_counter() - began
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.seconds.labels(method, route).observe(seconds)
            if self._access_log:
                details = {"method": method, "path": scope["path"], "status": status}
                logger.info("A request.", extra=details | {"seconds": round(seconds, 6)})


def _families(replica: Readings, models: Mapping[str, Readings]) -> Iterator[Metric]:
    for name, meaning in _OF_REPLICA.items():
        yield GaugeMetricFamily(f"oplt_{name}", meaning, replica[name])
    for name, meaning in _OF_MODEL.items():
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"oplt_{name}", meaning, labels=["model"])
        for model, readings in models.items():
            if (value := readings.get(name)) is not None:
                family.add_metric([model], value)
        yield family
