"""Finds what erasures name among all stored entries and queued records, before any is removed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from oplt import Example, InputError
from oplt_service.events import START, Entry, Merge, Position, Rename, Vocabulary
from oplt_service.log.queue import Queue
from oplt_service.replica.erasure.queued import as_item
from oplt_service.replica.history import History
from oplt_service.replica.redaction import Redactor, read_change, read_items
from oplt_service.replica.state.duplicates import content_hash
from oplt_service.replica.state.erased_records import Hashes, Row, input_of, name_of, short
from oplt_service.replica.state.erasure import Erasure


@dataclass
class _Found:
    """What one request names."""

    erasure: Erasure
    records: set[Hashes] = field(default_factory=set)
    examples: set[int] = field(default_factory=set)
    """Like `copies`, as identities."""
    copies: set[int] = field(default_factory=set)
    queued: int = 0


class Survey:
    """`check` is called between pages, and may raise to stop the work."""

    def __init__(
        self, history: History, queue: Queue, erasures: list[Erasure], check: Callable[[], None]
    ) -> None:
        self._history, self._queue, self._check = history, queue, check
        self._redactor = Redactor(erasures)
        self._found = {erasure.position: _Found(erasure) for erasure in erasures}
        self._inputs: dict[int, set[Position]] = defaultdict(set)
        """The requests that erase an input, by its `_input_hash`."""
        self._ids: set[str] = set()
        self._shared_ids: set[str] = set()
        self._shared_inputs: set[tuple[str, int]] = set()
        """Like `_shared_ids`, those that records which stay have too; here by key, as hashes."""
        self.labels: set[str] = set()
        """The labels that only the erased examples used, under all the names that they got."""
        self._find_erased()
        if any(found.records for found in self._found.values()):
            self._find_shared()

    def counts(self, erasure: Erasure) -> dict[str, int]:
        """The records that it names, and those that stay but have the same input."""
        found = self._found[erasure.position]
        return {
            "examples": len(found.examples),
            "queued": found.queued,
            "copies": len(found.copies),
        }

    def unmatched(self, erasure: Erasure) -> dict[str, list[int]]:
        """The indexes of its ids and of its sources that no record has."""
        records = self._found[erasure.position].records
        ids, sources = {one.id for one in records}, {one.source for one in records}
        return {
            "ids": [at for at, name in enumerate(erasure.ids) if short(name) not in ids],
            "source": [at for at, name in enumerate(erasure.sources) if short(name) not in sources],
        }

    def rows(self, erasure: Erasure) -> list[Row]:
        """What to keep out from now on. A record that stays must still be free to be corrected."""
        key, rows = erasure.key, set[Row]()
        ids, sources = set(map(short, erasure.ids)), set(map(short, erasure.sources))
        shared_ids = {Hashes.of({"id": id_}, key).id for id_ in self._shared_ids}
        for one in self._found[erasure.position].records:
            is_shared = not one.input or (key, one.input) in self._shared_inputs
            input_ = one.whole if is_shared else one.input
            if one.id in ids:
                rows.add((0, one.id, input_))
            if one.source in sources:
                rows.add((one.source, 0 if one.id in shared_ids else one.id, input_))
        return sorted(rows)

    def is_queued_for_erasure(self, item: dict[str, Any]) -> bool:
        return bool(self._requests_for_queued(item))

    def is_erased(self, remembered: bytes) -> bool:
        """A remembered input has no id and no source, so it is known by its text."""
        return _input_hash(orjson.loads(remembered)) in self._inputs

    def _find_erased(self) -> None:
        for entry in self._entries():
            for index, item in () if read_change(entry) else read_items(entry)[0].items():
                for request in self._redactor.requests_for(item, entry.position):
                    self._note_erased(item, request).examples.add(_identity(entry, index, item))
                    self.labels |= _labels_of(item)
        for item in self._queued():
            for request in self._requests_for_queued(item):
                self._note_erased(item, request).queued += 1

    def _note_erased(self, item: dict[str, Any], request: Position) -> _Found:
        found = self._found[request]
        found.records.add(Hashes.of(item, found.erasure.key))
        if (input_ := _input_hash(item)) is not None:
            self._inputs[input_].add(request)
        if id_ := name_of(item, "id"):
            self._ids.add(id_)
        return found

    def _find_shared(self) -> None:
        """What the records that stay have in common with the erased ones."""
        used: set[str] = set()
        renamings: list[tuple[Position, list[str], str]] = []
        for entry in self._entries():
            match change := read_change(entry):
                case Vocabulary():
                    used.update(change.names)
                case Rename():
                    renamings.append((entry.position, [change.label], change.to))
                case Merge():
                    renamings.append((entry.position, change.labels, change.into))
            items, is_json = ({}, False) if change else read_items(entry)
            for index, item in items.items() if is_json else ():
                if not self._redactor.requests_for(item, entry.position):
                    for found in self._note_staying(item):
                        found.copies.add(_identity(entry, index, item))
                    used |= _labels_of(item)
        for item in self._queued():
            if not self._requests_for_queued(item):
                for found in self._note_staying(item):
                    found.copies.add(hash(item["id"]))
        for _, old, new in sorted(renamings):
            is_theirs = all(name in self.labels and name not in used for name in old)
            (self.labels if is_theirs else used).add(new)
        self.labels -= used

    def _note_staying(self, item: dict[str, Any]) -> list[_Found]:
        """Returns the requests that erase a copy of its input."""
        if (id_ := name_of(item, "id")) in self._ids:
            self._shared_ids.add(id_)
        requests = [self._found[at] for at in self._inputs.get(_input_hash(item) or 0, ())]
        for key in {found.erasure.key for found in requests}:
            self._shared_inputs.add((key, Hashes.of(item, key).input))
        return requests

    def _requests_for_queued(self, item: dict[str, Any]) -> set[Position]:
        """Once a request's first rebuild has begun, its sources may queue new records."""
        requests = self._redactor.requests_for(item, START.position)
        return {at for at in requests if not self._found[at].erasure.attempts}

    def _queued(self) -> Iterator[dict[str, Any]]:
        for page in self._queue.pages(self._history.name):
            self._check()
            yield from map(as_item, page)

    def _entries(self) -> Iterator[Entry]:
        return self._history.stored_entries(self._check)


def _input_hash(item: dict[str, Any]) -> int | None:
    """Good within this process only."""
    return None if (input_ := input_of(item)) is None else hash(input_)


def _identity(entry: Entry, index: int, item: dict[str, Any]) -> int:
    """The same for an example and its retries, which have its content and its id or its key."""
    with suppress(InputError):
        example = Example.from_dict(item)
        place = entry.fields.get(b"key") or entry.position, index
        return hash((example.id or place, example.source, content_hash(example)))
    return hash((entry.position, index))


def _labels_of(item: dict[str, Any]) -> set[str]:
    lists = (labels for field in ("labels", "rejected") if type(labels := item.get(field)) is list)
    return {str(label) for labels in lists for label in labels}
