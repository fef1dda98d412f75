"""Looking into a model, and the ways out of a fault."""

from typing import Any

from oplt_service.client.calls import _Calls, query

# A recovery learns the log's backlog and writes two snapshots before it answers.
_RECOVERY_SECONDS = 3600


class _Operations(_Calls):
    def quality(self) -> dict[str, Any]:
        """How well the model predicts the feedback that it then learns.

        Returns:
            The live figures, their history, those at each threshold, and the drift alarms.

        >>> client.quality()["drifting"]
        False
        """
        return self._call("GET", "/quality")

    def tree(self, node: int | None = None, *, offset: int = 0, limit: int = 50) -> dict[str, Any]:
        """Look at a node of the label tree.

        Args:
            node: Its id. By default it is the root.
            offset: How many of its children to pass over.
            limit: The most children to return.

        Returns:
            The node, with a page of its `children`.

        Raises:
            ServiceError: `not_found` if there is no such node.

        >>> sorted(child["label"] for child in client.tree()["children"])
        ['bread', 'cake']
        """
        return self._call("GET", "/tree" + query(node=node, offset=offset, limit=limit))

    def recover(self) -> dict[str, Any]:
        """Accept a gap in the log. Every replica goes on from what this one has learned.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if the model has not stopped at a gap.

        >>> from oplt_service.client import ServiceError
        >>> try:
        ...     client.recover()
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        return self._call("POST", "/recover", repeatable=False, timeout=_RECOVERY_SECONDS)

    def skip(self, position: str) -> dict[str, Any]:
        """Give up the event at which the model has stopped, on every replica.

        Args:
            position: The event's, which `info` gives under `stopped`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if the model has not stopped there.

        >>> from oplt_service.client import ServiceError
        >>> try:
        ...     client.skip(client.info()["position"])
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        body = {"position": position}
        return self._call("POST", "/skip", body, repeatable=False, timeout=_RECOVERY_SECONDS)
