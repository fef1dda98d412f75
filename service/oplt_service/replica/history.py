"""A model's past entries as one stream, from the archive and then from the log."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from oplt_service.archive import ModelArchive
from oplt_service.errors import DamagedError
from oplt_service.events import START, Cursor, Entry, Position
from oplt_service.log import EventLog, Head

EXPIRED = "some of its events have expired from the archive, or are lost"
"""Why a history is not complete, as a message says it."""


class MissingEventsError(DamagedError):
    """Neither the archive nor the log has the next events."""


class History:
    def __init__(self, name: str, events: EventLog, archive: ModelArchive) -> None:
        self.name, self.events, self.archive = name, events, archive

    def continues(self, cursor: Cursor) -> bool:
        """Whether the log alone has every entry after the cursor."""
        return self.events.continues(self.name, cursor)

    def read(self, cursor: Cursor, through: Position) -> Iterator[list[Entry]]:
        """Every entry after the cursor, up to a position, a page or a segment at a time."""
        while cursor.position < through:
            entries, cursor = self.next(cursor, through)
            yield entries

    def read_available(
        self, cursor: Cursor, through: Position, on_gap: Callable[[str], None] = lambda _: None
    ) -> Iterator[list[Entry]]:
        """As `read`, but it passes over what is missing, and tells `on_gap` what that is."""
        while cursor.position < through:
            try:
                entries, cursor = self.next(cursor, through)
            except MissingEventsError as missing:
                on_gap(str(missing))
                entries, cursor = self.next_after_gap(cursor, through)
            yield entries

    def stored_entries(self, check: Callable[[], None]) -> Iterator[Entry]:
        """Each entry that the log or an intact segment holds, once, and in no fixed order.

        `check` is called between pages.
        """
        seen: set[Position] = set()
        for entries in self._stored_pages():
            check()
            yield from (entry for entry in entries if entry.position not in seen)
            seen.update(entry.position for entry in entries)

    def _stored_pages(self) -> Iterator[list[Entry]]:
        """The log comes first: what is trimmed from it meanwhile is then in the archive."""
        after, end = START.position, self.events.head(self.name).last
        while after < end and (page := self.events.read(self.name, after).entries):
            yield page
            after = page[-1].position
        for segment in self.archive.segments():
            with suppress(DamagedError):
                yield self.archive.read_segment(segment)

    def next(self, cursor: Cursor, through: Position) -> tuple[list[Entry], Cursor]:
        """The entries that come next, and the cursor past them."""
        # The log is asked first, as events are archived before they are trimmed.
        page = self.events.read(self.name, cursor.position)
        follows = page.follows(cursor)
        found = page.entries
        if not follows or (page.anchor is None and self.is_archived_past(cursor, page.head)):
            found = self.archive.entries_after(cursor)
        entries = [entry for entry in found if entry.position <= through]
        if not entries:
            raise MissingEventsError(f"the archive lacks the events after {cursor.position}")
        return entries, cursor.past(entries[-1], len(entries))

    def is_archived_past(self, cursor: Cursor, head: Head) -> bool:
        """Whether a segment ends between the cursor and the log's first entry, or at that.

        A log without the cursor's entry follows on by its count alone. A stream that was started
        anew counts from 0 again, and so may seem to follow a cursor of the old one.
        """
        ends = (segment.through.position for segment in self.archive.segments())
        return head.first is not None and any(cursor.position < end <= head.first for end in ends)

    def next_after_gap(self, cursor: Cursor, through: Position) -> tuple[list[Entry], Cursor]:
        """The first entries that are left after the cursor. There may be none."""
        page = self.events.read(self.name, cursor.position)
        found, before = page.entries, max(cursor.ordinal, page.head.removed)
        for segment in self.archive.segments():
            if segment.through.position > cursor.position:
                with suppress(DamagedError):
                    found, before = self.archive.read_segment(segment), segment.after.ordinal
                    break
        before += sum(entry.position <= cursor.position for entry in found)
        entries = [entry for entry in found if cursor.position < entry.position <= through]
        if not entries:
            return [], cursor._replace(position=through)
        return entries, cursor._replace(ordinal=before).past(entries[-1], len(entries))

    def is_complete(self, cursor: Cursor) -> bool:
        """Whether, by their names, segments lead from the cursor to the log. None is read."""
        while not self.continues(cursor):
            start, first = cursor, self.events.head(self.name).first
            for after, through in self.archive.segments():
                joins = after == cursor or after.ordinal < cursor.ordinal < through.ordinal
                if joins and through.position > cursor.position:
                    cursor = through
                    if first is not None and cursor.position >= first:
                        break
            if cursor == start:
                return False
        return True
