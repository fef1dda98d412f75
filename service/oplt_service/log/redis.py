"""The log on Redis. A model's keys share one hash tag, as Redis Cluster needs.

After the prefix `oplt:`, the keys are:

- `{NAME}:events`: the stream of a model's events. While the model is deleted, the stream is
  `{NAME}:deleted`, out of producers' reach.
- `{NAME}:inputs`, `{NAME}:expiries`: remembered inputs by id, and when each expires.
- `{NAME}:lease`, `{NAME/TOKEN}:lease`, `{NAME}:rebuild`: who takes a snapshot, that a rebuild's
  replica is alive, and its progress.
- `{NAME/erasure}:lease`: who works on an erasure.
- `{NAME}:summary`: an unloaded model's description.
- `{NAME}:queue`, and keys that start so: the review queue.
- `{/creation}:lease`: which request is counting the models in order to add one.
- `models`: the names of the streams.
- `format`, `identity`, `paired`: the version, the id that is shared with the store, and that the
  store has recorded it.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, TypeVar

from redis import exceptions
from redis.commands.core import Script
from redis.sentinel import MasterNotFoundError

from oplt_service import log
from oplt_service.errors import UnavailableError, check_version
from oplt_service.events import Cursor, Entry, Position
from oplt_service.log import Head, Page, Step, stream_is_closed, stream_is_gone
from oplt_service.log.cluster import Cluster
from oplt_service.log.connection import OneMaster, connect, inspect_server, rewrite_files
from oplt_service.log.queue_redis import RedisQueue
from oplt_service.log.scripts import APPEND, COPY, EXPIRE, LEASE, READ, RECALL, REMEMBER, TRIM

T = TypeVar("T")
# Of the keys as a whole: their names, types and meanings. It is kept under the key "format".
_VERSION = 1
# Above this share of maxmemory, trimming stops waiting for the snapshot schedule.
_NEARLY_FULL = 0.75
# A stream's key, and its key while it is closed.
_STREAMS = "events", "deleted"
_INPUTS = "inputs", "expiries"


class RedisLog(log.Log):
    kind = "Redis"

    def __init__(
        self, url: str, *, prefix: str = "oplt", timeout: float = 2, wait_replicas: int = 0
    ) -> None:
        client, place = connect(url, timeout)
        self.address = f"{place} (prefix {prefix})"
        self._server = server = _Server(client, prefix)
        self.events = events = _Events(server, timeout, wait_replicas)
        self.queue = RedisQueue(server, events.replicated, wait_replicas)
        self.leases, self.inputs, self.notes = _Leases(server), _Inputs(server), _Notes(server)

    def check(self) -> None:
        self._server.client.follow_failover()
        version = self.notes.put("format", str(_VERSION), replace=False) or ""
        if not version.isdecimal():
            key = self._server.key("format")
            raise UnavailableError(f"The Redis key {key} holds no format version.")
        check_version(f"the Redis log at {self.address}", int(version), _VERSION)

    def compact(self, name: str, pause: Callable[[], None]) -> list[str]:
        self._server.run(COPY, keys := self._server.keys(name, *_STREAMS, "copy"))
        return self._server.call(keys[0], lambda redis: rewrite_files(redis, pause))

    def close(self) -> None:
        self._server.client.disconnect()

    def is_nearly_full(self) -> bool:
        was_full, self._server.was_full = self._server.was_full, False
        # Some managed services refuse this command.
        with self._server.errors(), suppress(exceptions.ResponseError):
            for redis in self._server.client.masters():
                memory = redis.info("memory")
                most = memory.get("maxmemory", 0) * _NEARLY_FULL
                was_full |= 0 < most < memory.get("used_memory", 0)
        return was_full

    def risks(self) -> list[str]:
        with self._server.errors():
            risks = chain.from_iterable(map(inspect_server, self._server.client.masters()))
            return list(dict.fromkeys(risks))


class _Server:
    """The client and the key prefix, which all parts share."""

    def __init__(self, client: OneMaster | Cluster, prefix: str) -> None:
        self.client, self._prefix = client, prefix
        self.was_full = False
        self._scripts: dict[str, Script] = {}

    def key(self, name: str) -> str:
        return f"{self._prefix}:{name}"

    def keys(self, model: str, *parts: str) -> list[str]:
        return [f"{self._prefix}:{{{model}}}:{part}" for part in parts]

    def run(self, script: str, keys: list[str], *arguments: object) -> Any:
        def run_on(redis: Any) -> Any:
            if script not in self._scripts:
                self._scripts[script] = redis.register_script(script)
            return self._scripts[script](keys, arguments, redis)  # type: ignore[arg-type]

        return self.call(keys[0], run_on)

    def call(self, key: str, work: Callable[[Any], T]) -> T:
        """Run `work` on the client of the master that has the key."""
        with self.errors():
            return self.client.call(key, work)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns the client's errors into `UnavailableError`."""
        try:
            yield
        except exceptions.OutOfMemoryError:
            self.was_full = True
            raise UnavailableError(
                "Redis is full, and nothing was logged. A snapshot is about to free it; retry."
            ) from None
        except exceptions.ReadOnlyError:
            # After a failover behind one name, only a new connection reaches the new master.
            self.client.disconnect()
            raise UnavailableError("Redis is a read-only replica, not a master.") from None
        except MasterNotFoundError:  # Its message holds all the options of each connection.
            advice = "Check the Sentinels' addresses and password, and the master's name."
            raise UnavailableError(f"No Sentinel names a master. {advice}") from None
        except (exceptions.AskError, exceptions.TryAgainError) as error:
            advice = "Retry; if it goes on, finish the resharding."
            if not isinstance(self.client, Cluster):
                advice = "This Redis is a node of a cluster: start its URL with redis+cluster://."
            raise UnavailableError(f"The key is on another node ({error}). {advice}") from None
        except exceptions.ResponseError as error:
            raise UnavailableError(f"Redis refused a command: {str(error)[:200]}") from None
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            raise UnavailableError(f"Redis cannot be reached: {str(error)[:200]}") from None


class _Events(log.EventLog):
    def __init__(self, server: _Server, timeout: float, wait_replicas: int) -> None:
        self._server, self._wait_replicas = server, wait_replicas
        # A blocking command must answer well inside the socket's timeout.
        self._block = max(1, int(timeout * 500))
        self._was_closed: dict[str, bool] = {}
        self._names = server.key("models")

    def append(self, name: str, fields: Mapping[bytes, bytes], step: Step = "add") -> Position:
        streams = self._server.keys(name, *_STREAMS)

        def add(commands: Any) -> None:
            if step == "add":
                commands.xadd(streams[0], fields, nomkstream=True)
            else:
                commands.eval(APPEND, 2, *streams, step, *chain.from_iterable(fields.items()))

        id_, copies = self.replicated(streams[0], add)
        if id_ is None:
            is_closed = self._server.call(streams[1], lambda redis: redis.exists(streams[1]))
            raise (stream_is_closed if is_closed else stream_is_gone)(name)
        if copies < self._wait_replicas:
            raise UnavailableError(
                f"Only {copies} of {self._wait_replicas} Redis replicas confirmed the event. "
                "It may still be learned: retry with the same id or Idempotency-Key."
            )
        return _position(id_)

    def read(self, name: str, after: Position, count: int = 1000, size: int = 2**20) -> Page:
        reply = self._server.run(READ, self._server.keys(name, *_STREAMS), _id(after), count, size)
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
        streams = dict(zip(keys := self._server.keys(name, *_STREAMS), ids, strict=True))
        self._server.call(keys[0], lambda redis: redis.xread(streams, count=1, block=block))

    def trim(self, name: str, keep: Cursor, holder: str) -> bool:
        keys = self._server.keys(name, *_STREAMS, "lease")
        return bool(self._server.run(TRIM, keys, _id(keep.position), keep.digest, holder))

    def names(self) -> set[str]:
        names = self._server.call(self._names, lambda redis: redis.smembers(self._names))
        return {name.decode(errors="replace") for name in names}

    def list_name(self, name: str, listed: bool = True) -> None:
        command = "SADD" if listed else "SREM", self._names, name
        self.replicated(self._names, lambda commands: commands.execute_command(*command))

    def replicated(self, key: str, write: Callable[[Any], object]) -> tuple[Any, int]:
        """The reply to one write, and how many Redis replicas have confirmed it."""

        def run_on(redis: Any) -> tuple[Any, int]:
            write(commands := redis.pipeline(transaction=False))
            if self._wait_replicas:
                commands.wait(self._wait_replicas, self._block)
            # Left to raise, a pipeline would quote the command, and so a user's text.
            reply, *copies = commands.execute(raise_on_error=False)
            if isinstance(reply, Exception):
                raise reply
            # WAIT fails if the master is demoted meanwhile. The write must not be sent again.
            return reply, sum(count for count in copies if isinstance(count, int))

        return self._server.call(key, run_on)


class _Leases(log.Leases):
    def __init__(self, server: _Server) -> None:
        self._server = server

    def hold(self, name: str, holder: str, seconds: float) -> bool:
        keys = self._server.keys(name, "lease")
        return bool(self._server.run(LEASE, keys, holder, math.ceil(seconds * 1000)))


class _Inputs(log.Inputs):
    def __init__(self, server: _Server) -> None:
        self._server = server

    def remember(self, name: str, inputs: Mapping[str, bytes], expires: int, room: int) -> bool:
        keys, pairs = self._server.keys(name, *_INPUTS), chain.from_iterable(inputs.items())
        return bool(self._server.run(REMEMBER, keys, int(time.time()), expires, room, *pairs))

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
    def __init__(self, server: _Server) -> None:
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
