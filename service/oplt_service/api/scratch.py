"""For routes that keep a request's or a reply's body in a scratch file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from oplt_service.errors import UnavailableError

PIECE_BYTES = 2**20


def pieces(file: BinaryIO) -> Iterator[bytes]:
    """All of the file, which is closed afterwards."""
    with file:
        file.seek(0)
        while piece := file.read(PIECE_BYTES):
            yield piece


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"The data directory cannot be used: {error.strerror}.") from None
