"""Sends one file so that no example is taught twice, wherever the sending is cut off.

Two things see to that. A batch's idempotency key is a digest of the file up to the batch's first
example, so the service drops what it already has, even from a pipe or another machine. And a
checkpoint lets a rerun pass over what was sent, which may be more than the service remembers.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from oplt import Example, InputError
from oplt.formats import FormatError, Reader
from oplt_service.cli.checkpoint import Checkpoint
from oplt_service.cli.terminal import count_of, say

if TYPE_CHECKING:
    from oplt_service.client import Client

# Far below the service's default limit on a body, so that long texts seldom have to go twice.
_BATCH_BYTES = 2_000_000
_REFUSALS_SHOWN = 10


class _Row(NamedTuple):
    line: int
    example: Example
    size: int
    digest: str
    """Of the file's examples up to and including this one."""


class Sender:
    def __init__(
        self, client: "Client", reader: Reader, checkpoint: Checkpoint, path: Path | None
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.position: str | None = None
        self._client, self._reader, self._checkpoint, self._path = client, reader, checkpoint, path

    def send(self, batch_size: int, *, wait: bool) -> Iterator[None]:
        """Send the file, pausing after each batch."""
        rows = self._rows()
        self._pass_over_sent(rows)
        batch = list(islice(rows, self._checkpoint.pending)) or _take(rows, batch_size)
        while batch:
            self._post(batch, wait)
            yield
            batch = _take(rows, batch_size)
        if self._path is not None:
            self._path.unlink(missing_ok=True)

    def _rows(self) -> Iterator[_Row]:
        so_far = hashlib.blake2b(digest_size=16)
        for example in self._reader:
            encoded = orjson.dumps(example.to_dict())
            so_far.update(encoded)
            yield _Row(self._reader.line, example, len(encoded), so_far.hexdigest())

    def _pass_over_sent(self, rows: Iterator[_Row]) -> None:
        sent, name = self._checkpoint.sent, self._reader.name
        if not sent:
            return
        last = next(islice(rows, sent - 1, None), None)
        if last is None or last.digest != self._checkpoint.digest:
            rule = f"its first {count_of(sent, 'example')} changed since they were sent"
            raise InputError(name, f"{rule}; give --restart to send it from its start")
        say(f"{name}: resuming after {count_of(sent, 'example')}, at line {last.line}.")
        self.counts["resumed_after"] = sent

    def _post(self, batch: list[_Row], wait: bool) -> None:
        from oplt_service.client import ServiceError

        self._checkpoint.pending = len(batch)
        self._save()
        key = f"send-{self._checkpoint.salt}{batch[0].digest}"
        try:
            receipt = self._client.feedback(
                [row.example for row in batch], wait=wait, idempotency_key=key
            )
        except ServiceError as error:
            if error.status not in (413, 422):
                raise
            # Nothing was logged. Halving finds the example at fault, or a size that fits.
            if len(batch) > 1:
                self._post(batch[: len(batch) // 2], wait)
                self._post(batch[len(batch) // 2 :], wait)
                return
            self._reader.skip(batch[0].line, error.detail.removeprefix("[0]."))
        else:
            self.position = receipt.position
            self.counts.update(
                sent=len(batch), learned=receipt.learned or 0, duplicates=receipt.duplicates or 0
            )
            for skipped in receipt.skipped:
                self.counts["refused"] += 1
                if self.counts["refused"] <= _REFUSALS_SHOWN:
                    line = batch[skipped.example or 0].line
                    say(f"refused {FormatError(self._reader.name, line, skipped.reason)}")
        self._checkpoint.sent += len(batch)
        self._checkpoint.digest = batch[-1].digest

    def _save(self) -> None:
        if self._path is None:
            return
        try:
            self._checkpoint.save(self._path)
        except OSError as error:
            say(
                f"No checkpoint can be kept in {self._path.parent} ({error.strerror}; see "
                "XDG_STATE_HOME). A rerun would rely on the service's window of duplicates."
            )
            self._path = None


def _take(rows: Iterator[_Row], most: int) -> list[_Row]:
    batch, size = [], 0
    for row in islice(rows, most):
        batch.append(row)
        size += row.size
        if size >= _BATCH_BYTES:
            break
    return batch
