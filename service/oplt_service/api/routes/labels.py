"""Routes that list a model's labels, and rename, merge, retire and restore them."""

import asyncio
import logging
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import LabelInfo
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.describing import PENDING
from oplt_service.api.openapi import refusal, takes
from oplt_service.api.query import DEFAULT_TIMEOUT, Offset, Timeout
from oplt_service.api.schemas import Body, DisplayName, Label, Logged, Reached
from oplt_service.api.serving import CaughtUp, ModelName, change, find_model
from oplt_service.api.vocabularies import check_label
from oplt_service.events import Edit, Limits, Merge, Rename, Restore, Retire
from oplt_service.replica import Follower

logger = logging.getLogger("oplt.labels")
router = APIRouter(prefix="/v1/models/{name}/labels", tags=["labels"])


class LabelRequest(Body):
    label: Label = Field(description="One of the model's.")


class RenameRequest(LabelRequest):
    to: Label = Field(description="A name that no other label has or had.")


class MergeRequest(Body):
    labels: list[Label] = Field(min_length=1, description="Some of the model's.")
    into: Label = Field(description="One of them, another label, or a new name.")


class ListedLabel(BaseModel):
    label: str = Field(description="As predictions give it.")
    name: DisplayName
    examples: int = Field(description="How many it has learned from.")
    retired: bool = Field(description="Whether it is kept out of predictions.")


class LabelPage(Reached):
    total: int = Field(description="All the labels that match.")
    labels: list[ListedLabel] = Field(
        description="Exact matches, then those that start so; else most used first."
    )


class EditedLabel(ListedLabel, Logged):
    pass


def _an_edit(body: type[Body]) -> dict[str, Any]:
    return {
        "dependencies": [ADMIN],
        "response_model": EditedLabel,
        "response_description": "The label as it is now.",
        "responses": PENDING
        | refusal(404, "There is no such model or label.")
        | refusal(409, "The model's labels rule the edit out, or it has stopped."),
        "openapi_extra": takes(body),
    }


@router.get("", response_model=LabelPage, response_description="A page of them.")
async def list_labels(
    follower: CaughtUp,
    search: Annotated[str, Query(description="A part of a label or of its display name.")] = "",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most to list.")] = 100,
) -> Response:
    """The labels that the model has learned, or those of them that match."""
    position = str(follower.position)
    total, page = await asyncio.to_thread(
        follower.model.list_labels, search, offset=offset, limit=limit
    )
    return reply({"total": total, "labels": [*map(_listed, page)], "position": position})


@router.post("/rename", **_an_edit(RenameRequest))
async def rename_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Scores stay as they are, and later feedback under the old name follows the label."""
    follower, body = await find_model(request, name), await read_json_bytes(request)
    asked, limits = parse_as(RenameRequest, body), follower.limits
    label, to = check_label(limits, "label", asked.label), check_label(limits, "to", asked.to)
    return await _edit(request, follower, Rename(label=label, to=to), to, timeout)


@router.post("/merge", **_an_edit(MergeRequest))
async def merge_labels(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """The result is predicted wherever any of the labels was. It cannot be undone."""
    follower, body = await find_model(request, name), await read_json_bytes(request)
    event = await asyncio.to_thread(_check_merge, follower.limits, body)
    return await _edit(request, follower, event, event.into, timeout)


@router.post("/retire", **_an_edit(LabelRequest))
async def retire_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Stop predicting a label. It goes on learning, so that it can be restored."""
    follower, label = await _read_label(request, name)
    return await _edit(request, follower, Retire(label=label), label, timeout)


@router.post("/restore", **_an_edit(LabelRequest))
async def restore_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Predict a retired label again."""
    follower, label = await _read_label(request, name)
    return await _edit(request, follower, Restore(label=label), label, timeout)


async def _read_label(request: Request, name: str) -> tuple[Follower, str]:
    follower, body = await find_model(request, name), await read_json_bytes(request)
    return follower, check_label(follower.limits, "label", parse_as(LabelRequest, body).label)


def _check_merge(limits: Limits, body: bytes) -> Merge:
    asked = parse_as(MergeRequest, body)
    limits.check_batch("labels", len(asked.labels))
    labels = [check_label(limits, f"labels[{at}]", label) for at, label in enumerate(asked.labels)]
    return Merge(labels=labels, into=check_label(limits, "into", asked.into))


async def _edit(
    request: Request, follower: Follower, event: Edit, result: str, timeout: float
) -> Response:
    receipt = await change(request, follower, event, timeout)
    logged = {"position": str(receipt.position)}
    details = logged | {"edit": type(event).__name__.lower(), **dict(event)}
    logger.info("Model %s: a label edit is logged.", follower.name, extra=details)
    if receipt.outcome is None:
        return reply(logged, 202)
    return reply(_listed(follower.model.label_info(result)) | logged)


def _listed(info: LabelInfo) -> dict[str, Any]:
    return asdict(info) | {"label": str(info.label)}
