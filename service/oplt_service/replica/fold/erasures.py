"""What the events of an erasure do to the state."""

from dataclasses import replace

from oplt import ConflictError
from oplt_service.events import Erase, Erased, Position, Rebuild
from oplt_service.replica.state import State
from oplt_service.replica.state.erasure import Erasure

_ENDED_KEPT = 1000


def add_erasure(state: State, event: Erase, position: Position) -> None:
    state.require_model()
    counts = {"ids": len(event.ids), "sources": len(event.sources), "queued": event.queued}
    erasure = Erasure(position, event.ids, event.sources, event.accept_incomplete, counts)
    state.erasures = [*state.erasures, erasure]


def take_erasures(state: State, event: Rebuild) -> list[Position]:
    """The erasures that a rebuild begins for. No other may begin until all have ended."""
    unfinished = [one for one in state.erasures if one.ended is None]
    taken = [one.position for one in unfinished if str(one.position) in event.erases]
    if not event.erases:
        check_no_erasure(state)
    elif not taken or any(one.rebuilt for one in unfinished):
        raise ConflictError("", "These erasures have had their rebuild.")

    def begun(one: Erasure) -> Erasure:
        counts = one.counts | event.erases[str(one.position)]
        labels = event.erased_labels if one.position == taken[-1] else []
        return replace(one, counts=counts, labels=labels, attempts=one.attempts + 1)

    state.erasures = [begun(one) if one.position in taken else one for one in state.erasures]
    return taken


def check_no_erasure(state: State) -> None:
    if state.is_erasing:
        detail = "An erasure is running, and rebuilds the model itself; wait for it."
        raise ConflictError("", detail, code="rebuild_running")


def end_erasures(state: State, event: Erased, position: Position) -> None:
    through, erasures = Position.parse(event.through), []
    for one in state.erasures:
        if one.rebuilt and one.ended is None and one.position <= through:
            ended = replace(one, ids=[], sources=[], labels=[], ended=position)
            problems, notes = one.problems + event.problems, one.notes + event.notes
            erasures.append(replace(ended, problems=problems, notes=notes))
        else:
            erasures.append(one)
    excess = sum(one.ended is not None for one in erasures) - _ENDED_KEPT
    state.erasures = erasures[max(0, excess) :]
