"""Cuts a file's examples into batches whose idempotency keys follow from the file alone.

The command and the console both send by this, so a file that one has sent is known to the other.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import orjson

from oplt import Example
from oplt.formats import Reader

BATCH_SIZE = 1000
# Far below the service's default limit on a body, so that long texts seldom have to go twice.
_BATCH_BYTES = 2_000_000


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


def next_batch(rows: Iterator[Row], most: int, most_bytes: int = _BATCH_BYTES) -> list[Row]:
    batch, size = [], 0
    for row in islice(rows, most):
        batch.append(row)
        size += row.size
        if size >= min(most_bytes, _BATCH_BYTES):
            break
    return batch


def batch_key(batch: list[Row], salt: str) -> str:
    """A rerun by a later release must make the same keys, so their form is fixed for good."""
    return f"send-{salt}{batch[0].digest}"
