"""The Lua scripts of the Redis log. Redis runs each one atomically."""

from oplt_service.events.entry import DIGEST_BYTES
from oplt_service.log import INPUT_OVERHEAD
from oplt_service.log.room import FOR_NEW, HAS_ROOM

# A stream is closed by moving it from its first key to its second, where no producer finds it.
# Whatever a producer then makes under the first is no part of it, and goes when it is reopened.
_STREAM = "local stream = redis.call('EXISTS', KEYS[2]) == 1 and KEYS[2] or KEYS[1]"

APPEND = f"""#!lua
{_STREAM}
local step = ARGV[1]
if step ~= 'create' and redis.call('EXISTS', stream) == 0 then return false end
if step == 'close' and stream == KEYS[2] then return false end
local id = redis.call('XADD', stream, '*', unpack(ARGV, 2))
local place = step == 'close' and KEYS[2] or KEYS[1]
if place ~= stream then redis.call('RENAME', stream, place) end
return id
"""

_INFO = """local reply, info = redis.call('XINFO', 'STREAM', stream), {}
for i = 1, #reply, 2 do info[reply[i]] = reply[i + 1] end"""

# Must give the same result as Entry.digest.
_DIGEST_AT = f"""{_STREAM}
local function digest_at(id)
  local entry = redis.call('XRANGE', stream, id, id)[1]
  if not entry then return false end
  local sample = {{}}
  for i, part in ipairs(entry[2]) do sample[i] = #part .. ':' .. part:sub(1, {DIGEST_BYTES}) end
  return redis.sha1hex(table.concat(sample)):sub(1, 16)
end
"""

# One script, so that nothing can be trimmed between the check of the cursor and the read.
# It asks for a few entries first, because any one of them may be megabytes.
READ = f"""#!lua flags=no-writes
{_DIGEST_AT}
if redis.call('EXISTS', stream) == 0 then return false end
{_INFO}
local after, count, size, entries, step = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), {{}}, 1
while #entries < count and size > 0 and after ~= info['last-generated-id'] do
  local room = size
  local some = redis.call(
    'XRANGE', stream, '(' .. after, '+', 'COUNT', math.min(step, count - #entries))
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
  info['max-deleted-entry-id'], digest_at(ARGV[1]), entries, stream == KEYS[2]
}}
"""

# Redis refuses a script that might write whenever it would refuse a write.
PROBE = "#!lua\nreturn 1"

# These must run on a full Redis, or nobody could ever free it.
LEASE = """#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then return redis.call('DEL', KEYS[1]) end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
TRIM = f"""#!lua flags=allow-oom
{_DIGEST_AT}
if redis.call('GET', KEYS[3]) ~= ARGV[3] or digest_at(ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('XTRIM', stream, 'MINID', ARGV[1])
return 1
"""

# A trim only flags the entries that share a node with a kept one: their bytes stay, and are saved.
# So the stream is copied. It takes the old one's place only if all has gone well.
COPY = f"""#!lua flags=allow-oom
{_STREAM}
if redis.call('EXISTS', stream) == 0 then return 0 end
{_INFO}
redis.call('DEL', KEYS[3])
local some = redis.call('XRANGE', stream, '-', '+', 'COUNT', 16)
if #some == 0 then return 0 end
while #some > 0 do
  for _, entry in ipairs(some) do redis.call('XADD', KEYS[3], entry[1], unpack(entry[2])) end
  some = redis.call('XRANGE', stream, '(' .. some[#some][1], '+', 'COUNT', 16)
end
redis.call('XSETID', KEYS[3], info['last-generated-id'], 'ENTRIESADDED', info['entries-added'],
  'MAXDELETEDID', info['max-deleted-entry-id'])
for _, group in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
  redis.call('XGROUP', 'CREATE', KEYS[3], group[2], group[8])
end
redis.call('RENAME', KEYS[3], stream)
return 1
"""

# Remembered inputs are a hash by id, whose field "bytes" sums them, and a sorted set of the ids by
# expiry. They are dropped a hundred at a time, so that no call holds Redis up.
_DROP_EXPIRED = f"""
local function drop_expired(now)
  local expired = redis.call('ZRANGE', KEYS[2], '-inf', now, 'BYSCORE', 'LIMIT', 0, 100)
  for _, id in ipairs(expired) do
    local size = redis.call('HSTRLEN', KEYS[1], id) + {INPUT_OVERHEAD}
    if redis.call('HDEL', KEYS[1], id) == 1 then redis.call('HINCRBY', KEYS[1], 'bytes', -size) end
    redis.call('ZREM', KEYS[2], id)
  end
  return #expired
end
"""
EXPIRE = f"#!lua flags=allow-oom{_DROP_EXPIRED}return drop_expired(ARGV[1])"
REMEMBER = f"""#!lua{HAS_ROOM}{_DROP_EXPIRED}
local now, expires, room, needed, used = ARGV[1], ARGV[2], tonumber(ARGV[3]), 0, 0
for i = 5, #ARGV, 2 do needed = needed + #ARGV[i] + {INPUT_OVERHEAD} end
if needed > room then return 0 end
repeat
  local dropped = drop_expired(now)
  used = tonumber(redis.call('HGET', KEYS[1], 'bytes') or 0)
until dropped == 0 or used + needed <= room
if used + needed > room then return 0 end
if not has_room(needed, {FOR_NEW}) then return 'no room' end
for i = 4, #ARGV, 2 do
  redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  redis.call('ZADD', KEYS[2], expires, ARGV[i])
end
redis.call('HINCRBY', KEYS[1], 'bytes', needed)
for _, key in ipairs(KEYS) do
  if redis.call('EXPIREAT', key, expires, 'NX') == 0 then
    redis.call('EXPIREAT', key, expires, 'GT')
  end
end
return 1
"""
RECALL = """#!lua flags=no-writes
local size, inputs = tonumber(ARGV[1]), {}
for i = 2, #ARGV do
  if size < 0 then break end
  local input = redis.call('HGET', KEYS[1], ARGV[i])
  inputs[i - 1], size = input, size - (input and #input or 0)
end
return inputs
"""
