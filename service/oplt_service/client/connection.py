"""Requests to one model's routes, retried while the service is busy or restarting."""

import itertools
import math
import os
import random
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, urlencode

import httpx
import orjson

from oplt import InputError
from oplt.storage.atomic import replace_file
from oplt_service.client.records import (
    Filters,
    OnProgress,
    Receipt,
    ServiceError,
    Skipped,
    read_record,
)

CHUNK = 1 << 20
_MODELS = "/v1/models"
_BUSY = (429, 502, 503, 504)


class Connection:
    def __init__(
        self, url: str, model: str, key: str | None, timeout: float, patience: float
    ) -> None:
        try:
            address = httpx.URL(url)
            if address.scheme not in ("http", "https") or not address.host:
                raise ValueError
        except (httpx.InvalidURL, ValueError):
            raise InputError("url", "must be an address such as http://127.0.0.1:8000") from None
        if key and not (key.isascii() and key.strip().isprintable()):
            raise InputError("key", "must be printable ASCII")
        if not model.strip(".") or "/" in model:
            raise InputError("model", "must be the name of a model")
        if not 0 < timeout < math.inf:
            raise InputError("request_timeout", "must be a number of seconds above 0")
        if not patience >= 0:
            raise InputError("patience", "must be a number of seconds, 0 or more")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._path = f"{_MODELS}/{quote(model, safe='', errors='replace')}"
        self._timeout, self._patience = timeout, patience
        self._reached = False
        headers = {"Authorization": f"Bearer {key.strip()}"} if key and key.strip() else {}
        # A proxy named in the environment would reach its own loopback, and not this machine's.
        is_local = address.host in ("127.0.0.1", "::1", "localhost") and address.scheme == "http"
        self.http = httpx.Client(base_url=address, headers=headers, trust_env=not is_local)

    def call(
        self, method: str, path: str | None, body: object = None, key: str = "", **options: Any
    ) -> dict[str, Any]:
        """Send JSON, under an idempotency `key` if given. The `options` are those of `send`."""
        content = b"" if body is None else _encoded(body)
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        return decoded(self.send(method, path, lambda: content, headers, **options))

    def send(
        self,
        method: str,
        path: str | None,
        content: Callable[[], bytes | Iterator[bytes]] = bytes,
        headers: Mapping[str, str] | None = None,
        *,
        stream: bool = False,
        repeatable: bool = True,
        timeout: float = 0,
    ) -> httpx.Response:
        """A request that is not `repeatable` is retried only where it cannot have had an effect.

        `path` is below the model's own; None is the list of models. `timeout` can only lengthen.
        """
        address, deadline = _MODELS if path is None else self._path + path, None
        limits = httpx.Timeout(self._timeout, read=max(timeout, self._timeout))
        for attempt in itertools.count():
            pause = min(5.0, 0.05 * 2 ** min(attempt, 10))
            request = self.http.build_request(
                method, address, content=content(), headers=headers, timeout=limits
            )
            try:
                reply = self.http.send(request, stream=stream)
                self._reached = True
                if reply.is_success:
                    return reply
                failure = _error_of(reply)
                retry = reply.status_code in (_BUSY if repeatable else (429,))
                if (asked := reply.headers.get("retry-after", "")).isdecimal():
                    pause = max(pause, float(asked))
            except httpx.HTTPError as error:
                failure = ServiceError(None, f"no answer from {self.url}: {error}")
                # An address that has never answered is more likely wrong than restarting.
                retry = self._reached if isinstance(error, httpx.ConnectError) else repeatable
            deadline = deadline or time.monotonic() + self._patience
            if not retry or time.monotonic() + pause > deadline:
                break
            time.sleep(pause * random.uniform(1, 1.25))
        raise failure

    def append(
        self, path: str, body: object, wait: bool = False, key: str | None = None
    ) -> Receipt:
        """Have an event logged, under an idempotency key so that a retry adds nothing."""
        path += "?wait=true" if wait else ""
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            rule = "must be printable ASCII, as it travels in a header"
            raise InputError("idempotency_key", rule)
        reply = self.call("POST", path, body, key or uuid.uuid4().hex)
        skipped = [read_record(Skipped, one) for one in reply.get("skipped") or ()]
        return read_record(Receipt, reply, skipped=skipped, erased=reply.get("erased", 0))

    def download(
        self,
        route: str,
        path: str | os.PathLike[str],
        on_progress: OnProgress | None,
        timeout: float = 0,
    ) -> httpx.Headers:
        """The file is replaced only once all has come. Returns the reply's headers."""

        def write(file: IO[bytes]) -> None:
            size = int(reply.headers.get("content-length", 0)) or None
            for chunk in reply.iter_bytes(CHUNK):
                file.write(chunk)
                if on_progress:
                    on_progress(reply.num_bytes_downloaded, size)

        try:
            with closing(self.send("GET", route, stream=True, timeout=timeout)) as reply:
                replace_file(Path(path), write)
        except httpx.HTTPError as error:
            raise ServiceError(None, f"the download broke off: {error}") from None
        return reply.headers


def query(**parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return "?" + urlencode(given, doseq=True, errors="replace")


def history_query(filters: Filters, **more: object) -> str:
    names = {"first": "from", "last": "to"}
    for name, value in filters.items():
        more[names.get(name, name)] = value.isoformat() if isinstance(value, date) else value
    return query(**more)


def _encoded(body: object) -> bytes:
    def as_json(value: object) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Collection) and not isinstance(value, bytes):
            # Only a set has no order of its own. Anything else may be an embedding.
            return sorted(value, key=str) if isinstance(value, Set) else list(value)
        raise TypeError

    try:
        return orjson.dumps(body, as_json, orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise InputError("", f"cannot be sent as JSON: {error}") from None


def decoded(reply: httpx.Response) -> dict[str, Any]:
    try:
        return dict(orjson.loads(reply.content or b"{}"))
    except (ValueError, TypeError):
        raise ServiceError(reply.status_code, "the reply is not oplt's; check the URL") from None


def _error_of(reply: httpx.Response) -> ServiceError:
    """A proxy's reply is no problem+json."""
    try:
        problem = orjson.loads(reply.read())
        named = {"code": str(problem["code"]), "field": str(problem.get("field", ""))}
        return ServiceError(reply.status_code, str(problem["detail"]), **named)
    except (ValueError, KeyError, TypeError):
        detail = f"{reply.reason_phrase or 'Refused'}, from something other than oplt"
        return ServiceError(reply.status_code, detail)
