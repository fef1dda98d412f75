"""What becomes of a machine's labels in the queue once its examples are undone.

An undo changes only the model's lineage. The first request to the queue after it, on any replica,
then drops the proposals that it covers, and a note tells the other replicas that this is done.
"""

from collections.abc import Iterable

from oplt import Example
from oplt_service.events import Position
from oplt_service.log import Log
from oplt_service.log.queue import Record
from oplt_service.replica.rebuild.rollback import Filter
from oplt_service.replica.state import State


def drop_undone(log: Log, name: str, state: State) -> None:
    exclusions, key = state.lineage.exclusions, f"{{{name}}}:undone"
    latest = max((one.switched for one in exclusions if one.switched), default=None)
    if latest is None or ((noted := log.notes.get(key)) and Position.parse(noted) >= latest):
        return
    filters = [*map(Filter, exclusions)]
    log.queue.change_all(name, lambda r: r.without_proposal() if _is_undone(r, filters) else r)
    log.notes.put(key, str(latest))


def is_learned(record: Record, state: State) -> bool:
    """Whether the record's proposal was logged, and no undo covers it, even one still to end."""
    pending = state.running_rebuild or state.waiting_rebuild
    exclusions = state.lineage.exclusions + (pending.exclusions if pending else [])
    is_logged = record.proposal is not None and record.proposal.position is not None
    return is_logged and not _is_undone(record, map(Filter, exclusions))


def _is_undone(record: Record, filters: Iterable[Filter]) -> bool:
    if (proposal := record.proposal) is None or not (proposal.example and proposal.position):
        return False
    example = Example(id=record.id, source=proposal.example["source"])
    position = Position.parse(proposal.position)
    return any(one.matches(example, position, proposal.index) for one in filters)
