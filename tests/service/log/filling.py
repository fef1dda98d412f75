"""A stream with some entries in it."""

from oplt_service.events import START


def fill(log, count, size=1):
    """Returns the cursor at each entry."""
    for number in range(count):
        log.events.append("m", {b"json": b"%d" % number * size}, "create")
    entries = log.events.read("m", START.position, count, size=2**30).entries
    return [START.past(entry, number) for number, entry in enumerate(entries, 1)]
