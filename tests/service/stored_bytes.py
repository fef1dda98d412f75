"""Searches all that a service has stored, without the service's own readers."""

import struct
from contextlib import suppress

import zstandard


def files_with(marker, *folders):
    """The names of the files that hold the bytes. Redis must run with `rdbcompression no`."""
    found = set()
    for path in (path for folder in folders for path in folder.rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):  # The service goes on meanwhile.
            if marker in decompressed(path.read_bytes()):
                found.add(path.name)
    return found


def decompressed(content):
    """Only a segment is compressed. A draft of one may be cut short."""
    if not content.startswith(b"OPLTEVTS") or len(content) < 24:
        return content
    (size,) = struct.unpack_from("<Q", content, 16)
    return content + zstandard.ZstdDecompressor().decompressobj().decompress(
        content[24 : 24 + size]
    )
