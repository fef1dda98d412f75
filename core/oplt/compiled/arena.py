"""Large arrays that grow without being copied, and shrink without being moved."""

import contextlib
import mmap
import os

import numpy as np
from numpy.typing import DTypeLike

from oplt.compiled.arrays import Array
from oplt.compiled.pages import Pages

# Up to this size an arena grows by copying. Then it reserves addresses for all that it may ever
# need, which costs no memory until they are touched.
_SMALL = 1 << 18


class Arena:
    """Zeroed, page-aligned bytes."""

    def __init__(self) -> None:
        self._map = _anonymous(mmap.PAGESIZE)

    def view(self, dtype: type) -> Array:
        return np.frombuffer(self._map, dtype)

    def reserve(self, size: int, used: int, ceiling: int) -> bool:
        """Hold at least `size` bytes, keeping the first `used`. True if older views are stale."""
        if size <= len(self._map):
            return False
        modest = size + size // 2
        try:
            grown = _anonymous(
                max(size, ceiling) if size > _SMALL and os.name == "posix" else modest
            )
        except OSError:
            grown = _anonymous(modest)
        np.frombuffer(grown, np.uint8)[:used] = self.view(np.uint8)[:used]
        self._map = grown
        return True

    def release(self, used: int) -> None:
        """Give the system back the pages past `used`. Bytes there that were zero stay zero."""
        start = _whole_pages(used)
        if start < len(self._map):
            self._map.make_anonymous(start)
            _advise(self._map, "MADV_DONTNEED", start)


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.zeros`, in memory that a model file can be mapped over."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size < _SMALL:
        return np.zeros(shape, dtype)
    return np.frombuffer(_anonymous(size), np.uint8)[:size].view(dtype).reshape(shape)


def _whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


def _anonymous(size: int) -> Pages:
    pages = Pages(-1, _whole_pages(size), access=mmap.ACCESS_COPY)
    if size > _SMALL:
        # Rows are visited at random, so small pages cost as much as the arithmetic.
        _advise(pages, "MADV_HUGEPAGE", 0)
    return pages


def _advise(pages: mmap.mmap, advice: str, start: int) -> None:
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(getattr(mmap, advice), start, len(pages) - start)
