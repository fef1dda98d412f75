"""The log on Redis Streams. A model's keys share one hash tag, as Redis Cluster needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from redis import exceptions

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.events import Cursor, Entry, Position
from oplt_service.events.entry import DIGEST_BYTES
from oplt_service.log.base import Head, Log, Page, stream_is_gone
from oplt_service.log.connection import connect

# The twin of Entry.digest.
_DIGEST_AT = f"""
local function digest_at(id)
  local entry = redis.call('XRANGE', KEYS[1], id, id)[1]
  if not entry then return false end
  local sample = {{}}
  for i, part in ipairs(entry[2]) do sample[i] = #part .. ':' .. part:sub(1, {DIGEST_BYTES}) end
  return redis.sha1hex(table.concat(sample)):sub(1, 16)
end
"""

# One script, so that nothing can be trimmed between the check of the cursor and the read.
# It asks for a few entries first, because any one of them may be megabytes.
_READ = f"""#!lua flags=no-writes
{_DIGEST_AT}
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
local reply, info = redis.call('XINFO', 'STREAM', KEYS[1]), {{}}
for i = 1, #reply, 2 do info[reply[i]] = reply[i + 1] end
local after, count, size, entries, step = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), {{}}, 1
while #entries < count and size > 0 and after ~= info['last-generated-id'] do
  local room = size
  local some = redis.call(
    'XRANGE', KEYS[1], '(' .. after, '+', 'COUNT', math.min(step, count - #entries))
  if #some == 0 then break end
  for _, entry in ipairs(some) do
    if size <= 0 then break end
    entries[#entries + 1], after = entry, entry[1]
    for _, part in ipairs(entry[2]) do size = size - #part end
  end
  step = room - size < 65536 and math.min(2 * step, 32) or 1
end
local first = info['first-entry']
return {{
  info['entries-added'], info['length'], first and first[1], info['last-generated-id'],
  info['max-deleted-entry-id'], digest_at(ARGV[1]), entries
}}
"""

# These must run on a full Redis, or nobody could ever free it.
_LEASE = """#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then return redis.call('DEL', KEYS[1]) end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_TRIM = f"""#!lua flags=allow-oom
{_DIGEST_AT}
if redis.call('GET', KEYS[2]) ~= ARGV[3] or digest_at(ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('XTRIM', KEYS[1], 'MINID', ARGV[1])
return 1
"""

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
        self._read, self._lease, self._trim = map(
            self._redis.register_script, (_READ, _LEASE, _TRIM)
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
