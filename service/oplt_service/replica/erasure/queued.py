"""What an erasure does to the review queue."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from oplt_service.log.queue import Queue, Record


def as_item(record: Record) -> dict[str, Any]:
    return record.input | {"id": record.id, "source": record.source}


def erase_records(queue: Queue, name: str, is_erased: Callable[[dict[str, Any]], bool]) -> None:
    for page in queue.pages(name):
        if ids := [record.id for record in page if is_erased(as_item(record))]:
            queue.remove(name, ids)


def erase_suggestions(queue: Queue, name: str, is_erased: Callable[[str], bool]) -> None:
    """Take labels that only erased examples had taught from what the model gave other records."""
    is_clear = False
    while not is_clear:  # A reviewer may change a record between the read and the swap.
        is_clear = True
        for page in queue.pages(name):
            changed = [
                _without(one, is_erased) for one in page if any(map(is_erased, one.scores or ()))
            ]
            if changed and queue.swap(name, changed) < len(changed):
                is_clear = False


def _without(record: Record, is_erased: Callable[[str], bool]) -> Record:
    scores = {label: p for label, p in (record.scores or {}).items() if not is_erased(label)}
    if record.state != "accepted":
        return replace(record, scores=scores)
    if scores:
        return replace(record, labels=[*scores], scores=scores)
    return replace(record, state="waiting", labels=(), scores=None, finished=None)
