"""Routes that list, describe, create, change and delete models."""

import asyncio
from contextlib import suppress
from dataclasses import fields
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import ConflictError, InputError, Recipe, Settings
from oplt.features.encoder import pinned
from oplt.model.capacity import check_no_loss
from oplt_service.api.access import ADMIN
from oplt_service.api.allowance import check_allowance, most_memory
from oplt_service.api.bodies import read_json_bytes, reply
from oplt_service.api.lookup import (
    CaughtUp,
    catch_up_briefly,
    find_model,
    open_for_creation,
    reach_end_of_log,
    replica_of,
)
from oplt_service.api.model_info import (
    CREATED,
    PENDING,
    ModelInfo,
    change_model,
    describe,
    describe_all,
    describe_with_lag,
)
from oplt_service.api.openapi import error_response, header, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Timeout
from oplt_service.api.schemas import closed_object, setting_schemas
from oplt_service.errors import UnavailableError, UnknownModelError, disk_errors
from oplt_service.events import DEFAULT_MODEL, Clear, Configure, Create, Delete, parse_json
from oplt_service.replica.fold.changes import check_same_settings
from oplt_service.replica.replica import Replica
from oplt_service.replica.served import ServedModel
from oplt_service.replica.writer import check_learning

router = APIRouter(prefix="/v1/models", tags=["models"])
_EXAMPLES = [{"max_memory": "500MB"}]
_DEFAULTS = Settings().to_dict()
_SETTINGS = closed_object(
    {name: schema | {"default": _DEFAULTS[name]} for name, schema in setting_schemas().items()},
    title="Settings",
    examples=_EXAMPLES,
)
_CHANGES = closed_object(setting_schemas(), title="SettingChanges", examples=_EXAMPLES)
# The console's form tells by this which changes need a rebuild.
_CHANGES["x-live"] = [setting.name for setting in fields(Settings) if setting.metadata["live"]]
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
async def info(request: Request, served: CaughtUp) -> Response:
    """A model's settings, size and health, as this replica has them."""
    return reply(await describe_with_lag(replica_of(request), served))


@router.put(
    "/{name}",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    response_description="It exists with these settings.",
    responses=CREATED
    | PENDING
    | error_response(409, "It exists with other settings, or has stopped."),
    openapi_extra=request_body(_SETTINGS, required=False),
)
async def create(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Create a model, unless it exists.

    A name is 1 to 64 ASCII letters, digits, dots, dashes and underscores. It starts with a letter
    or a digit, and does not end with a dot.

    A key that is limited to some models is held to `OPLT_MAX_MODEL_MEMORY` and
    `OPLT_ALLOWED_ENCODERS`, here as in a change, a rebuild or an import. Its default `max_memory`
    is cut to fit.
    """
    replica, present = replica_of(request), None
    with suppress(UnknownModelError):
        present = await find_model(replica, name)
    most = min(Settings.max_memory, most_memory(request, present) or Settings.max_memory)
    settings = Settings.from_dict({"max_memory": most} | await _read_settings(request, present))
    served = await open_for_creation(replica, name)
    if served.exists and not served.lag:
        check_same_settings(served.model.recipe.settings, settings)
        return reply(describe(replica, served))
    event = Create(recipe=Recipe(settings=settings).to_dict(), limits=replica.config.limits)
    return await change_model(replica, served, event, timeout)


@router.patch(
    "/{name}",
    dependencies=[ADMIN],
    response_model=ModelInfo,
    response_description="The changed model.",
    responses=PENDING
    | error_response(409, "A setting needs a rebuild or `accept_loss`, or the model has stopped."),
    openapi_extra=request_body(_CHANGES),
)
async def reconfigure(
    request: Request,
    name: ModelName,
    accept_loss: Annotated[
        bool, Query(description="Lower `max_memory` even if that drops what was learned.")
    ] = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> Response:
    """Change settings. Those that are left out stay as they are.

    A lower `max_memory` is first tried on a copy of the model. If it drops examples or weights, the
    refusal says how many.
    """
    served = await find_model(replica := replica_of(request), name)
    changes = await _read_settings(request, served)
    checked = served.model.recipe.with_settings(changes).settings.to_dict()
    if checked["max_memory"] < served.model.recipe.settings.max_memory and not accept_loss:
        await _check_no_loss(replica, served, changes, timeout)
    event = Configure(settings={setting: checked[setting] for setting in changes})
    return await change_model(replica, served, event, timeout)


@router.delete(
    "/{name}",
    status_code=204,
    dependencies=[ADMIN],
    responses=PENDING
    | {204: _DELETED}
    | error_response(409, "The model has stopped, or is erasing."),
)
async def delete(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Delete a model. The default model is emptied instead, and keeps its settings.

    Its texts go from the log's files and the store as after an erasure. The reply waits for that,
    up to `timeout`.
    """
    served = await find_model(replica := replica_of(request), name)
    recipe = Recipe(settings=served.model.recipe.settings)
    event = Clear(recipe=recipe.to_dict()) if name == DEFAULT_MODEL else Delete()
    await catch_up_briefly(replica, served)  # Another replica may have logged an erasure.
    if served.state.is_erasing:
        detail = "An erasure is running, which this would cut short; wait for it."
        raise ConflictError("", detail, code="erasure_running")
    check_learning(served)  # A deletion that is refused must keep the queue.

    def forget() -> None:
        replica.log.queue.forget(name)
        replica.log.inputs.forget(name)

    # Before, so that no crash leaves its records to a later model of this name, and so that the
    # eraser rewrites the log's files without them. Again after, for those that came meanwhile.
    await replica.writer.in_thread(forget)
    receipt = await replica.writer.change(served, event, timeout)
    with suppress(UnavailableError):  # The deletion stands, and the inputs expire by themselves.
        await replica.writer.in_thread(forget)
    position = str(receipt.position)
    if receipt.outcome is None:
        return reply({"position": position}, 202)
    await replica.eraser.wait_until_cleared(served, timeout)
    return Response(status_code=204, headers={"Oplt-Position": position})


async def _read_settings(request: Request, served: ServedModel | None) -> dict[str, Any]:
    data = parse_json(await read_json_bytes(request) or b"{}", "body")
    if not isinstance(data, dict):
        raise InputError("body", 'must be an object of settings, as in {"max_memory": "500MB"}')
    check_allowance(request, served, data)
    present = served.model.recipe.settings if served and served.exists else None
    return await asyncio.to_thread(pinned, data, present)


async def _check_no_loss(
    replica: Replica, served: ServedModel, changes: dict[str, Any], timeout: float
) -> None:
    """The change will meet the model as it is at the log's end, so the trial waits for that."""
    check_learning(served)
    replica.pairing.require_log()
    if not await reach_end_of_log(replica, served, timeout):
        cause = "the model is still learning what was logged, so what it would drop is not known"
        raise UnavailableError(f"max_memory: {cause}. Retry, or set accept_loss.")
    with disk_errors():
        await asyncio.to_thread(check_no_loss, served.model, changes, replica.config.data_dir)
