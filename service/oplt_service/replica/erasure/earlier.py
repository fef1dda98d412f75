"""Finds what erasures of event format 2 named. They kept nothing out, but their requests remain."""

from collections.abc import Callable

from oplt_service.events import START, Erase, Position
from oplt_service.replica.history import History
from oplt_service.replica.redaction import read_change, read_items
from oplt_service.replica.state.erased_records import Row, name_of, rows_of_names
from oplt_service.replica.state.erasure import name_hash


def find_earlier(history: History, check: Callable[[], None]) -> tuple[list[Row], int]:
    """The rows to keep out, and how many names are not among them, as they were sent again.

    The texts are gone, so a source can only be kept out whole. One that has sent since is in use.
    """
    erased: dict[tuple[str, str], Position] = {}
    for entry in history.stored_entries(check):
        if isinstance(request := read_change(entry), Erase) and not request.key:
            for field, names in ("id", request.ids), ("source", request.sources):
                for name in names:
                    erased[field, name] = max(
                        entry.position, erased.get((field, name), START.position)
                    )
    named = len(erased)
    for entry in history.stored_entries(check):
        for item in read_items(entry)[0].values():
            for field in "id", "source":
                hashed = field, name_hash(name_of(item, field) or "", key="")
                if erased.get(hashed, entry.position) < entry.position:
                    del erased[hashed]
    ids, sources = ([name for kind, name in erased if kind == field] for field in ("id", "source"))
    return rows_of_names(ids, sources), named - len(erased)
