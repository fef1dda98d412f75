"""Routes for the machines that watch a replica: liveness, readiness and Prometheus's metrics."""

import time
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from oplt_service.api.openapi import refusal
from oplt_service.api.serving import replica_of
from oplt_service.errors import UnavailableError
from oplt_service.monitoring.metrics import MEDIA_TYPE, Scrape
from oplt_service.replica import Follower, Replica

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


@router.get("/readyz", response_description="Ready.", responses=refusal(503, _NOT_READY))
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
    own = {"ready": replica.is_ready, "log_up": replica.outage is None}
    models = {
        name: _read_stream(follower) | _read_model(replica, follower)
        for name, follower in sorted(replica.followers.items())
        if follower.exists or follower.fault
    }
    return Response(Scrape(request.app.state.traffic, own, models).text(), media_type=MEDIA_TYPE)


def _read_stream(follower: Follower) -> dict[str, float | None]:
    return {
        "lag_events": follower.lag,
        "stopped": follower.fault is not None,
        "events_applied_total": follower.served.cursor.ordinal,
        "skipped_total": follower.served.n_skipped,
    }


def _read_model(replica: Replica, follower: Follower) -> dict[str, float | None]:
    state, keeper = follower.served, replica.keepers.get(follower.name)
    if (model := state.model) is None:
        return {}
    snapshot, figures = keeper.snapshot if keeper else None, state.quality.summary()
    age = max(0, time.time() - snapshot.position.milliseconds / 1000) if snapshot else None
    unsaved = state.cursor.ordinal - (snapshot.ordinal if snapshot else 0)
    return {
        "examples_learned_total": state.n_learned,
        "examples": model.n_examples,
        "labels": model.n_labels,
        "memory_bytes": model.memory_bytes,
        "max_memory_bytes": model.settings.max_memory,
        "snapshot_age_seconds": age,
        "events_since_snapshot": max(0, unsaved),
        "precision_at_1": figures["p@1"],
        "precision_at_5": figures["p@5"],
        "recall_at_5": figures["recall@5"],
        "new_label_rate": figures["new_label_rate"],
        "drifting": figures["drifting"],
        "drift_alarms_total": figures["total_alarms"],
    }
