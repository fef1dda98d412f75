"""One model's part of the store.

    models/NAME/snapshots/CURSOR.snapshot     the state at a cursor
    models/NAME/events/CURSOR.CURSOR.events   the entries after one cursor, through the next
    models/NAME/files/ID                      what a switch event points at

Names say what a file holds, so a writer that is late or doubled cannot spoil another's work.
"""

import re
import secrets
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import BinaryIO, NamedTuple

import zstandard

from oplt_service.archive.store import DamagedError, Store
from oplt_service.events import Cursor, Entry, Position, is_model_name

_SEGMENT_MAGIC = b"OPLTEVTS"
_SEGMENT_VERSION = 1
_SEGMENT_HEAD = struct.Struct("<8sIQ")  # magic, version, compressed size
_ENTRY_HEAD = struct.Struct("<QQQ")  # position, size


class Segment(NamedTuple):
    """A run of archived entries. Segments join where one's `through` is the next one's `after`."""

    after: Cursor
    through: Cursor


def shelved_models(store: Store) -> set[str]:
    names = (re.sub("!(.)", lambda m: m[1].upper(), folder) for folder in store.list("models"))
    return set(filter(is_model_name, names))


class Shelf:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        # Some file systems would take Books and books for one folder.
        self._folder = "models/" + re.sub("[A-Z]", lambda m: f"!{m[0].lower()}", name)

    def snapshots(self) -> list[Cursor]:
        """Newest first."""
        return sorted(
            (cursor for (cursor,) in self._named("snapshots", "snapshot", 1)), reverse=True
        )

    def put_snapshot(self, write: Callable[[BinaryIO], object], cursor: Cursor) -> None:
        self._store.put(self._snapshot_key(cursor), write)

    def open_snapshot(self, cursor: Cursor) -> AbstractContextManager[BinaryIO]:
        return self._store.get(self._snapshot_key(cursor))

    def verify_snapshot(self, cursor: Cursor) -> None:
        self._store.verify(self._snapshot_key(cursor))

    def delete_snapshot(self, cursor: Cursor) -> None:
        self._store.delete(self._snapshot_key(cursor))

    def segments(self) -> list[Segment]:
        """Oldest first."""
        return sorted(Segment(*cursors) for cursors in self._named("events", "events", 2))

    def put_segment(self, after: Cursor, entries: list[Entry]) -> Segment:
        segment = Segment(after, after.past(entries[-1], len(entries)))
        records = ((entry.position, entry.pack()) for entry in entries)
        body = zstandard.compress(
            b"".join(_ENTRY_HEAD.pack(*at, len(packed)) + packed for at, packed in records)
        )
        head = _SEGMENT_HEAD.pack(_SEGMENT_MAGIC, _SEGMENT_VERSION, len(body))
        self._store.put(self._segment_key(segment), lambda file: file.write(head + body))
        return segment

    def verify_segment(self, segment: Segment) -> None:
        self._store.verify(self._segment_key(segment))

    def read_segment(self, segment: Segment) -> list[Entry]:
        key = self._segment_key(segment)
        with self._store.get(key) as file:
            magic, version, size = _SEGMENT_HEAD.unpack(file.read(_SEGMENT_HEAD.size))
            if (magic, version) != (_SEGMENT_MAGIC, _SEGMENT_VERSION):
                raise DamagedError(f"{key} has a format that this release cannot read")
            body = zstandard.decompress(file.read(size))
        entries, offset = [], 0
        while offset < len(body):
            milliseconds, sequence, size = _ENTRY_HEAD.unpack_from(body, offset)
            offset += _ENTRY_HEAD.size + size
            position = Position(milliseconds, sequence)
            entries.append(Entry.unpack(position, body[offset - size : offset]))
        return entries

    def entries_after(self, cursor: Cursor) -> list[Entry]:
        """The next archived entries for a reader at the cursor; none if the archive lacks them."""
        for segment in self.segments():
            if not segment.after.position <= cursor.position < segment.through.position:
                continue
            with suppress(DamagedError):
                entries = self.read_segment(segment)
                if segment.after == cursor:
                    return entries
                for index, entry in enumerate(entries):
                    if entry.position == cursor.position and entry.digest == cursor.digest:
                        return entries[index + 1 :]
        return []

    def delete_segment(self, segment: Segment) -> None:
        self._store.delete(self._segment_key(segment))

    def files(self) -> dict[str, float]:
        """Each file's name, with the time at which it was stored."""
        names = self._store.list(f"{self._folder}/files")
        return {n: int(n.partition("-")[0]) for n in names if re.fullmatch(r"\d+-[0-9a-f]+", n)}

    def put_file(self, write: Callable[[BinaryIO], object]) -> tuple[str, str]:
        """The new file's name and checksum."""
        name = f"{int(time.time())}-{secrets.token_hex(8)}"
        return name, self._store.put(f"{self._folder}/files/{name}", write)

    def open_file(self, name: str, checksum: str) -> AbstractContextManager[BinaryIO]:
        return self._store.get(f"{self._folder}/files/{name}", checksum)

    def delete_file(self, name: str) -> None:
        self._store.delete(f"{self._folder}/files/{name}")

    def _named(self, folder: str, suffix: str, cursors: int) -> Iterator[list[Cursor]]:
        for name in self._store.list(f"{self._folder}/{folder}"):
            parts = name.split(".")
            if parts[cursors:] == [suffix]:
                with suppress(ValueError):  # A stray file is not ours to judge.
                    yield [Cursor.parse(part) for part in parts[:cursors]]

    def _snapshot_key(self, cursor: Cursor) -> str:
        return f"{self._folder}/snapshots/{cursor}.snapshot"

    def _segment_key(self, segment: Segment) -> str:
        return f"{self._folder}/events/{segment.after}.{segment.through}.events"
