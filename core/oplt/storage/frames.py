"""The outer form of a model file.

    magic, format version (u32), header length (u64), JSON header, checksum,
    raw little-endian arrays, checksum

Each checksum is the XXH3-128 of all that came before it. The first lets a reader trust the sizes
in the header before it sets memory aside for them. From version 2 on, zeros come before a large
array until it starts a page, so that it can be mapped.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import orjson
from xxhash import xxh3_128

from oplt.compiled.arrays import Array
from oplt.compiled.pages import map_over
from oplt.errors import ModelFileError, check_version

VERSION = 3
_MAGIC = b"\x89OPLT\r\n\x1a"
_START = struct.Struct("<8sIQ")
_PIECE = 1 << 22
# An array of `_LARGE` bytes or more starts at a multiple of `_PAGE`, the largest usual page size.
_LARGE, _PAGE = 1 << 18, 1 << 16


def pieces(header: dict[str, Any], arrays: Iterable[Array]) -> Iterator[bytes | memoryview]:
    """The file, in pieces that share the arrays' memory. The last is the checksum of the rest."""
    checksum = xxh3_128()
    text = orjson.dumps(header)
    for piece in (_START.pack(_MAGIC, VERSION, len(text)), text):
        checksum.update(piece)
        yield piece
    yield (first := checksum.digest())
    checksum.update(first)
    offset = _START.size + len(text) + len(first)
    for array in arrays:
        gap = memoryview(bytes(_padding(offset, array)))
        offset += len(gap) + array.nbytes
        for view in (gap, *_views(array)):
            checksum.update(view)
            yield view
    yield checksum.digest()


class Reader:
    def __init__(self, file: IO[bytes], mmap: bool = False, check: bool = True) -> None:
        """With `mmap`, large arrays share the file's pages. Only `check` then reads them."""
        self._file, self._mmap, self._check = file, mmap, check
        self._offset, self._version, self._has_read_all = 0, VERSION, True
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
        self._version, text = version, self._read(length)
        self.verify()
        return version, orjson.loads(text)

    def fill(self, array: Array) -> None:
        if self._version > 1:
            self._read(_padding(self._offset, array))
        for view in _views(array):
            mapped = self._map(view) if self._mmap else 0
            view[mapped:] = self._read(len(view) - mapped)

    def verify(self) -> None:
        expected = self._checksum.digest()
        if self._read(len(expected)) != expected and self._has_read_all:
            raise ModelFileError("the model file is damaged: its checksum does not match")

    def _map(self, view: memoryview) -> int:
        descriptor, start = self._file.fileno(), self._file.tell()
        if start + len(view) > os.fstat(descriptor).st_size:
            return 0  # The read that follows reports the truncation.
        size = map_over(view, descriptor, start)
        self._file.seek(start + size)
        self._offset += size
        if self._check:
            self._checksum.update(view[:size])
        elif size:
            self._has_read_all = False
        return size

    def _read(self, size: int) -> bytes:
        parts = []
        self._offset += size
        while size:
            part = self._file.read(min(size, _PIECE))
            if not part:
                raise ModelFileError("the model file is cut short")
            self._checksum.update(part)
            parts.append(part)
            size -= len(part)
        return b"".join(parts)


def _padding(offset: int, array: Array) -> int:
    return -offset % _PAGE if array.nbytes >= _LARGE else 0


def _views(array: Array) -> Iterator[memoryview]:
    whole = array.reshape(-1).view(np.uint8).data
    return (whole[start : start + _PIECE] for start in range(0, len(whole), _PIECE))
