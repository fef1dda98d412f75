"""What the fold remembers for the sake of rebuilds: where the model came from, and the latest one.

It is part of every snapshot, so all replicas agree on it, whatever the archive still holds.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from oplt_service.events import START, Cursor, Edit, Merge, Position, Rename, Without

StoredPosition = Annotated[
    Position, PlainValidator(lambda text: Position.parse(text)), PlainSerializer(str)
]
StoredCursor = Annotated[Cursor, PlainValidator(Cursor.parse), PlainSerializer(str)]
Status = Literal["running", "waiting", "compared", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class Rules:
    """The settings and limits that applied to the examples after a position."""

    since: StoredPosition
    settings: dict[str, Any]
    limits: dict[str, int]


@dataclass(frozen=True)
class Exclusion:
    """A rollback covers what came before it. A source that was fixed may send again."""

    without: Without
    before: StoredPosition
    switched: StoredPosition | None = None
    """Until then the model had the labels of what is left out, and accepted examples with them."""
    retries_until: StoredPosition | None = None
    """Until then a left-out batch under the same key was a retry, and later it is taught anew.
    After a rebuild of event format 2, that begins only with the next rebuild."""


@dataclass(frozen=True)
class ImportedFile:
    name: str
    checksum: str


@dataclass
class Lineage:
    after: StoredCursor = START
    """The history starts after this, with the event that created, emptied or imported the model."""
    lacks: Literal["import", "gap"] | None = None
    """Why even a whole archive would not hold all that the model has learned."""
    is_lack_accepted: bool = False
    """A rebuild has done without it, so another loses no more."""
    rules: list[Rules] = field(default_factory=list)
    given_up: list[StoredPosition] = field(default_factory=list)
    """The events that an operator skipped, and the changes that the model refused."""
    refused: list[tuple[StoredPosition, int]] = field(default_factory=list)
    """The examples that were refused since the latest rebuild began, by event and index."""
    edited: list[str] = field(default_factory=list)
    """Each name in a rename or a merge. A switch of event format 1 inherits only these."""
    exclusions: list[Exclusion] = field(default_factory=list)
    imported: ImportedFile | None = None
    """The model that the history went on from. The store keeps it for rebuilds to start from."""

    def note_edit(self, edit: Edit) -> None:
        if isinstance(edit, Rename):
            self.edited += [edit.label, edit.to]
        elif isinstance(edit, Merge):
            self.edited += [*edit.labels, edit.into]


@dataclass(frozen=True)
class Attempt:
    """A rebuild. It is replaced, never changed, so that any thread may read it."""

    token: str
    position: StoredPosition
    after: StoredCursor
    """The last entry before the request, and so the end of the history that is learned anew."""
    tree: str | None
    epochs: int
    accept_incomplete: bool
    settings: dict[str, Any]
    """All that the new model is to have, with any change made since the request."""
    exclusions: list[Exclusion]
    """They pass to the lineage with the switch: a rebuild that fails changes nothing."""
    status: Status = "running"
    ended: StoredPosition | None = None
    detail: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    erases: list[StoredPosition] = field(default_factory=list)
    """The erasures that it is for."""
    compare_only: bool = False
    comparison: dict[str, Any] | None = None

    def changes_exclusions(self, lineage: Lineage) -> bool:
        """Whether it undoes or reinstates anything. An exclusion is known by its position."""
        return [one.before for one in self.exclusions] != [one.before for one in lineage.exclusions]
