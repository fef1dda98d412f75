"""Serves the console: static files that call the API like any other client, so they need no key."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter(include_in_schema=False)
# Listed here because some systems' own tables call a module text/plain, which browsers refuse.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# With trusted types required and no policy allowed, no script can turn a string into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await asset(request, "index.html")


@router.api_route("/console/{name}", methods=["GET", "HEAD"])
async def asset(request: Request, name: str) -> Response:
    if name not in _assets():
        raise HTTPException(404, "The console has no such file.")
    content, tag = _assets()[name]
    headers = _HEADERS | {"ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[PurePath(name).suffix])


@cache
def _assets() -> dict[str, tuple[bytes, str]]:
    """Each file's content and entity tag. A request only picks from these, and names no path."""
    assets = {}
    for file in files("oplt_service").joinpath("console").iterdir():
        if PurePath(file.name).suffix in _MEDIA_TYPES:
            content = file.read_bytes()
            assets[file.name] = content, f'"{hashlib.sha256(content).hexdigest()[:16]}"'
    return assets
