"""Entries of a log, and the two ways to point at one."""

import hashlib
import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

from oplt import InputError

# How much of each field a digest covers. Redis works the digest out at every read, so it must
# stay cheap for an entry of megabytes; it only has to tell apart two entries with one position.
DIGEST_BYTES = 4096
_LENGTH = struct.Struct("<I")


class Position(NamedTuple):
    """A place in a model's log: the id of a Redis stream entry, padded so that it sorts.

    >>> str(Position.parse("1766663237000-2"))
    '01766663237000-00000002'
    """

    milliseconds: int
    sequence: int

    def __str__(self) -> str:
        return f"{self.milliseconds:014d}-{self.sequence:08d}"

    @property
    def seconds(self) -> float | None:
        """Its Unix time, unless a producer has chosen a stream id that can be none."""
        return self.milliseconds / 1000 if self.milliseconds < 10**14 else None

    @classmethod
    def parse(cls, text: str, field: str = "position") -> "Position":
        match = re.fullmatch(r"([0-9]{1,20})-([0-9]{1,20})", text)
        if not match or max(int(match[1]), int(match[2])) >= 2**64:
            raise InputError(field, "must be a position from an earlier reply, or a stream id")
        return cls(int(match[1]), int(match[2]))


class Cursor(NamedTuple):
    """How far a reader has come, with enough to notice that the log was changed under it."""

    position: Position
    ordinal: int
    """How many entries the stream had ever taken, up to and including this one."""
    digest: str

    def __str__(self) -> str:
        return f"{self.position}_{self.ordinal}_{self.digest}"

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        position, ordinal, digest = text.split("_")
        return cls(Position.parse(position), int(ordinal), digest)

    def past(self, entry: "Entry", entries: int = 1) -> "Cursor":
        """The cursor after reading `entries` more, of which `entry` is the last."""
        return Cursor(entry.position, self.ordinal + entries, entry.digest)


START = Cursor(Position(0, 0), 0, "")


class Entry(NamedTuple):
    """An event as the log holds it. `parts` are its field names and values in turn."""

    position: Position
    parts: list[bytes]
    original_digest: str = ""
    """Set once examples have been erased from it. Cursors still know it by this."""

    @classmethod
    def of(cls, position: Position, fields: Mapping[bytes, bytes]) -> "Entry":
        return cls(position, [part for field in fields.items() for part in field])

    @property
    def fields(self) -> dict[bytes, bytes]:
        return dict(zip(self.parts[::2], self.parts[1::2], strict=True))

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    @property
    def digest(self) -> str:
        if self.original_digest:
            return self.original_digest
        sample = b"".join(b"%d:%b" % (len(part), part[:DIGEST_BYTES]) for part in self.parts)
        return hashlib.sha1(sample, usedforsecurity=False).hexdigest()[:16]

    def pack(self) -> bytes:
        """The parts as one string of bytes, for SQLite and the archive.

        Fields come in pairs, so an odd part at the end is the original digest.
        """
        parts = [*self.parts, self.original_digest.encode()] if self.original_digest else self.parts
        return b"".join(piece for part in parts for piece in (_LENGTH.pack(len(part)), part))

    @classmethod
    def unpack(cls, position: Position, packed: bytes) -> "Entry":
        parts, offset = [], 0
        while offset < len(packed):
            start = offset + _LENGTH.size
            offset = start + _LENGTH.unpack_from(packed, offset)[0]
            parts.append(packed[start:offset])
        original_digest = parts.pop().decode() if len(parts) % 2 else ""
        return cls(position, parts, original_digest)
