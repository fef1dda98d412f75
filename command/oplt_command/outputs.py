"""The files that a command is to write."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from oplt import InputError


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Fail before the work is done, and not when its result is to be written."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder; name a file in it", str(path))
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder", str(path.parent))
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "the folder is not writable", str(path.parent))
    if path.exists() and any(file and file.exists() and path.samefile(file) for file in inputs):
        raise InputError(str(path), "is also an input, and would be overwritten")
