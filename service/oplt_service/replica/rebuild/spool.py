"""What a rebuild is to learn, in order, with each record in its last form.

It lies in a scratch database, so that memory does not grow with the history.
"""

import os
import pickle
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import orjson

from oplt import Example
from oplt.data.edits import LabelEdit, Served

# An example replaces the row with its id, and takes a new place at the end.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE steps (
    place INTEGER PRIMARY KEY, id TEXT UNIQUE, position TEXT, number INTEGER, body BLOB NOT NULL
);
BEGIN;
"""


class Record(NamedTuple):
    example: Example
    position: str
    number: int
    """The example's index in its event."""


Step = Record | LabelEdit | Served


class Sink(Protocol):
    """What takes a history's examples and edits, in their order."""

    def add(self, record: Record) -> None: ...

    def add_edit(self, edit: LabelEdit | Served) -> None: ...

    def find(self, id_: str) -> Example | None:
        """The latest form of a record, for a partial example to amend."""


class Spool:
    def __init__(self, directory: Path) -> None:
        descriptor, path = tempfile.mkstemp(dir=directory)
        try:
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.executescript(_SCHEMA)
        finally:  # Without a name, the users' texts cannot outlive a crash.
            os.unlink(path)
            os.close(descriptor)

    def close(self) -> None:
        self._db.close()

    def add(self, record: Record) -> None:
        example = record.example
        fields = example.text, example.features, example.labels, example.partial, example.rejected
        embedding = example.embedding and example.embedding.hex()
        body = orjson.dumps([*fields, embedding, example.weight])
        row = example.id, record.position, record.number, body
        self._db.execute("INSERT OR REPLACE INTO steps VALUES (NULL, ?, ?, ?, ?)", row)

    def add_edit(self, edit: LabelEdit | Served) -> None:
        self._db.execute("INSERT INTO steps (body) VALUES (?)", (pickle.dumps(edit),))

    def find(self, id_: str) -> Example | None:
        row = self._db.execute("SELECT body FROM steps WHERE id = ?", (id_,)).fetchone()
        return None if row is None else _example(row[0], id_)

    def count_examples(self) -> int:
        return int(self._db.execute("SELECT count(position) FROM steps").fetchone()[0])

    def __iter__(self) -> Iterator[Step]:
        query = "SELECT id, position, number, body FROM steps ORDER BY place"
        for id_, position, number, body in self._db.execute(query):
            if position is not None:
                yield Record(_example(body, id_), position, number)
            else:
                yield pickle.loads(body)


def _example(body: bytes, id_: str | None) -> Example:
    text, features, labels, partial, rejected, hexed, weight = orjson.loads(body)
    embedding = hexed and bytes.fromhex(hexed)
    answer = tuple(labels), partial, tuple(rejected)
    return Example(text, features, *answer, id_, embedding=embedding, weight=weight)
