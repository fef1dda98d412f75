"""The review queue in SQLite. Release 0.1.0 lacks its tables, and is not disturbed by them."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from oplt_service.events import Position
from oplt_service.log import stream_is_closed
from oplt_service.log.queue import RECORD_OVERHEAD, STATES, Queue, Record, State
from oplt_service.log.room import require_disk

QUEUE_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS queue (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL,
    rank INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (name, id)
);
CREATE INDEX IF NOT EXISTS queue_arrivals ON queue (name, number);
CREATE INDEX IF NOT EXISTS queue_ranks ON queue (name, state, rank);
CREATE TABLE IF NOT EXISTS queue_totals (
    name TEXT NOT NULL, state TEXT NOT NULL, records INTEGER NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (name, state)
);
CREATE TRIGGER IF NOT EXISTS queued AFTER INSERT ON queue BEGIN
    INSERT INTO queue_totals VALUES (new.name, new.state, 1, length(new.record) + {RECORD_OVERHEAD})
    ON CONFLICT (name, state) DO UPDATE SET records = records + 1, bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER IF NOT EXISTS unqueued AFTER DELETE ON queue BEGIN
    UPDATE queue_totals
    SET records = records - 1, bytes = bytes - length(old.record) - {RECORD_OVERHEAD}
    WHERE name = old.name AND state = old.state;
END;
COMMIT;
"""
_INSERT = "INSERT INTO queue VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (name, id) DO NOTHING"


class _ChangedError(Exception):
    """Rolls back the transaction of an event whose record could not be swapped."""


class SqliteQueue(Queue):
    """`append` is the event log's. It calls `also` inside the event's own transaction."""

    def __init__(
        self,
        use: Callable[[], AbstractContextManager[sqlite3.Connection]],
        append: Callable[..., Position],
        folder: Path,
    ) -> None:
        self._use, self._append, self._folder = use, append, folder

    def add(self, name: str, records: Sequence[Record], room: int) -> int | None:
        rows = [_row(None, name, record) for record in records]
        with self._use() as db, db:
            db.execute("BEGIN")
            if db.execute("SELECT 1 FROM closed WHERE name = ?", (name,)).fetchone():
                raise stream_is_closed(name)
            before = _totals(db, name)["bytes"]
            if added := db.executemany(_INSERT, rows).rowcount:
                if (size := _totals(db, name)["bytes"]) > room:
                    db.rollback()
                    return None
                require_disk(db, self._folder, size - before, "queue_full")
            return added

    def get(self, name: str, id_: str) -> Record | None:
        query = "SELECT record FROM queue WHERE name = ? AND id = ?"
        with self._use() as db:
            row = db.execute(query, (name, id_)).fetchone()
        return Record.unpack(row[0]) if row else None

    def read(
        self, name: str, state: State | None, after: int = -1, count: int = 500, size: int = 2**20
    ) -> list[tuple[int, Record]]:
        place, among = ("rank", "state = :state AND") if state else ("number", "")
        query = (
            f"SELECT {place}, record FROM queue WHERE name = :name AND {among} {place} > :after "
            f"ORDER BY {place} LIMIT :count"
        )
        given, found = {"name": name, "state": state, "after": after, "count": count}, []
        with self._use() as db, closing(db.execute(query, given)) as rows:
            for row in rows:
                found.append(row)
                if (size := size - len(row[1])) <= 0:
                    break
        return [(at, Record.unpack(stored)) for at, stored in found]

    def swap(self, name: str, records: Sequence[Record]) -> int:
        with self._use() as db, db:
            db.execute("BEGIN")
            # Claims go on. A batch of accepted records, with their scores, can be large.
            if (growth := sum(len(r.pack()) - len(r.stored) for r in records)) > RECORD_OVERHEAD:
                require_disk(db, self._folder, growth, "queue_full")
            return sum(_swap(db, name, record) for record in records)

    def swap_and_log(
        self, name: str, record: Record, fields: Mapping[bytes, bytes]
    ) -> Position | None:
        def swap(db: sqlite3.Connection, position: Position) -> None:
            if not _swap(db, name, record.logged_at(position)):
                raise _ChangedError

        with suppress(_ChangedError):
            return self._append(name, fields, also=swap)
        return None

    def remove(self, name: str, ids: Sequence[str]) -> int:
        query = "DELETE FROM queue WHERE name = ? AND id = ?"
        with self._use() as db, db:
            db.execute("BEGIN")
            return db.executemany(query, ((name, id_) for id_ in ids)).rowcount

    def forget(self, name: str) -> None:
        with self._use() as db, db:
            db.execute("BEGIN")
            db.execute("DELETE FROM queue WHERE name = ?", (name,))
            db.execute("DELETE FROM queue_totals WHERE name = ?", (name,))

    def totals(self, name: str) -> dict[str, int]:
        with self._use() as db:
            return _totals(db, name)


def _row(number: int | None, name: str, record: Record) -> tuple[object, ...]:
    return number, name, record.id, record.state, record.rank, record.pack()


def _swap(db: sqlite3.Connection, name: str, record: Record) -> bool:
    query = "SELECT number FROM queue WHERE name = ? AND id = ? AND record = ?"
    if row := db.execute(query, (name, record.id, record.stored)).fetchone():
        db.execute("DELETE FROM queue WHERE number = ?", row)
        db.execute(_INSERT, _row(row[0], name, record))
    return bool(row)


def _totals(db: sqlite3.Connection, name: str) -> dict[str, int]:
    totals = dict.fromkeys((*STATES, "bytes"), 0)
    query = "SELECT state, records, bytes FROM queue_totals WHERE name = ?"
    for state, records, size in db.execute(query, (name,)):
        totals[state] = records
        totals["bytes"] += size
    return totals
