"""The outer form of a model file.

    magic, format version (u32), header length (u64), JSON header, checksum,
    raw little-endian arrays, checksum

Each checksum is the XXH3-128 of all that came before it. The first lets a reader trust the sizes
in the header before it sets memory aside for them.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import orjson
from xxhash import xxh3_128

from oplt.compiled.jit import Array
from oplt.errors import ModelFileError, check_version

VERSION = 2
_MAGIC = b"\x89OPLT\r\n\x1a"
_START = struct.Struct("<8sIQ")
_PIECE = 1 << 22


def pieces(header: dict[str, Any], arrays: Iterable[Array]) -> Iterator[bytes | memoryview]:
    """The file, in pieces that share the arrays' memory. The last is the checksum of the rest."""
    checksum = xxh3_128()
    text = orjson.dumps(header)
    for piece in (_START.pack(_MAGIC, VERSION, len(text)), text):
        checksum.update(piece)
        yield piece
    yield (first := checksum.digest())
    checksum.update(first)
    for array in arrays:
        for view in _views(array):
            checksum.update(view)
            yield view
    yield checksum.digest()


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._checksum = xxh3_128()

    def header(self) -> tuple[int, Any]:
        """The format version, and the decoded header."""
        try:
            magic, version, length = _START.unpack(self._read(_START.size))
        except ModelFileError:
            magic = None
        if magic != _MAGIC:
            raise ModelFileError("this is not an oplt model file")
        check_version("the model file", version, VERSION)
        text = self._read(length)
        self.verify()
        return version, orjson.loads(text)

    def fill(self, array: Array) -> None:
        for view in _views(array):
            view[:] = self._read(len(view))

    def verify(self) -> None:
        expected = self._checksum.digest()
        if self._read(len(expected)) != expected:
            raise ModelFileError("the model file is damaged: its checksum does not match")

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            part = self._file.read(min(size, _PIECE))
            if not part:
                raise ModelFileError("the model file is cut short")
            self._checksum.update(part)
            parts.append(part)
            size -= len(part)
        return b"".join(parts)


def _views(array: Array) -> Iterator[memoryview]:
    whole = array.reshape(-1).view(np.uint8).data
    return (whole[start : start + _PIECE] for start in range(0, len(whole), _PIECE))
