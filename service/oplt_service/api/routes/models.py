"""Routes that list, describe, create, change and delete models."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from oplt import InputError, Settings
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import read_json_bytes, reply
from oplt_service.api.describing import (
    CREATED,
    PENDING,
    ModelInfo,
    changed,
    describe,
    describe_afresh,
    describe_all,
)
from oplt_service.api.openapi import header, refusal, takes
from oplt_service.api.query import DEFAULT_TIMEOUT, Timeout
from oplt_service.api.schemas import closed_object, setting_schemas
from oplt_service.api.serving import (
    CaughtUp,
    ModelName,
    change,
    find_model,
    in_log_thread,
    open_for_creation,
    replica_of,
)
from oplt_service.errors import UnavailableError
from oplt_service.events import DEFAULT_MODEL, Clear, Configure, Create, Delete, parse_json
from oplt_service.replica import check_alike

router = APIRouter(prefix="/v1/models", tags=["models"])
_EXAMPLES = [{"max_memory": "500MB"}]
_DEFAULTS = Settings().to_dict()
_SETTINGS = closed_object(
    {name: schema | {"default": _DEFAULTS[name]} for name, schema in setting_schemas().items()},
    title="Settings",
    examples=_EXAMPLES,
)
_CHANGES = closed_object(setting_schemas(), title="SettingChanges", examples=_EXAMPLES)
_DELETED = {"description": "Deleted.", "headers": {"Oplt-Position": header("The deletion's.")}}


class ModelList(BaseModel):
    models: list[ModelInfo] = Field(description="In the order of their names.")
    unavailable: dict[str, str] = Field(description="Why each other model cannot be described.")


@router.get("", response_model=ModelList, response_description="The models.")
async def list_models(request: Request) -> Response:
    """The models that this replica serves."""
    models, unavailable = await describe_all(request)
    return reply({"models": models, "unavailable": unavailable})


@router.get("/{name}", response_model=ModelInfo, response_description="The model.")
async def info(request: Request, follower: CaughtUp) -> Response:
    """A model's settings, size and health, as this replica has them."""
    return reply(await describe_afresh(request, follower))


@router.put(
    "/{name}",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    response_description="It exists with these settings.",
    responses=CREATED | PENDING | refusal(409, "It exists with other settings, or has stopped."),
    openapi_extra=takes(_SETTINGS, required=False),
)
async def create(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Create a model, unless it exists."""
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
    response_description="The changed model.",
    responses=PENDING | refusal(409, "A setting needs a rebuild, or the model has stopped."),
    openapi_extra=takes(_CHANGES),
)
async def reconfigure(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Change settings. Those that are left out stay as they are."""
    follower, changes = await find_model(request, name), await _read_settings(request)
    checked = Settings.from_dict(follower.model.settings.to_dict() | changes).to_dict()
    event = Configure(settings={setting: checked[setting] for setting in changes})
    return changed(request, follower, await change(request, follower, event, timeout))


@router.delete(
    "/{name}",
    status_code=204,
    dependencies=[ADMIN],
    responses=PENDING | {204: _DELETED} | refusal(409, "The model has stopped."),
)
async def delete(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Delete a model. The default model is emptied instead, and keeps its settings."""
    follower = await find_model(request, name)
    event = Clear() if name == DEFAULT_MODEL else Delete()
    receipt = await change(request, follower, event, timeout)
    with suppress(UnavailableError):  # The deletion stands, and the inputs expire by themselves.
        await in_log_thread(request, follower.log.forget, name)
    position = str(receipt.position)
    if receipt.outcome is None:
        return reply({"position": position}, 202)
    return Response(status_code=204, headers={"Oplt-Position": position})


async def _read_settings(request: Request) -> dict[str, Any]:
    data = parse_json(await read_json_bytes(request) or b"{}", "body")
    if not isinstance(data, dict):
        raise InputError("body", 'must be an object of settings, as in {"max_memory": "500MB"}')
    return data
