"""The kinds of file in a store, and the head by which each says what it is.

The head never changes its layout, and has a check of its own. So a release can tell a later
release's file from a damaged one, whatever has become of the rest.
"""

import struct
import zlib
from typing import NamedTuple

from oplt_service.errors import DamagedError, check_version

HEAD_BYTES = 16
_CLAIM, _CHECK = struct.Struct("<8sI"), struct.Struct("<I")


class Format(NamedTuple):
    magic: bytes
    version: int

    @property
    def head(self) -> bytes:
        claim = _CLAIM.pack(*self)
        return claim + _CHECK.pack(zlib.crc32(claim))

    def check(self, key: str, head: bytes) -> None:
        refuse_newer(key, head)
        found = _read(head)
        if found is None or found.magic != self.magic:
            raise DamagedError(f"{key} is cut or corrupt")


IDENTITY = Format(b"OPLTSTOR", 1)
SEGMENT = Format(b"OPLTEVTS", 1)
# These two hold the library's model file, and their versions rise whenever its version does.
SNAPSHOT = Format(b"OPLTSNAP", 2)
IMPORT = Format(b"OPLTMODL", 2)
_NEWEST = dict([IDENTITY, SEGMENT, SNAPSHOT, IMPORT])


def refuse_newer(key: str, head: bytes) -> None:
    """A kind that this release has never heard of is newer too."""
    if found := _read(head):
        check_version(key, found.version, _NEWEST.get(found.magic, 0))


def _read(head: bytes) -> Format | None:
    if len(head) < HEAD_BYTES:
        return None
    found = Format(*_CLAIM.unpack_from(head))
    return found if found.head == head else None
