"""Keeps room for feedback. Snapshots trim events, but not the review queue or remembered inputs.

So these two get 409 while they would take the last of Redis's memory or SQLite's disk. They may
fill 60% of `maxmemory`, or 75% as records are answered. They leave 256 MB of the disk free, or a
quarter of a small one.
"""

import shutil
import sqlite3
from pathlib import Path

from oplt import ConflictError

# Shares of maxmemory that all but the streams may fill. Records grow as they are answered, so they
# may do so for a while after new ones are refused.
FOR_NEW, FOR_CHANGES = 0.6, 0.75
# What is kept free on a disk: a quarter of it, or this much if that is less.
_DISK_RESERVE = 256_000_000

# Takes the bytes of the streams off the end of ARGV. A Redis that refuses INFO always has room.
# Clients' buffers count: Redis's figure for them lags, and may still include one that is freed.
HAS_ROOM = """
local streams = tonumber(table.remove(ARGV))
local function has_room(needed, share)
  if needed <= 0 then return true end
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then return true end
  local function field(name) return tonumber(info:match('\\n' .. name .. ':(%d+)')) or 0 end
  local buffers = field('mem_not_counted_for_evict')
  local most = field('maxmemory') * share
  return most == 0 or field('used_memory') - buffers - streams + needed <= most
end
"""
NO_ROOM = b"no room"


def redis_is_full(code: str) -> ConflictError:
    return _full("Redis's memory", "raise its maxmemory", code)


def require_disk(db: sqlite3.Connection, folder: Path, needed: int, code: str) -> None:
    """Raises unless the reserve stays free. The database fills its own free pages first."""
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    disk, (reusable,) = shutil.disk_usage(folder), db.execute(query).fetchone()
    if disk.free + reusable - needed < min(disk.total // 4, _DISK_RESERVE):
        raise _full("the disk", "make room on it", code)


def _full(what: str, remedy: str, code: str) -> ConflictError:
    advice = f"Download and remove finished records of the review queues, or {remedy}."
    return ConflictError("", f"The rest of {what} is kept for feedback. {advice}", code=code)
