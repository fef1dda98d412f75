"""Models on disk, for the commands that need no service."""

import errno
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import oplt
from oplt import InputError, ModelFileError
from oplt_service.cli.terminal import say

if TYPE_CHECKING:
    from oplt import OPLT


def new_model(settings: Mapping[str, Any]) -> "OPLT":
    _warm_up()
    return oplt.OPLT(**settings)


def load_model(path: Path) -> "OPLT":
    with path.open("rb") as file:
        _warm_up()
        try:
            return oplt.OPLT.load(file)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from None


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


def _warm_up() -> None:
    oplt.warm_up(lambda: say("Compiling the kernels for this machine: once, about half a minute."))
