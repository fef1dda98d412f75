"""Replies that are paid for, kept on disk until the service has them. They hold no text."""

import fcntl
import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson

from oplt import ConflictError, InputError
from oplt.data.answer import Answer
from oplt.storage.atomic import replace_file
from oplt_command.remote.checkpoint import state_folder

_FORMAT = 1


class Saved(NamedTuple):
    reviewer: str
    id: str
    version: str
    """The claimed record's."""
    answer: Answer[str] | None
    """None if nothing in the first shortlist fitted, and the wide one is still to be asked."""


class Replies:
    """Those of one source for one model. Each record has a file, so threads need no lock."""

    def __init__(self, url: str, model: str, started: str, source: str) -> None:
        self._folder = state_folder() / "label" / _digest(url, model, started, source)

    def reviewer(self, worker: int) -> str:
        """The same in the next run, which thus gets back the records that this one holds."""
        return f"label-{_digest(socket.gethostname(), str(self._folder))}-{worker}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two runs under the same reviewers' names would each pay for every record."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ConflictError("", "another `oplt label` is at this work already") from None
            yield

    def all(self) -> list[Saved]:
        return [*map(_load, self._folder.glob("*.json"))]

    def get(self, id_: str) -> Saved | None:
        return _load(path) if (path := self._path(id_)).exists() else None

    def save(self, saved: Saved) -> None:
        stored = saved._asdict() | {"answer": saved.answer and [*saved.answer], "format": _FORMAT}
        replace_file(self._path(saved.id), lambda file: file.writelines([orjson.dumps(stored)]))

    def remove(self, id_: str) -> None:
        self._path(id_).unlink(missing_ok=True)

    def _path(self, id_: str) -> Path:
        return self._folder / f"{_digest(id_)}.json"


def _load(path: Path) -> Saved:
    try:
        stored = orjson.loads(path.read_bytes())
        if stored.pop("format") <= _FORMAT:
            return Saved(**stored | {"answer": stored["answer"] and Answer(*stored["answer"])})
        rule = "is of a later release; upgrade oplt, or delete it"
    except (ValueError, KeyError, TypeError, AttributeError):
        rule = "is damaged; delete it, and its record is asked about again"
    raise InputError(str(path), f"this saved reply {rule}")


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]
