"""A typed client for the service. It loads neither Numba nor FastAPI."""

import itertools
import os
import random
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx
import orjson

from oplt import Example, InputError, OpltError

__all__ = ["Client", "Prediction", "Receipt", "Scored", "ServiceError", "Skipped"]

Input = str | Example | Mapping[str, Any]
"""A text, an example, or an object with `text` and `features`."""
OnProgress = Callable[[int, int | None], None]
"""Hears of the bytes moved so far, and of their total where it is known."""

_BUSY = (429, 502, 503, 504)
_CHUNK = 1 << 20


class ServiceError(OpltError):
    """The service refused a request, or could not be reached: then `status` is None."""

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})" if self.status else self.detail


class Scored(NamedTuple):
    label: str
    score: float
    name: str | None = None


class Prediction(NamedTuple):
    labels: list[Scored]
    position: str


class Skipped(NamedTuple):
    example: int | None
    """The example's index in its request."""
    reason: str


class Receipt(NamedTuple):
    """Feedback is in the log at `position`. The counts are None unless it was waited for."""

    accepted: int
    position: str
    learned: int | None = None
    duplicates: int | None = None
    skipped: Sequence[Skipped] = ()


class RankOptions(TypedDict, total=False):
    k: int
    threshold: float
    include: Collection[str]
    exclude: Collection[str]
    after: str
    timeout: float


class Client:
    """One model of a running service. It may be shared between threads.

    A request that finds the service busy or restarting is retried for `patience` seconds, and
    feedback carries an idempotency key, so that no retry teaches twice. docs/client.md has more.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        model: str = "default",
        *,
        key: str | None = None,
        timeout: float = 330,
        patience: float = 60,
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
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.model = model
        self._path = f"/v1/models/{quote(model, safe='', errors='replace')}"
        self._patience = patience
        self._reached = False
        headers = {"Authorization": f"Bearer {key.strip()}"} if key and key.strip() else {}
        # A proxy named in the environment would reach its own loopback, and not this machine's.
        is_local = address.host in ("127.0.0.1", "::1", "localhost") and address.scheme == "http"
        self._http = httpx.Client(
            base_url=address, headers=headers, timeout=timeout, trust_env=not is_local
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def feedback(
        self,
        examples: Example | Mapping[str, Any] | Iterable[Example | Mapping[str, Any]],
        *,
        wait: bool = False,
        idempotency_key: str | None = None,
    ) -> Receipt:
        """Log one example or many, all or none. With `wait`, return once they are learned."""
        many = [examples] if isinstance(examples, Example | Mapping) else examples
        body = [one.to_dict() if isinstance(one, Example) else one for one in many]
        return self._log("POST", "/feedback", body, wait, idempotency_key)

    def import_vocabulary(
        self, names: Mapping[str, str | None], *, teach: bool = False, wait: bool = False
    ) -> Receipt:
        """Give labels their display names. None retires a label; `teach` teaches each its name."""
        labels = [{"label": label, "name": name} for label, name in names.items()]
        return self._log("PUT", "/vocabulary", {"labels": labels, "teach": teach}, wait, None)

    def predict(self, input: Input, **options: Unpack[RankOptions]) -> Prediction:
        reply = self._call("POST", "/predict", _input(input) | dict(options))
        return _prediction(reply, reply["position"])

    def predict_batch(
        self, inputs: Iterable[Input], **options: Unpack[RankOptions]
    ) -> list[Prediction]:
        reply = self._call("POST", "/predict-batch", {"inputs": [*map(_input, inputs)], **options})
        return [_prediction(result, reply["position"]) for result in reply["results"]]

    def info(self) -> dict[str, Any]:
        """The model's settings, its counts, its position and its lag."""
        return self._call("GET", "")

    def create(self, **settings: Any) -> dict[str, Any]:
        """Create the model, unless it exists with these settings."""
        return self._call("PUT", "", settings)

    def configure(self, **settings: Any) -> dict[str, Any]:
        return self._call("PATCH", "", settings)

    def delete(self) -> None:
        self._call("DELETE", "", repeatable=False)

    def export_model(
        self, path: str | os.PathLike[str], on_progress: OnProgress | None = None
    ) -> None:
        """Save the model's file. `path` is replaced only once all of it has come."""
        draft = Path(path).with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with (
                closing(self._send("GET", "/file", stream=True)) as reply,
                draft.open("wb") as file,
            ):
                size = int(reply.headers.get("content-length", 0)) or None
                for chunk in reply.iter_bytes(_CHUNK):
                    file.write(chunk)
                    if on_progress:
                        on_progress(file.tell(), size)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except httpx.HTTPError as error:
            raise ServiceError(None, f"the download broke off: {error}") from None
        finally:
            draft.unlink(missing_ok=True)

    def import_model(
        self, path: str | os.PathLike[str], on_progress: OnProgress | None = None
    ) -> dict[str, Any]:
        """Create or replace the model, on every replica, from a model file."""
        size = os.path.getsize(path)

        def chunks() -> Iterator[bytes]:
            with open(path, "rb") as file:
                while chunk := file.read(_CHUNK):
                    yield chunk
                    if on_progress:
                        on_progress(file.tell(), size)

        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        return _decoded(self._send("PUT", "/file", chunks, headers, repeatable=False))

    def _log(self, method: str, path: str, body: object, wait: bool, key: str | None) -> Receipt:
        path += "?wait=true" if wait else ""
        reply = self._call(method, path, body, {"Idempotency-Key": key or uuid.uuid4().hex})
        skipped = [Skipped(one.get("index"), one["reason"]) for one in reply.get("skipped") or ()]
        counts = reply.get("learned"), reply.get("duplicates")
        return Receipt(reply["accepted"], reply["position"], *counts, skipped)

    def _call(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = True,
    ) -> dict[str, Any]:
        content = b"" if body is None else _encoded(body)
        headers = {"Content-Type": "application/json", **(headers or {})}
        return _decoded(self._send(method, path, lambda: content, headers, repeatable=repeatable))

    def _send(
        self,
        method: str,
        path: str,
        content: Callable[[], bytes | Iterator[bytes]] = bytes,
        headers: Mapping[str, str] | None = None,
        *,
        stream: bool = False,
        repeatable: bool = True,
    ) -> httpx.Response:
        """A request that is not `repeatable` is retried only where it cannot have had an effect."""
        deadline = None
        for attempt in itertools.count():
            pause = min(5.0, 0.05 * 2 ** min(attempt, 10))
            request = self._http.build_request(
                method, self._path + path, content=content(), headers=headers
            )
            try:
                reply = self._http.send(request, stream=stream)
                self._reached = True
                if reply.is_success:
                    return reply
                failure = _refusal(reply)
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


def _input(input: Input) -> dict[str, Any]:
    if isinstance(input, str):
        return {"text": input}
    if isinstance(input, Example):
        return {key: value for key, value in input.to_dict().items() if key in ("text", "features")}
    return dict(input)


def _prediction(result: dict[str, Any], position: str) -> Prediction:
    labels = [Scored(*map(one.get, Scored._fields)) for one in result["labels"]]
    return Prediction(labels, position)


def _encoded(body: object) -> bytes:
    def as_json(value: object) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Collection) and not isinstance(value, bytes):
            return sorted(value, key=str)
        raise TypeError

    try:
        return orjson.dumps(body, as_json, orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise InputError("", f"cannot be sent as JSON: {error}") from None


def _decoded(reply: httpx.Response) -> dict[str, Any]:
    try:
        return dict(orjson.loads(reply.content or b"{}"))
    except (ValueError, TypeError):
        raise ServiceError(reply.status_code, "the reply is not oplt's; check the URL") from None


def _refusal(reply: httpx.Response) -> ServiceError:
    try:
        detail = str(orjson.loads(reply.read())["detail"])
    except (ValueError, KeyError, TypeError):
        detail = f"{reply.reason_phrase or 'Refused'}, from something other than oplt"
    return ServiceError(reply.status_code, detail)
