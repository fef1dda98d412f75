"""Snapshots a model, archives its events and trims its log, in that order.

The lease only saves work. A holder that stalls and wakes is harmless: it writes files whose names
say what they hold, deletes only what two verified snapshots make needless, and the log refuses its
trim.
"""

import logging
import time
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple

from oplt import OpltError
from oplt_service.config import Config
from oplt_service.errors import DamagedError, UnavailableError
from oplt_service.events import START, Cursor
from oplt_service.replica.follow import Follower
from oplt_service.replica.keep.archiving import archive
from oplt_service.replica.state import write_snapshot

logger = logging.getLogger("oplt.keeper")
_RETRY_SECONDS = 1
# A file that no switch names was left by a request that failed, or its switch is still on the way.
_ORPHAN_SECONDS = 7 * 86_400


class _Saved(NamedTuple):
    cursor: Cursor
    logged_bytes: int
    at: float


class Keeper:
    def __init__(self, follower: Follower, config: Config, holder: str) -> None:
        self._follower, self._config, self._holder = follower, config, holder
        self._name, self._log, self._shelf = follower.name, follower.log, follower.shelf
        self._saved: _Saved | None = None
        self._not_before = 0.0
        self.problem: str | None = None
        """Why the last round failed."""

    @property
    def snapshot(self) -> Cursor | None:
        """The newest snapshot that this replica knows of."""
        cursor = self._saved.cursor if self._saved else self._follower.restored[0]
        return None if cursor == START else cursor

    def tend(self, *, crowded: bool = False, closing: bool = False) -> None:
        """Do a round if one is due. When closing, one is due if anything is new."""
        follower, began = self._follower, time.monotonic()
        if not (follower.has_caught_up and follower.is_settled):
            return
        if not closing and (began < self._not_before or not self._is_due(crowded)):
            return
        if closing and self.snapshot == follower.state.cursor:
            return
        try:
            # Once a later release keeps this model, the store and the trimming are left to it.
            self._shelf.refuse_newer_snapshots()
            if closing:
                self._take_snapshot()  # It needs no lease, and so no log.
            if follower.outage is None and self._take_lease():
                try:
                    self._round(crowded)
                finally:
                    self._log.release(self._name, self._holder)
            self.problem = None
        except Exception as error:
            expected = isinstance(error, OpltError)
            problem = f"Snapshots fail here, so the log is not trimmed: {error}"
            if problem != self.problem:
                logger.error("Model %s: %s", self._name, problem, exc_info=not expected)
            self.problem = problem
        # Whatever is wrong, the learner gets most of the time.
        now = time.monotonic()
        self._not_before = now + 4 * (now - began) + (_RETRY_SECONDS if self.problem else 0)

    def _is_due(self, crowded: bool) -> bool:
        follower, state, now = self._follower, self._follower.state, time.monotonic()
        if self._saved is None:
            self._saved = _Saved(*follower.restored, now)
        saved = self._saved
        if self.problem or (crowded and self._log.head(self._name).length > 1):
            return True
        return state.cursor != saved.cursor and (
            follower.fault is not None
            or follower.head.removed > saved.cursor.ordinal
            or saved.cursor.position < state.milestone <= state.cursor.position
            or state.logged_bytes - saved.logged_bytes >= self._config.snapshot_bytes
            or now - saved.at >= self._config.snapshot_seconds
        )

    def _round(self, crowded: bool) -> None:
        state, known = self._follower.state, self.snapshot or START
        kept = self._usable_snapshots()
        # Another replica may just have done the work.
        if kept and (kept[0] == state.cursor or (kept[0] > known and not crowded)):
            self._saved = _Saved(kept[0], state.logged_bytes, time.monotonic())
        else:
            cursor = self._take_snapshot()
            if self._log.continues(self._name, cursor):
                kept = sorted({cursor, *kept}, reverse=True)[:2]
        deleted = (
            kept[:1] == [state.cursor] and state.model is None and state.born <= kept[0].position
        )
        if deleted:
            del kept[1:]
        elif len(kept) < 2 and not (crowded and kept):
            return
        # The archive also serves a fall back to the older snapshot, only more slowly.
        keep = kept[0] if crowded else kept[-1]
        if not deleted:
            archive(self._follower, keep)
        if self._take_lease() and self._log.trim(self._name, keep, self._holder):
            self._discard(kept, deleted)

    def _take_lease(self) -> bool:
        return self._log.lease(self._name, self._holder, self._config.lease_seconds)

    def _usable_snapshots(self) -> list[Cursor]:
        """The newest two that are intact, and that the log follows on from."""
        usable: list[Cursor] = []
        for cursor in self._shelf.snapshots():
            if len(usable) < 2 and self._log.continues(self._name, cursor):
                with suppress(DamagedError):
                    self._shelf.verify_snapshot(cursor)
                    usable.append(cursor)
        return usable

    def _take_snapshot(self) -> Cursor:
        details: dict[str, float] = {}
        with ExitStack() as pause:
            state = pause.enter_context(self._follower.paused())
            if not self._follower.is_settled:
                raise UnavailableError("The model is being loaded again.")
            saved = _Saved(state.cursor, state.logged_bytes, time.monotonic())

            def write(file: BinaryIO) -> None:
                write_snapshot(state, file)
                details["bytes"] = file.tell()
                details["paused_seconds"] = round(time.monotonic() - saved.at, 3)
                pause.close()  # Learning need not wait for the disk or the upload.

            self._shelf.put_snapshot(write, saved.cursor)
        self._shelf.verify_snapshot(saved.cursor)
        self._saved = saved
        logger.info("Model %s: snapshot at %s.", self._name, saved.cursor.position, extra=details)
        return saved.cursor

    def _discard(self, kept: list[Cursor], deleted: bool) -> None:
        state, days, now = self._follower.state, self._config.archive_days, time.time()
        snapshots = self._shelf.snapshots()
        older = [cursor for cursor in snapshots if cursor.position < kept[-1].position]
        # A crowded log is trimmed past the previous snapshot, which still stays.
        oldest = older.pop(0) if older and len(kept) < 2 and not deleted else kept[-1]
        for cursor in older:
            self._shelf.delete_snapshot(cursor)
        # A rebuild reads the archive, and so does each replica that has its switch yet to apply.
        rebuild = state.rebuild
        in_use = rebuild is not None and (rebuild.ended is None or oldest.position < rebuild.ended)
        for segment in [] if in_use else self._shelf.segments():
            end = segment.through.position
            expired = days is not None and end.milliseconds / 1000 <= now - days * 86_400
            if end <= oldest.position and (deleted or expired or end < state.born):
                self._shelf.delete_segment(segment)
        for name, stored in self._shelf.files().items():
            if name in state.files:
                if state.files[name] <= oldest.position:
                    self._shelf.delete_file(name)
            elif stored < now - _ORPHAN_SECONDS and self._follower.lag == 0:
                self._shelf.delete_file(name)
        if deleted:
            self._log.list_name(self._name, listed=False)
            # A creation may have come in between. Its request lists the name again, too.
            if self._log.head(self._name).last != kept[0].position:
                self._log.list_name(self._name)
