"""Listing and editing labels."""

from collections.abc import Iterable

from oplt import LabelInfo
from oplt_service.client.calls import _Calls, query
from oplt_service.client.records import (
    read_record,
)


class _Labels(_Calls):
    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int = 100
    ) -> tuple[int, list[LabelInfo]]:
        """List labels, the most used first.

        Args:
            search: Only those whose label or display name holds this.
            offset: How many to pass over.
            limit: The most to return.

        Returns:
            How many match, and the page of them.

        >>> total, page = client.list_labels("bre")
        >>> total, page[0].label, page[0].examples
        (1, 'bread', 1)
        """
        reply = self._call("GET", "/labels" + query(search=search, offset=offset, limit=limit))
        return reply["total"], [read_record(LabelInfo, one) for one in reply["labels"]]

    def rename_label(self, label: str, to: str) -> str:
        """Rename a label. Like each label edit, it waits until it is applied.

        Args:
            label: Its present name.
            to: Its new name.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label`, or `conflict` if another label has the new name.

        >>> position = client.rename_label("bread", "loaf")
        >>> client.predict("rye").labels[0].label
        'loaf'
        """
        return self._edit("rename", label=label, to=to)

    def merge_labels(self, labels: Iterable[str], into: str) -> str:
        """Make several labels one.

        Args:
            labels: Those to merge.
            into: The label that stands for them from now on.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label` if the model has no such label.

        >>> position = client.merge_labels(["cake"], into="bread")
        >>> client.predict("icing").labels[0].label
        'bread'
        """
        listed = [labels] if isinstance(labels, str) else list(labels)
        return self._edit("merge", labels=listed, into=into)

    def retire_label(self, label: str) -> str:
        """Stop predicting a label, but keep what it has learned.

        Args:
            label: The one to retire.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label` if the model has no such label.

        >>> position = client.retire_label("bread")
        >>> [scored.label for scored in client.predict("rye sponge").labels]
        ['cake']
        """
        return self._edit("retire", label=label)

    def restore_label(self, label: str) -> str:
        """Predict a retired label again.

        Args:
            label: The one to restore.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label` if the model has no such label.

        >>> client.retire_label("bread") < client.restore_label("bread")
        True
        >>> client.predict("rye").labels[0].label
        'bread'
        """
        return self._edit("restore", label=label)

    def _edit(self, kind: str, **body: object) -> str:
        """Made twice in a row, an edit does nothing more, so it may be retried."""
        return str(self._call("POST", f"/labels/{kind}", body)["position"])
