"""The kinds of file in a store, and the head by which each says what it is.

The head never changes its layout, and has a check of its own. So a release can tell a later
release's file from a damaged one, whatever has become of the rest.

A file is a head of 16 bytes, its content, and the XXH3-128 of both. The head is the magic, the
version (u32) and their CRC-32. Integers are little-endian. By magic, the content is:

- `OPLTSTOR`: the store's identity, as a line of JSON.
- `OPLTSNAP`: a length (u64) and a JSON header, the duplicate window as three arrays of u64 (in
  version 2 also as it was at an import), from version 3 the erased records as rows of three u64,
  and the model file unless the model is deleted.
- `OPLTEVTS`: a length (u64) and a Zstandard frame. In it, each entry is its position and size
  (three u64), and then its field names and values, each after its length (u32). In
  version 2, which only an erasure writes, an erased example is a JSON `null`, and its entry has
  one more part: the digest that it had before.
- `OPLTMODL`: a model file.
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
# Only an erasure writes it, so that older replicas read all other segments.
REDACTED_SEGMENT = Format(b"OPLTEVTS", 2)
# These two hold the library's model file, so their versions are at least as high as its own.
SNAPSHOT = Format(b"OPLTSNAP", 3)
IMPORT = Format(b"OPLTMODL", 3)
_NEWEST = dict([IDENTITY, REDACTED_SEGMENT, SNAPSHOT, IMPORT])


def refuse_newer(key: str, head: bytes) -> None:
    """A kind that this release has never heard of is newer too."""
    if found := _read(head):
        check_version(key, found.version, _NEWEST.get(found.magic, 0))


def _read(head: bytes) -> Format | None:
    if len(head) < HEAD_BYTES:
        return None
    found = Format(*_CLAIM.unpack_from(head))
    return found if found.head == head else None
