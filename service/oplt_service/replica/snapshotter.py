"""Snapshots a model, archives its events, trims its log and deletes old files, in that order.

The lease only saves work. A holder that stalls and wakes is harmless: it writes files whose names
say what they hold, deletes only what two verified snapshots make needless, and the log refuses its
trim.

With `OPLT_ARCHIVE_DAYS`, an event is deleted once it is that old and two snapshots lie past it, so
that a damaged snapshot loses nothing. The archive is deleted a segment at a time, and not while a
rebuild runs. If expired events are left in an idle model's log, a replica logs up to two `mark`
events, which change only its position, and takes a snapshot at each.
"""

import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO

from oplt import OpltError
from oplt_service.config import Config
from oplt_service.errors import DamagedError, UnavailableError
from oplt_service.events import START, Cursor, Entry, Mark, Position, encode
from oplt_service.log import Head, Leases
from oplt_service.monitoring.logs import ModelLogger
from oplt_service.replica.follow.follower import Follower
from oplt_service.replica.history import History
from oplt_service.replica.state import write_snapshot

_RETRY_SECONDS = 1
# After a kill, what was learned since the last snapshot is learned again. This bounds that time,
# or else the rest between rounds does.
_REPLAY_SECONDS = 5.0
# A file that no switch names was left by a request that failed, or its switch is still on the way.
_ORPHAN_SECONDS = 7 * 86_400
_SEGMENT_ENTRIES, _SEGMENT_BYTES = 20_000, 8_000_000


def has_expired_events(history: History, days: float | None) -> bool:
    if days is None:
        return False
    oldest = [segment.through.position for segment in history.archive.segments()[:1]]
    for entry in history.events.read(history.name, START.position, count=100).entries:
        if entry.fields.get(b"type") not in (b"create", b"mark"):  # These hold no user's data.
            oldest.append(entry.position)
    return any(_is_expired(position, days) for position in oldest)


def _is_expired(position: Position, days: float | None) -> bool:
    return days is not None and position.milliseconds / 1000 <= time.time() - days * 86_400


class _OvertakenError(Exception):
    """Another replica has got further. What this one was to write may have been erased since."""


class Snapshotter:
    def __init__(self, follower: Follower, leases: Leases, config: Config, holder: str) -> None:
        self._follower, self._leases, self._config, self._holder = follower, leases, config, holder
        self._served, self._history = follower.served, follower.served.history
        self._name, self._log = self._history.name, self._history.events
        self._archive = self._history.archive
        self._logger = ModelLogger("oplt.snapshots", self._name)
        self._not_before = self._expiry_checked_at = self._paused_seconds = 0.0
        self._running = threading.Lock()

    def run_if_due(
        self, *, log_is_full: bool = False, closing: bool = False, urgent: bool = False
    ) -> None:
        """Do a round if one is due or `urgent`. When closing, one is due if anything is new."""
        with self._running:
            self._run_if_due(log_is_full, closing, urgent)

    def _run_if_due(self, log_is_full: bool, closing: bool, urgent: bool) -> None:
        served, began = self._served, time.monotonic()
        if not (served.has_caught_up and self._follower.is_settled):
            return
        if served.snapshot.cursor == served.state.cursor if closing else began < self._not_before:
            return
        self._paused_seconds = 0.0
        try:
            is_due = closing or urgent or self._is_due(log_is_full)
            if not (is_due or self._is_expiry_due()):
                return
            # Once a later release snapshots this model, the store and the trimming are left to it.
            self._archive.refuse_newer_snapshots()
            if closing:
                self._take_snapshot()  # It needs no lease, and so no log.
            if served.outage is None and self._take_lease():
                try:
                    self._round(log_is_full)
                    if not is_due:
                        self._force_expiry()
                finally:
                    self._leases.hold(self._name, self._holder, 0)
            served.snapshot_error = None
        except _OvertakenError:
            pass
        except Exception as error:
            message = f"Snapshots fail here, so the log is not trimmed: {error}"
            if message != served.snapshot_error:
                self._logger.error("%s", message, exc_info=not isinstance(error, OpltError))
            served.snapshot_error = message
        # Rounds get at most half the time, and hold the learner for a fifth; less if they fail.
        now = time.monotonic()
        if served.snapshot_error:
            self._not_before = now + 4 * (now - began) + _RETRY_SECONDS
        else:
            self._not_before = now + max(now - began, 4 * self._paused_seconds)

    def _is_due(self, log_is_full: bool) -> bool:
        served, state, known = self._served, self._served.state, self._served.snapshot
        if served.snapshot_error or (log_is_full and self._log.head(self._name).length > 1):
            return True
        return state.cursor != known.cursor and (
            served.fault is not None
            or served.head.removed > known.cursor.ordinal
            or known.cursor.position < state.snapshot_due <= state.cursor.position
            or state.logged_bytes - known.logged_bytes >= self._config.snapshot_bytes
            or time.monotonic() - known.seen_at >= self._config.snapshot_seconds
            or served.busy_seconds - known.busy_seconds >= _REPLAY_SECONDS
        )

    def _is_expiry_due(self) -> bool:
        """An idle model has no rounds, so it is checked as often as a busy one is snapshotted."""
        now, last = time.monotonic(), max(self._expiry_checked_at, self._served.snapshot.seen_at)
        if now - last < self._config.snapshot_seconds:
            return False
        self._expiry_checked_at = now
        return self._has_expired_events()

    def _has_expired_events(self) -> bool:
        days = self._config.archive_days
        return not self._served.state.running_rebuild and has_expired_events(self._history, days)

    def _force_expiry(self) -> None:
        """An event goes only once two snapshots lie past it. A mark gives a place for one more."""
        served = self._served
        is_idle = served.exists and not served.fault and not served.lag
        if is_idle and self._has_expired_events():
            self._log.append(self._name, encode(Mark()))

    def _round(self, log_is_full: bool) -> None:
        state, known = self._served.state, self._served.snapshot.cursor
        kept = self._usable_snapshots()
        # Another replica may just have done the work.
        if kept and (kept[0] == state.cursor or (kept[0] > known and not log_is_full)):
            self._served.snapshot = self._served.snapshot_at(kept[0], state.logged_bytes)
        else:
            cursor = self._take_snapshot()
            if self._history.continues(cursor):
                kept = sorted({cursor, *kept}, reverse=True)[:2]
        deleted = kept[:1] == [state.cursor] and state.model is None
        if deleted := deleted and state.started <= kept[0].position:
            del kept[1:]
        elif len(kept) < 2 and not (log_is_full and kept):
            return
        # The archive also serves a fall back to the older snapshot, only more slowly.
        keep = kept[0] if log_is_full else kept[-1]
        if not deleted:
            self._archive_through(keep)
        if self._take_lease() and self._log.trim(self._name, keep, self._holder):
            self._delete_old_files(kept, deleted)

    def _take_lease(self) -> bool:
        return self._leases.hold(self._name, self._holder, self._config.lease_seconds)

    def _usable_snapshots(self) -> list[Cursor]:
        """The newest two that are intact, and that the log follows on from."""
        usable: list[Cursor] = []
        for cursor in self._archive.snapshots():
            if len(usable) < 2 and self._history.continues(cursor):
                with suppress(DamagedError):
                    self._archive.verify(cursor)
                    usable.append(cursor)
        return usable

    def _take_snapshot(self) -> Cursor:
        details: dict[str, float] = {}
        with ExitStack() as pause:
            pause.enter_context(self._served.paused())
            if not self._follower.is_settled:
                raise UnavailableError("The model is being loaded again.")
            state = self._served.state
            taken = self._served.snapshot_at(state.cursor, state.logged_bytes)

            def write(file: BinaryIO) -> None:
                has_later = any(one > taken.cursor for one in self._archive.snapshots())
                if has_later and (self._served.outage or not self._history.continues(taken.cursor)):
                    raise _OvertakenError
                write_snapshot(state, file)
                details["bytes"] = file.tell()
                self._paused_seconds = time.monotonic() - taken.seen_at
                details["paused_seconds"] = round(self._paused_seconds, 3)
                pause.close()  # Learning need not wait for the disk or the upload.

            self._archive.put_snapshot(write, taken.cursor)
        self._archive.verify(taken.cursor)
        self._served.snapshot = taken
        self._logger.info("snapshot at %s.", taken.cursor.position, extra=details)
        return taken.cursor

    def _archive_through(self, through: Cursor) -> None:
        """Copy every entry up to `through` that the archive lacks, and verify the copy."""
        cursor = self._archive_end(head := self._log.head(self._name))
        while cursor.position < through.position:
            page = self._log.read(self._name, cursor.position, _SEGMENT_ENTRIES, _SEGMENT_BYTES)
            entries = [entry for entry in page.entries if entry.position <= through.position]
            if not entries:
                return  # The log has changed, and will refuse the trim.
            if not page.follows(cursor):
                if page.head.first != head.first:  # The next round tells who has trimmed it.
                    raise _OvertakenError
                if self._archive.segments():
                    lack = f"The archive lacks events before {entries[-1].position}"
                    self._served.warn(f"{lack}: another program removed them from the log.")
                # A segment that joins no other one marks the gap for every later reader.
                cursor = Cursor(cursor.position, max(cursor.ordinal, page.head.removed), "")
            segment = self._archive.put_segment(
                cursor, entries, partial(self._check_logged, entries)
            )
            self._archive.verify(segment)
            cursor = segment.through

    def _check_logged(self, entries: list[Entry]) -> None:
        first = self._log.head(self._name).first
        if first is None or first > entries[0].position:
            raise _OvertakenError

    def _archive_end(self, head: Head) -> Cursor:
        """How far intact segments cover the log without a break, counting from its first entry."""
        end, first = START, head.first or START.position
        for segment in self._archive.segments():
            at_first = end == START and segment.after.position < first <= segment.through.position
            if (
                (at_first or segment.after == end)
                and self._history.continues(segment.through)
                and not self._history.is_archived_past(segment.through, head)
            ):
                with suppress(DamagedError):
                    self._archive.verify(segment)
                    end = segment.through
        return end

    def _delete_old_files(self, kept: list[Cursor], deleted: bool) -> None:
        state, snapshots = self._served.state, self._archive.snapshots()
        older = [cursor for cursor in snapshots if cursor.position < kept[-1].position]
        # A full log is trimmed past the previous snapshot, which still stays.
        oldest = older.pop(0) if older and len(kept) < 2 and not deleted else kept[-1]
        for cursor in older:
            self._archive.delete_snapshot(cursor)
        # A rebuild reads the archive, and so does each replica that has its switch yet to apply.
        rebuild = state.rebuild
        in_use = rebuild is not None and (rebuild.ended is None or oldest.position < rebuild.ended)
        # Past a later release's event, one may be running unseen.
        in_use |= (fault := self._served.fault) is not None and fault.kind == "newer"
        for segment in [] if in_use else self._archive.segments():
            end = segment.through.position
            is_needless = (
                deleted or end < state.started or _is_expired(end, self._config.archive_days)
            )
            if end <= oldest.position and is_needless:
                self._archive.delete_segment(segment)
        imported = state.lineage.imported
        for name, stored in self._archive.files().items():
            if imported and name == imported.name:
                continue
            if name in state.files:
                if state.files[name] <= oldest.position:
                    self._archive.delete_file(name)
            elif stored < time.time() - _ORPHAN_SECONDS and self._served.lag == 0:
                self._archive.delete_file(name)
        if deleted:
            self._log.list_name(self._name, listed=False)
            # A creation may have come in between. Its request lists the name again, too.
            if self._log.head(self._name).last != kept[0].position:
                self._log.list_name(self._name)
