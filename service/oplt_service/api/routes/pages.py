"""Serves the console and /docs: static files that call the API like any other client.

Nothing comes from another host. Its script would run with the rights of whoever opened the page.
"""

import hashlib
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePath

from fastapi import APIRouter, Request, Response

from oplt_service.api.problems import HttpError

router = APIRouter(include_in_schema=False)
# Listed here because some systems' own tables call a module text/plain, which browsers refuse.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_OWN_FILES = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With trusted types required and no policy allowed, no script can turn a string into markup.
_CONSOLE_POLICY = (
    f"{_OWN_FILES}; style-src 'self'; img-src 'self'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_DOCS_POLICY = f"{_OWN_FILES}; style-src 'self' 'unsafe-inline'; img-src 'self' data:"


@router.api_route("/", methods=["GET", "HEAD"])
async def console(request: Request) -> Response:
    return _serve(request, _console_files(), "index.html", _CONSOLE_POLICY)


@router.api_route("/console/{name}", methods=["GET", "HEAD"])
async def console_file(request: Request, name: str) -> Response:
    return _serve(request, _console_files(), name, _CONSOLE_POLICY)


@router.api_route("/docs", methods=["GET", "HEAD"])
async def docs(request: Request) -> Response:
    return _serve(request, _console_files(), "docs.html", _DOCS_POLICY)


@router.api_route("/docs/{name}", methods=["GET", "HEAD"])
async def docs_file(request: Request, name: str) -> Response:
    return _serve(request, _swagger_files(), name, _DOCS_POLICY)


_Files = dict[str, tuple[bytes, str]]
"""Each file's content and entity tag. A request only picks from these, and names no path."""


def _serve(request: Request, known: _Files, name: str, policy: str) -> Response:
    if name not in known:
        raise HttpError(404, "not_found", "There is no such file.")
    content, tag = known[name]
    headers = {
        "Cache-Control": "no-cache",
        "Content-Security-Policy": policy,
        "ETag": tag,
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[PurePath(name).suffix])


@cache
def _console_files() -> _Files:
    folder = files("oplt_service") / "console"
    known = (file for file in folder.iterdir() if PurePath(file.name).suffix in _MEDIA_TYPES)
    return {file.name: _tagged(file) for file in known}


@cache
def _swagger_files() -> _Files:
    folder = files("fastapi_offline") / "static"
    return {name: _tagged(folder / name) for name in ("swagger-ui-bundle.js", "swagger-ui.css")}


def _tagged(file: Traversable) -> tuple[bytes, str]:
    content = file.read_bytes()
    return content, f'"{hashlib.sha256(content).hexdigest()[:16]}"'
