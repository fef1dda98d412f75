"""Listing, counting and exporting what a model was taught."""

import os
from datetime import date
from typing import Any, TypedDict, Unpack

from oplt_service.client.calls import READING_SECONDS, _Calls, query
from oplt_service.client.records import OnProgress


class Filters(TypedDict, total=False):
    source: str | None
    label: str | None
    id: str | None
    first: str | date | None
    last: str | date | None
    status: str | None


class _History(_Calls):
    def history(
        self, *, limit: int = 50, before: str | None = None, **filters: Unpack[Filters]
    ) -> dict[str, Any]:
        """List the examples that the model was sent, the newest first.

        Args:
            limit: The most to list.
            before: The `next` of the page before.
            **filters: Any of those below. An example must fit all that are given.
            source: Its source; "" for none.
            label: One of its labels.
            id: Its record's id.
            first, last: A position, a day in UTC, or a time. Both ends are included.
            status: `taught`, `left_out` by a rebuild, or `all`.

        Returns:
            The `examples`, the `next` page's `before`, and why the history is `incomplete`.

        >>> [one["example"]["text"] for one in client.history(label="cake")["examples"]]
        ['Sponge with icing']
        """
        route = "/history" + _query(filters, limit=limit, before=before)
        return self._call("GET", route, timeout=READING_SECONDS)

    def history_counts(self, *, limit: int = 100, **filters: Unpack[Filters]) -> dict[str, Any]:
        """Count the examples that the model was sent, by source, day and label.

        Args:
            limit: The most rows of each list.
            **filters: Those of `history`.

        Returns:
            How many are `taught` and `left_out`, in all and for its `sources`, `days` and `labels`.

        >>> client.history_counts(label="cake")["taught"]
        1
        """
        route = "/history/counts" + _query(filters, limit=limit)
        return self._call("GET", route, timeout=READING_SECONDS)

    def export_history(
        self,
        path: str | os.PathLike[str],
        *,
        on_progress: OnProgress | None = None,
        **filters: Unpack[Filters],
    ) -> dict[str, Any]:
        """Download the examples as JSON Lines, the oldest first.

        Args:
            path: The file to write. It is replaced only once all has come.
            on_progress: Called with the bytes so far, and their total.
            **filters: Those of `history`. By default, what a rebuild left out is left out here.

        Returns:
            The count of `examples`, the `position` reached, and why the history is `incomplete`.

        Raises:
            OSError: The file cannot be written.

        >>> client.export_history("history.jsonl")["examples"]
        2
        """
        route = "/history/export" + _query(filters)
        headers = self._download(route, path, on_progress, READING_SECONDS)
        return {
            "examples": int(headers["oplt-examples"]),
            "position": headers["oplt-position"],
            "incomplete": headers.get("oplt-incomplete"),
        }


def _query(filters: Filters, **more: object) -> str:
    names = {"first": "from", "last": "to"}
    for name, value in filters.items():
        more[names.get(name, name)] = value.isoformat() if isinstance(value, date) else value
    return query(**more)
