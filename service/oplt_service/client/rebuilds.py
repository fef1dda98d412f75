"""Making a model anew from its history."""

from typing import Any

from oplt_service.client.calls import READING_SECONDS, _Calls


class _Rebuilds(_Calls):
    def rebuild(self, **options: Any) -> dict[str, Any]:
        """Start to learn the model's history afresh, while the old model serves.

        Args:
            **options: `tree`, `tree_options`, `epochs`, `without`, `reinstate`,
                `accept_incomplete`, `accept_loss` and any setting, as
                `POST /v1/models/{name}/rebuild` takes them.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `rebuild_running`, `incomplete_history`, `loss_not_accepted` or
                `unknown_source`.

        >>> client.rebuild(epochs=2)["epochs"]
        2
        """
        return self._call("POST", "/rebuild", options, repeatable=False, timeout=READING_SECONDS)

    def preview_rebuild(self, **options: Any) -> dict[str, Any]:
        """Count what a rebuild would learn and leave out, without starting it.

        Args:
            **options: Those of `rebuild`.

        Returns:
            The `counts`, how many examples would be `newly_left_out`, the number of `lost_labels`,
            and the `losses` for which it needs `accept_loss`.

        Raises:
            ServiceError: As from `rebuild`.

        >>> receipt = client.learn_many(["Rye"], ["junk"], source="crawler", wait=True)
        >>> client.preview_rebuild(without={"source": "crawler"})["newly_left_out"]
        1
        """
        return self._call("POST", "/rebuild/preview", options, timeout=READING_SECONDS)

    def rebuild_status(self) -> dict[str, Any]:
        """How the latest rebuild is doing.

        Returns:
            Its `state`, `stage`, `progress` and `counts`, and the `detail` of a failure.

        >>> client.rebuild_status()["state"]
        'none'
        """
        return self._call("GET", "/rebuild")

    def cancel_rebuild(self) -> dict[str, Any]:
        """End the running rebuild, and keep the old model.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `conflict` if none is running.

        >>> from oplt_service.client import ServiceError
        >>> try:
        ...     client.cancel_rebuild()
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        return self._call("DELETE", "/rebuild", repeatable=False)
