"""Routes for the machines that watch a replica: liveness, readiness and Prometheus's metrics."""

import time
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from oplt_service.api.lookup import replica_of
from oplt_service.api.openapi import error_response
from oplt_service.errors import UnavailableError
from oplt_service.monitoring.metrics import MEDIA_TYPE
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
    if not replica_of(request).is_ready:
        raise UnavailableError(_NOT_READY)
    return Ready(status="ready")


@router.get(
    "/metrics", response_class=PlainTextResponse, response_description="Prometheus's text format."
)
async def metrics(request: Request) -> Response:
    """This replica's figures, for Prometheus. It answers while the log is away."""
    replica = replica_of(request)
    own = {"ready": replica.is_ready, "log_up": replica.pairing.outage is None}
    models = {
        name: _read_stream(served) | _read_model(served)
        for name, served in sorted(replica.models.copy().items())
        if served.exists or served.fault
    }
    return Response(request.app.state.metrics.text(own, models), media_type=MEDIA_TYPE)


def _read_stream(served: ServedModel) -> dict[str, float | None]:
    return {
        "lag_events": served.lag,
        "stopped": served.fault is not None,
        "events_applied_total": served.state.cursor.ordinal,
        "skipped_total": served.state.n_skipped,
    }


def _read_model(served: ServedModel) -> dict[str, float | None]:
    state, snapshot = served.state, served.snapshot.cursor
    if (model := state.model) is None:
        return {}
    figures, age = state.quality.summary(), time.time() - snapshot.position.milliseconds / 1000
    return {
        "examples_learned_total": state.n_learned,
        "examples": model.n_examples,
        "labels": len(model.labels),
        "memory_bytes": model.memory_bytes,
        "max_memory_bytes": model.recipe.settings.max_memory,
        "snapshot_age_seconds": max(0, age) if snapshot.ordinal else None,
        "events_since_snapshot": max(0, state.cursor.ordinal - snapshot.ordinal),
        "precision_at_1": figures["p@1"],
        "precision_at_5": figures["p@5"],
        "recall_at_5": figures["recall@5"],
        "new_label_rate": figures["new_label_rate"],
        "drifting": figures["drifting"],
        "drift_alarms_total": figures["total_alarms"],
    }
