"""Copies a SQLite log into Redis, with every position, place in a queue and expiry as it was."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.events import START, Entry, Position
from oplt_service.log import INPUT_OVERHEAD, RefusedError
from oplt_service.log.durability import rewrite_files
from oplt_service.log.queue import RECORD_OVERHEAD
from oplt_service.log.redis import RedisLog
from oplt_service.log.room import FOR_CHANGES, HAS_ROOM, NO_ROOM
from oplt_service.log.sqlite import SqliteLog

Command = tuple[Any, ...]
TOO_SMALL = "Redis has too little room for this log and new feedback. Raise its maxmemory."
_BATCH_COMMANDS, _BATCH_BYTES = 2000, 1_000_000
_MODELS = "SELECT name FROM entries UNION SELECT name FROM queue UNION SELECT name FROM inputs"
_LEAVES_ROOM = f"#!lua flags=no-writes{HAS_ROOM}return has_room(1, {FOR_CHANGES}) or 'no room'"


def copy(source: SqliteLog, target: RedisLog, progress: Callable[[str], None]) -> Counter[str]:
    """Returns how many `events`, `records` and `inputs` there were."""
    server, counts = target.server, Counter[str]()
    with source.database.use() as db:
        names = [name for (name,) in db.execute(_MODELS)]
        notes = db.execute("SELECT key, value FROM notes WHERE key != 'probe'").fetchall()
    for name in source.events.names():
        target.events.list_name(name)
    for name in names:
        progress(name)
        with source.database.use() as db:
            parts = _stream, _queue, _inputs
            key = partial(server.model_key, name)
            commands = chain.from_iterable(part(db, name, key, counts) for part in parts)
            for batch in _batches(commands):
                server.write_all(key("events"), batch)
    # The identity is among them, and an earlier release would serve a Redis that has it.
    for note, value in notes:
        server.write_all(server.key(note), [("SET", server.key(note), value)])
    target.check()
    rewrite(target)
    for name in names:
        _compare(source, target, name)
        run = partial(server.run, _LEAVES_ROOM, server.keys(name, "events"))
        if server.with_room(name, run) == NO_ROOM:
            raise SetupError(TOO_SMALL)
    return counts


def keys_of(log: RedisLog) -> Iterator[str]:
    """All that a service has. A longer prefix that starts alike is another service's."""
    server = log.server
    pattern = "".join(f"\\{character}" for character in server.key("{")) + "*"
    with server.errors():
        for redis in server.client.masters():
            yield from (key.decode() for key in redis.scan_iter(pattern, count=1000))
    names = server.key("models")
    if server.call(names, lambda redis: redis.exists(names)):
        yield names


def remove(log: RedisLog, keys: Iterable[str]) -> None:
    for key in list(keys):
        log.server.write_all(key, [("DEL", key)])


def rewrite(log: RedisLog) -> None:
    """Put on disk what Redis holds now and nothing else, whatever its `appendfsync`."""
    for redis in log.server.client.masters():
        with suppress(RefusedError), log.server.errors():
            rewrite_files(redis, partial(time.sleep, 0.05))


def _stream(
    db: sqlite3.Connection, name: str, key: Callable[[str], str], counts: Counter[str]
) -> Iterator[Command]:
    is_closed = db.execute("SELECT 1 FROM closed WHERE name = ?", (name,)).fetchone()
    stream, last = key("deleted" if is_closed else "events"), None
    query = "SELECT ms, seq, ordinal, parts FROM entries WHERE name = ? ORDER BY ms, seq"
    for ms, seq, ordinal, packed in db.execute(query, (name,)):
        yield "XADD", stream, f"{ms}-{seq}", *Entry.unpack(Position(ms, seq), packed).parts
        last = "XSETID", stream, f"{ms}-{seq}", "ENTRIESADDED", ordinal
        counts["events"] += 1
    if last:
        yield last


def _queue(
    db: sqlite3.Connection, name: str, key: Callable[[str], str], counts: Counter[str]
) -> Iterator[Command]:
    size, last = 0, None
    query = "SELECT number, id, state, rank, record FROM queue WHERE name = ? ORDER BY number"
    for number, id_, state, rank, record in db.execute(query, (name,)):
        yield "HSET", key("queue"), id_, record
        yield "ZADD", key("queue:arrivals"), number, id_
        yield "ZADD", key(f"queue:{state}"), rank, id_
        size += len(record) + RECORD_OVERHEAD
        last = "HSET", key("queue:totals"), "bytes", size, "arrivals", number
        counts["records"] += 1
    if last:
        yield last


def _inputs(
    db: sqlite3.Connection, name: str, key: Callable[[str], str], counts: Counter[str]
) -> Iterator[Command]:
    size = latest = 0
    query = "SELECT id, expires, input FROM inputs WHERE name = ? AND expires > ?"
    for id_, expires, input_ in db.execute(query, (name, time.time())):
        yield "HSET", key("inputs"), id_, input_
        yield "ZADD", key("expiries"), expires, id_
        size, latest = size + len(input_) + INPUT_OVERHEAD, max(latest, expires)
        counts["inputs"] += 1
    if size:
        yield "HSET", key("inputs"), "bytes", size
        yield "EXPIREAT", key("inputs"), latest
        yield "EXPIREAT", key("expiries"), latest


def _batches(commands: Iterable[Command]) -> Iterator[list[Command]]:
    batch, size = [], 0
    for command in commands:
        batch.append(command)
        size += sum(len(part) for part in command if isinstance(part, bytes))
        if len(batch) >= _BATCH_COMMANDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _compare(source: SqliteLog, target: RedisLog, name: str) -> None:
    """The source is about to be deleted, and Redis may have restarted or evicted meanwhile."""
    after = START.position
    is_same = source.queue.totals(name) == target.queue.totals(name)
    while is_same:
        page = source.events.read(name, after)
        is_same = page == target.events.read(name, after, len(page.entries), 2**53)
        if is_same and not page.entries:
            return
        after = page.entries[-1].position if page.entries else after
    raise UnavailableError(f"Redis does not hold all that was copied of the model {name}.")
