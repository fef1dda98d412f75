"""Files as a later release might write them."""

from oplt_service.archive.formats import Format


def make_newer(path):
    """Only the head is sure to keep its layout, so even the checksum will not fit."""
    path.write_bytes(Format(path.read_bytes()[:8], 99).head + b"who knows")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
