"""Routes that tell how the service is doing: a model's live quality, and Prometheus's metrics."""

import asyncio
import time

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from oplt_service.api.bodies import reply
from oplt_service.api.schemas import Logged, Timeout
from oplt_service.api.serving import DEFAULT_TIMEOUT, ModelName, catch_up, find_model, replica_of
from oplt_service.monitoring.metrics import MEDIA_TYPE, Scrape
from oplt_service.replica import Follower, Replica

router = APIRouter(tags=["operate"])


class Figures(BaseModel):
    examples: int
    sampled: int = Field(description="The examples that were predicted before they were learned.")
    p_at_1: float | None = Field(alias="p@1")
    p_at_5: float | None = Field(alias="p@5")
    recall_at_5: float | None = Field(alias="recall@5")
    new_label_rate: float | None = Field(description="An example, over the last 10,000.")


class Point(Figures):
    time: float = Field(description="In the log, in Unix seconds.")


class AtThreshold(BaseModel):
    threshold: float
    precision: float | None
    recall: float | None
    coverage: float | None = Field(description="The share of examples with a label this high.")


class Alarm(BaseModel):
    time: float
    examples: int
    sampled: int
    metric: str
    before: float
    after: float


class QualityReport(Figures, Logged):
    window: int = Field(description="The latest samples, on which the figures rest.")
    drifting: bool = Field(description="Whether the latest alarm lies within the window.")
    total_alarms: int
    history: list[Point]
    thresholds: list[AtThreshold]
    alarms: list[Alarm]
    sample_every: int
    lag: int


@router.get("/v1/models/{name}/quality", response_model=QualityReport)
async def quality(
    request: Request, name: ModelName, after: str | None = None, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """How well the model predicted examples just before it learned them."""
    follower = await find_model(request, name)
    await catch_up(follower, after, timeout)
    every = follower.model.settings.sample_every
    standing = {"sample_every": every, "lag": follower.lag, "position": str(follower.position)}
    return reply(await asyncio.to_thread(follower.served.quality.report) | standing)


@router.get("/metrics", response_class=PlainTextResponse)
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
