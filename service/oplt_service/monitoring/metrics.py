"""The figures of a replica, in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from oplt_service.monitoring.traffic import BOUNDS, Traffic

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


@dataclass
class Scrape:
    traffic: Traffic
    replica: Readings
    models: Mapping[str, Readings]

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        for name, meaning in _OF_REPLICA.items():
            yield GaugeMetricFamily(f"oplt_{name}", meaning, self.replica[name])
        for name, meaning in _OF_MODEL.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"oplt_{name}", meaning, labels=["model"])
            for model, readings in self.models.items():
                if (value := readings.get(name)) is not None:
                    family.add_metric([model], value)
            yield family
        yield from ProcessCollector(registry=None).collect()

    def _requests(self) -> Iterator[Metric]:
        traffic, labels = self.traffic, ["method", "route"]
        replies = CounterMetricFamily("oplt_requests", "Requests.", labels=[*labels, "status"])
        for (method, route, status), count in traffic.replies.items():
            replies.add_metric([method, route, str(status)], count)
        yield replies
        times = HistogramMetricFamily("oplt_request_seconds", "Time to reply.", labels=labels)
        for key, counts in traffic.buckets.items():
            buckets = zip([*map(str, map(float, BOUNDS)), "+Inf"], accumulate(counts), strict=True)
            times.add_metric(key, list(buckets), traffic.seconds[key])
        yield times
