"""Finds what erasures name among all stored entries, before any of it is removed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

import orjson

from oplt import Example, InputError
from oplt_service.errors import DamagedError
from oplt_service.events import START, Entry, Merge, Position, Rename, Vocabulary
from oplt_service.log.queue import Queue
from oplt_service.replica.history import History
from oplt_service.replica.redaction import Redactor, read_change, read_items
from oplt_service.replica.state.duplicates import content_hash
from oplt_service.replica.state.erasure import Erasure


class Survey:
    """`check` is called between pages, and may raise to stop the work."""

    def __init__(
        self, history: History, queue: Queue, erasures: list[Erasure], check: Callable[[], None]
    ) -> None:
        self._history, self._check, self._redactor = history, check, Redactor(erasures)
        self._through = max(erasure.position for erasure in erasures)
        self._examples: dict[Position, set[Hashable]] = defaultdict(set)
        """Like `_copies`, the identities that each request found."""
        self._copies: dict[Position, set[Hashable]] = defaultdict(set)
        self._inputs: dict[int | None, set[Position]] = {}
        """The requests that erase an input, by its hash."""
        self.labels: set[str] = set()
        """The labels that only the erased examples used, under all the names that they got."""
        self._find_erased()
        if self._examples:
            self._find_shared()
            for page in queue.pages(history.name):
                for record in page:
                    for request in self._inputs.get(input_hash(record.input), ()):
                        self._copies[request].add(record.id)

    def counts(self, erasure: Erasure) -> dict[str, int]:
        """The examples that it names, and those that stay but have the same input."""
        at = erasure.position
        return {"examples": len(self._examples[at]), "copies": len(self._copies[at])}

    def is_erased(self, remembered: bytes) -> bool:
        """A remembered input has no id and no source, so it is known by its text."""
        return input_hash(orjson.loads(remembered)) in self._inputs

    def _find_erased(self) -> None:
        for entry in self._entries():
            for index, item in enumerate(read_items(entry)[0]):
                if requests := self._redactor.requests_for(item, entry.position):
                    for request in requests:
                        self._examples[request].add(_identity(entry, index, item))
                    self._inputs.setdefault(input_hash(item), set()).update(requests)
                    self.labels |= _labels_of(item)
        self._inputs.pop(None, None)

    def _find_shared(self) -> None:
        """What the entries that stay have in common with the erased ones."""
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
            for index, item in enumerate(() if change else read_items(entry)[0]):
                if not self._redactor.requests_for(item, entry.position):
                    for request in self._inputs.get(input_hash(item), ()):
                        self._copies[request].add(_identity(entry, index, item))
                    used |= _labels_of(item)
        for _, old, new in sorted(renamings):
            is_theirs = all(name in self.labels and name not in used for name in old)
            (self.labels if is_theirs else used).add(new)
        self.labels -= used

    def _entries(self) -> Iterator[Entry]:
        """The log and the segments overlap, so each position is taken once."""
        seen: set[Position] = set()
        for entries in self._pages():
            self._check()
            for entry in entries:
                if entry.position < self._through and entry.position not in seen:
                    seen.add(entry.position)
                    yield entry

    def _pages(self) -> Iterator[list[Entry]]:
        """The log comes first: what is trimmed from it meanwhile is then in the archive."""
        history, after = self._history, START.position
        while after < self._through and (page := history.events.read(history.name, after).entries):
            yield page
            after = page[-1].position
        for segment in history.archive.segments():
            with suppress(DamagedError):  # It is reported when the store is cleared.
                yield history.archive.read_segment(segment)


def input_hash(item: dict[str, Any]) -> int | None:
    """Of the text, or without one, of the numbers."""
    fields = ("text",) if item.get("text") else ("features", "embedding")
    try:
        return content_hash(Example.from_dict({f: item.get(f) for f in fields}, labelled=False))
    except InputError:
        return None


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
