"""The faults at which a model stops learning, each with its cause and what to do.

- `gap`: the stream was trimmed, flushed or forked, and no snapshot or segment closes the gap.
- `newer`: an event, or a file that the model needs, is of a later release. It is never taken for
  damage, so none of it is skipped, trimmed or deleted. A newer snapshot that is not needed only
  gives a warning, and a newer log or identity keeps the replica from starting.
- `failure`: the learner failed on an event, and the model has gone back to just before it.
- `file`: the file of an import or a rebuild cannot be read. The replica keeps trying.
"""

from oplt_service.errors import NewerFormatError
from oplt_service.events import Cursor, Position
from oplt_service.log import EventLog
from oplt_service.replica.served import Fault


def newer_event(name: str, position: Position, error: NewerFormatError) -> Fault:
    advice = f"If no release wrote that, {_skip(name, position)}"
    return Fault("newer", position, f"At {position}, {error}.", advice)


def learner_failure(name: str, position: Position, error: Exception) -> Fault:
    cause = (
        f"The learner failed on the event at {position} with {type(error).__name__}, which the "
        "service's log has in full."
    )
    return Fault("failure", position, cause, f"Restart to try it again, or {_skip(name, position)}")


def unreadable_file(name: str, position: Position, error: Exception) -> Fault:
    cause = f"The event at {position} switches to a file that cannot be read: {error}"
    advice = f"Put the file back, or {_skip(name, position)}"
    return Fault("file", position, cause.rstrip(".") + ".", advice)


def gap(log: EventLog, name: str, cursor: Cursor) -> Fault:
    page = log.read(name, cursor.position, count=0)
    head, at, missing = page.head, cursor.position, None
    if head.added == 0:
        cause = (
            f"The stream is gone: the log was emptied, or is another one. This replica has the "
            f"{cursor.ordinal} events up to {at}; any that were logged after those are lost."
        )
    elif head.deleted > at:
        missing = max(0, head.added - cursor.ordinal - _count_after(log, name, at))
        cause = f"{missing} events after {at}, up to {head.deleted}, were deleted from the stream."
    elif head.removed > cursor.ordinal and (head.first is None or head.first > at):
        missing = head.removed - cursor.ordinal
        end = f"before {head.first}" if head.first else f"up to {head.last}"
        cause = f"{missing} events after {at} and {end} were trimmed before this replica read them."
    else:
        cause = (
            f"The stream has forked or was made anew: it lacks the event at {at}, the last of "
            f"the {cursor.ordinal} that this replica has, and now ends at {head.last}."
        )
    recover = f"To accept it and go on, run `oplt recover --model {name}`."
    return Fault("gap", at, cause, f"No snapshot closes the gap. {recover}", missing)


def _count_after(log: EventLog, name: str, position: Position) -> int:
    count = 0
    while entries := log.read(name, position).entries:
        count, position = count + len(entries), entries[-1].position
    return count


def _skip(name: str, position: Position) -> str:
    return f"give the event up with `oplt skip {position} --model {name}`."
