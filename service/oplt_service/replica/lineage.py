"""What the fold remembers for the sake of rebuilds: where the model came from, and the latest one.

It is part of every snapshot, so all replicas agree on it, whatever the archive still holds.
"""

from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from oplt_service.events import START, Cursor, Edit, Merge, Position, Rename, Without

Status = Literal["running", "done", "failed", "cancelled"]
IMPORTED = "the model was imported, and the examples that it had learned are not in the archive"
RECOVERED = "the log once lost events, and the model was recovered across the gap"


class Rules(NamedTuple):
    """The settings and limits that judged the examples after a position."""

    since: Position
    settings: dict[str, Any]
    limits: dict[str, int]


class Exclusion(NamedTuple):
    """A rollback covers what came before it. A source that was mended may send again."""

    without: Without
    before: Position
    switched: Position | None = None
    """Until then the model had the labels of what is left out, and judged examples by them."""


class Lineage(BaseModel):
    after: Cursor = START
    """The history starts after this, with the event that created, emptied or imported the model."""
    lacks: str | None = None
    """Why even a whole archive would not hold all that the model has learned."""
    is_lack_accepted: bool = False
    """A rebuild has done without it, so another loses no more."""
    rules: list[Rules] = []
    given_up: list[Position] = []
    """The events that an operator skipped, and the changes that the model refused."""
    refused: list[tuple[Position, int]] = []
    """The examples that were refused since the latest rebuild began, by event and index."""
    edited: list[str] = []
    """Each name in a rename or a merge. The library lists only the present ones."""
    exclusions: list[Exclusion] = []

    def note_edit(self, edit: Edit) -> None:
        if isinstance(edit, Rename):
            self.edited += [edit.label, edit.to]
        elif isinstance(edit, Merge):
            self.edited += [*edit.labels, edit.into]


class Attempt(BaseModel):
    """A rebuild. It is replaced, never changed, so that any thread may read it."""

    model_config = ConfigDict(frozen=True)

    token: str
    position: Position
    after: Cursor
    """The last entry before the request, and so the end of the history that is learned anew."""
    tree: str | None
    epochs: int
    settings: dict[str, Any]
    """All that the new model is to have, with any change made since the request."""
    exclusions: list[Exclusion]
    """They pass to the lineage with the switch: a rebuild that fails changes nothing."""
    status: Status = "running"
    ended: Position | None = None
    detail: str | None = None
    counts: dict[str, int] = {}

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
