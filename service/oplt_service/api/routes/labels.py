"""Routes that list a model's labels, and name, rename, merge, retire and restore them."""

import asyncio
from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import Concept, ConflictError, LabelInfo
from oplt.data import edits
from oplt.features.encoder import embed_concepts
from oplt.labels.editing import check_names
from oplt.labels.registry import Labels
from oplt_service.api.access import ADMIN
from oplt_service.api.bodies import parse_as, read_json_bytes, reply
from oplt_service.api.lookup import CaughtUp, find_model, reach_end_of_log, replica_of
from oplt_service.api.model_info import PENDING
from oplt_service.api.openapi import error_response, request_body
from oplt_service.api.parameters import DEFAULT_TIMEOUT, ModelName, Offset, Timeout
from oplt_service.api.schemas import Body, DisplayName, Label, Logged, Reached
from oplt_service.errors import UnavailableError
from oplt_service.events import Edit, Limits, Merge, Rename, Restore, Retire, Vocabulary
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.served import ServedModel
from oplt_service.replica.writer import Receipt, check_learning

router = APIRouter(prefix="/v1/models/{name}/labels", tags=["labels"])


class LabelRequest(Body):
    label: Label = Field(description="One of the model's, by its present name.")


class RenameRequest(LabelRequest):
    to: Label = Field(description="A name that no other label has or had.")


class NameRequest(LabelRequest):
    name: Label = Field(description="The display name. No other label may have it.")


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


class DisplayNames(BaseModel):
    names: dict[str, str] = Field(description="By label, for those that have one.")
    former_names: dict[str, str] = Field(description="What each renamed or merged one has become.")
    unknown: list[str] = Field(description="Those that are neither learned nor in the vocabulary.")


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
    search: Annotated[str, Query(description="A part of any of a label's names.")] = "",
    retired: Annotated[bool | None, Query(description="Only those that are, or are not.")] = None,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most to list.")] = 100,
) -> Response:
    """The labels that the model has learned, or those of them that match.

    The search looks in labels, their names in every language, synonyms, notations and former names.
    It ignores case, accents, spaces, dashes and underscores. A vocabulary's label is listed once it
    has been taught or used.
    """
    position, labels = str(served.position), served.model.labels
    total, page = await asyncio.to_thread(labels.page, search, offset, limit, retired)
    return reply({"total": total, "labels": [*map(_listed, page)], "position": position})


@router.get("/names", response_model=DisplayNames, response_description="Their names.")
async def display_names(
    served: CaughtUp,
    label: Annotated[list[str], Query(description="A label. May be repeated.")] = [],  # noqa: B006
) -> Response:
    """The display names of some labels, and what has become of them."""
    names = {one: served.model.labels.describe(one).get("name") for one in label}
    names = {one: name for one, name in names.items() if name}
    known = served.model.labels
    former = {one: str(known.names[known.numbers[one]]) for one in label if known.is_former(one)}
    unknown = [one for one in label if known.find(one) is None and not known.is_listed(one)]
    return reply({"names": names, "former_names": former, "unknown": unknown})


@router.post("/name", **_edit_route(NameRequest))
async def name_label(
    request: Request, name: ModelName, timeout: Timeout = DEFAULT_TIMEOUT
) -> Response:
    """Change a label's display name. The label stays, and the former name becomes a synonym.

    A later edition of the vocabulary that lists the label replaces both.
    """
    served = await find_model(replica := replica_of(request), name)
    asked = _read_labels(served.limits, NameRequest, await read_json_bytes(request))
    check_learning(served)
    if not await reach_end_of_log(replica, served, timeout):
        raise UnavailableError("This replica is too far behind to know the label's names; retry.")
    concept = await asyncio.to_thread(_with_name, served.model.labels, **asked)
    settings = served.model.recipe.settings
    concepts = await asyncio.to_thread(embed_concepts, settings, {asked["label"]: concept})
    receipt = await replica.writer.change(served, Vocabulary.of(concepts, False), timeout)
    details = {"edit": "name", "label": asked["label"], "to": asked["name"]}
    return _edited(served, receipt, details, asked["label"])


def _with_name(labels: Labels, label: str, name: str) -> Concept:
    number = labels.number(label)
    check_names(labels, edits.Restore(label))
    if label in labels.withdrawn:
        raise ConflictError("label", "was retired by its vocabulary; restore it first")
    rivals = [one for is_synonym, one in labels.concepts.named(name) if not is_synonym]
    if labels.known([name, *rivals]) - {number} or any(one not in labels.numbers for one in rivals):
        raise ConflictError("name", "belongs to another label; merge them instead")
    old = labels.concepts.get(label)
    names = {code: name if one == old.name else one for code, one in old.names.items()}
    synonyms = [one for one in dict.fromkeys([*old.synonyms, old.name]) if one and one != name]
    return replace(old, name=name, names=names, synonyms=synonyms, replaced_by=None)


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
    result = labels.get("to") or labels.get("into") or labels["label"]
    return _edited(served, receipt, {"edit": kind.__name__.lower(), **labels}, result)


def _edited(served: ServedModel, receipt: Receipt, edit: dict[str, Any], result: str) -> Response:
    logged = {"position": str(receipt.position)}
    ModelLogger("oplt.labels", served.name).info("a label edit is logged.", extra=logged | edit)
    if receipt.outcome is None:
        return reply(logged, 202)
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
