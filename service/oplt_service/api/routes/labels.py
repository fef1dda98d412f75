"""Routes that list a model's labels, and rename, merge, retire and restore them."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import LabelInfo
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, find_model, replica_of
from oplt_service.api.model_info import PENDING
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Offset, Timeout
from oplt_service.api.schemas import Body, DisplayName, Label, Logged, Reached
from oplt_service.events import Edit, Limits, Merge, Rename, Restore, Retire
from oplt_service.monitoring.logs import ModelLogger

router = APIRouter(prefix="/v1/models/{name}/labels", tags=["labels"])


class LabelRequest(Body):
    label: Label = Field(description="One of the model's, by its present name.")


class RenameRequest(LabelRequest):
    to: Label = Field(description="A name that no other label has or had.")


class MergeRequest(Body):
    labels: list[Label] = Field(min_length=1, description="By their present names.")
    into: Label = Field(description="One of them, another live label, or a new name.")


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


def _edit_route(body: type[Body]) -> dict[str, Any]:
    return {
        "dependencies": [ADMIN],
        "response_model": EditedLabel,
        "response_description": "The label as it is now.",
        "responses": PENDING
        | error_response(404, "There is no such model or label.")
        | error_response(409, "A name is a former one, the edit is ruled out, or it has stopped."),
        "openapi_extra": request_body(body),
    }


@router.get("", response_model=LabelPage, response_description="A page of them.")
async def list_labels(
    served: CaughtUp,
    search: Annotated[str, Query(description="A part of a label or of its display name.")] = "",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most to list.")] = 100,
) -> Response:
    """The labels that the model has learned, or those of them that match.

    The search looks in labels and display names, in any letter case. A vocabulary's label is listed
    once it has been taught or used.
    """
    position = str(served.position)
    total, page = await asyncio.to_thread(served.model.labels.page, search, offset, limit)
    return reply({"total": total, "labels": [*map(_listed, page)], "position": position})


@router.post("/rename", **_edit_route(RenameRequest))
async def rename_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Scores stay as they are, and later feedback under the old name follows the label.

    To take a name that another label has or once had, merge the two instead. A vocabulary's entry
    under a former name is ignored, so that it cannot retire what the label has become.
    """
    return await _edit(request, name, timeout, RenameRequest, Rename)


@router.post("/merge", **_edit_route(MergeRequest))
async def merge_labels(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """The result is predicted wherever any of the labels was. It cannot be undone."""
    return await _edit(request, name, timeout, MergeRequest, Merge)


@router.post("/retire", **_edit_route(LabelRequest))
async def retire_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Stop predicting a label. It goes on learning, so that it can be restored."""
    return await _edit(request, name, timeout, LabelRequest, Retire)


@router.post("/restore", **_edit_route(LabelRequest))
async def restore_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Predict a retired label again."""
    return await _edit(request, name, timeout, LabelRequest, Restore)


async def _edit(
    request: Request, name: str, timeout: float, schema: type[Body], kind: type[Edit]
) -> Response:
    served = await find_model(replica := replica_of(request), name)
    body = await read_json_bytes(request)
    labels = await asyncio.to_thread(_read_labels, served.limits, schema, body)
    receipt = await replica.writer.change(served, kind(**labels), timeout)
    logged = {"position": str(receipt.position)}
    details = logged | {"edit": kind.__name__.lower(), **labels}
    ModelLogger("oplt.labels", name).info("a label edit is logged.", extra=details)
    if receipt.outcome is None:
        return reply(logged, 202)
    result = labels.get("to") or labels.get("into") or labels["label"]
    registry = served.model.labels
    return reply(_listed(registry.info(registry.number(result))) | logged)


def _read_labels(limits: Limits, schema: type[Body], body: bytes) -> dict[str, Any]:
    """Each field of an edit is a label, but for `labels`, which is a list of them."""
    checked: dict[str, Any] = {}
    for field, value in parse_as(schema, body):
        if field == "labels":
            limits.check_batch(field, len(value))
            checked[field] = [limits.check_label(f"labels[{i}]", v) for i, v in enumerate(value)]
        else:
            checked[field] = limits.check_label(field, value)
    return checked


def _listed(info: LabelInfo) -> dict[str, Any]:
    return asdict(info) | {"label": str(info.label)}
