"""A run of archived entries, and its content in the store."""

import struct
from typing import BinaryIO, NamedTuple

import zstandard

from oplt_service.events import Cursor, Entry, Position

_SIZE = struct.Struct("<Q")
_ENTRY_HEAD = struct.Struct("<QQQ")  # position, size


class Segment(NamedTuple):
    """Segments join where one's `through` is the next one's `after`."""

    after: Cursor
    through: Cursor


def write_entries(entries: list[Entry], file: BinaryIO) -> None:
    records = ((entry.position, entry.pack()) for entry in entries)
    body = zstandard.compress(
        b"".join(_ENTRY_HEAD.pack(*at, len(packed)) + packed for at, packed in records)
    )
    file.write(_SIZE.pack(len(body)) + body)


def read_entries(file: BinaryIO) -> list[Entry]:
    (size,) = _SIZE.unpack(file.read(_SIZE.size))
    body, entries, offset = zstandard.decompress(file.read(size)), [], 0
    while offset < len(body):
        milliseconds, sequence, size = _ENTRY_HEAD.unpack_from(body, offset)
        offset += _ENTRY_HEAD.size + size
        entries.append(Entry.unpack(Position(milliseconds, sequence), body[offset - size : offset]))
    return entries
