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

# An example replaces the row with its id, and takes a new place at the end. A withdrawal stays for
# good, in a row without an id: an imported model may have learned what it withdraws.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE steps (
    place INTEGER PRIMARY KEY, id TEXT UNIQUE, position TEXT, number INTEGER, body BLOB NOT NULL
);
CREATE TABLE inputs (id TEXT PRIMARY KEY, body BLOB NOT NULL);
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

    def is_by_person(self, id_: str) -> bool:
        """Whether a record's latest form is a person's."""

    def keep_input(self, example: Example) -> None:
        """Note the input of an example that is not to be learned, as a correction may need it."""

    def input_of(self, id_: str) -> Example | None:
        """An example with the input that a correction by id alone refers to."""


class Spool:
    def __init__(self, directory: Path) -> None:
        descriptor, path = tempfile.mkstemp(dir=directory)
        self._withdrawals = 0
        try:
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        finally:  # Without a name, the users' texts cannot outlive a crash.
            os.unlink(path)
            os.close(descriptor)

    def close(self) -> None:
        self._db.close()

    def add(self, record: Record) -> None:
        example = record.example
        row = example.id, record.position, record.number, _body(example)
        if example.withdrawn:
            self._db.execute("DELETE FROM steps WHERE id = ?", (example.id,))
            self._db.execute("DELETE FROM inputs WHERE id = ?", (example.id,))
            row, self._withdrawals = (None, *row[1:]), self._withdrawals + 1
        self._db.execute("INSERT OR REPLACE INTO steps VALUES (NULL, ?, ?, ?, ?)", row)

    def add_edit(self, edit: LabelEdit | Served) -> None:
        self._db.execute("INSERT INTO steps (body) VALUES (?)", (pickle.dumps(edit),))

    def find(self, id_: str) -> Example | None:
        row = self._db.execute("SELECT body FROM steps WHERE id = ?", (id_,)).fetchone()
        return None if row is None else _example(row[0])

    def is_by_person(self, id_: str) -> bool:
        return (found := self.find(id_)) is not None and not found.is_by_machine

    def keep_input(self, example: Example) -> None:
        if example.id is not None and not example.is_by_id:
            row = example.id, _body(example)
            self._db.execute("INSERT OR REPLACE INTO inputs VALUES (?, ?)", row)

    def input_of(self, id_: str) -> Example | None:
        if (found := self.find(id_)) and not found.is_by_id:
            return found
        row = self._db.execute("SELECT body FROM inputs WHERE id = ?", (id_,)).fetchone()
        return None if row is None else _example(row[0])

    def count_examples(self) -> int:
        (records,) = self._db.execute("SELECT count(position) FROM steps").fetchone()
        return int(records) - self._withdrawals

    def __iter__(self) -> Iterator[Step]:
        query = "SELECT position, number, body FROM steps ORDER BY place"
        for position, number, body in self._db.execute(query):
            if position is not None:
                yield Record(_example(body), position, number)
            else:
                yield pickle.loads(body)


def _body(example: Example) -> bytes:
    fields = example.text, example.features, example.labels, example.partial, example.rejected
    embedding = example.embedding and example.embedding.hex()
    rest = example.weight, example.withdrawn, example.labelled_by
    return orjson.dumps([*fields, example.id, embedding, *rest])


def _example(body: bytes) -> Example:
    text, features, labels, partial, rejected, id_, hexed, *rest = orjson.loads(body)
    embedding = hexed and bytes.fromhex(hexed)
    answer = tuple(labels), partial, tuple(rejected)
    return Example(text, features, *answer, id_, None, embedding, *rest)
