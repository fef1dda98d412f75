"""Who may do what: API keys and their scopes, and the guard against other sites' pages."""

import hashlib
import hmac
import ipaddress
from typing import Any
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from oplt_service.api.problems import HttpError, problem
from oplt_service.config import Config
from oplt_service.errors import SetupError

# Each scope includes the ones before it.
_LEVELS = {None: 0, "read": 1, "write": 2, "admin": 3}
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
_SHORTEST_KEY = 16
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_NO_KEY = "This call needs an API key: send the header Authorization: Bearer KEY."


class Keys:
    def __init__(self, config: Config) -> None:
        """Raises `SetupError` for keys that are malformed, or missing on an exposed address."""
        listed = config.api_keys.get_secret_value() if config.api_keys else ""
        if config.api_keys_file:
            try:
                listed += "\n" + config.api_keys_file.read_text("utf-8-sig")
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", "it is not UTF-8")
                raise SetupError(f"OPLT_API_KEYS_FILE cannot be read: {cause}.") from None
        items = listed.replace(",", " ").split()
        if not items and (config.api_keys or config.api_keys_file):
            raise SetupError("The API keys are set, but list no key.")
        self._levels = [_parse_key(number, item) for number, item in enumerate(items, 1)]
        if not (items or config.on_loopback or config.no_auth):
            raise SetupError(
                f"Refusing to listen on {config.host} without API keys, as anyone who reaches it "
                "could change or delete the models. Set OPLT_API_KEYS, or pass --no-auth."
            )
        self.anonymous = _LEVELS[config.anonymous_scope or (None if items else "admin")]

    def level(self, authorization: bytes) -> int | None:
        """None for a wrong key, and never less than without one. It takes constant time."""
        scheme, _, key = authorization.partition(b" ")
        digest, found = hashlib.sha256(key.strip()).digest(), 0
        for known, level in self._levels:
            found = max(found, level * hmac.compare_digest(known, digest))
        return max(found, self.anonymous) if found and scheme.lower() == b"bearer" else None

    def __bool__(self) -> bool:
        return bool(self._levels)


class AuthMiddleware:
    """Refuses a caller without the read scope, before the body is read.

    A route is thus closed unless it is listed as open. Routes that write add `WRITE` or `ADMIN`.
    """

    def __init__(self, app: ASGIApp, keys: Keys, origins: list[str]) -> None:
        self._app, self._keys = app, keys
        self._origins = set(origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            authorization = headers.get(b"authorization") if self._keys else None
            level = self._keys.level(authorization) if authorization else self._keys.anonymous
            scope["oplt.access"] = level or 0, bool(authorization)
            if not level and not is_open(scope["path"]):
                detail = _NO_KEY if level == 0 else "The API key is not one of this service's."
                app = problem(HttpError(401, "unauthorized", detail, _CHALLENGE))
            elif (
                b"origin" in headers
                and not authorization
                and scope["method"] not in ("GET", "HEAD")
                and not self._is_own_page(headers)
            ):
                detail = (
                    "A web page of another origin may not call this service without a key. "
                    "If the page is yours, list its origin in OPLT_ALLOWED_ORIGINS."
                )
                app = problem(HttpError(403, "forbidden", detail))
        await app(scope, receive, send)

    def _is_own_page(self, headers: dict[bytes, bytes]) -> bool:
        origin = headers[b"origin"].decode("latin-1").lower()
        if origin in self._origins:
            return True
        try:
            parts = urlsplit(origin)
            # Anyone can point a domain name of their own at this address, so names are not trusted.
            if parts.hostname != "localhost":
                ipaddress.ip_address(parts.hostname or "")
        except ValueError:
            return False
        return parts.netloc == headers.get(b"host", b"").decode("latin-1").lower()


def is_open(path: str) -> bool:
    """The pages' files hold nothing of any model, and it is they that ask for a key."""
    return path in _OPEN_PATHS or path.startswith(("/console/", "/docs/"))


def _parse_key(number: int, item: str) -> tuple[bytes, int]:
    scope, _, key = item.partition(":")
    if scope not in _LEVELS or len(key) < _SHORTEST_KEY or not key.isascii():
        raise SetupError(
            f"API key number {number} must have the form SCOPE:KEY, with read, write or admin "
            f"and then at least {_SHORTEST_KEY} ASCII characters (try: openssl rand -hex 16)."
        )
    return hashlib.sha256(key.encode()).digest(), _LEVELS[scope]


def require(request: Request, scope: str, what: str = "This call") -> None:
    level, has_key = request.scope["oplt.access"]
    if level < _LEVELS[scope]:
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
