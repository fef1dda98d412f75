"""Applies a switch: the one event that needs more than the log, as it names a file in the store."""

from oplt_service.archive import IMPORT, SNAPSHOT, ModelArchive
from oplt_service.events import Entry, Limits, Position, Switch
from oplt_service.replica.fold.fold import Fold, Outcome
from oplt_service.replica.fold.handover import CatchUp, hand_over
from oplt_service.replica.history import History
from oplt_service.replica.state import State, read_model, read_snapshot


def apply_switch(fold: Fold, entry: Entry, switch: Switch, history: History) -> State:
    """The state to go on from: the fold's own, or after a recovery, the file's.

    Nothing has changed if the file or the history cannot be read.
    """
    state, at, archive = fold.state, entry.position, history.archive
    if switch.rebuild is not None:
        if state.is_rebuilding(switch.rebuild):
            rebuilt = _load(archive, switch)
            catch_up = CatchUp(rebuilt, state.lineage)
            for entries in history.read(rebuilt.cursor, state.cursor.position):
                catch_up.apply(entries)
            hand_over(state, rebuilt, switch, at)
        fold.mark_applied(entry, Outcome())
    elif switch.reaches is None:
        fold.mark_applied(entry, Outcome(created=_take_imported(state, archive, switch, at)))
    else:
        state = _load(archive, switch)
        state.switched = at
    state.note_switch(switch.file, at)
    return state


def _take_imported(state: State, archive: ModelArchive, switch: Switch, at: Position) -> bool:
    """True if that creates the model."""
    with archive.open_file(switch.file, switch.checksum, IMPORT) as file:
        model = read_model(file)
    created = state.model is None
    if created:
        state.limits = Limits(**switch.limits)
        state.start_over(model, at)
    else:
        # The duplicate window stays: a retry from before the import still adds nothing.
        edited = state.lineage.edited
        state.replace_model(model, at, "Another model was imported meanwhile.")
        # The file may be an export of this model. A name that it does not know is ignored.
        state.lineage.edited = edited
    state.lineage.lacks = "import"
    return created


def _load(archive: ModelArchive, switch: Switch) -> State:
    with archive.open_file(switch.file, switch.checksum, SNAPSHOT) as file:
        return read_snapshot(file)
