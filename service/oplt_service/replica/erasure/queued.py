"""What an erasure does to the review queue."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from oplt_service.events import Position
from oplt_service.log.queue import Queue, Record
from oplt_service.replica.redaction import Redactor


def erase_records(queue: Queue, name: str, is_erased: Callable[[dict[str, Any]], bool]) -> None:
    for page in queue.pages(name):
        if ids := [record.id for record in page if is_erased(record.as_item())]:
            queue.remove(name, ids)


def erase_proposals(queue: Queue, name: str, redactor: Redactor) -> None:
    """Take the answers of an erased machine from the records, which stay."""

    def change(record: Record) -> Record:
        if not ((one := record.proposal) and one.example and one.position):
            return record
        is_erased = redactor.requests_for(one.example, Position.parse(one.position))
        return record.without_proposal() if is_erased else record

    queue.change_all(name, change)


def erase_suggestions(queue: Queue, name: str, is_erased: Callable[[str], bool]) -> None:
    """Take labels that only erased examples had taught from what the model gave other records."""
    queue.change_all(name, lambda record: _without(record, is_erased))


def _without(record: Record, is_erased: Callable[[str], bool]) -> Record:
    if not any(map(is_erased, record.scores or ())):
        return record
    scores = {label: p for label, p in (record.scores or {}).items() if not is_erased(label)}
    if record.state != "accepted":
        return replace(record, scores=scores)
    if scores:
        return replace(record, labels=[*scores], scores=scores)
    return replace(record, state="waiting", labels=(), scores=None, finished=None)
