"""The review queue on Redis.

A hash holds the records by id. Sorted sets of the ids give their order of arrival, and their order
within each state. A second hash counts their `bytes` and their `arrivals`.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from oplt_service.errors import UnavailableError
from oplt_service.events import Position
from oplt_service.log import stream_is_closed, stream_is_gone
from oplt_service.log.queue import RECORD_OVERHEAD, STATES, Queue, Record, State
from oplt_service.log.room import FOR_CHANGES, FOR_NEW, HAS_ROOM, NO_ROOM, redis_is_full
from oplt_service.log.server import Server

_OWN = ("queue", "queue:totals", "queue:arrivals", *(f"queue:{state}" for state in STATES))
_KEYS = (*_OWN, "events", "deleted")
_PRELUDE = f"""
local records, totals, arrivals = KEYS[1], KEYS[2], KEYS[3]
local states = {{{", ".join(f"{state} = KEYS[{at}]" for at, state in enumerate(STATES, 4))}}}
local events, deleted = KEYS[#KEYS - 1], KEYS[#KEYS]
local function size_of(id)
  local length = redis.call('HSTRLEN', records, id)
  return length > 0 and length + {RECORD_OVERHEAD} or 0
end
local function unlist(id)
  redis.call('HINCRBY', totals, 'bytes', 0 - size_of(id))
  for _, key in pairs(states) do redis.call('ZREM', key, id) end
end
local function store(id, state, rank, record)
  redis.call('HSET', records, id, record)
  redis.call('ZADD', states[state], rank, id)
  redis.call('HINCRBY', totals, 'bytes', size_of(id))
end
local function growth(id, record) return #record - redis.call('HSTRLEN', records, id) end
local function is_unchanged(id, digest)
  return redis.sha1hex(redis.call('HGET', records, id) or '') == digest
end
"""
# It writes even if no record is new, so that a retry too waits for Redis's replicas.
_ADD = f"""#!lua{HAS_ROOM}{_PRELUDE}
if redis.call('EXISTS', deleted) == 1 then return 'closed' end
local new, needed = {{}}, 0
for i = 2, #ARGV, 4 do
  if size_of(ARGV[i]) == 0 then
    new[#new + 1], needed = i, needed + #ARGV[i + 3] + {RECORD_OVERHEAD}
  end
end
local used = redis.call('HINCRBY', totals, 'bytes', 0)
if #new > 0 and used + needed > tonumber(ARGV[1]) then return false end
if not has_room(needed, {FOR_NEW}) then return 'no room' end
for _, i in ipairs(new) do
  store(unpack(ARGV, i, i + 3))
  redis.call('ZADD', arrivals, redis.call('HINCRBY', totals, 'arrivals', 1), ARGV[i])
end
return #new
"""
_READ = f"""#!lua flags=no-writes{_PRELUDE}
local size, found = tonumber(ARGV[4]), {{}}
local listed = redis.call('ZRANGE', states[ARGV[1]] or arrivals, '(' .. ARGV[2], '+inf',
  'BYSCORE', 'LIMIT', 0, ARGV[3], 'WITHSCORES')
for i = 1, #listed, 2 do
  if size <= 0 then break end
  local record = redis.call('HGET', records, listed[i])
  found[#found + 1], size = {{listed[i + 1], record}}, size - #record
end
return found
"""
_SWAP = f"""#!lua{HAS_ROOM}{_PRELUDE}
local swapped, needed = 0, 0
for i = 1, #ARGV, 5 do needed = needed + growth(ARGV[i + 1], ARGV[i + 4]) end
if not has_room(needed, {FOR_CHANGES}) then return 'no room' end
for i = 1, #ARGV, 5 do
  if is_unchanged(ARGV[i + 1], ARGV[i]) then
    unlist(ARGV[i + 1])
    store(unpack(ARGV, i + 1, i + 4))
    swapped = swapped + 1
  end
end
return swapped
"""
_SWAP_AND_LOG = f"""#!lua{HAS_ROOM}{_PRELUDE}
if not is_unchanged(ARGV[2], ARGV[1]) then return false end
if redis.call('EXISTS', deleted) == 1 then return 'closed' end
if not has_room(growth(ARGV[2], ARGV[5]), {FOR_CHANGES}) then return 'no room' end
local position = redis.call('XADD', events, 'NOMKSTREAM', '*', unpack(ARGV, 6))
if not position then return 'gone' end
unlist(ARGV[2])
local record, unplaced = ARGV[5], '"position":""}}}}'
if record:sub(-#unplaced) == unplaced then record = record:sub(1, -4) .. position .. '"}}}}' end
store(ARGV[2], ARGV[3], ARGV[4], record)
return position
"""
_REMOVE = f"""#!lua flags=allow-oom{_PRELUDE}
local removed = 0
for _, id in ipairs(ARGV) do
  unlist(id)
  redis.call('ZREM', arrivals, id)
  removed = removed + redis.call('HDEL', records, id)
end
if redis.call('EXISTS', records) == 0 then redis.call('DEL', totals) end
return removed
"""
_TOTALS = f"""#!lua flags=no-writes{_PRELUDE}
local counts = {{}}
for i = 4, #KEYS - 2 do counts[#counts + 1] = redis.call('ZCARD', KEYS[i]) end
counts[#counts + 1] = tonumber(redis.call('HGET', totals, 'bytes') or 0)
return counts
"""


class RedisQueue(Queue):
    def __init__(self, server: Server) -> None:
        self._server = server

    def add(self, name: str, records: Sequence[Record], room: int) -> int | None:
        # redis-py 6 refuses a subclass of int, which the sizes in the settings are.
        added = self._grow(_ADD, name, int(room), *chain.from_iterable(map(_arguments, records)))
        return None if added is None else int(added)

    def get(self, name: str, id_: str) -> Record | None:
        (key,) = self._server.keys(name, "queue")
        stored = self._server.call(key, lambda redis: redis.hget(key, id_))
        return Record.unpack(stored) if stored else None

    def read(
        self, name: str, state: State | None, after: int = -1, count: int = 500, size: int = 2**20
    ) -> list[tuple[int, Record]]:
        keys = self._server.keys(name, *_KEYS)
        found = self._server.run(_READ, keys, state or "", after, count, size)
        return [(int(float(place)), Record.unpack(stored)) for place, stored in found]

    def swap(self, name: str, records: Sequence[Record]) -> int:
        return int(self._grow(_SWAP, name, *chain.from_iterable(map(_swap_arguments, records))))

    def swap_and_log(
        self, name: str, record: Record, fields: Mapping[bytes, bytes]
    ) -> Position | None:
        entry = chain.from_iterable(fields.items())
        reply = self._grow(_SWAP_AND_LOG, name, *_swap_arguments(record), *entry)
        return Position.parse(reply.decode()) if reply else None

    def remove(self, name: str, ids: Sequence[str]) -> int:
        return int(self._write(_REMOVE, name, *ids))

    def forget(self, name: str) -> None:
        keys = self._server.keys(name, *_OWN)
        self._confirmed(keys[0], lambda commands: commands.unlink(*keys))

    def totals(self, name: str) -> dict[str, int]:
        counts = self._server.run(_TOTALS, self._server.keys(name, *_KEYS))
        return dict(zip((*STATES, "bytes"), counts, strict=True))

    def _grow(self, script: str, name: str, *arguments: object) -> Any:
        reply = self._server.with_room(name, partial(self._write, script, name, *arguments))
        if reply == NO_ROOM:
            raise redis_is_full("queue_full")
        return reply

    def _write(self, script: str, name: str, *arguments: object) -> Any:
        keys = self._server.keys(name, *_KEYS)
        given = script, len(keys), *keys, *arguments
        reply = self._confirmed(keys[0], lambda commands: commands.eval(*given))
        if reply in (b"closed", b"gone"):
            raise (stream_is_closed if reply == b"closed" else stream_is_gone)(name)
        return reply

    def _confirmed(self, key: str, write: Callable[[Any], object]) -> Any:
        reply, shortfall = self._server.replicated(key, write)
        if shortfall:
            raise UnavailableError(
                f"{shortfall} the change to the queue. It may still hold, and a retry is safe."
            )
        return reply


def _arguments(record: Record) -> tuple[object, ...]:
    return record.id, record.state, record.rank, record.pack()


def _swap_arguments(record: Record) -> tuple[object, ...]:
    return hashlib.sha1(record.stored, usedforsecurity=False).hexdigest(), *_arguments(record)
