"""Why a model has stopped learning, in words for the operator."""

from typing import Literal, NamedTuple

from oplt_service.errors import NewerFormatError
from oplt_service.events import Cursor, Position
from oplt_service.log import Log


class Fault(NamedTuple):
    kind: Literal["gap", "newer", "failure", "file"]
    position: Position
    """The event that cannot be applied. For a gap or a newer file, the last one that was."""
    detail: str
    missing: int | None = None
    """How many events a gap lacks, where that can be known."""


def newer_event(name: str, position: Position, error: NewerFormatError) -> Fault:
    detail = f"At {position}, {error}. If no release wrote that, {_skip(name, position)}"
    return Fault("newer", position, detail)


def newer_file(position: Position, error: NewerFormatError) -> Fault:
    return Fault("newer", position, f"In the store, {error}.")


def learner_failure(name: str, position: Position, error: Exception) -> Fault:
    detail = (
        f"The learner failed on the event at {position} with {type(error).__name__}, which the "
        f"service's log has in full. Restart to try it again, or {_skip(name, position)}"
    )
    return Fault("failure", position, detail)


def unreadable_file(name: str, position: Position, cause: str) -> Fault:
    detail = (
        f"The event at {position} switches to a file that cannot be read: {cause}. "
        f"Put the file back, or {_skip(name, position)}"
    )
    return Fault("file", position, detail)


def gap(log: Log, name: str, cursor: Cursor) -> Fault:
    page = log.read(name, cursor.position, count=0)
    head, at, missing = page.head, cursor.position, None
    if head.added == 0:
        what = (
            f"The stream is gone: Redis was flushed, or is another one. This replica has the "
            f"{cursor.ordinal} events up to {at}; any that were logged after those are lost."
        )
    elif head.deleted > at:
        missing = max(0, head.added - cursor.ordinal - _count_after(log, name, at))
        what = f"{missing} events after {at}, up to {head.deleted}, were deleted from the stream."
    elif head.removed > cursor.ordinal and (head.first is None or head.first > at):
        missing = head.removed - cursor.ordinal
        end = f"before {head.first}" if head.first else f"up to {head.last}"
        what = f"{missing} events after {at} and {end} were trimmed before this replica read them."
    else:
        what = (
            f"The stream has forked or was made anew: it lacks the event at {at}, the last of "
            f"the {cursor.ordinal} that this replica has, and now ends at {head.last}."
        )
    mend = f"No snapshot closes the gap. To accept it and go on, run `oplt recover --model {name}`."
    return Fault("gap", at, f"{what} {mend}", missing)


def _count_after(log: Log, name: str, position: Position) -> int:
    count = 0
    while entries := log.read(name, position).entries:
        count, position = count + len(entries), entries[-1].position
    return count


def _skip(name: str, position: Position) -> str:
    return f"give the event up with `oplt skip {position} --model {name}`."
