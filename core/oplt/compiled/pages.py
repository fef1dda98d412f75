"""Anonymous memory over which a file can be mapped in place, so that arrays stay valid.

The mapping is copy-on-write: the file never changes.
"""

import ctypes
import mmap
import os
from functools import cache
from typing import Any

import numpy as np

_MAP_FIXED = 0x10


class Pages(mmap.mmap):
    """Anonymous memory, until `map_over` is given a part of it."""

    is_from_file = False

    def make_anonymous(self, start: int) -> None:
        """Unmap the file from `start` on, so that pages released there read as zeros."""
        if self.is_from_file:
            _map_at(_address(self) + start, len(self) - start, -1, 0)


def map_over(view: memoryview, descriptor: int, offset: int) -> int:
    """Put a file's pages in place of a view's whole pages, and return how many bytes that is.

    It is 0 unless the view is of `Pages`, and both it and the offset start a page.
    """
    owner: Any = view
    while isinstance(owner, memoryview | np.ndarray):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    size = len(view) - len(view) % mmap.PAGESIZE
    if not (size and isinstance(owner, Pages)) or (_address(view) | offset) % mmap.PAGESIZE:
        return 0
    owner.is_from_file = True
    _map_at(_address(view), size, descriptor, offset)
    return size


def _address(buffer: Any) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


@cache
def _system_mmap() -> Any:
    """Python's own `mmap` cannot choose the address."""
    call = ctypes.CDLL(None, use_errno=True).mmap
    call.restype = ctypes.c_void_p
    call.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64
    return call


def _map_at(address: int, size: int, descriptor: int, offset: int) -> None:
    access = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | _MAP_FIXED | (mmap.MAP_ANONYMOUS if descriptor < 0 else 0)
    if _system_mmap()(address, size, access, flags, descriptor, offset) != address:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
