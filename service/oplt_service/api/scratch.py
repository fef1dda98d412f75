"""For routes that keep a request's or a reply's body in a scratch file."""

from collections.abc import Iterator
from typing import BinaryIO

PIECE_BYTES = 2**20


def pieces(file: BinaryIO) -> Iterator[bytes]:
    """All of the file, which is closed afterwards."""
    with file:
        file.seek(0)
        while piece := file.read(PIECE_BYTES):
            yield piece
