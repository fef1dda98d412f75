"""Finds what erasures name among all stored entries and queued records, before any is removed.

A record belongs to the source that sent it first. If that is erased, so are the record's repeats
under other sources: its retries, and whatever else has its id and its text. Never the reverse.
Its corrections and withdrawals by id alone go too, unless a record that stays has that id.

A machine's answer goes with its queued record's source. The machine's own source takes the answer
alone, as it did not send the record.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from oplt import Example, InputError
from oplt_service.events import START, Entry, Merge, Position, Rename, Taxonomy, Vocabulary
from oplt_service.log.queue import Queue
from oplt_service.replica.history import History
from oplt_service.replica.redaction import Redactor, read_change, read_items
from oplt_service.replica.state.duplicates import content_hash
from oplt_service.replica.state.erased_records import (
    Hashes,
    Row,
    as_record,
    input_of,
    name_of,
    short,
    text_name,
)
from oplt_service.replica.state.erasure import Erasure, name_hash


class _Original(NamedTuple):
    """An example that is erased by its source."""

    place: tuple[Position, int]
    request: Position
    source: int


@dataclass
class _Found:
    """What one request names."""

    erasure: Erasure
    sources: set[int]
    records: set[Hashes] = field(default_factory=set)
    machines: set[int] = field(default_factory=set)
    """The machines' own sources, of the answers among its examples."""
    repeats: set[Hashes] = field(default_factory=set)
    """Each has the source of its original, so that both are admitted together."""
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
        self._found = {one.position: _Found(one, {*map(short, one.sources)}) for one in erasures}
        self._inputs: dict[int, set[Position]] = defaultdict(set)
        """The requests that erase an input, by its `_input_hash`."""
        self._originals: dict[int, _Original] = {}
        """By each of the `_marks` that no earlier example has."""
        self._first_of_id: dict[str, _Original] = {}
        self._ids: set[str] = set()
        self._shared_ids: set[str] = set()
        self._shared_inputs: set[tuple[str, int]] = set()
        """Like `_shared_ids`, those that records which stay have too; here by key, as hashes."""
        self._staying: set[int] = set()
        """The `whole` hashes of the records that have those inputs."""
        self.repeats: dict[Position, list[int]] = {}
        """By entry, the indexes of the examples that go with their originals."""
        self.labels: set[str] = set()
        """The labels that only the erased examples used, under all the names that they got."""
        self._find_erased()
        if self._originals:
            self._drop_later_originals()
        if any(found.records or found.machines for found in self._found.values()):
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
        found = self._found[erasure.position]
        ids = {one.id for one in found.records}
        sources = {one.source for one in found.records} | found.machines
        return {
            "ids": [at for at, name in enumerate(erasure.ids) if short(name) not in ids],
            "source": [at for at, name in enumerate(erasure.sources) if short(name) not in sources],
        }

    def rows(self, erasure: Erasure) -> list[Row]:
        """What to keep out from now on. A record that stays must still be free to be corrected."""
        key, rows = erasure.key, set[Row]()
        ids, found = set(map(short, erasure.ids)), self._found[erasure.position]
        shared_ids = {Hashes.of({"id": id_}, key).id for id_ in self._shared_ids}
        repeats = {
            one
            for one in found.repeats
            if (key, one.input) in self._shared_inputs and one.whole not in self._staying
        }
        for one in found.records | repeats:
            has_own_input = one.input and (key, one.input) not in self._shared_inputs
            input_ = one.input if has_own_input else one.whole
            if one.id in ids:
                rows.add((0, one.id, input_))
            if one.source in found.sources:
                has_own_id = one.id and one.id not in shared_ids
                rows.add((one.source, one.id if has_own_id else one.whole, input_))
        return sorted(rows)

    def repeats_among(self, entries: Iterable[Entry]) -> dict[Position, list[int]]:
        """Like `repeats`, for entries that were logged during the survey."""
        repeats = defaultdict(list)
        for entry in entries if self._originals else ():
            for index, item in _examples(entry).items():
                key = entry.fields.get(b"key")
                if self._original_of(item, key, index) or self._referred_to(item):
                    repeats[entry.position].append(index)
        return repeats

    def is_queued_for_erasure(self, item: dict[str, Any]) -> bool:
        return bool(self._requests_for_queued(item) or self._original_of(item))

    def is_erased(self, remembered: bytes) -> bool:
        """A remembered input has no id and no source, so it is known by its text."""
        item = orjson.loads(remembered)
        return _input_hash(item) in self._inputs or bool(self._requests_for_text(item))

    def _find_erased(self) -> None:
        for entry in self._entries():
            for index, item in () if read_change(entry) else read_items(entry)[0].items():
                for request in self._redactor.requests_for(item, entry.position):
                    found, record = self._found[request], as_record(item)
                    found.examples.add(_identity(entry, index, item))
                    self.labels |= _labels_of(item)
                    if record is not item:
                        found.machines.add(Hashes.of(item, found.erasure.key).source)
                    if request in self._redactor.requests_for(record, entry.position):
                        self._note_erased(record, request)
                        self._note_original(entry, index, record, request)
        for item in self._queued():
            for request in self._requests_for_queued(item):
                self._note_erased(item, request).queued += 1

    def _note_erased(self, item: dict[str, Any], request: Position) -> _Found:
        found = self._found[request]
        found.records.add(Hashes.of(item, found.erasure.key))
        if request in self._requests_for_text(item):
            found.records.add(Hashes.of(item | {"id": text_name(item)}, found.erasure.key))
        if (input_ := _input_hash(item)) is not None:
            self._inputs[input_].add(request)
        if id_ := name_of(item, "id"):
            self._ids.add(id_)
        return found

    def _note_original(
        self, entry: Entry, index: int, item: dict[str, Any], request: Position
    ) -> None:
        found, name = self._found[request], name_of(item, "source")
        if name and (source := short(name_hash(name, found.erasure.key))) in found.sources:
            original = _Original((entry.position, index), request, source)
            for mark in _marks(item, entry.fields.get(b"key"), index):
                self._originals[mark] = min(original, self._originals.get(mark, original))
            if (id_ := name_of(item, "id")) and input_of(item):
                self._first_of_id[id_] = min(original, self._first_of_id.get(id_, original))

    def _drop_later_originals(self) -> None:
        """An erased example that itself repeats an earlier one takes nothing with it."""
        for entry in self._entries():
            for index, item in _examples(entry).items():
                if _input_hash(item) in self._inputs:
                    for mark in _marks(item, entry.fields.get(b"key"), index):
                        original = self._originals.get(mark)
                        if original and (entry.position, index) < original.place:
                            del self._originals[mark]

    def _original_of(
        self, item: dict[str, Any], key: bytes | None = None, index: int = 0
    ) -> _Original | None:
        if not self._originals or _input_hash(item) not in self._inputs:
            return None
        return next(filter(None, map(self._originals.get, _marks(item, key, index))), None)

    def _note_if_repeat(self, entry: Entry, index: int, item: dict[str, Any]) -> bool:
        if original := self._original_of(item, entry.fields.get(b"key"), index):
            self._take_along(entry.position, index, item, _identity(entry, index, item), original)
        return original is not None

    def _take_along(
        self, at: Position, index: int, item: dict[str, Any], identity: int, original: _Original
    ) -> None:
        self._note_repeat(item, original).examples.add(identity)
        insort(self.repeats.setdefault(at, []), index)
        self.labels |= _labels_of(item)

    def _referred_to(self, item: dict[str, Any]) -> _Original | None:
        """The erased example that an item without an input may correct or withdraw."""
        id_ = name_of(item, "id")
        if id_ not in self._first_of_id or id_ in self._shared_ids or input_of(item):
            return None
        return self._first_of_id[id_]

    def _note_repeat(self, item: dict[str, Any], original: _Original) -> _Found:
        found = self._found[original.request]
        found.repeats.add(Hashes.of(item, found.erasure.key)._replace(source=original.source))
        return found

    def _find_shared(self) -> None:
        """What the records that stay have in common with the erased ones."""
        used: set[str] = set()
        by_id = []
        renamings: list[tuple[Position, list[str], str]] = []
        for entry in self._entries():
            match change := read_change(entry):
                case Vocabulary():
                    used.update(change.names)
                case Taxonomy():
                    used.update(change.parents, *change.parents.values())
                case Rename():
                    renamings.append((entry.position, [change.label], change.to))
                case Merge():
                    renamings.append((entry.position, change.labels, change.into))
            for index, item in _examples(entry).items():
                is_named = self._redactor.requests_for(item, entry.position)
                if not is_named and self._referred_to(item):
                    by_id.append((entry.position, index, item, _identity(entry, index, item)))
                elif not (is_named or self._note_if_repeat(entry, index, item)):
                    for found in self._note_staying(item):
                        found.copies.add(_identity(entry, index, item))
                    used |= _labels_of(item)
        for item in self._queued():
            if self._requests_for_queued(item):
                continue
            if original := self._original_of(item):
                self._note_repeat(item, original).queued += 1
            else:
                for found in self._note_staying(item):
                    found.copies.add(hash(item["id"]))
        for position, index, item, identity in by_id:  # Only now is it known which ids are shared.
            if original := self._referred_to(item):
                self._take_along(position, index, item, identity, original)
            else:
                used |= _labels_of(item)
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
            hashes = Hashes.of(item, key)
            self._shared_inputs.add((key, hashes.input))
            self._staying.add(hashes.whole)
        return requests

    def _requests_for_queued(self, item: dict[str, Any]) -> set[Position]:
        """Once a request's first rebuild has begun, its sources may queue new records."""
        requests = self._redactor.requests_for(item, START.position)
        return {at for at in requests if not self._found[at].erasure.attempts}

    def _requests_for_text(self, item: dict[str, Any]) -> set[Position]:
        return self._redactor.requests_for({"text": item.get("text")}, START.position)

    def _queued(self) -> Iterator[dict[str, Any]]:
        for page in self._queue.pages(self._history.name):
            self._check()
            yield from (record.as_item() for record in page)

    def _entries(self) -> Iterator[Entry]:
        return self._history.stored_entries(self._check)


def _examples(entry: Entry) -> dict[int, dict[str, Any]]:
    items, is_json = ({}, False) if read_change(entry) else read_items(entry)
    return items if is_json else {}


def _marks(item: dict[str, Any], key: bytes | None, index: int) -> Iterator[int]:
    """An item repeats an earlier one if they have one of these in common."""
    if id_ := name_of(item, "id"):
        yield hash((id_, input_of(item)))
    try:
        content = content_hash(Example.from_dict(item))
    except InputError:
        return
    if id_:
        yield hash((id_, content))
    if key:
        yield hash((key, index, content))


def _input_hash(item: dict[str, Any]) -> int | None:
    """Good within this process only."""
    return None if (input_ := input_of(item)) is None else hash(input_)


def _identity(entry: Entry, index: int, item: dict[str, Any]) -> int:
    """The same for an example and its retries, which have its content and its id or its key."""
    with suppress(InputError):
        example = Example.from_dict(item)
        place = entry.fields.get(b"key") or entry.position, index
        return hash((example.id or place, content_hash(example)))
    return hash((entry.position, index))


def _labels_of(item: dict[str, Any]) -> set[str]:
    lists = (labels for field in ("labels", "rejected") if type(labels := item.get(field)) is list)
    return {str(label) for labels in lists for label in labels}
