"""Replacing a file in one step."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO


def replace_file(path: Path, write: Callable[[IO[bytes]], None]) -> None:
    """Whatever crashes, the path holds the old file or the new one."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return write(device)
    target = path.resolve()
    partial = target.with_name(f".{target.name[:200]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        if os.path.exists(partial):
            partial.unlink()
    return None
