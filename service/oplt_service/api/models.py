"""Routes that list, describe, create, change and delete models."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request, Response

from oplt import InputError, Settings
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import documents, read_json_bytes, reply
from oplt_service.api.schemas import Logged, ModelInfo, ModelList, Timeout, settings_schema
from oplt_service.api.serving import (
    DEFAULT_TIMEOUT,
    ModelName,
    Receipt,
    change,
    find_model,
    in_log_thread,
    open_stream,
    replica_of,
)
from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import DEFAULT_MODEL, Clear, Configure, Create, Delete, parse_json
from oplt_service.replica import Follower, Replica
from oplt_service.replica.changes import check_alike

router = APIRouter(prefix="/v1/models", tags=["models"])
STILL_PENDING: dict[int | str, dict[str, Any]] = {
    202: {"model": Logged, "description": "Logged, but not applied before the timeout"}
}
CREATED: dict[int | str, dict[str, Any]] = {201: {"model": ModelInfo}} | STILL_PENDING


@router.get("", response_model=ModelList)
async def list_models(request: Request) -> Response:
    """The models that this replica serves."""
    replica, models, unavailable = replica_of(request), [], {}
    names = set(replica.followers)
    if not replica.outage:
        with suppress(UnavailableError):
            names |= await in_log_thread(request, replica.log.names)
    for name in sorted(filter(replica.serves, names)):
        try:
            models.append(await _describe_afresh(request, name))
        except UnknownModelError:
            pass
        except UnavailableError as error:
            unavailable[name] = str(error)
    return reply({"models": models, "unavailable": unavailable})


@router.get("/{name}", response_model=ModelInfo)
async def get_model(request: Request, name: ModelName) -> Response:
    """A model's settings, size and health, as this replica has them."""
    return reply(await _describe_afresh(request, name))


@router.put(
    "/{name}",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    responses=CREATED,
    openapi_extra=documents(settings_schema(), required=False),
)
async def put_model(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Create a model. 200 if it exists with the same settings, and 409 if with others."""
    settings = Settings.from_dict(await _read_settings(request))
    replica, follower = replica_of(request), await open_for_creation(request, name)
    if follower.exists and not follower.lag:
        check_alike(follower.model.settings, settings)
        return reply(describe(replica, follower))
    event = Create(settings=settings.to_dict(), limits=replica.config.limits)
    return changed(request, follower, await change(request, follower, event, timeout))


@router.patch(
    "/{name}",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    responses=STILL_PENDING,
    openapi_extra=documents(settings_schema()),
)
async def patch_model(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Change settings. Those that shape the tree are refused once anything is learned."""
    follower, changes = await find_model(request, name), await _read_settings(request)
    checked = Settings.from_dict(follower.model.settings.to_dict() | changes).to_dict()
    event = Configure(settings={setting: checked[setting] for setting in changes})
    return changed(request, follower, await change(request, follower, event, timeout))


@router.delete("/{name}", status_code=204, dependencies=[ADMIN], responses=STILL_PENDING)
async def delete_model(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Delete a model. The default model is emptied instead, and keeps its settings."""
    follower = await find_model(request, name)
    receipt = await change(
        request, follower, Clear() if name == DEFAULT_MODEL else Delete(), timeout
    )
    with suppress(UnavailableError):  # The deletion stands, and the inputs expire by themselves.
        await in_log_thread(request, follower.log.forget, name)
    position = str(receipt.position)
    if receipt.outcome is None:
        return reply({"position": position}, 202)
    return Response(status_code=204, headers={"Oplt-Position": position})


async def open_for_creation(request: Request, name: str) -> Follower:
    """The follower of a model that exists, or that there is room to create."""
    with suppress(UnknownModelError):
        follower = await find_model(request, name)
        await in_log_thread(request, follower.look)
        return follower
    replica = replica_of(request)
    deleted = {n for n, f in replica.followers.items() if f.ready.is_set() and not f.exists}
    names = await in_log_thread(request, replica.log.names)
    if len(names - deleted - {name}) >= (most := replica.config.max_models):
        raise InputError("name", f"would be past {most} models (max_models); delete one first")
    return await open_stream(request, name)


def changed(request: Request, follower: Follower, receipt: Receipt) -> Response:
    if receipt.outcome is None:
        return reply({"position": str(receipt.position)}, 202)
    return reply(describe(replica_of(request), follower), 201 if receipt.outcome.created else 200)


def describe(replica: Replica, follower: Follower) -> dict[str, Any]:
    # In this order, a lag of 0 means that the counts are complete.
    lag, position, model, fault = follower.lag, follower.position, follower.model, follower.fault
    keeper = replica.keepers[follower.name]
    warnings = [replica.outage or follower.outage, keeper.problem, *follower.warnings]
    return {
        "name": follower.name,
        "settings": model.settings.to_dict(),
        "limits": asdict(follower.limits),
        "examples": model.n_examples,
        "labels": model.n_labels,
        "position": str(position),
        "lag": lag,
        "skipped": follower.served.n_skipped,
        "memory_bytes": model.memory_bytes,
        "snapshot": keeper.snapshot and str(keeper.snapshot.position),
        "stopped": fault and fault._asdict() | {"position": str(fault.position)},
        "warnings": [warning for warning in warnings if warning],
    }


async def _describe_afresh(request: Request, name: str) -> dict[str, Any]:
    replica, follower = replica_of(request), await find_model(request, name)
    if not replica.outage:
        with suppress(UnavailableError):
            await in_log_thread(request, follower.look)
    return await asyncio.to_thread(describe, replica, follower)


async def _read_settings(request: Request) -> dict[str, Any]:
    data = parse_json(await read_json_bytes(request) or b"{}", "body")
    if not isinstance(data, dict):
        raise InputError("body", 'must be an object of settings, as in {"max_memory": "500MB"}')
    return data
