"""The operator's two ways to get a stopped model going.

Both repair this replica's state, store it, and log a switch to it, so that every replica goes on
from the same bits. Replicas that cannot read as far as the switch find the snapshot instead.
"""

from functools import partial

from oplt import ConflictError
from oplt_service.archive import SNAPSHOT
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Entry, Mark, Position, Switch, encode
from oplt_service.replica.follow.follower import Follower
from oplt_service.replica.history import History
from oplt_service.replica.state import Skipped, State, write_snapshot


def recover(follower: Follower) -> Position:
    """Accept a gap: keep what is learned, learn what the log still has, and go on."""
    served = follower.served
    log, name = served.history.events, served.name
    with served.paused():
        state, fault = follower.state, served.fault
        if fault is None or fault.kind != "gap":
            cause = fault.detail if fault else "It is learning."
            raise ConflictError("", f"This replica sees no gap in the model's log. {cause}")
        served.history.archive.refuse_newer_snapshots()
        log.list_name(name)
        log.append(name, encode(Mark()), "create")
        after = state.cursor.position
        if not follower.is_recovering:
            after = _resume_point(served.history, state)
            follower.is_recovering = True
            state.end_rebuild(after, "failed", "The log has lost events meanwhile.")
            state.lineage.lacks, state.lineage.is_lack_accepted = "gap", False
            state.skip(
                Skipped(
                    str(fault.position), None, None, f"An operator accepted a gap. {fault.cause}"
                )
            )
        while True:
            page = log.read(name, after)
            for entry in page.entries:
                _apply_or_skip(follower, entry)
                after = entry.position
            if not page.entries or after == page.head.last:
                break
        state.cursor = state.cursor._replace(ordinal=page.head.added)
        return _log_switch(follower, skips=None)


def skip(follower: Follower, position: Position) -> Position:
    """Give up the event at which the model has stopped."""
    served, history = follower.served, follower.served.history
    with served.paused():
        state, fault = follower.state, served.fault
        if fault is None or fault.kind == "gap" or not served.position < position == fault.position:
            cause = fault.detail if fault else "It is learning."
            raise ConflictError(
                "position", f"is no event at which this replica has stopped. {cause}"
            )
        history.archive.refuse_newer_snapshots()
        before = state.cursor
        page = history.events.read(served.name, before.position, count=1)
        entries = page.entries if page.follows(before) else history.archive.entries_after(before)
        if not entries or entries[0].position != position:
            raise UnavailableError("The event is no longer where it was; look at the model again.")
        kept = state.n_skipped, state.skipped.copy(), state.rebuild
        state.cursor = before.past(entries[0])
        state.end_rebuild(position, "failed", "An operator skipped an event meanwhile.")
        state.lineage.given_up.append(position)
        state.skip(Skipped(str(position), None, None, f"An operator skipped it ({fault.kind})."))
        try:
            return _log_switch(follower, skips=position)
        except UnavailableError:
            if served.fault:  # Not known to be in the log, so the skip has not happened.
                state.cursor, (state.n_skipped, state.skipped, state.rebuild) = before, kept
                state.lineage.given_up.pop()
            raise


def _resume_point(history: History, state: State) -> Position:
    """The position after which the log's entries are new to this replica."""
    log, name, at = history.events, history.name, state.cursor.position
    page = log.read(name, START.position, count=1)
    if page.head.removed == 0 and START.past(page.entries[0]) != state.origin:
        return START.position
    if log.read(name, at, count=0).anchor in (None, state.cursor.digest):
        return at
    ms, sequence = at  # Another event has taken this position.
    return Position(ms, sequence - 1) if sequence else Position(ms - 1, 2**64 - 1)


def _apply_or_skip(follower: Follower, entry: Entry) -> None:
    state = follower.state
    # An earlier switch that rewinds would lead back to before the gap.
    state.switched = max(state.switched, entry.position)
    fault = follower.apply([entry])
    if follower.must_restore:
        raise UnavailableError("The learner failed on the way; run the command again.")
    if fault and fault.kind == "newer":
        rule = f"The event at {entry.position} is of a newer release; upgrade oplt, then recover."
        raise ConflictError("", rule, code="newer_format")
    if fault:
        state.cursor = state.cursor.past(entry)
        state.lineage.given_up.append(entry.position)
        state.skip(Skipped(str(entry.position), None, None, f"Recovery skipped it ({fault.kind})."))


def _log_switch(follower: Follower, skips: Position | None) -> Position:
    state, history = follower.state, follower.served.history
    # A rebuild that began among the events since the gap may be reading across it.
    state.end_rebuild(state.cursor.position, "failed", "The model was recovered meanwhile.")
    write = partial(write_snapshot, state)
    file, checksum = history.archive.put_file(write, SNAPSHOT)
    reaches = str(state.cursor.position)
    switch = Switch(file=file, checksum=checksum, reaches=reaches, skips=skips and str(skips))
    # The model may have been deleted after the event at which this replica stopped.
    position = history.events.append(history.name, encode(switch), "reopen")
    state.switched = position
    state.note_switch(file, position)
    follower.is_recovering = False
    follower.publish({})
    follower.set_fault(None)
    history.archive.put_snapshot(write, state.cursor)
    return position
