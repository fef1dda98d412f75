"""Model files on disk."""

import os
import secrets
import shutil
from pathlib import Path

from oplt.errors import ModelFileError
from oplt.model import Model
from oplt.modelfile import contents


def replace(model: Model, path: Path) -> None:
    """Whatever crashes, the path holds the old model or the new one."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return contents.write(model, device)
    target = path.resolve()
    partial = target.with_name(f".{target.name[:200]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            contents.write(model, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        if os.path.exists(partial):
            partial.unlink()
    return None


def read(path: Path) -> Model:
    with path.open("rb") as file:
        try:
            return contents.read(file)
        except ModelFileError as error:
            raise type(error)(f"{path}: {error}") from None
