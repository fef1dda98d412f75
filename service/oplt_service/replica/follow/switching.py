"""Applies a switch: the one event that needs more than the log, as it names a file in the store."""

from dataclasses import replace

from oplt import OpltError
from oplt.labels.inherit import inherit
from oplt_service.archive import IMPORT, SNAPSHOT, ModelArchive
from oplt_service.events import Entry, Limits, Position, Switch
from oplt_service.replica.fold.catch_up import NO_LABEL_LIMITS, CatchUp, ensure_settings
from oplt_service.replica.fold.fold import Fold, Outcome
from oplt_service.replica.history import History
from oplt_service.replica.state import ImportedFile, State, read_model, read_snapshot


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
            _take_rebuilt(state, rebuilt, switch, at)
        fold.mark_applied(entry, Outcome())
    elif switch.reaches is None:
        fold.mark_applied(entry, Outcome(created=_take_imported(state, archive, switch, at)))
    else:
        state = _load(archive, switch)
        state.switched = at
    state.note_switch(switch.file, at)
    return state


def _take_rebuilt(state: State, rebuilt: State, switch: Switch, at: Position) -> None:
    """Put the rebuilt model and its duplicate window in place. The rest of the state goes on.

    Both models stand at the same position, so the result is the same bits on every replica.
    """
    old, new, rebuild = state.model, rebuilt.model, state.running_rebuild
    if old is None or new is None or rebuild is None:
        state.end_rebuild(at, "failed", "The file of the switch holds no model.")
        return
    try:
        ensure_settings(new, rebuild.settings | NO_LABEL_LIMITS)
        lineage = state.lineage
        names = lineage.edited + (old.labels.former_names() if switch.all_former_names else [])
        has_lost = rebuild.accept_incomplete or (bool(lineage.lacks) and not switch.from_import)
        inherit(new, old.labels, names, teach_names=has_lost)
        ensure_settings(new, rebuild.settings)
    except OpltError as error:
        state.end_rebuild(at, "failed", f"The new model cannot take the old one's place: {error}")
        return
    if rebuild.erases:  # An id or a reason may be an erased example's.
        kept, since = (
            {(one.position, one.example) for one in rebuilt.skipped},
            str(rebuild.position),
        )
        for one in state.skipped.copy():
            is_found_again = one.example is None or (one.position, one.example) in kept
            if one.position < since and not is_found_again:
                state.skipped.remove(one)
    listed = {(skipped.position, skipped.example) for skipped in state.skipped}
    for skipped in rebuilt.skipped:
        if skipped.example is not None and (skipped.position, skipped.example) not in listed:
            state.skip(skipped)
    state.model, state.window = new, rebuilt.window
    if rebuild.erases or rebuild.exclusions != lineage.exclusions:
        state.quality.empty_window()
    lineage.exclusions = [replace(one, switched=one.switched or at) for one in rebuild.exclusions]
    lineage.refused = []
    if not switch.from_import:
        lineage.imported = None
    lineage.is_lack_accepted = lineage.lacks == "gap" or bool(
        lineage.lacks and not lineage.imported
    )
    state.note_rules(at)
    state.rebuild = replace(rebuild, counts=switch.counts)
    state.end_rebuild(at, "done", switch.detail)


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
    state.lineage.imported = ImportedFile(switch.file, switch.checksum)
    return created


def _load(archive: ModelArchive, switch: Switch) -> State:
    with archive.open_file(switch.file, switch.checksum, SNAPSHOT) as file:
        return read_snapshot(file)
