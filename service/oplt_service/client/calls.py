"""What the parts of `Client` share."""

import os
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import httpx

from oplt import InputError
from oplt_service.client.connection import Connection
from oplt_service.client.records import (
    OnProgress,
    Receipt,
    ServiceError,
    Skipped,
    read_record,
)

CHUNK = 1 << 20
# Some replies begin only once the whole history has been read.
READING_SECONDS = 3600


class _Calls:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call, self._send = connection.call, connection.send

    def _append(self, method: str, path: str, body: object, wait: bool, key: str | None) -> Receipt:
        path += "?wait=true" if wait else ""
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            rule = "must be printable ASCII, as it travels in a header"
            raise InputError("idempotency_key", rule)
        reply = self._call(method, path, body, key or uuid.uuid4().hex)
        skipped = [read_record(Skipped, one) for one in reply.get("skipped") or ()]
        return read_record(Receipt, reply, skipped=skipped, erased=reply.get("erased", 0))

    def _download(
        self,
        route: str,
        path: str | os.PathLike[str],
        on_progress: OnProgress | None,
        timeout: float = 0,
    ) -> httpx.Headers:
        """The file is replaced only once all has come. Returns the reply's headers."""
        draft = Path(path).with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with (
                closing(self._send("GET", route, stream=True, timeout=timeout)) as reply,
                draft.open("wb") as file,
            ):
                size = int(reply.headers.get("content-length", 0)) or None
                for chunk in reply.iter_bytes(CHUNK):
                    file.write(chunk)
                    if on_progress:
                        on_progress(file.tell(), size)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            return reply.headers
        except httpx.HTTPError as error:
            raise ServiceError(None, f"the download broke off: {error}") from None
        finally:
            draft.unlink(missing_ok=True)


def query(**parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return "?" + urlencode(given, errors="replace")
