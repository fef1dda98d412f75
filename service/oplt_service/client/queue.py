"""The review queue."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from oplt import Example, InputError
from oplt.formats import Reader
from oplt.formats.frames import is_frame
from oplt_service.client import batches
from oplt_service.client.calls import READING_SECONDS, _Calls
from oplt_service.client.records import Receipt, ServiceError
from oplt_service.queue.ids import SeenIds

_Record = str | Example | Mapping[str, Any]


class _Queue(_Calls):
    def queue_records(self, records: _Record | Iterable[_Record]) -> dict[str, int]:
        """Add records to the review queue. If one is bad, none is added.

        A batch past the service's limits goes in parts, which are all checked first.

        Args:
            records: One or many, each a text, an `Example` or a dict of its fields; or a data
                frame. The labels of an `Example` or a frame are left out. A record without an
                `id` gets one that is made from its input.

        Returns:
            How many were `added`, and how many were left out: `duplicates`, which the queue
            has, and `erased` ones.

        Raises:
            ServiceError: `queue_full`; or `invalid_input` or `id_in_use`, with the record's index
                in `field`.

        >>> client.queue_records(["Rye loaf", {"id": "r2", "text": "Lemon icing"}, "Rye loaf"])
        {'added': 2, 'duplicates': 1, 'erased': 0}
        """
        items = _as_items(records)
        replies = self._in_parts("/queue", items, cache(lambda: self.check_records(items)))
        return {name: sum(reply[name] for reply in replies) for name in replies[0]}

    def check_records(self, records: _Record | Iterable[_Record]) -> None:
        """Raise what `queue_records` would for a bad record, but add nothing.

        Args:
            records: As for `queue_records`.

        >>> client.check_records(["Rye loaf", "Lemon icing"])
        """
        self._in_parts("/queue/check", items := _as_items(records))
        seen = SeenIds()  # The service has seen each part only by itself.
        for index, item in enumerate(items):
            try:
                seen.check(Example.from_dict(dict(item), labelled=False))
            except InputError as error:
                at = error.within(f"[{index}]")
                raise ServiceError(422, str(at), code=at.code, field=at.field) from None

    def _in_parts(
        self,
        path: str,
        items: list[Mapping[str, Any]],
        before_part: Callable[[], None] = lambda: None,
    ) -> list[Any]:
        def send(start: int, part: list[Mapping[str, Any]]) -> Any:
            if len(part) < len(items):
                before_part()
            try:
                return self._call("POST", path, part)
            except ServiceError as error:
                if error.status != 413 or len(part) > 1 or error.field.startswith("["):
                    raise
                # This record alone is too large for a request.
                detail = f"[0].{error.detail}"
                raise ServiceError(413, detail, code=error.code, field="[0].body") from None

        return [reply for _, reply in batches.in_parts(items, send)]

    def queue_status(self) -> dict[str, Any]:
        """Count the records of the review queue.

        Returns:
            How many are `waiting`, `claimed`, `skipped`, `answered` and `accepted`; their `bytes`,
            the `max_bytes`, and the service's `time`.

        >>> client.queue_status()["waiting"]
        0
        """
        return self._call("GET", "/queue")

    def claim_record(
        self, reviewer: str, *, k: int = 5, language: str | None = None, after: str | None = None
    ) -> dict[str, Any] | None:
        """Get the record that is most useful to label. No other reviewer gets it for five minutes.

        Until it is answered or skipped, each call gives the same record, and five minutes more.

        Args:
            reviewer: Any name that no other reviewer uses.
            k: The most labels to suggest.
            language: That of the labels' names, where the vocabulary has it.
            after: A position that the model must have learned first, such as the last answer's.

        Returns:
            Its `id`, its input and the `suggestions`; or None if no record is free.

        >>> added = client.queue_records({"id": "r1", "text": "Rye loaf"})
        >>> record = client.claim_record("desk 1")
        >>> record["id"], record["suggestions"][0]["label"]
        ('r1', 'bread')
        """
        body = {"reviewer": reviewer, "k": k, "language": language, "after": after}
        record: dict[str, Any] | None = self._call("POST", "/queue/claim", body)["record"]
        return record

    def answer_record(
        self, reviewer: str, id: str, labels: Collection[str], *, rejected: Collection[str] = ()
    ) -> Receipt:
        """Label a record of the queue, and wait until the model has learned it.

        Args:
            reviewer: As for `claim_record`.
            id: The record's.
            labels: All that apply.
            rejected: Suggestions that the reviewer turned down.

        Returns:
            The receipt, as from `feedback`.

        Raises:
            ServiceError: `unknown_record`, or `record_taken` if another reviewer has it.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> client.answer_record("desk 1", "r1", ["tea"]).learned
        1
        """
        body = {"reviewer": reviewer, "id": id, "labels": labels, "rejected": rejected}
        return self._append("POST", "/queue/answer", body, False, None)

    def take_back_answer(self, reviewer: str, id: str) -> Receipt:
        """Take back an answer. The record is the next that the reviewer claims.

        The model learns at once that the answer's labels do not apply. A rebuild learns only the
        record's next answer or, while it has none, only that rejection.

        Args:
            reviewer: The one who answered.
            id: The record's.

        Returns:
            The receipt, as from `feedback`.

        Raises:
            ServiceError: `not_answered`, or as from `answer_record`.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> receipt = client.answer_record("desk 1", "r1", ["cake"])
        >>> receipt = client.take_back_answer("desk 1", "r1")
        >>> client.claim_record("desk 1")["taken_back"]
        [{'label': 'cake'}]
        """
        body = {"reviewer": reviewer, "id": id}
        return self._append("POST", "/queue/take-back", body, False, None)

    def skip_record(self, reviewer: str, id: str) -> None:
        """Leave a record unanswered. It is given out again only once no other waits.

        Args:
            reviewer: As for `claim_record`.
            id: The record's.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> client.skip_record("desk 1", "r1")
        """
        self._call("POST", "/queue/skip", {"reviewer": reviewer, "id": id})

    def accept_records(self, precision: float, *, dry_run: bool = False) -> dict[str, Any]:
        """Accept the model's own labels for the waiting records that it is sure of.

        They are marked as the model's, and are not learned.

        Args:
            precision: The share of their labels that should be right, from 0.5 to 1.
            dry_run: Only count the records.

        Returns:
            How many were `accepted`, of how many `examined`; and the `threshold`, with its `score`
            and the `precision` measured on so many `labels`. That is None, and no record is
            accepted, until the model has shown such a precision.

        >>> client.accept_records(0.95)
        {'accepted': 0, 'examined': 0, 'threshold': None}
        """
        done: dict[str, Any] = {"accepted": 0, "examined": 0}
        body: dict[str, Any] = {"precision": precision, "dry_run": dry_run}
        while True:
            reply = self._call("POST", "/queue/accept", body)
            done["accepted"] += reply["accepted"]
            done["examined"] += reply["examined"]
            done["threshold"] = reply["threshold"] or done.get("threshold")
            if reply["cursor"] is None:
                return done
            body["cursor"] = reply["cursor"]

    def export_queue(self, path: str | os.PathLike[str], *, states: Sequence[str] = ()) -> None:
        """Save the queue's records with their ids and labels, in the order in which they came.

        It needs the admin scope.

        Args:
            path: The file to write: CSV if its name ends in .csv, and else JSON Lines.
            states: Only records in these, as `queue_status` names them. By default all.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> receipt = client.answer_record("desk 1", "r1", ["tea"])
        >>> client.export_queue("result.jsonl")
        >>> print(Path("result.jsonl").read_text().strip())
        {"id":"r1","text":"Green leaves","labels":["tea"],"labelled_by":"reviewer"}
        """
        format = "csv" if Path(path).suffix.lower() == ".csv" else "jsonl"
        self._download(_records(states, format=format), path, None, READING_SECONDS)

    def clear_queue(self, states: Sequence[str], *, before: float | None = None) -> int:
        """Remove records from the queue. What the model has learned from them stays.

        Args:
            states: Those of the records to remove, as `queue_status` names them.
            before: The `time` that `queue_status` gave before an export. Records that were
                finished since then stay, as the export may lack them.

        Returns:
            How many were removed.

        >>> added = client.queue_records(["Rye loaf", "Lemon icing"])
        >>> client.clear_queue(["waiting"])
        2
        """
        path = _records(states) if before is None else _records(states, before=str(before))
        return int(self._call("DELETE", path, timeout=READING_SECONDS)["removed"])


def _as_items(records: _Record | Iterable[_Record]) -> list[Mapping[str, Any]]:
    if is_frame(records):
        records = Reader(records, labelled=False)
    return [*map(_as_json, [records] if isinstance(records, str | Example | Mapping) else records)]


def _as_json(record: _Record) -> Mapping[str, Any]:
    if isinstance(record, Example):
        return replace(record, labels=(), rejected=(), partial=False).to_dict()
    return {"text": record} if isinstance(record, str) else record


def _records(states: Sequence[str], **more: str) -> str:
    return "/queue/records?" + urlencode({"state": states, **more}, doseq=True, errors="replace")
