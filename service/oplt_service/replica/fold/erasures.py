"""What the events of an erasure do to the state."""

from dataclasses import replace

from oplt import ConflictError
from oplt_service.events import Admit, Erase, Erased, KeepOut, Position, Rebuild
from oplt_service.replica.state import State
from oplt_service.replica.state.erased_records import parse_row, rows_of_names
from oplt_service.replica.state.erasure import Erasure

_ENDED_KEPT = 1000


def add_erasure(state: State, event: Erase, position: Position) -> None:
    """Until its records are known, which is when its rebuild begins, a source is left out whole."""
    state.require_model()
    ids, sources = event.ids, event.sources
    counts = {"ids": len(set(ids)), "sources": len(set(sources)), "queued": event.queued}
    erasure = Erasure(position, ids, sources, event.accept_incomplete, counts, key=event.key)
    state.erasures = [*state.erasures, erasure]
    if event.key:
        state.erased = state.erased.plus(event.key, rows_of_names(ids, sources))


def keep_out(state: State, event: KeepOut) -> None:
    strays = {Position.parse(at): indexes for at, indexes in event.strays.items()}
    if event.records or not strays:
        state.erased = state.erased.plus(event.key, map(parse_row, event.records))
    for at, indexes in strays.items():
        if (known := state.strays.get(at)) != []:  # Else all of the entry goes.
            state.strays[at] = sorted({*indexes, *(known or ())})


def admit(state: State, event: Admit) -> None:
    check_may_admit(state)
    if event.everything:
        state.erased = state.erased.minus_all(event.key)
    else:
        state.erased = state.erased.minus(event.key, event.ids, event.sources)


def check_may_admit(state: State) -> None:
    """An erasure that has not had its rebuild may yet add the very rows that are to go."""
    if any(one.rebuilt is None for one in state.erasures):
        raise ConflictError("", "An erasure is running; wait for it.", code="erasure_running")


def take_erasures(state: State, event: Rebuild) -> list[Position]:
    """The erasures that a rebuild begins for. No other may begin until all have ended."""
    unfinished = [one for one in state.erasures if one.ended is None]
    taken = [one.position for one in unfinished if str(one.position) in event.erases]
    if not event.erases:
        check_no_erasure(state)
    elif not taken or any(one.rebuilt for one in unfinished):
        raise ConflictError("", "These erasures have had their rebuild.")

    def begun(one: Erasure) -> Erasure:
        at, labels = str(one.position), event.erased_labels if one.position == taken[-1] else []
        if not one.attempts:  # A later attempt no longer finds the queued records.
            one = replace(
                one, counts=one.counts | event.erases[at], unmatched=event.unmatched.get(at)
            )
        return replace(one, labels=labels, attempts=one.attempts + 1)

    state.erasures = [begun(one) if one.position in taken else one for one in state.erasures]
    waiting = {name for one in state.erasures if not one.attempts for name in one.sources}
    for one in unfinished:
        if one.key and one.position in taken and (known := set(one.sources) - waiting):
            state.erased = state.erased.minus_whole_sources(one.key, known)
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
    if event.strays_before:
        first = Position.parse(event.strays_before)
        state.strays = {at: indexes for at, indexes in state.strays.items() if at >= first}
