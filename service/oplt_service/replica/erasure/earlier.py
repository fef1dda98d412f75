"""Finds what erasures of event format 2 named. They kept nothing out, but most requests remain."""

from collections.abc import Callable
from typing import NamedTuple

from oplt_service.events import Erase, Position
from oplt_service.replica.history import History
from oplt_service.replica.redaction import read_change, read_items
from oplt_service.replica.state.erased_records import Row, name_of, rows_of_names
from oplt_service.replica.state.erasure import Erasure, name_hash


class Earlier(NamedTuple):
    rows: list[Row]
    """What to keep out."""
    are_back: int
    """How many names are not among the rows, as they were sent again."""
    lost: int
    """How many erasures have ended, and their requests are no longer stored."""


def find_earlier(history: History, erasures: list[Erasure], check: Callable[[], None]) -> Earlier:
    """The texts are gone, so a source can only be kept out whole. One that has sent since is in
    use."""
    known = [one for one in erasures if not one.key]
    requests: dict[Position, Erase | Erasure] = {e.position: e for e in known if e.ended is None}
    for entry in history.stored_entries(check):
        if isinstance(change := read_change(entry), Erase) and not change.key:
            requests[entry.position] = change
    erased: dict[tuple[str, str], Position] = {}
    for position, request in sorted(requests.items()):
        for field, names in ("id", request.ids), ("source", request.sources):
            erased |= {(field, name): position for name in names}
    named = len(erased)
    for entry in history.stored_entries(check):
        for item in read_items(entry)[0].values():
            for field in "id", "source":
                hashed = field, name_hash(name_of(item, field) or "", key="")
                if erased.get(hashed, entry.position) < entry.position:
                    del erased[hashed]
    ids, sources = ([name for kind, name in erased if kind == field] for field in ("id", "source"))
    lost = sum(one.position not in requests for one in known)
    return Earlier(rows_of_names(ids, sources), named - len(erased), lost)
