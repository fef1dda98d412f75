"""Finds what erasures name among all stored entries, before any of it is removed."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import orjson

from oplt import Example, InputError
from oplt_service.errors import DamagedError
from oplt_service.events import START, Entry, Position
from oplt_service.replica.history import History
from oplt_service.replica.redaction import Redactor, read_items
from oplt_service.replica.state.duplicates import content_hash
from oplt_service.replica.state.erasure import Erasure


class Survey:
    """`check` is called between pages, and may raise to stop the work."""

    def __init__(self, history: History, erasures: list[Erasure], check: Callable[[], None]):
        self._history, self._check = history, check
        self._through = max(erasure.position for erasure in erasures)
        self._inputs: dict[int | None, set[Position]] = {}
        """The requests that erase an input, by its hash."""
        redactor, examples, copies = Redactor(erasures), Counter[Position](), Counter[Position]()
        for position, item in self._items():
            if requests := redactor.requests_for(item, position):
                examples.update(requests)
                self._inputs.setdefault(_input_hash(item), set()).update(requests)
        self._inputs.pop(None, None)
        for position, item in self._items() if self._inputs else ():
            requests = self._inputs.get(_input_hash(item), set())
            if requests and not redactor.requests_for(item, position):
                copies.update(requests)
        self.counts = {
            str(one.position): {"examples": examples[one.position], "copies": copies[one.position]}
            for one in erasures
        }
        """By request: the examples that it names, and those that stay but have the same input."""

    def is_erased(self, remembered: bytes) -> bool:
        """A remembered input has no id and no source, so it is known by its text."""
        return _input_hash(orjson.loads(remembered)) in self._inputs

    def _items(self) -> Iterator[tuple[Position, dict[str, Any]]]:
        """The log and the segments overlap, so each position is taken once."""
        seen: set[Position] = set()
        for entries in self._pages():
            self._check()
            for entry in entries:
                if entry.position < self._through and entry.position not in seen:
                    seen.add(entry.position)
                    yield from ((entry.position, item) for item in read_items(entry)[0])

    def _pages(self) -> Iterator[list[Entry]]:
        """The log comes first: what is trimmed from it meanwhile is then in the archive."""
        history, after = self._history, START.position
        while after < self._through and (page := history.events.read(history.name, after).entries):
            yield page
            after = page[-1].position
        for segment in history.archive.segments():
            with suppress(DamagedError):  # It is reported when the store is cleared.
                yield history.archive.read_segment(segment)


def _input_hash(item: dict[str, Any]) -> int | None:
    """Of the text, or without one, of the numbers."""
    fields = ("text",) if item.get("text") else ("features", "embedding")
    try:
        return content_hash(Example.from_dict({f: item.get(f) for f in fields}, labelled=False))
    except InputError:
        return None
