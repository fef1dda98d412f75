"""Recognises a retry by its id or key. Snapshots hold these hashes, so they must not change."""

import re
import struct
from bisect import bisect_left
from functools import lru_cache
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from oplt import Example
from oplt.data.answer import with_input
from oplt_service.events.limits import Recalled

# A larger dict merges less often, but for longer.
_RECENT, _RECENT_BYTES = 16_384, 200
_WORD = np.dtype("<u8")
# A key of `Sending`, with a hash of its file's name.
_FILE_KEY = re.compile(rb"(send-[0-9a-z]+)\.([0-9a-f]{16})")


class DuplicateWindow:
    """Maps the 64-bit hash of an identity to the hash of the content it last had.

    New entries go to a dict, which is now and then merged into sorted arrays: 24 bytes an
    entry, saved as they are. An entry expires by the count of examples, never by a merge, so
    answers do not depend on when merges or snapshots happen.

    >>> window = DuplicateWindow()
    >>> window.put(7, content=42, at=window.advance(size=2))
    >>> [(window.advance(size=2), window.get(7)) for _ in range(3)]
    [(2, 42), (3, 42), (4, None)]
    """

    def __init__(self, examples: int = 0, oldest: int = 0) -> None:
        self.examples = examples
        self.oldest = oldest
        self._recent: dict[int, tuple[int, int]] = {}
        self._set_table(np.empty((3, 0), np.uint64))

    @property
    def bytes(self) -> int:
        return self._table.nbytes + _RECENT_BYTES * len(self._recent)

    def advance(self, size: int) -> int:
        """Count one more example and return its number. The `size` before it are remembered."""
        self.examples += 1
        if self.examples - size > self.oldest:
            self.oldest = self.examples - size
        return self.examples

    def get(self, identity: int) -> int | None:
        found = self._recent.get(identity)
        if found is None:
            bucket = identity >> self._shift
            end = self._starts[bucket + 1]
            index = bisect_left(self._identities, identity, self._starts[bucket], end)
            if index == end or self._identities[index] != identity:
                return None
            found = self._contents[index], self._numbers[index]
        return found[0] if found[1] >= self.oldest else None

    def put(self, identity: int, content: int, at: int) -> None:
        self._recent[identity] = content, at
        if len(self._recent) >= _RECENT:
            self._merge()

    def table(self) -> NDArray[np.uint64]:
        """Three rows: the identities in order, their contents, and their examples' numbers."""
        self._merge()
        return self._table.astype(_WORD, copy=False)

    def copy(self) -> "DuplicateWindow":
        """The table is shared, as it is only ever replaced."""
        copied = DuplicateWindow(self.examples, self.oldest)
        copied._recent = self._recent.copy()
        copied._set_table(self._table)
        copied._merge()
        return copied

    def read_table(self, file: BinaryIO, entries: int) -> None:
        data = file.read(3 * entries * _WORD.itemsize)
        self._set_table(np.frombuffer(data, _WORD).reshape(3, entries).astype(np.uint64))

    def _merge(self) -> None:
        old, recent = self._table, self._recent
        new = np.empty((3, len(recent)), np.uint64)
        new[0] = np.fromiter(recent, np.uint64, len(recent))
        values = np.fromiter(chain.from_iterable(recent.values()), np.uint64, 2 * len(recent))
        new[1:] = values.reshape(-1, 2).T
        new = new[:, np.argsort(new[0])]
        live = old[2] >= self.oldest
        places = np.searchsorted(old[0], new[0])
        inside = places < old.shape[1]
        live[places[inside][old[0][places[inside]] == new[0][inside]]] = False
        new = new[:, new[2] >= self.oldest]
        places = np.searchsorted(old[0][live], new[0])
        self._set_table(np.stack([np.insert(old[row][live], places, new[row]) for row in range(3)]))
        recent.clear()

    def _set_table(self, table: NDArray[np.uint64]) -> None:
        self._table = table
        # Hashes are spread evenly, so their top bits narrow a search to a few entries.
        bits = max(1, table.shape[1].bit_length() - 4)
        self._shift = 64 - bits
        firsts = np.arange(2**bits, dtype=np.uint64) << np.uint64(self._shift)
        self._starts = np.append(np.searchsorted(table[0], firsts), table.shape[1]).data
        # Indexing a memoryview gives plain integers, several times faster than NumPy does.
        self._identities, self._contents, self._numbers = (row.data for row in table)


def content_hash(example: Example) -> int:
    """Covers what an example teaches, whatever the order of its fields and labels.

    >>> content_hash(Example("rye", labels=("a", "b"))) == content_hash(
    ...     Example("rye", labels=("b", "a"), source="other")
    ... )
    True
    """
    if isinstance(example, Recalled):
        example = with_input(example, Example())
    names = sorted(example.features or ())
    taught: list[object] = [
        example.text,
        names,
        sorted(example.labels),
        example.partial,
        sorted(example.rejected),
    ]
    if example.withdrawn:
        taught.append("withdrawn")
    if example.weight != 1:
        taught.append(float(example.weight))
    if example.is_by_machine:
        taught.append(example.labelled_by)
    data = orjson.dumps(taught, option=orjson.OPT_SORT_KEYS)
    if example.features:
        data += struct.pack(f"<{len(names)}d", *(example.features[name] for name in names))
    if example.text is None and not example.features:  # With text, a retry may differ in it.
        data += example.embedding or b""
    return xxh3_64_intdigest(data)


def id_hash(id_: str) -> int:
    return xxh3_64_intdigest(b"id " + id_.encode())


def key_hash(key: bytes, index: int, content: int) -> int:
    """One example of a keyed event. A key used again for other content hides nothing."""
    return xxh3_64_intdigest(b"key %d %d %b" % (index, content, _split(key)[0]))


@lru_cache(maxsize=8)  # Each example of an event asks.
def _split(key: bytes) -> tuple[bytes, bytes | None]:
    """The key without the hash of a file's name, and that hash if it has one."""
    return (found[1], found[2]) if (found := _FILE_KEY.fullmatch(key)) else (key, None)


class Identities(NamedTuple):
    """Those by which an example may repeat another. Each is None if it lacks that."""

    row: int | None
    """Its id in its file."""
    keyed: int | None
    id: int | None

    @classmethod
    def of(cls, id_: str | None, key: bytes | None, index: int, content: int) -> "Identities":
        file = _split(key)[1] if key else None
        return cls(
            row=xxh3_64_intdigest(b"row %b %b" % (file, id_.encode())) if file and id_ else None,
            keyed=key_hash(key, index, content) if key else None,
            id=id_hash(id_) if id_ else None,
        )

    @property
    def present(self) -> list[int]:
        return [one for one in self if one is not None]

    def repeated(self, window: DuplicateWindow, content: int) -> list[int]:
        """Those up to the first that has this content already. There are none if it is new.

        The id comes last: a retry must not undo a correction that was sent since. But a row that
        differs from what its file last said is no retry, even if the file has said it before.
        """
        is_edited = self.row is not None and window.get(self.row) not in (None, content)
        for place, one in enumerate(present := self.present):
            if window.get(one) == content and not (is_edited and one == self.keyed):
                return present[: place + 1]
        return []
