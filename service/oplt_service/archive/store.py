"""A store of files that appear whole or not at all, and are checked whenever they are read."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

import xxhash

from oplt_service.archive.formats import HEAD_BYTES, Format, refuse_newer
from oplt_service.errors import DamagedError

Write = Callable[[BinaryIO], object]
_CHECKSUM_BYTES = 16


class Store(ABC):
    """Keys are paths with slashes. A file is its format's head, its content, and their checksum.

    A store that cannot be used raises `UnavailableError`. Reading, replacing or deleting a file
    of a later release raises `NewerFormatError`.
    """

    address: str

    def put(self, key: str, format: Format, write: Write) -> str:
        """Store what `write` writes, and return the checksum."""
        self.refuse_newer(key)
        with self._create(key) as file:
            file.write(format.head)
            write(file)
            checksum = _checksum(file, file.seek(0, os.SEEK_END))
            file.seek(0, os.SEEK_END)
            file.write(checksum)
        return checksum.hex()

    @contextmanager
    def get(self, key: str, format: Format, checksum: str | None = None) -> Iterator[BinaryIO]:
        """The file at the start of its content, once all of it has been checked."""
        with self._open(key) as file:
            file.seek(0)
            format.check(key, file.read(HEAD_BYTES))
            found = _checksum(file, file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES)
            if file.read() != found or checksum not in (None, found.hex()):
                raise DamagedError(f"{key} is cut or corrupt")
            file.seek(HEAD_BYTES)
            yield file

    def verify(self, key: str, format: Format) -> None:
        with self.get(key, format):
            pass

    def delete(self, key: str) -> None:
        """Remove the file, if it is there."""
        self.refuse_newer(key)
        self._remove(key)

    def refuse_newer(self, key: str) -> None:
        refuse_newer(key, self._peek(key, HEAD_BYTES))

    def is_of(self, key: str, format: Format) -> bool:
        return self._peek(key, HEAD_BYTES).startswith(format.magic)

    def drafts(self) -> set[str]:
        """The files that are being written, where the store can tell."""
        return set()

    @abstractmethod
    def list(self, folder: str) -> list[str]:
        """The names of the files and folders directly in a folder."""

    @abstractmethod
    def scratch(self) -> BinaryIO:
        """A local file without a name, for a model on its way in or out."""

    @abstractmethod
    def _create(self, key: str) -> AbstractContextManager[BinaryIO]:
        """A local file that is durably stored under the key if the block ends without error."""

    @abstractmethod
    def _open(self, key: str) -> AbstractContextManager[BinaryIO]:
        """A local file with the same bytes."""

    @abstractmethod
    def _peek(self, key: str, size: int) -> bytes:
        """The first bytes of a file, or none if there is no such file."""

    @abstractmethod
    def _remove(self, key: str) -> None: ...


def _checksum(file: BinaryIO, size: int) -> bytes:
    hasher = xxhash.xxh3_128()
    file.seek(0)
    while size > 0 and (chunk := file.read(min(size, 2**20))):
        hasher.update(chunk)
        size -= len(chunk)
    return hasher.digest()
