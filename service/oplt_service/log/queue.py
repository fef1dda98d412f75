"""The records that wait for review, kept beside each model's events and as durably.

A record changes only by a swap, which fails if anyone has changed it since it was read. A swap can
log an event in the same atomic step, so an answer is in both the queue and the log, or in neither.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import orjson
from xxhash import xxh3_64_intdigest

from oplt_service.errors import check_version
from oplt_service.events import Position

# Of a record's stored form. One without the fields of version 2 is written as version 1.
_VERSION, _ADDED_IN_2 = 2, ("was_skipped", "proposal")
RANKS = 2**53
# About what a record costs beside its own bytes. The stored sums count it, so it must not change.
RECORD_OVERHEAD = 400

State = Literal["waiting", "proposed", "claimed", "skipped", "answered", "accepted"]
STATES: tuple[State, ...] = get_args(State)


@dataclass(frozen=True, slots=True)
class Proposal:
    """A machine's labels for a record."""

    labels: list[str] | None
    """None if the machine only rejected labels."""
    time: int
    """In microseconds."""
    example: dict[str, Any] | None = None
    """The example as which they were logged, if they were, without the record's id and input."""
    index: int = 0
    """That example's, in its event."""
    position: str | None = None
    """That event's. `swap_and_log` fills in an empty one, which is why it is stored last."""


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
    was_skipped: bool | None = None
    """Set while a record that had been skipped is claimed."""
    proposal: Proposal | None = None
    """It stays through a person's claim, skip and answer. A waiting record has none."""
    stored: bytes = field(default=b"", compare=False, repr=False)
    """What it was read from. `replace` keeps this, and a swap expects to find it."""

    @property
    def proposed(self) -> list[str] | None:
        return self.proposal.labels if self.proposal else None

    def as_item(self) -> dict[str, Any]:
        """As the JSON of an example without labels."""
        return self.input | {"id": self.id, "source": self.source}

    def without_proposal(self) -> "Record":
        """It waits again, unless a person has done something with it."""
        if self.state == "proposed" or (self.state == "skipped" and self.proposed is None):
            return replace(self, state="waiting", rank=place_of(self.id), proposal=None)
        return replace(self, proposal=None)

    def pack(self) -> bytes:
        given = {name: getattr(self, name) for name in self.__slots__ if name != "stored"}
        kept = {name: value for name, value in given.items() if value not in (None, (), [])}
        return orjson.dumps({"v": 1 if kept.keys().isdisjoint(_ADDED_IN_2) else 2} | kept)

    def logged_at(self, position: Position) -> "Record":
        """As `swap_and_log` stores it."""
        if self.proposal is None or self.proposal.position != "":
            return self
        return replace(self, proposal=replace(self.proposal, position=str(position)))

    @classmethod
    def unpack(cls, stored: bytes) -> "Record":
        fields = orjson.loads(stored)
        check_version("a record of the queue", fields.pop("v"), _VERSION)
        proposal = fields.pop("proposal", None)
        return cls(**fields, proposal=proposal and Proposal(**proposal), stored=stored)


def place_of(id_: str) -> int:
    """The rank of a waiting or proposed record: random, but the same on every replica."""
    return xxh3_64_intdigest(id_.encode()) % RANKS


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

    def change_all(self, name: str, change: Callable[[Record], Record]) -> None:
        """`change` returns a record as it is, unless it has yet to be changed."""
        is_done = False
        while not is_done:  # A reviewer may change a record between the read and the swap.
            is_done = True
            for page in self.pages(name):
                changed = [new for old in page if (new := change(old)) is not old]
                if changed and self.swap(name, changed) < len(changed):
                    is_done = False
