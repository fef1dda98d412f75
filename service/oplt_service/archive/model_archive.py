"""One model's part of the store.

    models/NAME/snapshots/CURSOR.snapshot     the state at a cursor
    models/NAME/events/CURSOR.CURSOR.events   the entries after one cursor, through the next
    models/NAME/files/ID                      what a switch event points at

Names say what a file holds, so a writer that is late or doubled cannot damage another's work.

A capital letter in NAME is written as `!` and the small letter. A cursor is a position, the count
of entries up to it, and a digest of the entry there. The latest two snapshots are kept.
"""

import re
import secrets
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import BinaryIO, NamedTuple

import zstandard

from oplt_service.archive.formats import IMPORT, REDACTED_SEGMENT, SEGMENT, SNAPSHOT, Format
from oplt_service.archive.store import Store, Write
from oplt_service.errors import DamagedError
from oplt_service.events import Cursor, Entry, Position, is_model_name

_SIZE = struct.Struct("<Q")
_ENTRY_HEAD = struct.Struct("<QQQ")  # position, size


class Segment(NamedTuple):
    """Segments join where one's `through` is the next one's `after`."""

    after: Cursor
    through: Cursor


def archived_models(store: Store) -> set[str]:
    names = (re.sub("!(.)", lambda m: m[1].upper(), folder) for folder in store.list("models"))
    return set(filter(is_model_name, names))


class ModelArchive:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        # Some file systems would take Books and books for one folder.
        self._folder = "models/" + re.sub("[A-Z]", lambda m: f"!{m[0].lower()}", name)
        self._listed: list[Segment] = []

    def snapshots(self) -> list[Cursor]:
        """Newest first."""
        return sorted(
            (cursor for (cursor,) in self._named("snapshots", "snapshot", 1)), reverse=True
        )

    def put_snapshot(self, write: Write, cursor: Cursor) -> None:
        self._store.put(self._snapshot_key(cursor), SNAPSHOT, write)

    def open_snapshot(self, cursor: Cursor) -> AbstractContextManager[BinaryIO]:
        return self._store.get(self._snapshot_key(cursor), SNAPSHOT)

    def verify(self, file: Cursor | Segment) -> None:
        """Check the snapshot at a cursor, or a segment."""
        if isinstance(file, Cursor):
            self._store.verify(self._snapshot_key(file), SNAPSHOT)
        else:
            self._store.verify(self._segment_key(file), SEGMENT)

    def refuse_newer_snapshots(self) -> None:
        for cursor in self.snapshots():
            self._store.refuse_newer(self._snapshot_key(cursor))

    def delete_snapshot(self, cursor: Cursor) -> None:
        self._store.delete(self._snapshot_key(cursor))

    def segments(self) -> list[Segment]:
        """Oldest first."""
        self._listed = sorted(Segment(*cursors) for cursors in self._named("events", "events", 2))
        return self._listed

    def put_segment(
        self, after: Cursor, entries: list[Entry], check: Callable[[], None] = lambda: None
    ) -> Segment:
        """`check` is called once the draft exists, and may raise to stop the work."""
        segment = Segment(after, after.past(entries[-1], len(entries)))

        def write(file: BinaryIO) -> None:
            check()
            _write_entries(entries, file)

        self._store.put(self._segment_key(segment), SEGMENT, write)
        return segment

    def replace_segment(self, segment: Segment, redact: Callable[[Segment], list[Entry]]) -> None:
        """`redact` is called once the draft exists, and gives the entries that are to stay."""
        key = self._segment_key(segment)
        self._store.put(key, REDACTED_SEGMENT, lambda file: _write_entries(redact(segment), file))

    def read_segment(self, segment: Segment) -> list[Entry]:
        with self._store.get(self._segment_key(segment), SEGMENT) as file:
            return _read_entries(file)

    def entries_after(self, cursor: Cursor) -> list[Entry]:
        """The next archived entries for a reader at the cursor; none if the archive lacks them."""
        # A long archive takes longer to list than a segment does to read.
        return self._find(cursor, self._listed) or self._find(cursor, self.segments())

    def delete_segment(self, segment: Segment) -> None:
        self._store.delete(self._segment_key(segment))

    def files(self) -> dict[str, float]:
        """Each file's name, with the time at which it was stored."""
        names = self._store.list(f"{self._folder}/files")
        return {n: int(n.partition("-")[0]) for n in names if re.fullmatch(r"\d+-[0-9a-f]+", n)}

    def put_file(self, write: Write, format: Format = IMPORT) -> tuple[str, str]:
        """The new file's name and checksum."""
        name = f"{int(time.time())}-{secrets.token_hex(8)}"
        return name, self._store.put(self._file_key(name), format, write)

    def open_file(
        self, name: str, checksum: str, format: Format
    ) -> AbstractContextManager[BinaryIO]:
        return self._store.get(self._file_key(name), format, checksum)

    def is_upload(self, name: str) -> bool:
        return self._store.is_of(self._file_key(name), IMPORT)

    def drafts(self) -> set[str]:
        """Of all models."""
        return self._store.drafts()

    def delete_file(self, name: str) -> None:
        self._store.delete(self._file_key(name))

    def _find(self, cursor: Cursor, segments: list[Segment]) -> list[Entry]:
        for segment in segments:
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

    def _named(self, folder: str, suffix: str, cursors: int) -> Iterator[list[Cursor]]:
        for name in self._store.list(f"{self._folder}/{folder}"):
            parts = name.split(".")
            if parts[cursors:] == [suffix]:
                with suppress(ValueError):  # A stray file is ignored.
                    yield [Cursor.parse(part) for part in parts[:cursors]]

    def _snapshot_key(self, cursor: Cursor) -> str:
        return f"{self._folder}/snapshots/{cursor}.snapshot"

    def _segment_key(self, segment: Segment) -> str:
        return f"{self._folder}/events/{segment.after}.{segment.through}.events"

    def _file_key(self, name: str) -> str:
        return f"{self._folder}/files/{name}"


def _write_entries(entries: list[Entry], file: BinaryIO) -> None:
    records = ((entry.position, entry.pack()) for entry in entries)
    body = zstandard.compress(
        b"".join(_ENTRY_HEAD.pack(*at, len(packed)) + packed for at, packed in records)
    )
    file.write(_SIZE.pack(len(body)) + body)


def _read_entries(file: BinaryIO) -> list[Entry]:
    (size,) = _SIZE.unpack(file.read(_SIZE.size))
    body, entries, offset = zstandard.decompress(file.read(size)), [], 0
    while offset < len(body):
        milliseconds, sequence, size = _ENTRY_HEAD.unpack_from(body, offset)
        offset += _ENTRY_HEAD.size + size
        entries.append(Entry.unpack(Position(milliseconds, sequence), body[offset - size : offset]))
    return entries
