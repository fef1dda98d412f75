"""What replicas share through Redis or SQLite: events, leases, inputs, notes and the review queue.

Any method may raise `UnavailableError`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import START, Cursor, Entry, Position
from oplt_service.log.queue import Queue

# About what a remembered input costs beside its own bytes: its id, and its place in an index.
# The stored sums count it, so it is part of the log's format.
INPUT_OVERHEAD = 200

Step = Literal["add", "close", "reopen", "create"]
"""What an entry does to its stream. A deleted model's is closed: it is read and trimmed as ever,
but takes nothing until it is reopened. "create" reopens, or starts a stream that is not there.
"""

RiskName = Literal["restart", "eviction"]


class RefusedError(UnavailableError):
    """Redis withholds a command from this user. A retry helps only once that is changed."""


class Risk(NamedTuple):
    """A way in which a log, as it is set up, can lose what it has acknowledged."""

    detail: str
    name: RiskName | None = None
    """Set if ordinary use loses events. The log is then used only if this name is accepted."""


class Head(NamedTuple):
    """A stream's extent. The default is a stream that does not exist."""

    added: int = 0
    """How many entries it has ever taken."""
    length: int = 0
    first: Position | None = None
    last: Position = START.position
    deleted: Position = START.position
    """The latest entry that was removed other than by trimming."""

    @property
    def removed(self) -> int:
        return self.added - self.length


class Page(NamedTuple):
    """The entries after a position, with the stream as it was at that same instant."""

    head: Head
    anchor: str | None
    """The digest of the entry at the position, if there is one."""
    entries: list[Entry]

    def follows(self, cursor: Cursor) -> bool:
        """Whether these are exactly the next entries for a reader at `cursor`.

        A plain read is silent about a stream that was trimmed, flushed or forked.
        """
        head = self.head
        if self.anchor is not None:
            return self.anchor == cursor.digest and head.deleted <= cursor.position
        if head.deleted == cursor.position != START.position:
            return True
        all_later = head.first is None or head.first > cursor.position
        return all_later and head.removed == cursor.ordinal and head.last >= cursor.position


class EventLog(ABC):
    """One ordered stream of entries for each model, and the list of their names."""

    @abstractmethod
    def append(self, name: str, fields: Mapping[bytes, bytes], step: Step = "add") -> Position:
        """Add an entry durably. Never retried here: the caller's key makes a retry safe."""

    @abstractmethod
    def read(self, name: str, after: Position, count: int = 1000, size: int = 2**20) -> Page:
        """At most `count` entries, stopping soon after they add up to `size` bytes."""

    @abstractmethod
    def wait(self, name: str, after: Position, seconds: float) -> None:
        """Return once there may be an entry after the position, or the time is up."""

    @abstractmethod
    def trim(self, name: str, keep: Cursor, holder: str) -> bool:
        """Drop the entries before `keep`, if it is in the stream and `holder` has its lease."""

    @abstractmethod
    def names(self) -> set[str]:
        """The streams that replicas should follow."""

    @abstractmethod
    def list_name(self, name: str, listed: bool = True) -> None: ...

    def head(self, name: str) -> Head:
        return self.read(name, START.position, count=0).head

    def continues(self, name: str, cursor: Cursor) -> bool:
        """Whether the log has every entry after the cursor."""
        return self.read(name, cursor.position, count=0).follows(cursor)


class Leases(ABC):
    """Locks between replicas, which end by themselves if their holder dies."""

    @abstractmethod
    def hold(self, name: str, holder: str, seconds: float) -> bool:
        """Take or extend a lease, unless another holder has it. 0 seconds releases it."""


class Inputs(ABC):
    """The inputs of predictions, kept for feedback that comes later."""

    @abstractmethod
    def remember(self, name: str, inputs: Mapping[str, bytes], expires: int, room: int) -> bool:
        """Keep inputs by their ids until a Unix time. False, and none kept, if they pass `room`.

        It bounds all that the model has remembered, each input taking `INPUT_OVERHEAD` bytes more.
        Raises `ConflictError` if they would take the room that the log keeps for feedback.
        """

    @abstractmethod
    def recall(self, name: str, ids: Sequence[str], size: int) -> list[bytes | None]:
        """The input of each id, or None. The list ends early once they pass `size` bytes."""

    @abstractmethod
    def forget(self, name: str) -> None:
        """Drop all that a model has remembered."""

    @abstractmethod
    def erase(self, name: str, is_erased: Callable[[bytes], bool]) -> None:
        """Drop those of a model's inputs that `is_erased` picks."""

    @abstractmethod
    def expire(self, names: Iterable[str]) -> None:
        """Drop the expired inputs of at least these models."""


class Notes(ABC):
    """Small values that all replicas share."""

    @abstractmethod
    def get(self, key: str) -> str | None: ...

    @abstractmethod
    def put(self, key: str, value: str, *, replace: bool = True) -> str | None:
        """Returns what the key holds afterwards, which without `replace` may be an older value."""


class Log(ABC):
    """An open Redis or SQLite database. Pass on only the part of it that a user needs."""

    kind: str
    address: str
    """Names the log, without any secret. The store records it, so it outlasts a move of both."""
    events: EventLog
    leases: Leases
    inputs: Inputs
    notes: Notes
    queue: Queue

    @property
    def location(self) -> str:
        """Where a person finds the log."""
        return self.address

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def check(self) -> None:
        """Called often. Raises `NewerFormatError` if a later release has taken the log over."""

    @abstractmethod
    def probe(self) -> None:
        """Called often. Raises `UnavailableError` if the log is known to take no writes now."""

    @abstractmethod
    def compact(self, name: str, pause: Callable[[], None]) -> list[str]:
        """Rewrite its own files without the bytes of what a model has trimmed or dropped.

        Returns what is refused, and so left to the operator. It waits by calling `pause`, which
        may raise.
        """

    def is_nearly_full(self) -> bool:
        """Whether the log is short of room, so that trimming should not wait."""
        return False

    def risks(self) -> list[Risk]:
        return []


def stream_is_gone(name: str) -> UnavailableError:
    return UnavailableError(
        f"The stream of model {name} is gone from the log; `oplt recover --model {name}` starts "
        "a new one."
    )


def stream_is_closed(name: str) -> UnknownModelError:
    return UnknownModelError(f"The model {name} was deleted, and nothing was logged.")
