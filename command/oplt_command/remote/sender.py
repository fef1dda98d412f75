"""Sends one file so that no example is taught twice, wherever the sending is cut off.

Two things ensure that. A batch's idempotency key is a digest of the file up to the batch's first
example, so the service drops what it already has, even from a pipe or another machine. And a
checkpoint lets a rerun pass over what was sent, which may be more than the service remembers.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from oplt import OpltError
from oplt.formats import FormatError, Reader
from oplt_command.remote.checkpoint import Checkpoint
from oplt_command.terminal import count_of, say
from oplt_service.sending import Row, batch_key, next_batch, rows_of

if TYPE_CHECKING:
    from oplt_service.client import Client, Receipt

_SKIPPED_SHOWN = 10


@dataclass
class Sender:
    client: "Client"
    reader: Reader
    checkpoint: Checkpoint
    path: Path | None
    """Where the checkpoint is kept, if it can be."""
    source: str | None
    counts: Counter[str] = field(default_factory=Counter)
    position: str | None = None

    def send(self, batch_size: int, *, wait: bool) -> Iterator[None]:
        """Send the file, pausing after each batch."""
        rows = rows_of(self.reader, self.reader, self.source)
        if self.checkpoint.sent:
            self._skip_sent(rows)
        batch = list(islice(rows, self.checkpoint.pending)) or next_batch(rows, batch_size)
        while batch:
            self._post(batch, wait)
            yield
            batch = next_batch(rows, batch_size)
        self.checkpoint.pending = 0
        if self.checkpoint.sent:
            self._save()

    def _skip_sent(self, rows: Iterator[Row]) -> None:
        sent, name = self.checkpoint.sent, self.reader.name
        last = next(islice(rows, sent - 1, None), None)
        if last is None or last.digest != self.checkpoint.digest:
            rule = f"its first {count_of(sent, 'example')} changed since they were sent"
            detail = f"{name}: {rule}; give --restart to send it from its start"
            raise OpltError(detail, code="file_changed")
        say(f"{name}: resuming after {count_of(sent, 'example')}, at line {last.line}.")
        self.counts["resumed_after"] = sent

    def _post(self, batch: list[Row], wait: bool) -> None:
        from oplt_service.client import ServiceError

        parts = [batch]
        while parts:
            part = parts.pop()
            try:
                self.checkpoint.pending = len(part)
                self._save()
                self._count(self._feedback(part, wait), part)
            except ServiceError as error:
                if error.status not in (413, 422):
                    raise
                # Nothing was logged. Split before the example at fault, or else in half.
                named = re.match(r"\[(\d+)\]", error.field)
                cut = int(named[1]) if named and int(named[1]) < len(part) else len(part) // 2
                if cut:
                    parts += [part[cut:], part[:cut]]
                    continue
                self.reader.skip(part[0].line, error.detail.removeprefix("[0]").lstrip(".: "))
                part, rest = part[:1], part[1:]
                parts += [rest] if rest else []
            self.checkpoint.sent += len(part)
            self.checkpoint.digest = part[-1].digest

    def _feedback(self, batch: list[Row], wait: bool) -> "Receipt":
        examples, key = [row.example for row in batch], batch_key(batch, self.checkpoint.salt)
        return self.client.feedback(examples, wait=wait, idempotency_key=key, split=False)

    def _count(self, receipt: "Receipt", batch: list[Row]) -> None:
        self.position = receipt.position
        self.counts.update(accepted=receipt.accepted, erased=receipt.erased)
        self.counts.update(learned=receipt.learned or 0, duplicates=receipt.duplicates or 0)
        for skipped in receipt.skipped:
            self.counts["skipped"] += 1
            if self.counts["skipped"] <= _SKIPPED_SHOWN:
                line = batch[skipped.index or 0].line
                say(f"the model skipped {FormatError(self.reader.name, line, skipped.reason)}")

    def _save(self) -> None:
        if self.path is None:
            return
        try:
            self.checkpoint.save(self.path)
        except OSError as error:
            say(
                f"No checkpoint can be kept in {self.path.parent} ({error.strerror}; see "
                "XDG_STATE_HOME). A rerun would rely on the service's window of duplicates."
            )
            self.path = None
