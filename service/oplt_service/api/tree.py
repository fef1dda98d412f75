"""The route that shows a model's label tree, a node at a time."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from oplt import InputError, Node
from oplt_service.api.bodies import reply
from oplt_service.api.rankings import display_name
from oplt_service.api.schemas import Logged, Offset
from oplt_service.api.serving import ModelName, find_model

if TYPE_CHECKING:
    from oplt import OPLT

router = APIRouter(prefix="/v1/models/{name}", tags=["labels"])


class NamedLabel(BaseModel):
    label: str
    name: str | None


class TreeNode(BaseModel):
    id: int
    parent: int | None
    label: str | None = Field(description="Set on a leaf.")
    leaves: int
    children: int
    top_labels: list[NamedLabel] = Field(description="The most used labels under the node.")


class TreePage(Logged):
    node: TreeNode
    total: int = Field(description="All the children of the node.")
    children: list[TreeNode]


@router.get("/tree", response_model=TreePage)
async def tree(
    request: Request,
    name: ModelName,
    node: Annotated[int | None, Query(ge=0, description="Left out, the root.")] = None,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """A node and a page of its children. Of several trees, this is the first."""
    follower = await find_model(request, name)
    position = str(follower.position)
    page = await asyncio.to_thread(_page, follower.model, node, slice(offset, offset + limit))
    return reply(page | {"position": position})


def _page(model: "OPLT", number: int | None, part: slice) -> dict[str, Any]:
    try:
        node = model.node(number)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    children = [_described(model, model.node(child)) for child in node.children[part]]
    return {"node": _described(model, node), "total": len(node.children), "children": children}


def _described(model: "OPLT", node: Node) -> dict[str, Any]:
    top = [{"label": str(label), "name": display_name(model, label)} for label in node.top_labels]
    label = None if node.label is None else str(node.label)
    return node._asdict() | {"label": label, "children": len(node.children), "top_labels": top}
