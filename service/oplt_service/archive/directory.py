"""A store in a directory, which several replicas may share."""

import fcntl
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from oplt_service.archive.store import Store
from oplt_service.errors import DamagedError, disk_errors


class DirectoryStore(Store):
    def __init__(self, root: Path) -> None:
        self.address = str(root.absolute())
        self._root = root
        self._drafts = root / "tmp"

    def list(self, folder: str) -> list[str]:
        with disk_errors():
            try:
                return sorted(os.listdir(self._root / folder))
            except FileNotFoundError:
                return []

    def scratch(self) -> BinaryIO:
        with disk_errors():
            return tempfile.TemporaryFile(dir=self._root)

    def drafts(self) -> set[str]:
        with disk_errors():
            _make_folder(self._drafts)
            self._sweep()
            return set(os.listdir(self._drafts))

    @contextmanager
    def _create(self, key: str) -> Iterator[BinaryIO]:
        path, draft = self._root / key, self._drafts / secrets.token_hex(16)
        with disk_errors():
            _make_folder(self._drafts)
            self._sweep()
            try:
                with draft.open("x+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    file.truncate(1)  # Tells `_sweep` that it has been locked.
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                    _make_folder(path.parent)
                    draft.replace(path)
                _sync(path.parent)
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _open(self, key: str) -> Iterator[BinaryIO]:
        with disk_errors():
            try:
                file = (self._root / key).open("rb")
            except FileNotFoundError:
                raise DamagedError(f"{key} is missing") from None
            with file:
                yield file

    def _peek(self, key: str, size: int) -> bytes:
        with suppress(DamagedError), self._open(key) as file:
            return file.read(size)
        return b""

    def _remove(self, key: str) -> None:
        with disk_errors():
            (self._root / key).unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Remove what killed writers left. A living writer locks its draft before it has a size."""
        for draft in self._drafts.iterdir():
            with suppress(OSError), draft.open("r+b") as file:
                if (stat := draft.stat()).st_size or stat.st_mtime < time.time() - 10:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
