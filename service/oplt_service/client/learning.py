"""Teaching a model."""

from collections.abc import Iterable, Mapping
from typing import Any

from oplt import Example
from oplt.formats import Reader
from oplt.formats.frames import is_frame
from oplt_service.client import batches
from oplt_service.client.calls import _Calls
from oplt_service.client.records import (
    Receipt,
)


class _Learning(_Calls):
    def feedback(
        self,
        examples: Example | Mapping[str, Any] | Iterable[Example | Mapping[str, Any]],
        *,
        wait: bool = False,
        idempotency_key: str | None = None,
        split: bool = True,
    ) -> Receipt:
        """Teach the model. The examples are logged all or none.

        A batch past the service's limits goes in parts, and then that holds for each part.

        Args:
            examples: One or many, each an `Example` or a dict of its fields; or a data frame,
                which is read as `oplt.formats.Reader` reads a table.
            wait: Return only once they are learned, and count what became of them.
            idempotency_key: What was sent under the same key is not learned again. By default
                it is random, which covers this call's own retries.
            split: False lets the service refuse a batch that is too large.

        Returns:
            The receipt, whose `position` a prediction can wait for.

        Raises:
            InputError: The examples cannot be sent as JSON, or the key is not printable ASCII.
            ServiceError: `invalid_input` or `too_large`, with the example's index in `field`.

        >>> client.feedback({"text": "Green leaves", "labels": ["tea"]}, wait=True).learned
        1
        """
        if is_frame(examples):
            examples = Reader(examples)
        many = [examples] if isinstance(examples, Example | Mapping) else examples
        body = [one.to_dict() if isinstance(one, Example) else one for one in many]

        def send(start: int, part: list[Any]) -> Receipt:
            key = f"{idempotency_key}+{start}" if idempotency_key and start else idempotency_key
            return self._append("POST", "/feedback", part, wait, key)

        return batches.joined(list(batches.in_parts(body, send))) if split else send(0, body)

    def learn_many(
        self, X: Any, Y: Any, *, source: str | None = None, wait: bool = False
    ) -> Receipt:
        """Teach the model from what `OPLT.learn_many` takes.

        Args:
            X: A list or Series of inputs, a data frame or a matrix.
            Y: Each example's label or labels, or a matrix or data frame of 0 and 1.
            source: Who or what the examples come from.
            wait: As for `feedback`.

        Returns:
            The receipt, as from `feedback`.

        >>> client.learn_many(["Green leaves", "Plum tart"], ["tea", "pastry"], wait=True).learned
        2
        """
        named = {} if source is None else {"source": source}
        return self.feedback([one | named for one in batches.request_examples(X, Y)], wait=wait)
