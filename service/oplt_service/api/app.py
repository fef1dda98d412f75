"""Puts the routes together around one replica."""

import asyncio
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from oplt_service.api import openapi
from oplt_service.api.access import AuthMiddleware
from oplt_service.api.budget import Budget
from oplt_service.api.direct import DirectPredictions
from oplt_service.api.keys import Keys
from oplt_service.api.parameters import KNOWN_PARAMETERS
from oplt_service.api.problems import HANDLED_ERRORS, as_problem
from oplt_service.api.refusals import RefusalMiddleware
from oplt_service.api.routes import (
    annif,
    erase,
    faults,
    feedback,
    feedback_file,
    files,
    history,
    key,
    labels,
    models,
    pages,
    predict,
    predict_file,
    probes,
    quality,
    queue,
    rebuild,
    taxonomy,
    tree,
    vocabulary,
)
from oplt_service.api.view import WorkerView
from oplt_service.monitoring.metrics import Metrics, MetricsMiddleware
from oplt_service.replica.replica import Replica

# Routes are tried in order, so the busiest come first.
_PARTS = [predict, feedback, vocabulary, taxonomy, models, files, labels, tree, key]
_PARTS += [queue, feedback_file, predict_file, quality, history, rebuild, erase, faults]
_STRICT = [part.router for part in _PARTS]
# Probes, scrapers, Annif's clients and browsers add query parameters of their own.
_LENIENT = [probes.router, annif.router, pages.router]
# Each holds a duplicate window and a segment in memory, and takes a share of the GIL.
_HISTORY_READERS = 2


class _App(FastAPI):
    """Our middleware comes before the framework's, which a prediction so passes by."""

    def put_in_front(self, replica: Replica | WorkerView, keys: Keys) -> None:
        config, direct = replica.config, DirectPredictions(super().__call__)
        guarded = AuthMiddleware(direct, keys, config)
        self._front = MetricsMiddleware(guarded, self.state.metrics, config.access_log)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await self._front(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            self.openapi_schema = openapi.complete_schema(super().openapi(), _STRICT + _LENIENT)
        return self.openapi_schema


def create_app(replica: Replica | WorkerView, keys: Keys) -> FastAPI:
    app = _App(
        title="oplt",
        summary="Tags things from a huge label set, and learns from each correction as it comes.",
        description=openapi.INTRODUCTION,
        version=version("oplt"),
        openapi_tags=openapi.TAGS,
        responses=openapi.ANY_OTHER_ERROR,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
    )
    app.state.replica = replica
    app.state.budget = Budget(int(replica.config.max_pending_bytes))
    app.state.metrics = Metrics()
    app.state.history_readers = asyncio.Semaphore(_HISTORY_READERS)
    for router in _STRICT:
        app.include_router(router, dependencies=[KNOWN_PARAMETERS])
    for router in _LENIENT:
        app.include_router(router)
    for kind in HANDLED_ERRORS:
        app.add_exception_handler(kind, as_problem)
    if isinstance(replica, Replica):  # A worker takes no feedback.
        app.add_middleware(RefusalMiddleware, replica)
    app.put_in_front(replica, keys)
    if keys:
        keys.watch()
        if isinstance(replica, Replica):  # A worker creates no models.
            # To refuse a limited key its own model would tell it that there are others.
            replica.writer.is_reserved = keys.names
    return app
