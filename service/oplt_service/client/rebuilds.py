"""Making a model anew from its history."""

from typing import Any

from oplt_service.client.calls import _Calls


class _Rebuilds(_Calls):
    def rebuild(self, **options: Any) -> dict[str, Any]:
        """Start to learn the model's history afresh, while the old model serves.

        Args:
            **options: `tree`, `tree_options`, `epochs`, `without`, `reinstate`,
                `accept_incomplete` and any setting, as in docs/rebuild.md.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `rebuild_running` or `incomplete_history`.

        >>> client.rebuild(epochs=2)["epochs"]
        2
        """
        return self._call("POST", "/rebuild", options, repeatable=False)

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
