"""How much of a file `oplt send` has sent, kept on disk until all of it is."""

import hashlib
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_type_hints

import orjson

from oplt import InputError
from oplt.storage.atomic import replace_file

_VERSION = 1


@dataclass
class Checkpoint:
    salt: str = ""
    """Part of every idempotency key. It is random where the file is meant to be taught again."""
    sent: int = 0
    """How many of the file's examples the service has answered for."""
    digest: str = ""
    """Of those examples, to notice that the file has changed."""
    pending: int = 0
    """How many more were in flight. They must go again as one batch, under the same key."""
    rollback: str | None = None
    """The model's `forgot_at` when the run began. With another, it may lack what was sent."""

    @classmethod
    def load(cls, path: Path) -> "Checkpoint | None":
        try:
            stored = orjson.loads(path.read_bytes())
            version = stored.pop("version")
            if version <= _VERSION:
                for name, kind in get_type_hints(cls).items():
                    if not isinstance(stored[name], kind) or (kind is int and stored[name] < 0):
                        raise ValueError
                return cls(**stored)
            cause = f"has format version {version}, and this oplt reads up to {_VERSION}"
            advice = "upgrade oplt, or give --restart"
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError, AttributeError):
            cause, advice = "is damaged", "give --restart"
        raise InputError(str(path), f"this checkpoint {cause}; {advice}", code="invalid_checkpoint")

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(
            path, lambda file: file.writelines([orjson.dumps({"version": _VERSION} | asdict(self))])
        )


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "oplt")


def checkpoint_path(url: str, model: str, file: Path) -> Path:
    target = os.fsencode(f"{url.rstrip('/')}\0{model}\0{file.resolve()}")
    return state_folder() / "send" / f"{hashlib.sha256(target).hexdigest()[:32]}.json"
