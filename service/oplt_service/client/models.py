"""A model as a whole: its settings, and its file."""

import os
from collections.abc import Iterator
from typing import Any

from oplt_service.client.calls import CHUNK, _Calls
from oplt_service.client.connection import decoded
from oplt_service.client.records import (
    OnProgress,
)


class _Models(_Calls):
    def list_models(self) -> dict[str, Any]:
        """List all the service's models.

        Returns:
            The `info` of each of its `models`, and why any others are `unavailable`.

        >>> [model["name"] for model in client.list_models()["models"]]
        ['default']
        """
        return self._call("GET", None)

    def info(self) -> dict[str, Any]:
        """Describe the model.

        Returns:
            Its settings, its counts, its position and its lag.

        Raises:
            ServiceError: `unknown_model` if it does not exist.

        >>> client.info()["examples"]
        2
        """
        return self._call("GET", "")

    def create(self, **settings: Any) -> dict[str, Any]:
        """Create the model, unless it exists with these settings.

        Args:
            **settings: Any fields of `oplt.Settings`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if it exists with other settings, or `too_many_models`.

        >>> from oplt_service.client import Client
        >>> with Client(client.url, model="books") as books:
        ...     books.create(arity=4)["settings"]["arity"]
        4
        """
        return self._call("PUT", "", settings)

    def reconfigure(self, *, accept_loss: bool = False, **settings: Any) -> dict[str, Any]:
        """Change settings of the model, and keep the others.

        Args:
            accept_loss: Lower `max_memory` even if that drops examples or weights.
            **settings: Fields of `oplt.Settings`. Some can be changed only by a `rebuild`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: A setting is invalid, or fixed since the model has learned; or
                `loss_not_accepted`, which says what a lower `max_memory` would drop.

        >>> client.reconfigure(max_labels=100)["settings"]["max_labels"]
        100
        """
        return self._call("PATCH", "?accept_loss=true" * accept_loss, settings)

    def delete(self) -> None:
        """Delete the model, with all that it has learned.

        >>> from oplt_service.client import Client
        >>> with Client(client.url, model="books") as books:
        ...     created = books.create()
        ...     books.delete()
        >>> len(client.list_models()["models"])
        1
        """
        self._call("DELETE", "", repeatable=False)

    def export_model(
        self, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
    ) -> None:
        """Download the model as a model file.

        Args:
            path: The file to write. It is replaced only once all has come.
            on_progress: Called with the bytes so far, and their total if that is known.

        Raises:
            OSError: The file cannot be written.

        >>> from oplt import OPLT
        >>> client.export_model("model.oplt")
        >>> OPLT.load("model.oplt").n_examples
        2
        """
        self._download("/file", path, on_progress)

    def import_model(
        self, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
    ) -> dict[str, Any]:
        """Create or replace the model, on every replica, from a model file.

        Args:
            path: The file to upload.
            on_progress: Called with the bytes so far, and their total.

        Returns:
            The model's description, or only the import's `position` if the model lags.

        Raises:
            OSError: The file cannot be read.
            ServiceError: `invalid_model_file` or `newer_format`.

        >>> from oplt_service.client import Client
        >>> client.export_model("model.oplt")
        >>> with Client(client.url, model="copy") as copy:
        ...     copy.import_model("model.oplt")["examples"]
        2
        """
        size = os.path.getsize(path)

        def chunks() -> Iterator[bytes]:
            with open(path, "rb") as file:
                while chunk := file.read(CHUNK):
                    yield chunk
                    if on_progress:
                        on_progress(file.tell(), size)

        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        return decoded(self._send("PUT", "/file", chunks, headers, repeatable=False))
