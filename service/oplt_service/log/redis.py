"""The log on Redis Streams. A model's keys share one hash tag, as Redis Cluster needs."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from redis import exceptions

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.events import Cursor, Entry, Position
from oplt_service.log.base import Head, Log, Page, stream_is_gone
from oplt_service.log.connection import connect
from oplt_service.log.scripts import LEASE, READ, RECALL, REMEMBER, TRIM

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
        self._read, self._lease, self._trim, self._remember, self._recall = map(
            self._redis.register_script, (READ, LEASE, TRIM, REMEMBER, RECALL)
        )

    def append(self, name: str, fields: Mapping[bytes, bytes], *, create: bool = False) -> Position:
        with self._available():
            if self._wait_replicas:
                both = self._redis.pipeline(transaction=False)
                both.xadd(self._stream(name), fields, nomkstream=not create)
                # Left to raise, a pipeline would quote the command, and so a user's text.
                id_, copies = both.wait(self._wait_replicas, self._block).execute(False)
                for reply in (id_, copies):
                    if isinstance(reply, Exception):
                        raise reply
            else:
                id_, copies = self._redis.xadd(self._stream(name), fields, nomkstream=not create), 0
        if id_ is None:
            raise stream_is_gone(name)
        if copies < self._wait_replicas:
            raise UnavailableError(
                f"Only {copies} of {self._wait_replicas} Redis replicas confirmed the event. "
                "It may still be learned: retry with the same id or Idempotency-Key."
            )
        return _position(id_)

    def read(self, name: str, after: Position, count: int = 1000, size: int = 2**20) -> Page:
        with self._available():
            reply = self._read([self._stream(name)], [_id(after), count, size])
        if reply is None:
            return Page(Head(), None, [])
        added, length, first, last, deleted, anchor, entries = reply
        return Page(
            Head(added, length, first and _position(first), _position(last), _position(deleted)),
            anchor and anchor.decode(),
            [Entry(_position(id_), parts) for id_, parts in entries],
        )

    def wait(self, name: str, after: Position, seconds: float) -> None:
        block = max(1, min(self._block, int(seconds * 1000)))
        with self._available():
            self._redis.xread({self._stream(name): _id(after)}, count=1, block=block)

    def trim(self, name: str, keep: Cursor, holder: str) -> bool:
        keys = [self._stream(name), self._lease_key(name)]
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

    def close(self) -> None:
        self._redis.close()

    def is_crowded(self) -> bool:
        was_full, self._was_full = self._was_full, False
        memory = self._info("memory")
        ceiling = memory.get("maxmemory", 0)
        return was_full or bool(0 < ceiling * _CROWDED < memory.get("used_memory", 0))

    def risks(self) -> list[str]:
        try:
            self._redis.ping()
        except exceptions.AuthenticationError:
            raise SetupError("Redis refused the user name or password in the URL.") from None
        except exceptions.RedisError:
            pass  # The next command reports it.
        version = str(self._info("server").get("redis_version", "7"))
        if int(version.partition(".")[0]) < 7:
            raise SetupError(f"oplt needs Redis 7.0 or newer, and this is {version}.")
        with self._available():
            try:
                config = self._redis.config_get("append*", "maxmemory-policy", "no-appendfsync-*")
            except exceptions.ResponseError:
                return [
                    "Redis refuses CONFIG GET, so check by hand that appendonly is yes, "
                    "appendfsync is always and maxmemory-policy is noeviction."
                ]
        return list(_risks(config))

    def _info(self, section: str) -> dict[str, Any]:
        with self._available():
            try:
                return dict(self._redis.info(section))
            except exceptions.ResponseError:  # Managed services may withhold it.
                return {}

    def _stream(self, name: str) -> str:
        return f"{self._prefix}:{{{name}}}:events"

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
        except exceptions.ResponseError as error:
            raise UnavailableError(f"Redis refused a command: {str(error)[:200]}") from None
        except (exceptions.RedisError, OSError) as error:
            raise UnavailableError(f"Redis cannot be reached: {str(error)[:200]}") from None


def _risks(config: Mapping[str, str]) -> Iterator[str]:
    if config.get("appendonly") == "no":
        yield "Redis has appendonly no: a restart loses acknowledged events. Set it to yes."
    elif config.get("appendfsync", "always") != "always":
        yield (
            f"Redis has appendfsync {config['appendfsync']}: a power cut loses the latest "
            "acknowledged events. Set it to always."
        )
    elif config.get("no-appendfsync-on-rewrite") == "yes":
        yield (
            "Redis has no-appendfsync-on-rewrite yes: a power cut during a rewrite loses "
            "acknowledged events. Set it to no."
        )
    if config.get("maxmemory-policy", "").startswith("allkeys"):
        yield (
            f"Redis has maxmemory-policy {config['maxmemory-policy']}: when full, it drops whole "
            "streams. Set it to noeviction."
        )


def _id(position: Position) -> str:
    return f"{position.milliseconds}-{position.sequence}"


def _position(id_: bytes) -> Position:
    milliseconds, sequence = id_.split(b"-")
    return Position(int(milliseconds), int(sequence))
