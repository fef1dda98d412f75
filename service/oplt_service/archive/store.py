"""A store of files that appear whole or not at all, and are checked whenever they are read."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

import xxhash

from oplt import OpltError

_CHECKSUM_BYTES = 16


class DamagedError(OpltError):
    """A stored file is missing, cut, corrupt or of a newer format. Reading again will not help."""


class Store(ABC):
    """Keys are paths with slashes. A store that cannot be used raises `UnavailableError`."""

    address: str

    def put(self, key: str, write: Callable[[BinaryIO], object]) -> str:
        """Store what `write` writes, followed by its checksum, which is returned."""
        with self._create(key) as file:
            write(file)
            checksum = _checksum(file, file.seek(0, os.SEEK_END))
            file.seek(0, os.SEEK_END)
            file.write(checksum)
        return checksum.hex()

    @contextmanager
    def get(self, key: str, checksum: str | None = None) -> Iterator[BinaryIO]:
        """The file, once all of it has been checked. Its checksum still follows its content."""
        with self._open(key) as file:
            size = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES
            found = _checksum(file, size)
            if file.read() != found or checksum not in (None, found.hex()):
                raise DamagedError(f"{key} is cut or corrupt")
            file.seek(0)
            yield file

    def verify(self, key: str) -> None:
        with self.get(key):
            pass

    @abstractmethod
    def list(self, folder: str) -> list[str]:
        """The names of the files and folders directly in a folder."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove the file, if it is there."""

    @abstractmethod
    def scratch(self) -> BinaryIO:
        """A local file without a name, for a model on its way in or out."""

    @abstractmethod
    def _create(self, key: str) -> AbstractContextManager[BinaryIO]:
        """A local file that is durably stored under the key if the block ends without error."""

    @abstractmethod
    def _open(self, key: str) -> AbstractContextManager[BinaryIO]:
        """The content as a local file."""


def _checksum(file: BinaryIO, size: int) -> bytes:
    hasher = xxhash.xxh3_128()
    file.seek(0)
    while size > 0 and (chunk := file.read(min(size, 2**20))):
        hasher.update(chunk)
        size -= len(chunk)
    return hasher.digest()
