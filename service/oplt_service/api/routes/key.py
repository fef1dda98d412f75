"""The route that tells a caller what their key may do."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from oplt_service.api.access import rights_of
from oplt_service.api.bodies import reply
from oplt_service.api.keys import LEVELS

router = APIRouter(prefix="/v1", tags=["operate"])
_SCOPES = {level: scope for scope, level in LEVELS.items()}
_Scope = Literal["read", "write", "admin"]


class KeyScopes(BaseModel):
    scope: _Scope | None = Field(description="On every model. Null for a key to some models only.")
    models: dict[str, _Scope] = Field(description="That on each model which the key names.")


@router.get("/key", response_model=KeyScopes, response_description="Its scopes.")
async def key_scopes(request: Request) -> Response:
    """What the request's key may do or, without one, what anyone may."""
    rights = rights_of(request)
    models = {name: _SCOPES[rights.on(name)] for name in rights.models}
    return reply({"scope": _SCOPES[rights.level], "models": models})
