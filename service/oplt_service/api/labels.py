"""Routes that list a model's labels, and rename, merge, retire and restore them."""

import asyncio
import logging
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import Example, InputError, LabelInfo
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import documents, parse_as, read_json_bytes, reply
from oplt_service.api.models import STILL_PENDING
from oplt_service.api.schemas import Body, Logged, Name, Offset, Timeout
from oplt_service.api.serving import DEFAULT_TIMEOUT, ModelName, catch_up, change, find_model
from oplt_service.events import Limits, Merge, Rename, Restore, Retire
from oplt_service.replica import Follower

logger = logging.getLogger("oplt.labels")
router = APIRouter(prefix="/v1/models/{name}/labels", tags=["labels"])


class LabelBody(Body):
    label: Name


class RenameBody(LabelBody):
    to: Name


class MergeBody(Body):
    labels: list[Name] = Field(min_length=1)
    into: Name = Field(description="One of them, another label, or a new name.")


class ListedLabel(BaseModel):
    label: str
    name: str | None = Field(description="The display name that a vocabulary gave.")
    examples: int
    retired: bool


class LabelPage(Logged):
    total: int = Field(description="All the labels that match.")
    labels: list[ListedLabel]


class EditedLabel(ListedLabel, Logged):
    pass


def _an_edit(body: type[Body]) -> dict[str, Any]:
    return {
        "dependencies": [ADMIN],
        "response_model": EditedLabel,
        "responses": STILL_PENDING,
        "openapi_extra": documents(body),
    }


@router.get("", response_model=LabelPage)
async def list_labels(
    request: Request,
    name: ModelName,
    search: Annotated[str, Query(description="A part of a label or of its display name.")] = "",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: str | None = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> Response:
    """The labels, most used first."""
    follower = await find_model(request, name)
    await catch_up(follower, after, timeout)
    position = str(follower.position)
    total, page = await asyncio.to_thread(follower.model.list_labels, search, offset, limit)
    return reply({"total": total, "labels": [*map(_listed, page)], "position": position})


@router.post("/rename", **_an_edit(RenameBody))
async def rename(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Scores stay as they are, and later feedback under the old name follows the label."""
    follower, body = await find_model(request, name), await read_json_bytes(request)
    asked, limits = parse_as(RenameBody, body), follower.limits
    label, to = check_label(limits, "label", asked.label), check_label(limits, "to", asked.to)
    return await _edit(request, follower, Rename(label=label, to=to), to, timeout)


@router.post("/merge", **_an_edit(MergeBody))
async def merge(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """The result is predicted wherever any of the labels was. It cannot be undone."""
    follower, body = await find_model(request, name), await read_json_bytes(request)
    event = await asyncio.to_thread(_check_merge, follower.limits, body)
    return await _edit(request, follower, event, event.into, timeout)


@router.post("/retire", **_an_edit(LabelBody))
async def retire(request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT) -> Response:
    """Stop predicting a label. It goes on learning, so that it can be restored."""
    follower, label = await _read_label(request, name)
    return await _edit(request, follower, Retire(label=label), label, timeout)


@router.post("/restore", **_an_edit(LabelBody))
async def restore(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Predict a retired label again."""
    follower, label = await _read_label(request, name)
    return await _edit(request, follower, Restore(label=label), label, timeout)


def check_label(limits: Limits, field: str, value: object) -> str:
    """A label by the rules that hold for one in an example."""
    try:
        (label,) = Example.from_dict({"text": "", "labels": [value]}).labels
    except InputError as error:
        raise InputError(field, error.rule) from None
    limits.check_label(field, label)
    return label


async def _read_label(request: Request, name: str) -> tuple[Follower, str]:
    follower, body = await find_model(request, name), await read_json_bytes(request)
    return follower, check_label(follower.limits, "label", parse_as(LabelBody, body).label)


def _check_merge(limits: Limits, body: bytes) -> Merge:
    asked = parse_as(MergeBody, body)
    limits.check_batch("labels", len(asked.labels))
    labels = [check_label(limits, f"labels[{at}]", label) for at, label in enumerate(asked.labels)]
    return Merge(labels=labels, into=check_label(limits, "into", asked.into))


async def _edit(
    request: Request,
    follower: Follower,
    event: Rename | Merge | Retire | Restore,
    result: str,
    timeout: float,
) -> Response:
    receipt = await change(request, follower, event, timeout)
    logged = {"position": str(receipt.position)}
    details = logged | {"edit": type(event).__name__.lower(), **dict(event)}
    logger.info("Model %s: a label edit is logged.", follower.name, extra=details)
    if receipt.outcome is None:
        return reply(logged, 202)
    return reply(_listed(follower.model.label_info(result)) | logged)


def _listed(info: LabelInfo) -> dict[str, Any]:
    return info._asdict() | {"label": str(info.label)}
