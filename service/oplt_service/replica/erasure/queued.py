"""What an erasure does to the review queue."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain

import orjson

from oplt_service.log import Log
from oplt_service.log.queue import Queue, Record
from oplt_service.replica.erasure.survey import input_hash


def erase_records(log: Log, name: str, ids: Collection[str], sources: Collection[str]) -> int:
    """Returns how many there were. Remembered inputs go first, as only the texts identify them."""
    queue, named = log.queue, set(sources)
    everything = chain.from_iterable(queue.pages(name) if named else ())
    by_id = filter(None, (queue.get(name, id_) for id_ in ids))
    records = chain(by_id, (record for record in everything if record.source in named))
    if inputs := {input_hash(record.input) for record in records} - {None}:
        log.inputs.erase(name, lambda remembered: input_hash(orjson.loads(remembered)) in inputs)
    return queue.erase(name, ids, sources)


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
