"""A model's past entries as one stream, from the archive and then from the log."""

from collections.abc import Iterator
from contextlib import suppress

from oplt_service.archive import Shelf
from oplt_service.errors import DamagedError
from oplt_service.events import Cursor, Entry, Position
from oplt_service.log import Head, Log


class HoleError(DamagedError):
    """Neither the archive nor the log has the next events."""


class History:
    def __init__(self, name: str, log: Log, shelf: Shelf) -> None:
        self._name, self._log, self._shelf = name, log, shelf

    def read(self, cursor: Cursor, through: Position) -> Iterator[list[Entry]]:
        """Every entry after the cursor, up to a position, a page or a segment at a time."""
        while cursor.position < through:
            entries, cursor = self.next(cursor, through)
            yield entries

    def next(self, cursor: Cursor, through: Position) -> tuple[list[Entry], Cursor]:
        """The entries that come next, and the cursor past them."""
        # The log is asked first, as events are archived before they are trimmed.
        page = self._log.read(self._name, cursor.position)
        follows = page.follows(cursor)
        found = page.entries
        if not follows or (page.anchor is None and self.is_archived_past(cursor, page.head)):
            found = self._shelf.entries_after(cursor)
        entries = [entry for entry in found if entry.position <= through]
        if not entries:
            raise HoleError(f"the archive lacks the events after {cursor.position}")
        return entries, cursor.past(entries[-1], len(entries))

    def is_archived_past(self, cursor: Cursor, head: Head) -> bool:
        """Whether a segment ends between the cursor and the log's first entry, or at that.

        A log without the cursor's entry follows on by its count alone. A stream that was started
        anew counts from 0 again, and so may seem to follow a cursor of the old one.
        """
        ends = (segment.through.position for segment in self._shelf.segments())
        return head.first is not None and any(cursor.position < end <= head.first for end in ends)

    def next_past_hole(self, cursor: Cursor, through: Position) -> tuple[list[Entry], Cursor]:
        """The first entries that are left after the cursor. There may be none."""
        page = self._log.read(self._name, cursor.position)
        found, before = page.entries, max(cursor.ordinal, page.head.removed)
        for segment in self._shelf.segments():
            if segment.through.position > cursor.position:
                with suppress(DamagedError):
                    found, before = self._shelf.read_segment(segment), segment.after.ordinal
                    break
        before += sum(entry.position <= cursor.position for entry in found)
        entries = [entry for entry in found if cursor.position < entry.position <= through]
        if not entries:
            return [], cursor._replace(position=through)
        return entries, cursor._replace(ordinal=before).past(entries[-1], len(entries))

    def is_whole(self, cursor: Cursor) -> bool:
        """Whether, by their names, segments lead from the cursor to the log. None is read."""
        while not self._log.continues(self._name, cursor):
            start, first = cursor, self._log.head(self._name).first
            for after, through in self._shelf.segments():
                joins = after == cursor or after.ordinal < cursor.ordinal < through.ordinal
                if joins and through.position > cursor.position:
                    cursor = through
                    if first is not None and cursor.position >= first:
                        break
            if cursor == start:
                return False
        return True
