"""The log on Redis. A model's keys share one hash tag, as Redis Cluster needs.

After the prefix `oplt:`, the keys are:

- `{NAME}:events`: the stream of a model's events. While the model is deleted, the stream is
  `{NAME}:deleted`, out of producers' reach.
- `{NAME}:inputs`, `{NAME}:expiries`: remembered inputs by id, and when each expires.
- `{NAME}:lease`, `{NAME/TOKEN}:lease`, `{NAME}:rebuild`: who takes a snapshot, that a rebuild's
  replica is alive, and its progress.
- `{NAME/erasure}:lease`: who works on an erasure or an upgrade.
- `{NAME/refit}:lease`: who logs the steps of a refit.
- `{NAME}:summary`: an unloaded model's description.
- `{NAME}:cleared`, `{NAME}:undone`: the latest deletion whose texts are gone from storage, and the
  latest undo whose proposals are gone from the queue.
- `{NAME}:copy`: the stream's copy, while an erasure makes it.
- `{NAME}:queue`, and keys that start so: the review queue.
- `{/creation}:lease`: which request is counting the models in order to add one.
- `models`: the names of the streams.
- `format`, `identity`, `paired`: the version, the id that is shared with the store, and that the
  store has recorded it.
- `moving`: the id of the service that `oplt migrate` has yet to finish moving here.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from redis import exceptions

from oplt_service import log
from oplt_service.errors import UnavailableError, check_version
from oplt_service.events import Cursor, Entry, Position
from oplt_service.log import Head, Page, RefusedError, Risk, Step, stream_is_closed, stream_is_gone
from oplt_service.log.connection import connect
from oplt_service.log.durability import inspect_server, rewrite_files
from oplt_service.log.queue_redis import RedisQueue
from oplt_service.log.room import NO_ROOM, redis_is_full
from oplt_service.log.scripts import (
    APPEND,
    COPY,
    EXPIRE,
    LEASE,
    PROBE,
    READ,
    RECALL,
    REMEMBER,
    TRIM,
)
from oplt_service.log.server import STREAMS, Server

# Of the keys as a whole: their names, types and meanings. It is kept under the key "format".
_VERSION = 1
# Above this share of maxmemory, trimming stops waiting for the snapshot schedule.
_NEARLY_FULL = 0.75
_INPUTS = "inputs", "expiries"


class RedisLog(log.Log):
    kind = "Redis"

    def __init__(
        self,
        url: str,
        *,
        prefix: str = "oplt",
        timeout: float = 2,
        wait_replicas: int | None = None,
    ) -> None:
        client, place = connect(url, timeout)
        self.address = f"{place} (prefix {prefix})"
        self.server = server = Server(client, prefix, timeout, wait_replicas)
        self.events, self.queue = _Events(server), RedisQueue(server)
        self.leases, self.inputs, self.notes = _Leases(server), _Inputs(server), _Notes(server)

    def check(self) -> None:
        self.server.client.follow_failover()
        version = self.notes.put("format", str(_VERSION), replace=False) or ""
        if not version.isdecimal():
            key = self.server.key("format")
            raise UnavailableError(f"The Redis key {key} holds no format version.")
        check_version(f"the Redis log at {self.address}", int(version), _VERSION)

    def probe(self) -> None:
        with self.server.errors():
            for redis in self.server.client.masters():
                self.server.count_replicas(redis)
                redis.eval(PROBE, 0)

    def compact(self, name: str, pause: Callable[[], None]) -> list[str]:
        keys = self.server.keys(name, *STREAMS, "copy")
        try:
            self.server.run(COPY, keys)
        except RefusedError as error:
            self.server.call(keys[0], lambda redis: redis.delete(keys[-1]))
            return [f"{error}. So its memory may still hold the texts. Allow it, and erase again."]
        try:
            self.server.call(keys[0], partial(rewrite_files, pause=pause))
        except RefusedError as error:
            return [
                f"{error}. So its own files may hold the texts until it rewrites "
                "them. As its admin, run BGREWRITEAOF, and BGSAVE if it keeps a dump. To have oplt "
                "do so, grant +info +config|get +bgrewriteaof +bgsave."
            ]
        return []

    def close(self) -> None:
        self.server.client.disconnect()

    def is_nearly_full(self) -> bool:
        was_full, self.server.was_full = self.server.was_full, False
        # Some managed services refuse this command.
        with self.server.errors(), suppress(exceptions.ResponseError):
            for redis in self.server.client.masters():
                memory = redis.info("memory")
                most = memory.get("maxmemory", 0) * _NEARLY_FULL
                was_full |= 0 < most < memory.get("used_memory", 0)
        return was_full

    def risks(self) -> list[Risk]:
        server, risks = self.server, []
        wanted = server.wait_replicas
        with server.errors():
            for redis in server.client.masters():
                risks += inspect_server(redis, is_confirmed=bool(wanted), is_waited_for=wanted != 0)
                server.count_replicas(redis)
        return list(dict.fromkeys(risks))


class _Events(log.EventLog):
    def __init__(self, server: Server) -> None:
        self._server = server
        self._was_closed: dict[str, bool] = {}

    def append(self, name: str, fields: Mapping[bytes, bytes], step: Step = "add") -> Position:
        streams = self._server.keys(name, *STREAMS)

        def add(commands: Any) -> None:
            if step == "add":
                commands.xadd(streams[0], fields, nomkstream=True)
            else:
                commands.eval(APPEND, 2, *streams, step, *chain.from_iterable(fields.items()))

        id_, shortfall = self._server.replicated(streams[0], add)
        if id_ is None:
            is_closed = self._server.call(streams[1], lambda redis: redis.exists(streams[1]))
            raise (stream_is_closed if is_closed else stream_is_gone)(name)
        if shortfall:
            raise UnavailableError(
                f"{shortfall} the event. It may still be learned: retry with the same id or "
                "Idempotency-Key."
            )
        return _position(id_)

    def read(self, name: str, after: Position, count: int = 1000, size: int = 2**20) -> Page:
        reply = self._server.run(READ, self._server.keys(name, *STREAMS), _id(after), count, size)
        if reply is None:
            return Page(Head(), None, [])
        added, length, first, last, deleted, anchor, entries, is_closed = reply
        self._was_closed[name] = bool(is_closed)
        return Page(
            Head(added, length, first and _position(first), _position(last), _position(deleted)),
            anchor and anchor.decode(),
            [Entry(_position(id_), parts) for id_, parts in entries],
        )

    def wait(self, name: str, after: Position, seconds: float) -> None:
        block = max(1, min(self._server.block_milliseconds, int(seconds * 1000)))
        # While a stream is closed, what a producer made in its place must not end every wait.
        ids = "$" if self._was_closed.get(name) else _id(after), _id(after)
        streams = dict(zip(keys := self._server.keys(name, *STREAMS), ids, strict=True))
        self._server.call(keys[0], lambda redis: redis.xread(streams, count=1, block=block))

    def trim(self, name: str, keep: Cursor, holder: str) -> bool:
        keys = self._server.keys(name, *STREAMS, "lease")
        return bool(self._server.run(TRIM, keys, _id(keep.position), keep.digest, holder))

    def names(self) -> set[str]:
        return self._server.names()

    def list_name(self, name: str, listed: bool = True) -> None:
        command = "SADD" if listed else "SREM", (key := self._server.key("models")), name
        self._server.replicated(key, lambda commands: commands.execute_command(*command))


class _Leases(log.Leases):
    def __init__(self, server: Server) -> None:
        self._server = server

    def hold(self, name: str, holder: str, seconds: float) -> bool:
        keys = self._server.keys(name, "lease")
        return bool(self._server.run(LEASE, keys, holder, math.ceil(seconds * 1000)))


class _Inputs(log.Inputs):
    def __init__(self, server: Server) -> None:
        self._server = server

    def remember(self, name: str, inputs: Mapping[str, bytes], expires: int, room: int) -> bool:
        keys, pairs = self._server.keys(name, *_INPUTS), chain.from_iterable(inputs.items())
        run = partial(self._server.run, REMEMBER, keys, int(time.time()), expires, room, *pairs)
        if (reply := self._server.with_room(name, run)) == NO_ROOM:
            raise redis_is_full("conflict")
        return bool(reply)

    def recall(self, name: str, ids: Sequence[str], size: int) -> list[bytes | None]:
        return list(self._server.run(RECALL, self._server.keys(name, "inputs"), size, *ids))

    def forget(self, name: str) -> None:
        keys = self._server.keys(name, *_INPUTS)
        self._server.call(keys[0], lambda redis: redis.unlink(*keys))

    def erase(self, name: str, is_erased: Callable[[bytes], bool]) -> None:
        inputs, expiries = self._server.keys(name, *_INPUTS)

        def make_expire(redis: Any) -> None:
            for id_, input_ in redis.hscan_iter(inputs, count=100):
                if id_ != b"bytes" and is_erased(input_):
                    redis.zadd(expiries, {id_: 0}, xx=True)

        self._server.call(inputs, make_expire)
        self.expire([name])

    def expire(self, names: Iterable[str]) -> None:
        for name in names:
            while self._server.run(EXPIRE, self._server.keys(name, *_INPUTS), int(time.time())):
                pass


class _Notes(log.Notes):
    def __init__(self, server: Server) -> None:
        self._server = server

    def get(self, key: str) -> str | None:
        full = self._server.key(key)
        value = self._server.call(full, lambda redis: redis.get(full))
        return None if value is None else str(value.decode(errors="replace"))

    def put(self, key: str, value: str, *, replace: bool = True) -> str | None:
        # A full Redis refuses even a SET that would change nothing.
        if not replace and (present := self.get(key)) is not None:
            return present
        full = self._server.key(key)
        self._server.call(full, lambda redis: redis.set(full, value, nx=not replace))
        return self.get(key)


def _id(position: Position) -> str:
    return f"{position.milliseconds}-{position.sequence}"


def _position(id_: bytes) -> Position:
    milliseconds, sequence = id_.split(b"-")
    return Position(int(milliseconds), int(sequence))
