"""Puts the routes together around one replica."""

from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from oplt_service.api import (
    annif,
    console,
    feedback,
    files,
    labels,
    models,
    operating,
    predict,
    rebuild,
    tree,
    watching,
)
from oplt_service.api.access import Gate, Keys
from oplt_service.api.problems import MEDIA_TYPE, handle_errors
from oplt_service.api.query import KNOWN_PARAMETERS
from oplt_service.api.schemas import Problem
from oplt_service.monitoring.traffic import Meter, Traffic
from oplt_service.replica import Replica

_PROBLEM = {"content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
# Appends that wait together share one sync of Redis's file.
_LOG_THREADS = 32


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Keys are checked outside the routes, where FastAPI does not look."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{}, {"key": []}]
        return schema


def create_app(replica: Replica, keys: Keys) -> FastAPI:
    app = _App(
        title="oplt",
        summary="Tags things from a huge label set, and learns from each correction as it comes.",
        version=version("oplt"),
        redoc_url=None,
        responses={
            "4XX": {"description": "The request must be changed, or for 429, wait"} | _PROBLEM,
            "503": {"description": "Retry later"} | _PROBLEM,
        },
    )
    app.state.replica = replica
    app.state.traffic = traffic = Traffic()
    app.state.log_threads = ThreadPoolExecutor(_LOG_THREADS, "log")
    # Routes are tried in order, so the busiest come first.
    for part in (predict, feedback, models, labels, tree, files, rebuild):
        app.include_router(part.router, dependencies=[KNOWN_PARAMETERS])
    # Probes, scrapers, browsers and Annif's clients add parameters of their own.
    for part in (operating, watching, annif, console):
        app.include_router(part.router)
    handle_errors(app)
    app.add_middleware(predict.Shortcut)
    app.add_middleware(Gate, keys=keys, origins=replica.config.allowed_origins)
    app.add_middleware(Meter, traffic=traffic, access_log=replica.config.access_log)
    return app
