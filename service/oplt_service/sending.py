"""Sends a file of examples so that none is taught twice, wherever the sending is cut off.

A batch's idempotency key is a digest of the file up to the batch's first example, so the service
drops what it already has, even from a pipe or another machine. The command and the console both
send by this, so a file that one has sent is known to the other.

Where rows have ids, the key also names the file. The service then teaches a row only if it differs
from what that file last said, so an unchanged row never undoes somebody's later correction.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import orjson

from oplt import Example
from oplt.formats import FormatError, Reader
from oplt.formats.batches import holds_nothing

BATCH_SIZE = 1000
# Far below the service's default limit on a body, so that long texts seldom have to go twice.
_BATCH_BYTES = 2_000_000
_SKIPS_SHOWN = 10


class Row(NamedTuple):
    line: int
    example: Example
    size: int
    digest: str
    """Of the file's examples up to and including this one."""


def rows_of(reader: Reader, examples: Iterable[Example], source: str | None) -> Iterator[Row]:
    """The examples come from the reader. Those without a source get this one."""
    so_far = hashlib.blake2b(digest_size=16)
    for example in examples:
        encoded = orjson.dumps(example.to_dict())
        so_far.update(encoded)
        # After the digest: under another source, these are still the examples that were sent.
        if source is not None and example.source is None:
            example = replace(example, source=source)
        yield Row(reader.line, example, len(encoded), so_far.hexdigest())


def next_batch(rows: Iterator[Row], most: int) -> list[Row]:
    batch, size = [], 0
    for row in islice(rows, most):
        batch.append(row)
        size += row.size
        if size >= _BATCH_BYTES:
            break
    return batch


@dataclass
class Sending:
    """One file on its way. Post each of `batches`, and then call `accepted` or `refused`."""

    reader: Reader
    source: str | None
    salt: str
    """Part of every key. It is new where the file is meant to be taught again."""
    on_note: Callable[[str], None]
    name: str | None
    """The file's, without its folder. A pipe has none."""
    sent: int = 0
    """How many of the file's examples are settled."""
    digest: str = ""
    """Of those examples."""
    counts: Counter[str] = field(default_factory=Counter)
    position: str | None = None

    def __post_init__(self) -> None:
        self._first_rows: dict[int, int] = {}
        """By the hash of each id, that of the digest of the first row that has it."""
        self._rows = map(self._noted, rows_of(self.reader, self.reader, self.source))
        self._has_noted = False
        self._stack: list[list[Row]] = []
        """Batches that go before any more is read, the next one last."""

    def resume(self, sent: int, digest: str, pending: int) -> bool:
        """Pass over what an earlier run sent. False if those examples have changed since.

        The `pending` ones after them were in flight, and go again as one batch under the same key.
        """
        last = next(islice(self._rows, sent - 1, None), None) if sent else None
        self.sent, self.digest = sent, last.digest if last else ""
        self._stack += filter(None, [list(islice(self._rows, pending))])
        return self.digest == digest

    def batches(self, size: int = BATCH_SIZE) -> Iterator[list[Row]]:
        while batch := self._stack.pop() if self._stack else next_batch(self._rows, size):
            yield batch
        if not self.sent:
            raise holds_nothing(self.reader)

    def key(self, batch: list[Row]) -> str:
        """A rerun by a later release must make the same keys, so their form is fixed for good."""
        key = f"send-{self.salt}{batch[0].digest}"
        # A file that corrects itself says two things of an id, so only its content tells a retry.
        if self.name and all(map(self._is_first_of_its_id, batch)):
            named = f"{self.salt} {self.name}".encode(errors="surrogateescape")
            key += f".{hashlib.blake2b(named, digest_size=8).hexdigest()}"
        return key

    def _noted(self, row: Row) -> Row:
        if row.example.id is not None:
            self._first_rows.setdefault(hash(row.example.id), hash(row.digest))
        return row

    def _is_first_of_its_id(self, row: Row) -> bool:
        return self._first_rows.get(hash(row.example.id)) == hash(row.digest)

    def accepted(self, batch: list[Row], reply: Mapping[str, Any]) -> None:
        """`reply` is that of `POST /feedback`."""
        counts = {name: reply.get(name) or 0 for name in ("learned", "duplicates", "erased")}
        if reply.get("learned") is not None:
            for skip in reply["skipped"][: max(0, _SKIPS_SHOWN - self.counts["skipped"])]:
                line = batch[skip["index"] or 0].line
                self.on_note(
                    f"the model skipped {FormatError(self.reader.name, line, skip['reason'])}"
                )
            counts["skipped"] = len(batch) - sum(counts.values())
        if (note := reply.get("note")) and not self._has_noted:
            self._has_noted = True
            self.on_note(note)
        self.counts.update(counts, accepted=len(batch))
        self.sent, self.digest = self.sent + len(batch), batch[-1].digest
        self.position = reply["position"]

    def refused(self, batch: list[Row], field: str, detail: str) -> None:
        """Nothing of it was logged. Split it before the example at fault, or else in half."""
        named = re.match(r"\[(\d+)\]", field)
        if cut := int(named[1]) if named and int(named[1]) < len(batch) else len(batch) // 2:
            self._stack += [batch[cut:], batch[:cut]]
            return
        self.reader.skip(batch[0].line, detail.removeprefix("[0]").lstrip(".: "))
        self.sent, self.digest = self.sent + 1, batch[0].digest
        self._stack += filter(None, [batch[1:]])
