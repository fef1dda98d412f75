"""Copies entries from the log to the archive, so that the log may be trimmed."""

from contextlib import suppress

from oplt_service.errors import DamagedError
from oplt_service.events import START, Cursor
from oplt_service.replica.follow import Follower

_SEGMENT_ENTRIES = 20_000
_SEGMENT_BYTES = 8_000_000


def archive(follower: Follower, through: Cursor) -> None:
    """Copy every entry up to `through` that the archive lacks, and verify the copy."""
    log, shelf, cursor = follower.log, follower.shelf, _archive_end(follower)
    while cursor.position < through.position:
        page = log.read(follower.name, cursor.position, _SEGMENT_ENTRIES, _SEGMENT_BYTES)
        entries = [entry for entry in page.entries if entry.position <= through.position]
        if not entries:
            return  # The log has changed, and will refuse the trim.
        if not page.follows(cursor):
            if shelf.segments():
                lack = f"The archive lacks events before {entries[-1].position}"
                follower.warn(f"{lack}: another program removed them from the log.")
            # A segment that joins no other one marks the hole for every later reader.
            cursor = Cursor(cursor.position, max(cursor.ordinal, page.head.removed), "")
        segment = shelf.put_segment(cursor, entries)
        shelf.verify_segment(segment)
        cursor = segment.through


def _archive_end(follower: Follower) -> Cursor:
    """How far intact segments cover the log without a break, counting from its first entry."""
    name, log, shelf = follower.name, follower.log, follower.shelf
    head, end = log.head(name), START
    for segment in shelf.segments():
        at_first = end == START and segment.through.position == head.first
        if (
            (at_first or segment.after == end)
            and log.continues(name, segment.through)
            and not follower.history.is_archived_past(segment.through, head)
        ):
            with suppress(DamagedError):
                shelf.verify_segment(segment)
                end = segment.through
    return end
