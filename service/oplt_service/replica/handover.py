"""The last step of a rebuild, which every replica takes at the switch event.

Both models then stand at the same position, so the result is the same bits everywhere.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from oplt import LabelInfo, OpltError, UnknownLabelError
from oplt_service.events import Entry, Position
from oplt_service.replica.fold import Fold, Outcome
from oplt_service.replica.pace import Pace
from oplt_service.replica.state import State

if TYPE_CHECKING:
    from oplt import OPLT


def catch_up(rebuilt: State, entries: list[Entry], pace: Pace) -> None:
    """Apply events that were logged while the rebuild ran."""
    fold = Fold(rebuilt, pace)
    for entry in entries:
        # A switch that counted would have ended the rebuild.
        if fold.add(entry):
            fold.pass_over(entry, Outcome())
    fold.finish()


def hand_over(state: State, rebuilt: State, counts: dict[str, int], at: Position) -> None:
    """Put the rebuilt model and its duplicate window in place. The rest of the state goes on."""
    old, new, rebuild = state.model, rebuilt.model, state.running_rebuild
    if old is None or new is None or rebuild is None:
        state.end_rebuild(at, "failed", "The file of the switch holds no model.")
        return
    try:
        if new.settings.to_dict() != rebuild.settings:
            new.reconfigure(**rebuild.settings)
        _carry_names(old, new, state.lineage.edited)
        _carry_vocabulary(old, new)
    except OpltError as error:
        state.end_rebuild(at, "failed", f"The new model cannot take the old one's place: {error}")
        return
    listed = {skipped[:2] for skipped in state.skipped}
    for skipped in rebuilt.skipped:
        if skipped.example is not None and skipped[:2] not in listed:
            state.skip(skipped)
    state.model, state.window = new, rebuilt.window
    state.lineage.exclusions = rebuild.exclusions
    state.note_rules(at)
    state.rebuild = rebuild.but(status="done", ended=at, counts=counts)


def _carry_names(old: "OPLT", new: "OPLT", edited: list[str]) -> None:
    """Have every name lead where it does in the old model.

    Edits were replayed in order, but one finds no label if its examples were left out, replaced
    or not archived.
    """
    for name in [*(str(info.label) for info in new.list_labels()[1]), *edited]:
        wanted, found = _look_up(old, name), _look_up(new, name)
        if wanted is None:
            continue
        present = str(wanted.label)
        if found is None and _look_up(new, present):
            new.rename_label(present, name)
            new.rename_label(name, present)
        elif found and str(found.label) != present:
            new.merge_labels([name], present)
            new.rename_label(present, present)


def _carry_vocabulary(old: "OPLT", new: "OPLT") -> None:
    """A label keeps its display name and stays retired, even if it has no examples now."""
    named: dict[str, str | None] = {}
    retired: dict[str, str | None] = {}
    for wanted in old.list_labels()[1]:
        label = str(wanted.label)
        found = _look_up(new, label)
        if wanted.name is not None and not (found and found.name == wanted.name):
            named[label] = wanted.name
        if wanted.retired and not (found and found.retired):
            retired[label] = None
        elif found and found.retired and not wanted.retired:
            new.restore_label(label)
    for names in filter(None, (named, retired)):
        new.import_vocabulary(names)


def _look_up(model: "OPLT", label: str) -> LabelInfo | None:
    with suppress(UnknownLabelError):
        return model.label_info(label)
    return None
