"""The log on Redis Streams. A model's keys share one hash tag, as Redis Cluster needs."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from redis import exceptions
from redis.sentinel import MasterNotFoundError

from oplt_service.errors import UnavailableError, check_version
from oplt_service.events import Cursor, Entry, Position
from oplt_service.log.base import Head, Log, Page, Step, stream_is_closed, stream_is_gone
from oplt_service.log.connection import connect, follow_failover
from oplt_service.log.risks import inspect_server
from oplt_service.log.scripts import APPEND, LEASE, READ, RECALL, REMEMBER, TRIM

# Of the keys as a whole: their names, types and meanings. It is kept under the key "format".
_VERSION = 1
# Above this share of maxmemory, trimming stops waiting for the snapshot schedule.
_CROWDED = 0.75


class RedisLog(Log):
    kind = "Redis"

    def __init__(
        self, url: str, *, prefix: str = "oplt", timeout: float = 2, wait_replicas: int = 0
    ) -> None:
        self._redis: Any
        self._redis, place = connect(url, timeout)
        self.address = f"{place} (prefix {prefix})"
        self._prefix = prefix
        # A blocking command must answer well inside the socket's timeout.
        self._block = max(1, int(timeout * 500))
        self._wait_replicas = wait_replicas
        self._was_full = False
        self._was_closed: dict[str, bool] = {}
        self._read, self._lease, self._trim, self._remember, self._recall = map(
            self._redis.register_script, (READ, LEASE, TRIM, REMEMBER, RECALL)
        )

    def append(self, name: str, fields: Mapping[bytes, bytes], step: Step = "add") -> Position:
        streams = self._streams(name)
        with self._available():
            commands = self._redis.pipeline(transaction=False)
            if step == "add":
                commands.xadd(streams[0], fields, nomkstream=True)
            else:
                commands.eval(APPEND, 2, *streams, step, *chain.from_iterable(fields.items()))
            if self._wait_replicas:
                commands.wait(self._wait_replicas, self._block)
            # Left to raise, a pipeline would quote the command, and so a user's text.
            replies = commands.execute(raise_on_error=False)
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            id_, copies = replies[0], replies[1] if self._wait_replicas else 0
            if id_ is None:
                raise (stream_is_closed if self._redis.exists(streams[1]) else stream_is_gone)(name)
        if copies < self._wait_replicas:
            raise UnavailableError(
                f"Only {copies} of {self._wait_replicas} Redis replicas confirmed the event. "
                "It may still be learned: retry with the same id or Idempotency-Key."
            )
        return _position(id_)

    def read(self, name: str, after: Position, count: int = 1000, size: int = 2**20) -> Page:
        with self._available():
            reply = self._read(self._streams(name), [_id(after), count, size])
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
        block = max(1, min(self._block, int(seconds * 1000)))
        # While a stream is closed, what a producer made in its place must not end every wait.
        ids = "$" if self._was_closed.get(name) else _id(after), _id(after)
        with self._available():
            streams = dict(zip(self._streams(name), ids, strict=True))
            self._redis.xread(streams, count=1, block=block)

    def trim(self, name: str, keep: Cursor, holder: str) -> bool:
        keys = [*self._streams(name), self._lease_key(name)]
        with self._available():
            return bool(self._trim(keys, [_id(keep.position), keep.digest, holder]))

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        with self._available():
            return bool(self._lease([self._lease_key(name)], [holder, max(1, int(seconds * 1000))]))

    def release(self, name: str, holder: str) -> None:
        with self._available():
            self._lease([self._lease_key(name)], [holder, 0])

    def names(self) -> set[str]:
        with self._available():
            names = self._redis.smembers(f"{self._prefix}:models")
        return {name.decode(errors="replace") for name in names}

    def list_name(self, name: str, listed: bool = True) -> None:
        with self._available():
            (self._redis.sadd if listed else self._redis.srem)(f"{self._prefix}:models", name)

    def note(self, key: str, proposal: str | None = None, *, force: bool = False) -> str | None:
        key = f"{self._prefix}:{key}"
        with self._available():
            value = self._redis.get(key)
            if proposal is not None and (value is None or force):
                self._redis.set(key, proposal, nx=not force)
                value = self._redis.get(key)
        return None if value is None else str(value.decode(errors="replace"))

    def remember(self, name: str, inputs: Mapping[str, bytes], expires: int, room: int) -> bool:
        pairs = [part for pair in inputs.items() for part in pair]
        with self._available():
            arguments = [int(time.time()), expires, room, *pairs]
            return bool(self._remember(self._input_keys(name), arguments))

    def recall(self, name: str, ids: Sequence[str], size: int) -> list[bytes | None]:
        with self._available():
            return list(self._recall(self._input_keys(name)[:1], [size, *ids]))

    def forget(self, name: str) -> None:
        with self._available():
            self._redis.unlink(*self._input_keys(name))

    def check(self) -> None:
        follow_failover(self._redis)
        version = self.note("format", str(_VERSION)) or ""
        if not version.isdecimal():
            raise UnavailableError(f"The Redis key {self._prefix}:format holds no format version.")
        check_version(f"the Redis log at {self.address}", int(version), _VERSION)

    def close(self) -> None:
        self._redis.close()

    def is_crowded(self) -> bool:
        was_full, self._was_full = self._was_full, False
        memory = {}
        with self._available(), suppress(exceptions.ResponseError):  # Some services withhold it.
            memory = self._redis.info("memory")
        ceiling = memory.get("maxmemory", 0)
        return was_full or bool(0 < ceiling * _CROWDED < memory.get("used_memory", 0))

    def risks(self) -> list[str]:
        with self._available():
            return inspect_server(self._redis)

    def _streams(self, name: str) -> list[str]:
        """The stream's key, and its key while it is closed."""
        return [f"{self._prefix}:{{{name}}}:{part}" for part in ("events", "deleted")]

    def _lease_key(self, name: str) -> str:
        return f"{self._prefix}:{{{name}}}:lease"

    def _input_keys(self, name: str) -> list[str]:
        return [f"{self._prefix}:{{{name}}}:{part}" for part in ("inputs", "expiries")]

    @contextmanager
    def _available(self) -> Iterator[None]:
        try:
            yield
        except exceptions.OutOfMemoryError:
            self._was_full = True
            raise UnavailableError(
                "Redis is full, and nothing was logged. A snapshot is about to free it; retry."
            ) from None
        except exceptions.ReadOnlyError:
            # After a failover behind one name, only a new connection reaches the new master.
            self._redis.connection_pool.disconnect()
            raise UnavailableError("Redis is a read-only replica, not a master.") from None
        except MasterNotFoundError as error:
            # Its own words start with all the options of each Sentinel's connection.
            cause = str(error).rpartition(" - ")[2][:200]
            raise UnavailableError(f"No Sentinel names a master: {cause}") from None
        except exceptions.ResponseError as error:
            raise UnavailableError(f"Redis refused a command: {str(error)[:200]}") from None
        except (exceptions.RedisError, OSError) as error:
            raise UnavailableError(f"Redis cannot be reached: {str(error)[:200]}") from None


def _id(position: Position) -> str:
    return f"{position.milliseconds}-{position.sequence}"


def _position(id_: bytes) -> Position:
    milliseconds, sequence = id_.split(b"-")
    return Position(int(milliseconds), int(sequence))
