"""The records that wait for review, kept beside each model's events and as durably.

A record changes only by a swap, which fails if anyone has changed it since it was read. A swap can
log an event in the same atomic step, so an answer is in both the queue and the log, or in neither.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import orjson

from oplt_service.errors import check_version
from oplt_service.events import Position

# Of a record's stored form.
_VERSION = 1
# About what a record costs beside its own bytes. The stored sums count it, so it must not change.
RECORD_OVERHEAD = 400

State = Literal["waiting", "claimed", "skipped", "answered", "accepted"]
STATES: tuple[State, ...] = get_args(State)


@dataclass(frozen=True, slots=True)
class Record:
    """
    >>> Record("a", {"text": "rye"}).pack()
    b'{"v":1,"id":"a","input":{"text":"rye"},"state":"waiting","rank":0}'
    """

    id: str
    input: dict[str, Any]
    """The `text`, `features` and `embedding` of an example, where it has them."""
    source: str | None = None
    state: State = "waiting"
    rank: int = 0
    """Its place among the records of its state, from 0 to 2**53."""
    reviewer: str | None = None
    labels: Sequence[str] = ()
    """The answer. Until a record is answered or accepted, one that was taken back."""
    scores: dict[str, float] | None = None
    """The labels that the model held likely when the record was first answered, or accepted."""
    finished: int | None = None
    """When it was last answered or accepted, in microseconds."""
    stored: bytes = field(default=b"", compare=False, repr=False)
    """What it was read from. `replace` keeps this, and a swap expects to find it."""

    def pack(self) -> bytes:
        given = {name: getattr(self, name) for name in self.__slots__ if name != "stored"}
        kept = {name: value for name, value in given.items() if value not in (None, (), [])}
        return orjson.dumps({"v": _VERSION} | kept)

    @classmethod
    def unpack(cls, stored: bytes) -> "Record":
        fields = orjson.loads(stored)
        check_version("a record of the queue", fields.pop("v"), _VERSION)
        return cls(**fields, stored=stored)


class Queue(ABC):
    """One set of records for each model. Any method may raise `UnavailableError`."""

    @abstractmethod
    def add(self, name: str, records: Sequence[Record], room: int) -> int | None:
        """Add the records whose ids are new, and return how many. Their ids must all differ.

        None, and none added, if the queue would pass `room` bytes. Like a swap that makes records
        larger, it raises `ConflictError` rather than take the room that is kept for feedback.
        """

    @abstractmethod
    def get(self, name: str, id_: str) -> Record | None: ...

    @abstractmethod
    def read(
        self, name: str, state: State | None, after: int = -1, count: int = 500, size: int = 2**20
    ) -> list[tuple[int, Record]]:
        """At most `count` records with their places, stopping once they add up to `size` bytes.

        A place is the rank within a state or, with no state, the number in the order of arrival.
        """

    @abstractmethod
    def swap(self, name: str, records: Sequence[Record]) -> int:
        """Store each changed record, unless it has changed since it was read. Returns how many."""

    @abstractmethod
    def swap_and_log(
        self, name: str, record: Record, fields: Mapping[bytes, bytes]
    ) -> Position | None:
        """Swap a record and append an entry to the model's events, or do neither."""

    @abstractmethod
    def remove(self, name: str, ids: Sequence[str]) -> int:
        """Drop the records that have these ids, and return how many there were."""

    @abstractmethod
    def forget(self, name: str) -> None:
        """Drop a model's whole queue."""

    @abstractmethod
    def totals(self, name: str) -> dict[str, int]:
        """How many records each state has, and the `bytes` of them all."""

    def pages(
        self, name: str, state: State | None = None, after: int = -1
    ) -> Iterator[list[Record]]:
        """All that `read` gives, one call after another."""
        while page := self.read(name, state, after):
            after = page[-1][0]
            yield [record for _, record in page]
