"""Routes for the machines that watch a replica: liveness, readiness and Prometheus's metrics."""

import asyncio
import time
from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import BaseModel, Field

from oplt_service.api.access import rights_of
from oplt_service.api.keys import Rights
from oplt_service.api.lookup import replica_of
from oplt_service.api.openapi import error_response
from oplt_service.api.refusals import why_refused
from oplt_service.api.view import view_of
from oplt_service.errors import UnavailableError
from oplt_service.monitoring.estimate import estimate
from oplt_service.monitoring.metrics import MEDIA_TYPE, as_text
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel

router = APIRouter(tags=["operate"])
_NOT_READY = "This replica has not caught up with the log yet."


class Alive(BaseModel):
    status: Literal["alive"] = Field(description="Always this.")


class Ready(BaseModel):
    status: Literal["ready"] = Field(description="Always this.")


@router.get("/healthz", response_description="Alive.")
async def healthz() -> Alive:
    """Whether the process is alive."""
    return Alive(status="alive")


@router.get("/readyz", response_description="Ready.", responses=error_response(503, _NOT_READY))
async def readyz(request: Request) -> Ready:
    """Whether every model has caught up once. A later burst or outage does not undo it."""
    if not view_of(request).is_ready:
        raise UnavailableError(_NOT_READY)
    return Ready(status="ready")


@router.get(
    "/metrics", response_class=PlainTextResponse, response_description="Prometheus's text format."
)
async def metrics(request: Request) -> Response:
    """This replica's figures, for Prometheus. It answers while the log is away.

    Scrape each replica by itself. Only loaded models have figures. On Linux there are also the
    usual `process_*` figures. With workers, those have the label `process`, and requests are summed
    over all processes.

    A key that is limited to models gets only their figures.
    """
    readings = _readings(replica_of(request), rights := rights_of(request))
    write = request.app.state.metrics.text if rights.level else as_text
    text = await asyncio.to_thread(write, readings)
    return Response(text, media_type=MEDIA_TYPE)


def _readings(replica: Replica, rights: Rights) -> Iterator[Metric]:
    caught_up = "1 once this replica has first caught up with the log."
    yield GaugeMetricFamily("oplt_ready", caught_up, replica.is_ready)
    log_up = not (replica.pairing.outage or replica.pairing.write_fault)
    yield GaugeMetricFamily("oplt_log_up", "1 while the log answers and takes writes.", log_up)
    if rights.level:
        loaded, counted = replica.loaded, "What they count toward OPLT_MEMORY."
        yield GaugeMetricFamily("oplt_loaded_models", "Models in memory.", len(loaded.models))
        yield GaugeMetricFamily("oplt_loaded_bytes", counted, loaded.bytes)
        yield CounterMetricFamily(
            "oplt_model_loads", "Times that a model was loaded.", loaded.n_loads
        )
    families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
    for model, served in sorted(replica.models.copy().items()):
        if not (rights.on(model) and (served.exists or served.fault)):
            continue
        for name, value, meaning in _read_model(replica, served):
            if name not in families:
                kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                families[name] = kind(f"oplt_{name}", meaning, labels=["model"])
            if value is not None:
                families[name].add_metric([model], value)
    yield from families.values()


def _read_model(replica: Replica, served: ServedModel) -> Iterator[tuple[str, float | None, str]]:
    """Each metric's name without the prefix, its value if it has one, and its meaning."""
    state, snapshot = served.state, served.snapshot.cursor
    yield "lag_events", served.lag, "Events in the log that this replica has yet to apply."
    yield "stopped", served.fault is not None, "1 while the model predicts but does not learn."
    refusing = why_refused(replica, served.name) is not None
    yield "refusing_feedback", refusing, "1 while feedback is refused. `oplt status` says why."
    refused = replica.pairing.refusals.counts[served.name]
    yield "feedback_refused_total", refused, "Valid feedback that was refused, in requests."
    yield "events_applied_total", state.cursor.ordinal, "Events of its stream that were applied."
    yield "skipped_total", state.n_skipped, "Events and examples that could not be learned."
    yield "erased_left_out_total", state.n_erased, "Erased examples that were sent again."
    if (model := state.model) is None:
        return
    yield "examples_learned_total", state.n_learned, "Examples that feedback has taught."
    yield "examples", model.n_examples, "Examples in the model. A rebuild or import may lower it."
    yield "labels", model.labels.n_in_use, "Labels of the model."
    yield "memory_bytes", model.memory_bytes, "The memory that counts toward max_memory."
    yield "max_memory_bytes", model.recipe.settings.max_memory, "The setting max_memory."
    yield "at_ceiling", model.at_ceiling, "1 while it fills max_memory, and forgets to learn."
    age = max(0, time.time() - snapshot.position.milliseconds / 1000) if snapshot.ordinal else None
    yield "snapshot_age_seconds", age, "Time since the last event in the newest known snapshot."
    unsaved = max(0, state.cursor.ordinal - snapshot.ordinal)
    yield "events_since_snapshot", unsaved, "Events that a restart would apply again."
    live = estimate(model) | state.quality.summary()
    low, high = live["intervals"]["p@1"] or (None, None)
    rates = live["feedback_rates"] or {}
    yield "quality_samples", live["window"], "The fair samples that the estimate of P@1 is worth."
    yield "precision_at_1", live["p@1"], "Estimated P@1 on all traffic. Absent while unknown."
    yield "precision_at_1_low", low, "The lower end of its 95% interval."
    yield "precision_at_1_high", high, "The upper end of its 95% interval."
    yield "precision_at_5", live["p@5"], "Estimated P@5 on all traffic."
    yield "recall_at_5", live["recall@5"], "Estimated recall@5 on all traffic."
    yield "feedback_rate_right", rates.get("right"), "The share of right answers with feedback."
    yield "feedback_rate_wrong", rates.get("wrong"), "The share of wrong answers with feedback."
    yield "new_label_rate", live["new_label_rate"], "New labels an example, lately."
    yield "drifting", live["drifting"], "1 for 1,000 samples after a drift alarm, or until an undo."
    yield "drift_alarms_total", live["total_alarms"], "Collapses of P@1 that were found."
    yield "flagged_sources", live["flagged_sources"], "Sources that disagree far more than others."
