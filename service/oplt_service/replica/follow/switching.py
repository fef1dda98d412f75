"""Applies a switch: the one event that needs more than the log, as it names a file in the store."""

from dataclasses import replace
from itertools import filterfalse

from oplt import OpltError, Recipe
from oplt_service.archive import IMPORT, SNAPSHOT, ModelArchive
from oplt_service.errors import DamagedError
from oplt_service.events import Entry, Limits, Position, Switch
from oplt_service.replica.fold.catch_up import NO_LABEL_LIMITS, CatchUp, ensure_settings
from oplt_service.replica.fold.fold import Fold, Outcome
from oplt_service.replica.fold.inherit import inherit
from oplt_service.replica.history import History
from oplt_service.replica.state import ImportedFile, State, read_model, read_snapshot
from oplt_service.replica.state.duplicates import DuplicateWindow
from oplt_service.replica.state.erasure import ErasedNames


def apply_switch(fold: Fold, entry: Entry, switch: Switch, history: History) -> State:
    """The state to go on from: the fold's own, or after a recovery or an upgrade, the file's.

    Nothing has changed if the file or the history cannot be read.
    """
    state, at, archive = fold.state, entry.position, history.archive
    if switch.rebuild is not None:
        if state.is_rebuilding(switch.rebuild):
            rebuilt = _load(archive, switch)
            catch_up = CatchUp(rebuilt, state)
            for entries in history.read(rebuilt.cursor, state.cursor.position):
                catch_up.apply(entries)
            _take_rebuilt(state, rebuilt, switch, at)
        fold.mark_applied(entry, Outcome())
    elif switch.reaches is None:
        fold.mark_applied(entry, Outcome(created=_take_imported(state, archive, switch, at)))
    elif switch.recipe_version:
        if state.snapshot_due > Position.parse(switch.reaches):
            fold.mark_applied(entry, Outcome())
            state.note_file(switch.file, at)
            return state
        state = _take_upgraded(fold, entry, switch, history)
    else:
        state = _load(archive, switch)
        state.switched = at
    state.note_switch(switch.file, at)
    return state


def _take_upgraded(fold: Fold, entry: Entry, switch: Switch, history: History) -> State:
    """The file's state, brought up to the switch.

    Without the file nothing is lost: this replica keeps its state, and will log a switch to that.
    """
    try:
        upgraded = Fold(_load(history.archive, switch))
        for entries in history.read(upgraded.state.cursor, fold.state.cursor.position):
            for earlier in entries:
                if void := upgraded.add(earlier):  # Any other switch would have voided this one.
                    upgraded.mark_applied(earlier, Outcome())
                    upgraded.state.note_file(void.file, earlier.position)
        upgraded.state.recipe_version = switch.recipe_version
    except DamagedError:
        upgraded, fold.state.recipe_version = fold, 0
    upgraded.mark_applied(entry, Outcome())
    upgraded.finish()
    return upgraded.state


def _take_rebuilt(state: State, rebuilt: State, switch: Switch, at: Position) -> None:
    """Put the rebuilt model and its duplicate window in place. The rest of the state goes on.

    Both models stand at the same position, so the result is the same bits on every replica.
    """
    old, new, rebuild = state.model, rebuilt.model, state.running_rebuild
    if old is None or new is None or rebuild is None:
        state.end_rebuild(at, "failed", "The file of the switch holds no model.")
        return
    is_erased = ErasedNames([e for e in state.erasures if e.position in rebuild.erases]).has_label
    try:
        settings = rebuild.settings
        if switch.old_rules:  # Only the file still has those that the old model had no use for.
            own = new.recipe.settings
            settings = settings | {"preset": own.preset, "forest_trees": own.forest_trees}
            settings = Recipe.from_dict({"version": 2, "settings": settings}).settings.to_dict()
        ensure_settings(new, settings | NO_LABEL_LIMITS)
        lineage = state.lineage
        names = lineage.edited + (old.labels.former_names() if switch.all_former_names else [])
        has_lost = rebuild.accept_incomplete or (bool(lineage.lacks) and not switch.from_import)
        inherit(new, old.labels, names, teach_names=has_lost, without=is_erased)
        ensure_settings(new, settings)
    except OpltError as error:
        state.end_rebuild(at, "failed", f"The new model cannot take the old one's place: {error}")
        return
    if rebuild.erases:
        _drop_erased_skips(state, rebuilt, rebuild.position)
    listed = {(skipped.position, skipped.example) for skipped in state.skipped}
    for skipped in rebuilt.skipped:
        if skipped.example is not None and (skipped.position, skipped.example) not in listed:
            state.skip(skipped)
    # The list has only the latest ones. The rebuild has counted all that its model lacks.
    state.n_skipped = max(state.n_skipped, rebuilt.n_skipped)
    state.model, state.window = new, rebuilt.window
    if rebuild.erases or rebuild.changes_exclusions(lineage):
        state.quality.note_undo()
    lineage.exclusions = [replace(one, switched=one.switched or at) for one in rebuild.exclusions]
    lineage.refused, lineage.edited = [], [*filterfalse(is_erased, lineage.edited)]
    if not switch.from_import:
        lineage.imported, state.window_at_import = None, DuplicateWindow()
    lineage.is_lack_accepted = lineage.lacks == "gap" or bool(
        lineage.lacks and not lineage.imported
    )
    state.note_rules(at)
    state.rebuild = replace(
        rebuild, counts=switch.counts, comparison=switch.comparison or rebuild.comparison
    )
    state.end_rebuild(at, "done", switch.detail)


def _drop_erased_skips(state: State, rebuilt: State, before: Position) -> None:
    """A skipped example's id or reason may be an erased one's. The rebuild met all others again."""
    kept = {(one.position, one.example) for one in rebuilt.skipped}
    for one in state.skipped.copy():
        is_kept = one.example is None or (one.position, one.example) in kept
        if one.position < str(before) and not is_kept:
            state.skipped.remove(one)


def _take_imported(state: State, archive: ModelArchive, switch: Switch, at: Position) -> bool:
    """True if that creates the model."""
    with archive.open_file(switch.file, switch.checksum, IMPORT) as file:
        model = read_model(file)
    created = state.model is None
    if created:
        state.limits = Limits(**switch.limits)
        state.recipe_version = 0 if model.is_converted else model.recipe.version
        state.start_over(model, at)
    else:
        if not switch.old_rules:  # Nothing tells what the file has learned, so all may be taught.
            state.window = DuplicateWindow()
        edited = state.lineage.edited
        state.replace_model(model, at, "Another model was imported meanwhile.")
        # The file may be an export of this model. A name that it does not know is ignored.
        state.lineage.edited = edited
    state.note_import(ImportedFile(switch.file, switch.checksum))
    return created


def _load(archive: ModelArchive, switch: Switch) -> State:
    with archive.open_file(switch.file, switch.checksum, SNAPSHOT) as file:
        return read_snapshot(file)
