"""The embedded log of a single process: SQLite in WAL mode, synced at every commit.

`log.sqlite` holds what the Redis log does, in the tables `entries`, `closed`, `inputs`,
`input_sizes`, `names` and `notes`. Its version is `PRAGMA user_version`. Leases are in memory, and
`log.lock` keeps a second process out.
"""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from oplt_service import log
from oplt_service.errors import NewerFormatError, SetupError, UnavailableError, check_version
from oplt_service.events import START, Cursor, Entry, Position
from oplt_service.log import INPUT_OVERHEAD, Head, Page, Step, stream_is_closed, stream_is_gone
from oplt_service.log.queue_sqlite import QUEUE_SCHEMA, SqliteQueue
from oplt_service.log.room import require_disk

FILE = "log.sqlite"
_VERSION = 1
# A log that takes this much again counts as having room.
_PROBE_BYTES = 65_536
_OPTIONS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = 64000000;
"""
_SCHEMA = f"""
BEGIN;
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE names (name TEXT PRIMARY KEY);
CREATE TABLE closed (name TEXT PRIMARY KEY);
CREATE TABLE entries (
    name TEXT NOT NULL, ms INTEGER NOT NULL, seq INTEGER NOT NULL,
    ordinal INTEGER NOT NULL, parts BLOB NOT NULL, PRIMARY KEY (name, ms, seq)
);
CREATE TABLE inputs (
    name TEXT NOT NULL, id TEXT NOT NULL, expires INTEGER NOT NULL, input BLOB NOT NULL,
    PRIMARY KEY (name, id)
);
CREATE INDEX expiries ON inputs (expires);
CREATE TABLE input_sizes (name TEXT PRIMARY KEY, bytes INTEGER NOT NULL);
CREATE TRIGGER remembered AFTER INSERT ON inputs BEGIN
    INSERT INTO input_sizes VALUES (new.name, length(new.input) + {INPUT_OVERHEAD})
    ON CONFLICT (name) DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER forgotten AFTER DELETE ON inputs BEGIN
    UPDATE input_sizes SET bytes = bytes - length(old.input) - {INPUT_OVERHEAD}
    WHERE name = old.name;
END;
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_EXPIRE = "DELETE FROM inputs WHERE expires <= ?"
_ENDS = "SELECT ms, seq, ordinal FROM entries WHERE name = ? ORDER BY ms {0}, seq {0} LIMIT 1"


class InUseError(SetupError):
    """Another process has the log."""


class SqliteLog(log.Log):
    kind = "SQLite"

    def __init__(self, directory: Path) -> None:
        path = directory / FILE
        self.address, self._path = path.name, path.absolute()
        self._lock_file = (directory / "log.lock").open("ab")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.database = database = _Database(path)
        except BlockingIOError:
            self._lock_file.close()
            raise InUseError(
                f"Another process is serving {directory.absolute()}. Stop it, give this one its "
                "own --data-dir, or move the log to Redis with `oplt migrate`."
            ) from None
        except (sqlite3.Error, NewerFormatError) as error:
            self._lock_file.close()
            raise SetupError(f"Cannot open the log {path}: {error}.") from None
        self.leases = leases = _Leases()
        self.events = events = _Events(database, leases)
        self.queue = SqliteQueue(database.use, events.append, directory)
        self.inputs, self.notes = _Inputs(database), _Notes(database)

    @property
    def location(self) -> str:
        return str(self._path)

    def check(self) -> None:
        """The version was checked on opening, and no other process has had the file since."""

    def probe(self) -> None:
        """Only a write can tell, so one is tried only after a failure."""
        if self.database.has_failed:
            with self.database.use() as db:
                db.execute("REPLACE INTO notes VALUES ('probe', ?)", (" " * _PROBE_BYTES,))
                db.execute("DELETE FROM notes WHERE key = 'probe'")
                self.database.has_failed = False

    def compact(self, name: str, pause: Callable[[], None]) -> list[str]:
        with self.database.use() as db:
            db.execute("VACUUM")
            (is_busy, _, _) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise UnavailableError("Another program is reading the SQLite log.")
        return []

    def close(self) -> None:
        with self.database.use() as db:
            db.close()
            self._lock_file.close()


def holds_events(directory: Path) -> bool:
    """Whether the folder has a log with events, or one that cannot be read."""
    if not (path := directory.absolute() / FILE).exists():
        return False
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            return db.execute("SELECT 1 FROM entries").fetchone() is not None
    except sqlite3.Error:
        return True


class _Database:
    """The one connection, which all parts and threads use in turn."""

    def __init__(self, path: Path) -> None:
        self.folder, self.has_failed = path.parent, False
        self._lock = threading.Lock()
        self._db = db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            check_version("it", version, _VERSION)
            db.executescript(_OPTIONS if version else _OPTIONS + _SCHEMA)
            db.executescript(QUEUE_SCHEMA)
        except BaseException:
            db.close()
            raise

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._db
            except sqlite3.Error as error:
                self.has_failed = True
                raise UnavailableError(f"The SQLite log cannot be used: {error}.") from None


class _Leases(log.Leases):
    """In memory, as only one process has the log."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, tuple[str, float]] = {}

    def hold(self, name: str, holder: str, seconds: float) -> bool:
        with self._lock:
            if is_free := self.holder(name) in (None, holder):
                self._held[name] = holder, time.monotonic() + seconds
            return is_free

    def holder(self, name: str) -> str | None:
        holder, until = self._held.get(name, (None, 0.0))
        return holder if until > time.monotonic() else None


class _Events(log.EventLog):
    """A trim always keeps one entry, so a stream exists exactly when it has a row."""

    def __init__(self, database: _Database, leases: _Leases) -> None:
        self._database, self._leases = database, leases
        self._appended: dict[str, threading.Condition] = {}
        self._last: dict[str, Position] = {}

    def append(
        self,
        name: str,
        fields: Mapping[bytes, bytes],
        step: Step = "add",
        also: Callable[[sqlite3.Connection, Position], None] = lambda db, position: None,
    ) -> Position:
        """`also` runs in the entry's own transaction."""
        packed = Entry.of(START.position, fields).pack()
        with self._database.use() as db, db:
            db.execute("BEGIN")
            last = db.execute(_ENDS.format("DESC"), (name,)).fetchone()
            if last is None and step != "create":
                raise stream_is_gone(name)
            if step in ("reopen", "create"):
                db.execute("DELETE FROM closed WHERE name = ?", (name,))
            elif db.execute("SELECT 1 FROM closed WHERE name = ?", (name,)).fetchone():
                raise stream_is_closed(name)
            elif step == "close":
                db.execute("INSERT INTO closed VALUES (?)", (name,))
            ms, seq, ordinal = last or (0, 0, 0)
            position = max(Position(time.time_ns() // 10**6, 0), Position(ms, seq + 1))
            also(db, position)
            row = (name, *position, ordinal + 1, packed)
            db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", row)
        with (appended := self._appended.setdefault(name, threading.Condition())):
            self._last[name] = max(position, self._last.get(name, position))
            appended.notify_all()
        return position

    def read(self, name: str, after: Position, count: int = 1000, size: int = 2**20) -> Page:
        with self._database.use() as db:
            first = db.execute(_ENDS.format("ASC"), (name,)).fetchone()
            if first is None:
                return Page(Head(), None, [])
            last = db.execute(_ENDS.format("DESC"), (name,)).fetchone()
            head = Head(last[2], last[2] - first[2] + 1, Position(*first[:2]), Position(*last[:2]))
            rows = db.execute(
                "SELECT ms, seq, parts FROM entries WHERE name = ? AND (ms, seq) > (?, ?) "
                "ORDER BY ms, seq LIMIT ?",
                (name, *after, count),
            )
            entries = []
            for ms, seq, packed in rows:
                entries.append(Entry.unpack(Position(ms, seq), packed))
                size -= len(packed)
                if size <= 0:
                    break
            rows.close()
            return Page(head, _digest_at(db, name, after), entries)

    def wait(self, name: str, after: Position, seconds: float) -> None:
        with (appended := self._appended.setdefault(name, threading.Condition())):
            appended.wait_for(lambda: self._last.get(name, after) > after, seconds)

    def trim(self, name: str, keep: Cursor, holder: str) -> bool:
        with self._database.use() as db:
            is_held = self._leases.holder(name) == holder
            if not is_held or _digest_at(db, name, keep.position) != keep.digest:
                return False
            query = "DELETE FROM entries WHERE name = ? AND (ms, seq) < (?, ?)"
            db.execute(query, (name, *keep.position))
            return True

    def names(self) -> set[str]:
        with self._database.use() as db:
            return {name for (name,) in db.execute("SELECT name FROM names")}

    def list_name(self, name: str, listed: bool = True) -> None:
        add, drop = "INSERT OR IGNORE INTO names VALUES (?)", "DELETE FROM names WHERE name = ?"
        with self._database.use() as db:
            db.execute(add if listed else drop, (name,))


class _Inputs(log.Inputs):
    def __init__(self, database: _Database) -> None:
        self._database = database

    def remember(self, name: str, inputs: Mapping[str, bytes], expires: int, room: int) -> bool:
        needed = sum(len(input_) + INPUT_OVERHEAD for input_ in inputs.values())
        with self._database.use() as db, db:
            db.execute("BEGIN")
            db.execute(_EXPIRE, (time.time(),))
            used = db.execute("SELECT bytes FROM input_sizes WHERE name = ?", (name,)).fetchone()
            if (used[0] if used else 0) + needed > room:
                return False
            require_disk(db, self._database.folder, needed, "conflict")
            rows = ((name, id_, expires, input_) for id_, input_ in inputs.items())
            db.executemany("INSERT INTO inputs VALUES (?, ?, ?, ?)", rows)
            return True

    def recall(self, name: str, ids: Sequence[str], size: int) -> list[bytes | None]:
        query, inputs = "SELECT input FROM inputs WHERE name = ? AND id = ?", []
        with self._database.use() as db:
            for id_ in ids:
                if size < 0:
                    break
                row = db.execute(query, (name, id_)).fetchone()
                inputs.append(row and row[0])
                size -= len(row[0]) if row else 0
        return inputs

    def forget(self, name: str) -> None:
        with self._database.use() as db:
            db.execute("DELETE FROM inputs WHERE name = ?", (name,))

    def erase(self, name: str, is_erased: Callable[[bytes], bool]) -> None:
        query, last = "SELECT id, input FROM inputs WHERE name = ? AND id > ? ORDER BY id", ""
        while True:  # A few at a time, as feedback waits for the same connection.
            with self._database.use() as db:
                rows = db.execute(f"{query} LIMIT 100", (name, last)).fetchall()
                erased = [(name, id_) for id_, input_ in rows if is_erased(input_)]
                db.executemany("DELETE FROM inputs WHERE name = ? AND id = ?", erased)
            if not rows:
                return
            last = rows[-1][0]

    def expire(self, names: Iterable[str]) -> None:
        with self._database.use() as db:
            db.execute(_EXPIRE, (time.time(),))


class _Notes(log.Notes):
    def __init__(self, database: _Database) -> None:
        self._database = database

    def get(self, key: str) -> str | None:
        with self._database.use() as db:
            row = db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return None if row is None else str(row[0])

    def put(self, key: str, value: str, *, replace: bool = True) -> str | None:
        on_conflict = "REPLACE" if replace else "IGNORE"
        with self._database.use() as db:
            db.execute(f"INSERT OR {on_conflict} INTO notes VALUES (?, ?)", (key, value))
        return self.get(key)


def _digest_at(db: sqlite3.Connection, name: str, position: Position) -> str | None:
    query = "SELECT parts FROM entries WHERE name = ? AND ms = ? AND seq = ?"
    row = db.execute(query, (name, *position)).fetchone()
    return None if row is None else Entry.unpack(position, row[0]).digest
