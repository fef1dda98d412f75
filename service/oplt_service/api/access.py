"""Who may do what: each request's rights, and the scope that a route asks for."""

import re
from typing import Any

from fastapi import Depends, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from oplt import OpltError
from oplt_service.api.hosts import HostGuard
from oplt_service.api.keys import LEVELS, Keys, Rights
from oplt_service.api.problems import HttpError, problem
from oplt_service.config import Config
from oplt_service.errors import UnknownModelError

_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
_MODEL_PATH = re.compile("/(?:v1/models|annif/v1/projects)/([^/]+)")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_NO_KEY = "This call needs an API key: send the header Authorization: Bearer KEY."


class AuthMiddleware:
    """Refuses a caller without the read scope, before the body is read or a model is looked up.

    A route is thus closed unless it is listed as open. Routes that write add `WRITE` or `ADMIN`.
    One that tells of several models must ask `rights_of` which the caller may see.
    """

    def __init__(self, app: ASGIApp, keys: Keys, config: Config) -> None:
        self._app, self._keys, self._hosts = app, keys, HostGuard(config)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_guarded = scope["type"] == "http" and not is_open(scope["path"])
        refusal = self._refusal(scope) if is_guarded else None
        await (problem(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> OpltError | None:
        keys, headers = self._keys, dict(scope["headers"])
        if authorization := headers.get(b"authorization") if keys else None:
            if (rights := keys.rights(authorization)) is None:
                detail = "The API key is not one of this service's."
                return HttpError(401, "unauthorized", detail, _CHALLENGE)
        elif not keys.anonymous:
            return HttpError(401, "unauthorized", _NO_KEY, _CHALLENGE)
        elif refusal := self._hosts.refusal(scope["method"], headers):
            return refusal
        else:
            rights = Rights(keys.anonymous, {})
        level = rights.level
        if rights.models and (model := _MODEL_PATH.match(scope["path"])):
            level = rights.on(model[1])
            if not level:
                return UnknownModelError("This key has no such model; /v1/models lists its own.")
        scope["oplt.access"] = level, bool(authorization)
        scope["oplt.rights"] = rights
        return None


def is_open(path: str) -> bool:
    """The pages' files hold nothing of any model, and it is they that ask for a key."""
    return path in _OPEN_PATHS or path.startswith(("/console/", "/docs/"))


def rights_of(request: Request) -> Rights:
    rights: Rights = request.scope["oplt.rights"]
    return rights


def may_see_records(request: Request) -> bool:
    """Whether the caller may read the history, and so get the ids and texts of others' records."""
    level: int = request.scope["oplt.access"][0]
    return level >= LEVELS["admin"]


def require(request: Request, scope: str, what: str = "This call") -> None:
    level, has_key = request.scope["oplt.access"]
    if level < LEVELS[scope]:
        if has_key:
            challenge = {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{scope}"'}
            detail = f"{what} needs a key with the {scope} scope."
            raise HttpError(403, "forbidden", detail, challenge)
        raise HttpError(401, "unauthorized", _NO_KEY, _CHALLENGE)


def _requires(scope: str) -> Any:
    async def check(request: Request) -> None:
        require(request, scope)

    return Depends(check)


WRITE = _requires("write")
ADMIN = _requires("admin")


def scope_of(route: APIRoute) -> str:
    if ADMIN in route.dependencies:
        return "admin"
    return "write" if WRITE in route.dependencies else "read"
