"""Routes that start, watch and cancel a rebuild."""

import asyncio
import secrets
from dataclasses import fields
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, StringConstraints, ValidationError, WithJsonSchema

from oplt import ConflictError, InputError, Settings
from oplt.planning import PLANNERS, check_options
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import documents, read_json_bytes, reply
from oplt_service.api.problems import first_fault
from oplt_service.api.schemas import Body, Timeout, settings_schema
from oplt_service.api.serving import (
    DEFAULT_TIMEOUT,
    ModelName,
    change,
    find_model,
    in_log_thread,
    replica_of,
    wait_for,
)
from oplt_service.errors import UnavailableError
from oplt_service.events import Abandon, Position, Rebuild, Without, parse_json
from oplt_service.replica import Follower
from oplt_service.replica.lineage import Exclusion

router = APIRouter(prefix="/v1/models/{name}/rebuild", tags=["models"])
_SETTINGS = [setting.name for setting in fields(Settings)]
_NO_COUNTS = {"examples": 0, "left_out": 0, "repeats": 0, "replaced": 0, "refused": 0}
_LAG_SECONDS = 1.0
_Name = Annotated[str, StringConstraints(min_length=1)]
_Names = Annotated[
    list[_Name], WithJsonSchema({"type": "array", "items": {"type": ["string", "integer"]}})
]


class WithoutBody(Body):
    """An example is left out if any of these fits it, and it was logged before the request."""

    source: Annotated[_Names, WithJsonSchema({"type": ["string", "array"]})] = Field([])
    ids: _Names = Field([])
    first: str | None = Field(None, alias="from", description="A position; it is included.")
    last: str | None = Field(None, alias="to", description="A position; it is included.")


class RebuildBody(Body):
    tree: Annotated[str | None, WithJsonSchema({"enum": [*PLANNERS, None]})] = Field(
        None, description="The planner. Left out, the tree grows online."
    )
    options: dict[str, Any] = Field({}, description="The planner's, such as its taxonomy.")
    epochs: int = Field(1, ge=1, le=100)
    settings: Annotated[dict[str, Any], WithJsonSchema(settings_schema())] = Field({})
    without: WithoutBody | None = None
    reinstate: bool = Field(False, description="Take back what earlier rebuilds left out.")
    accept_incomplete: bool = Field(False, description="Rebuild from what is left of the history.")


class RebuildStatus(BaseModel):
    state: Literal["none", "running", "done", "failed", "cancelled"]
    position: str | None = Field(description="Of the request.")
    ended: str | None = Field(description="The position of the switch, or of the failure.")
    tree: str | None
    epochs: int | None
    stage: Literal["reading", "planning", "training", "catching up", "switching"] | None
    progress: float | None = Field(description="The share of the stage that is done, if known.")
    counts: dict[str, int]
    detail: str | None = Field(description="Why it failed or was cancelled.")
    without: list[dict[str, Any]] = Field(description="What every later rebuild leaves out.")


def _request_schema() -> dict[str, Any]:
    """Settings may also stand beside the other fields."""
    extra = documents(RebuildBody, required=False)
    schema = extra["requestBody"]["content"]["application/json"]["schema"]
    schema["properties"] |= settings_schema()["properties"]
    return extra


@router.post(
    "",
    status_code=202,
    dependencies=[ADMIN],
    response_model=RebuildStatus,
    openapi_extra=_request_schema(),
)
async def start_rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Make the model anew from its history, in the background, and switch every replica to it."""
    follower = await find_model(request, name)
    order = await asyncio.to_thread(_read_order, await read_json_bytes(request) or b"{}")
    await _see_the_log(request, follower)
    if follower.fault:
        raise ConflictError("", f"The model has stopped learning. {follower.fault.detail}")
    position = await in_log_thread(request, replica_of(request).rebuilds.begin, follower, order)
    if not await wait_for(follower, position, timeout):
        waiting = {"state": "running", "position": str(position), "stage": "reading"}
        return reply(_blank(follower) | waiting | {"tree": order.tree, "epochs": order.epochs}, 202)
    rebuild = follower.served.rebuild
    if rebuild is None or rebuild.token != order.token:
        raise ConflictError("", "Another rebuild, or a deletion, came first; look at the model.")
    return reply(await _status(request, follower), 202)


@router.get("", response_model=RebuildStatus)
async def get_rebuild(request: Request, name: ModelName) -> Response:
    """The latest rebuild. Once it is done, the replica that says so serves the new model."""
    follower = await find_model(request, name)
    await _see_the_log(request, follower)
    return reply(await _status(request, follower))


@router.delete("", dependencies=[ADMIN], response_model=RebuildStatus)
async def cancel_rebuild(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Cancel the running rebuild. The reply says whether its switch came first."""
    follower = await find_model(request, name)
    await _see_the_log(request, follower)
    rebuild = follower.served.running_rebuild
    if rebuild is None:
        raise ConflictError("", "No rebuild is running.")
    event = Abandon(rebuild=rebuild.token, reason="A request cancelled it.", cancelled=True)
    await change(request, follower, event, timeout)
    return reply(await _status(request, follower))


def _read_order(data: bytes) -> Rebuild:
    try:
        body = RebuildBody.model_validate(_in_plain_form(parse_json(data, "body")))
    except ValidationError as error:
        raise first_fault(error.errors(include_input=False, include_url=False)) from None
    if body.tree is None and body.options:
        raise InputError("options", "are a planner's; name it in tree")
    if body.tree is not None:
        try:
            check_options(body.tree, body.options)
        except InputError as error:
            raise error if error.field == "tree" else error.within("options") from None
    checked = Settings.from_dict(body.settings).to_dict()
    return Rebuild(
        token=secrets.token_hex(8),
        tree=body.tree,
        options=body.options,
        epochs=body.epochs,
        settings={name: checked[name] for name in body.settings},
        without=None if body.without is None else _check_without(body.without),
        reinstate=body.reinstate,
        accept_incomplete=body.accept_incomplete,
    )


def _in_plain_form(body: Any) -> Any:
    """Settings gathered under `settings`, one source as a list, and 7 as "7"."""
    if isinstance(body, dict):
        beside = {name: body.pop(name) for name in _SETTINGS if name in body}
        if beside and isinstance(body.setdefault("settings", {}), dict):
            if twice := sorted(beside.keys() & body["settings"].keys()):
                raise InputError(twice[0], "is also in settings; give it once")
            body["settings"] |= beside
        if isinstance(without := body.get("without"), dict):
            if type(without.get("source")) in (str, int):
                without["source"] = [without["source"]]
            for field in ("source", "ids"):
                if isinstance(names := without.get(field), list):
                    without[field] = [str(n) if type(n) is int else n for n in names]
    return body


def _check_without(body: WithoutBody) -> Without:
    first, last = (
        None if text is None else str(Position.parse(text, f"without.{field}"))
        for field, text in (("from", body.first), ("to", body.last))
    )
    if not (body.source or body.ids or first or last):
        raise InputError("without", "names nothing; give source, ids, from or to, or leave it out")
    if first and last and Position.parse(first) > Position.parse(last):
        raise InputError("without.from", "must not be later than without.to")
    return Without(sources=body.source, ids=body.ids, first=first, last=last)


async def _see_the_log(request: Request, follower: Follower) -> None:
    """Else a call just after one to another replica could be told of the rebuild before."""
    if not (follower.fault or replica_of(request).outage):
        try:
            head = await in_log_thread(request, follower.look)
        except UnavailableError:
            return
        await wait_for(follower, head.last, _LAG_SECONDS)


async def _status(request: Request, follower: Follower) -> dict[str, Any]:
    replica, rebuild, status = replica_of(request), follower.served.rebuild, _blank(follower)
    if rebuild is None:
        return status
    status |= {
        "state": rebuild.status,
        "position": str(rebuild.position),
        "ended": rebuild.ended and str(rebuild.ended),
        "tree": rebuild.tree,
        "epochs": rebuild.epochs,
        "counts": rebuild.counts or _NO_COUNTS,
        "detail": rebuild.detail,
    }
    if rebuild.status == "running":
        status["stage"] = "reading"
        if not replica.outage:
            status |= await in_log_thread(request, replica.rebuilds.progress, follower, rebuild)
    return status


def _blank(follower: Follower) -> dict[str, Any]:
    without = [_describe(exclusion) for exclusion in follower.served.lineage.exclusions]
    known = {"state": "none", "counts": _NO_COUNTS, "without": without}
    return dict.fromkeys(RebuildStatus.model_fields) | known


def _describe(exclusion: Exclusion) -> dict[str, Any]:
    without, before, _ = exclusion
    span = {"from": without.first, "to": without.last, "before": str(before)}
    return {"source": without.sources, "ids": len(without.ids)} | span
