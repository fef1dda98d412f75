"""`Client`: a method for each route."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self, Unpack
from urllib.parse import urlencode

import httpx

from oplt import Example, InputError, LabelInfo
from oplt_service.client.connection import Connection, decoded
from oplt_service.client.records import (
    Input,
    OnProgress,
    Prediction,
    RankOptions,
    Receipt,
    ServiceError,
    read_label_info,
    read_prediction,
    read_receipt,
)

# A recovery learns the log's backlog and writes two snapshots before it answers.
_RECOVERY_SECONDS = 3600
_CHUNK = 1 << 20


class Client:
    """One model of a running service. It may be shared between threads.

    A request that finds the service busy or restarting is retried for `patience` seconds, and
    feedback carries an idempotency key, so that no retry teaches twice. docs/client.md has more.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        model: str = "default",
        key: str | None = None,
        request_timeout: float = 330,
        patience: float = 60,
    ) -> None:
        self._connection = Connection(url, model, key, request_timeout, patience)
        self._call, self._send = self._connection.call, self._connection.send
        self.url, self.model = self._connection.url, model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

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

    def predict(self, input: Input, /, **options: Unpack[RankOptions]) -> Prediction:
        reply = self._call("POST", "/predict", _input(input) | dict(options))
        return read_prediction(reply, reply["position"])

    def predict_batch(
        self, inputs: Iterable[Input], **options: Unpack[RankOptions]
    ) -> list[Prediction]:
        if isinstance(inputs, str | Mapping | Example):
            raise InputError("inputs", "must be a list of inputs; for one, call predict")
        reply = self._call("POST", "/predict-batch", {"inputs": [*map(_input, inputs)], **options})
        return [read_prediction(result, reply["position"]) for result in reply["results"]]

    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int = 100
    ) -> tuple[int, list[LabelInfo]]:
        """How many labels or display names hold `search`, and a page of them, most used first."""
        reply = self._call("GET", "/labels" + _query(search=search, offset=offset, limit=limit))
        return reply["total"], [*map(read_label_info, reply["labels"])]

    def rename_label(self, label: str, to: str) -> str:
        """Like each label edit, it waits until it is applied, and returns its position."""
        return self._edit("rename", label=label, to=to)

    def merge_labels(self, labels: Iterable[str], into: str) -> str:
        listed = [labels] if isinstance(labels, str) else list(labels)
        return self._edit("merge", labels=listed, into=into)

    def retire_label(self, label: str) -> str:
        return self._edit("retire", label=label)

    def restore_label(self, label: str) -> str:
        return self._edit("restore", label=label)

    def quality(self) -> dict[str, Any]:
        """The live figures, their history, those at each threshold, and the drift alarms."""
        return self._call("GET", "/quality")

    def tree(self, node: int | None = None, *, offset: int = 0, limit: int = 50) -> dict[str, Any]:
        """A node, by default the root, and a page of its children."""
        return self._call("GET", "/tree" + _query(node=node, offset=offset, limit=limit))

    def rebuild(self, **options: Any) -> dict[str, Any]:
        """Start to learn the archive afresh. docs/rebuild.md has the options."""
        return self._call("POST", "/rebuild", options, repeatable=False)

    def rebuild_status(self) -> dict[str, Any]:
        return self._call("GET", "/rebuild")

    def cancel_rebuild(self) -> dict[str, Any]:
        return self._call("DELETE", "/rebuild", repeatable=False)

    def recover(self) -> dict[str, Any]:
        """Accept a gap in the log. Every replica goes on from what this one has learned."""
        return self._call("POST", "/recover", repeatable=False, timeout=_RECOVERY_SECONDS)

    def skip(self, position: str) -> dict[str, Any]:
        """Give up the event at which the model has stopped, on every replica."""
        body = {"position": position}
        return self._call("POST", "/skip", body, repeatable=False, timeout=_RECOVERY_SECONDS)

    def list_models(self) -> dict[str, Any]:
        """The `info` of all the service's `models`, and why any others are `unavailable`."""
        return self._call("GET", None)

    def info(self) -> dict[str, Any]:
        """The model's settings, its counts, its position and its lag."""
        return self._call("GET", "")

    def create(self, **settings: Any) -> dict[str, Any]:
        """Create the model, unless it exists with these settings."""
        return self._call("PUT", "", settings)

    def reconfigure(self, **settings: Any) -> dict[str, Any]:
        return self._call("PATCH", "", settings)

    def delete(self) -> None:
        self._call("DELETE", "", repeatable=False)

    def export_model(
        self, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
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
        self, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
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
        return decoded(self._send("PUT", "/file", chunks, headers, repeatable=False))

    def _edit(self, kind: str, **body: object) -> str:
        """Made twice in a row, an edit does nothing more, so it may be retried."""
        return str(self._call("POST", f"/labels/{kind}", body)["position"])

    def _log(self, method: str, path: str, body: object, wait: bool, key: str | None) -> Receipt:
        path += "?wait=true" if wait else ""
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            rule = "must be printable ASCII, as it travels in a header"
            raise InputError("idempotency_key", rule)
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return read_receipt(self._call(method, path, body, headers))


def _input(input: Input) -> dict[str, Any]:
    if isinstance(input, str):
        return {"text": input}
    if isinstance(input, Example):
        return {key: value for key, value in input.to_dict().items() if key in ("text", "features")}
    return dict(input)


def _query(**parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return "?" + urlencode(given, errors="replace")
