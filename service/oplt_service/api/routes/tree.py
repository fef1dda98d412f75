"""The route that shows a model's label tree, a node at a time."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from oplt import InputError, Node
from oplt.model import Model
from oplt_service.api.bodies import reply
from oplt_service.api.lookup import CaughtUp
from oplt_service.api.openapi import error_response
from oplt_service.api.parameters import Offset
from oplt_service.api.problems import HttpError
from oplt_service.api.schemas import DisplayName, Reached

router = APIRouter(prefix="/v1/models/{name}", tags=["labels"])


class TopLabel(BaseModel):
    label: str = Field(description="As predictions give it.")
    name: DisplayName


class TreeNode(BaseModel):
    id: int = Field(description="Good until a rebuild or an import.")
    parent: int | None = Field(description="Its parent's `id`; null at the root.")
    label: str | None = Field(description="Set on a leaf.")
    leaves: int = Field(description="How many lie under it. A merged label has several.")
    children: int = Field(description="How many it has.")
    top_labels: list[TopLabel] = Field(description="The most used labels under it.")


class TreePage(Reached):
    node: TreeNode = Field(description="The one that was asked for.")
    total: int = Field(description="All its children.")
    children: list[TreeNode] = Field(description="A page of them.")


@router.get(
    "/tree",
    response_model=TreePage,
    response_description="The node and its children.",
    responses=error_response(404, "There is no such model or node."),
)
async def tree(
    served: CaughtUp,
    node: Annotated[int | None, Query(ge=0, description="An `id`. Left out, the root.")] = None,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=200, description="The most children to list.")] = 50,
) -> Response:
    """A node and a page of its children. Of several trees, this is the first."""
    position = str(served.position)
    page = await asyncio.to_thread(_page, served.model, node, slice(offset, offset + limit))
    return reply(page | {"position": position})


def _page(model: Model, number: int | None, part: slice) -> dict[str, Any]:
    try:
        node = model.node(number)
    except InputError as error:
        raise HttpError(404, "not_found", str(error)) from None
    children = [_described(model, model.node(child)) for child in node.children[part]]
    return {"node": _described(model, node), "total": len(node.children), "children": children}


def _described(model: Model, node: Node) -> dict[str, Any]:
    top = [{"label": str(label), "name": _display_name(model, label)} for label in node.top_labels]
    label = None if node.label is None else str(node.label)
    return asdict(node) | {"label": label, "children": len(node.children), "top_labels": top}


def _display_name(model: Model, label: str | int) -> str | None:
    return info.name if (info := model.labels.find(label)) else None
