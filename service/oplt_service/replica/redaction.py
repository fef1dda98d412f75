"""Takes what is erased out of an entry, and leaves other examples byte for byte as they were."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from oplt import InputError, OpltError
from oplt_service.events import (
    START,
    Edit,
    Entry,
    Event,
    Mark,
    Merge,
    Position,
    Rebuild,
    Rename,
    Restore,
    Retire,
    Taxonomy,
    Vocabulary,
    decode,
    encode,
    parse_json,
    read_served,
)
from oplt_service.events.limits import RECORD_SOURCE
from oplt_service.replica.state.erased_records import name_of, text_name
from oplt_service.replica.state.erasure import ErasedNames, Erasure

_KNOWN_FIELDS = b"json", b"v", b"type", b"key", b"ticket", b"erased"
_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"'
_STRING_OR_BRACKET = re.compile(rb"%b|[\[\]{}]" % _STRING)
_NAME_FIELD = re.compile(rb'"(id|source|text)"\s*:\s*(%b|-?\d+)' % _STRING)


class Redactor:
    """Besides what erasures name, it takes the state's `strays`, and all that came before the
    model was `discarded`.

    >>> from oplt_service.replica.state.erasure import name_hash
    >>> erasure = Erasure(Position(9, 0), [name_hash("7", "5e")], [], False, {}, key="5e")
    >>> entry = Entry(Position(1, 0), [b"json", b'[{"id": 7, "text": "]"}, {"id": 8}]'])
    >>> Redactor([erasure]).redact(entry).parts[1]
    b'[null                  , {"id": 8}]'
    """

    def __init__(
        self,
        erasures: list[Erasure],
        strays: Mapping[Position, list[int]] = {},
        discarded: Position = START.position,
    ) -> None:
        self._strays, self.discarded = strays, discarded
        self._names = ErasedNames(erasures)
        self._through = max((one.position for one in erasures), default=START.position)
        self._requests: dict[tuple[str, str], list[Position]] = defaultdict(list)
        for erasure in erasures:
            for field, names in ("id", erasure.ids), ("source", erasure.sources):
                for name in names:
                    self._requests[field, name].append(erasure.position)

    def reaches(self, after: Position, through: Position) -> bool:
        """Whether it may change an entry between these positions."""
        has_strays = any(after < position <= through for position in self._strays)
        return has_strays or after < max(self._through, self.discarded)

    def requests_for(self, item: Mapping[str, Any], position: Position) -> set[Position]:
        """The positions of the requests that erase an item which was logged at this one."""
        if not self._requests:
            return set()
        names = [(field, name_of(item, field)) for field in ("id", "source")]
        names += ("source", name_of(item, RECORD_SOURCE)), ("id", text_name(item))
        hashed = ((field, one) for field, name in names if name for one in self._names.hashes(name))
        found = (self._requests.get(name, ()) for name in hashed)
        return {request for requests in found for request in requests if position < request}

    def redact(self, entry: Entry) -> Entry:
        """The very same entry, if nothing in it is erased.

        An example gives way to a `null` of its length. So the others keep their indexes, and the
        event is within the same limits as before.
        """
        if change := read_change(entry):
            if (kept := self._redact_change(change, entry.position)) == change:
                return entry
            fields = entry.fields | encode(kept)
            return Entry.of(entry.position, fields)._replace(original_digest=entry.digest)
        blank = Entry(entry.position, [b"json", b"null"], entry.digest)
        strays = self._strays.get(entry.position)
        if entry.position < self.discarded or strays == []:
            return entry if entry == blank else blank
        (items, is_json), indexes = read_items(entry), set(strays or ())
        erased = [
            index in indexes or bool(self.requests_for(item, entry.position))
            for index, item in items.items()
        ]
        if not any(erased):
            return entry
        if not is_json:  # Nothing was learned from it, and no part can be told from another.
            return blank
        body = bytearray(entry.fields[b"json"])
        for (start, end), is_erased in zip(list(_object_spans(body)), erased, strict=True):
            if is_erased:
                body[start:end] = b"null".ljust(end - start)
        # A field of another program's own may repeat what is erased, and the fold reads none.
        names = (*_KNOWN_FIELDS, b"served") if read_served(entry.fields) else _KNOWN_FIELDS
        known = {name: value for name, value in entry.fields.items() if name in names}
        redacted = Entry.of(entry.position, known | {b"json": bytes(body)})
        return redacted._replace(original_digest=entry.digest)

    def _redact_change(self, change: Event, position: Position) -> Event:
        """Edits name labels, and an undo names ids and sources."""
        if position < self.discarded and isinstance(change, Edit | Vocabulary | Taxonomy):
            return Mark()
        if position < self.discarded and isinstance(change, Rebuild):
            return change.model_copy(update={"without": None, "options": {}})
        if position > self._through:
            return change
        if isinstance(change, Rebuild) and change.without:
            return change.model_copy(update={"without": self._names.taken_from(change.without)})
        if isinstance(change, Merge):
            labels = [label for label in change.labels if not self._names.has_label(label)]
            return change.model_copy(update={"labels": labels}) if labels else Mark()
        if isinstance(change, Rename | Retire | Restore) and self._names.has_label(change.label):
            return Mark()
        return change


def read_change(entry: Entry) -> Event | None:
    """None for feedback, and for what is no event of this release."""
    with suppress(OpltError):
        return decode(entry.fields) if b"type" in entry.fields else None
    return None


def read_items(entry: Entry) -> tuple[dict[int, dict[str, Any]], bool]:
    """The objects in an entry by index, valid as examples or not, and whether JSON held them.

    Other programs can log anything. What is not JSON is searched for ids, sources and texts.
    """
    fields = entry.fields
    if b"json" not in fields:
        texts = (part.decode(errors="replace") for part in entry.parts)
        return {0: dict(zip(texts, texts, strict=True))}, False
    with suppress(InputError):
        data = parse_json(fields[b"json"], "json")
        items = data if isinstance(data, list) else [data]
        return {index: item for index, item in enumerate(items) if isinstance(item, dict)}, True
    found = []
    for field, value in _NAME_FIELD.findall(fields[b"json"]):
        with suppress(InputError):
            found.append({field.decode(): parse_json(value, "json")})
    return dict(enumerate(found)), False


def _object_spans(body: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """Where each object of valid JSON starts and ends: the whole, or the items of its array."""
    depth, start, level = 0, 0, None
    for match in _STRING_OR_BRACKET.finditer(body):
        token = bytes(match[0][:1])
        if level is None:
            level = int(token == b"[")
        if token in b"[{":
            start = match.start() if depth == level else start
            depth += 1
        elif token in b"]}":
            depth -= 1
            if depth == level and token == b"}":
                yield start, match.end()
