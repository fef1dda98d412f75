"""The last step of a rebuild, which every replica takes at the switch event.

Both models then stand at the same position, so the result is the same bits everywhere.
"""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from oplt import Example, InputError, LabelInfo, OpltError, UnknownLabelError
from oplt_service.events import Configure, Entry, Event, Position, Switch
from oplt_service.replica.fold.fold import Fold, Outcome, Queued
from oplt_service.replica.state import Lineage, State

if TYPE_CHECKING:
    from oplt import OPLT


_MOST_LABELS = 10**8
# A rebuilt model takes all that was accepted in its day. Its own limits hold from the switch on.
NO_LABEL_LIMITS: dict[str, Any] = {"closed_vocabulary": False, "max_labels": _MOST_LABELS}


class CatchUp(Fold):
    """Applies the events that were logged while the rebuild ran, as the old model judged them.

    `lineage` is the old model's, which must have applied them all.
    """

    def __init__(self, rebuilt: State, lineage: Lineage) -> None:
        super().__init__(rebuilt)
        self._given_up, self._refused = set(lineage.given_up), set(lineage.refused)

    def apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            # A switch that counted would have ended the rebuild.
            if entry.position in self._given_up or self.add(entry):
                self.mark_applied(entry, Outcome())
        self.finish()

    def learn(
        self, model: "OPLT", examples: list[Example], queue: list[Queued]
    ) -> dict[int, InputError]:
        refused = {
            index: InputError("", "The model refused it when it came.")
            for index, queued in enumerate(queue)
            if (queued.position, queued.example) in self._refused
        }
        places = [index for index in range(len(examples)) if index not in refused]
        learned = model.learn_examples([examples[index] for index in places])
        return refused | {places[index]: error for index, error in learned.refused.items()}

    def change(self, event: Event, position: Position) -> None:
        super().change(event, position)
        if isinstance(event, Configure) and self.state.model is not None:
            _configure(self.state.model, NO_LABEL_LIMITS)


def hand_over(state: State, rebuilt: State, switch: Switch, at: Position) -> None:
    """Put the rebuilt model and its duplicate window in place. The rest of the state goes on."""
    old, new, rebuild = state.model, rebuilt.model, state.running_rebuild
    if old is None or new is None or rebuild is None:
        state.end_rebuild(at, "failed", "The file of the switch holds no model.")
        return
    try:
        _configure(new, rebuild.settings | NO_LABEL_LIMITS)
        _carry_names(old, new, state.lineage.edited)
        if rebuild.accept_incomplete or state.lineage.lacks:
            _teach_lost_names(old, new)
        _lift_retirements(old, new)
        _carry_vocabulary(old, new)
        _configure(new, rebuild.settings)
    except OpltError as error:
        state.end_rebuild(at, "failed", f"The new model cannot take the old one's place: {error}")
        return
    listed = {(skipped.position, skipped.example) for skipped in state.skipped}
    for skipped in rebuilt.skipped:
        if skipped.example is not None and (skipped.position, skipped.example) not in listed:
            state.skip(skipped)
    state.model, state.window = new, rebuilt.window
    lineage = state.lineage
    if rebuild.exclusions != lineage.exclusions:
        state.quality.empty_window()
    lineage.exclusions = [replace(one, switched=one.switched or at) for one in rebuild.exclusions]
    lineage.is_lack_accepted, lineage.refused = lineage.lacks is not None, []
    state.note_rules(at)
    state.rebuild = replace(
        rebuild, status="done", ended=at, counts=switch.counts, detail=switch.detail
    )


def _configure(model: "OPLT", settings: dict[str, Any]) -> None:
    if not settings.items() <= model.settings.to_dict().items():
        model.reconfigure(**settings)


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
        if found is None and name != present:
            if _look_up(new, present) is None:
                _introduce(new, present)
            new.rename_label(present, name)
            new.rename_label(name, present)
        elif found and str(found.label) != present:
            new.merge_labels([name], present)
            new.rename_label(present, present)


def _introduce(model: "OPLT", label: str) -> None:
    """Make a label known with no examples: a later epoch counts nothing, and a rejection takes
    back the score that the label got by coming."""
    coming = Example("", labels=(label,), partial=True)
    rejection = Example("", rejected=(label,), partial=True)
    for error in model.learn_examples([coming, rejection], again=True).refused.values():
        raise error


def _teach_lost_names(old: "OPLT", new: "OPLT") -> None:
    """A label that had learned only its name does so again, if its vocabulary's event is lost."""
    names = {
        str(info.label): info.name
        for info in old.list_labels()[1]
        if info.name and not info.examples and _look_up(new, str(info.label)) is None
    }
    if names:
        new.import_vocabulary(names, teach=True)


def _lift_retirements(old: "OPLT", new: "OPLT") -> None:
    """Restore what the old model has not retired, or not in the same way: by hand or vocabulary."""
    wanted, have = old.vocabulary, new.vocabulary
    for info in old.list_labels()[1]:
        label = str(info.label)
        found, is_withdrawn = _look_up(new, label), have.get(label, "") is None
        is_alike = info.retired and is_withdrawn == (wanted.get(label, "") is None)
        if (is_withdrawn or (found and found.retired)) and not is_alike:
            if found is None:
                _introduce(new, label)
            new.restore_label(label)


def _carry_vocabulary(old: "OPLT", new: "OPLT") -> None:
    """A label keeps its display name and stays retired, whether or not it ever had examples."""
    wanted, labels = old.vocabulary, old.list_labels()[1]
    # The vocabulary does not show the name of a label that it has retired.
    names = wanted | {str(info.label): info.name for info in labels if info.name}
    withdrawn = {label: name for label, name in wanted.items() if name is None}
    for entries in ({label: name for label, name in names.items() if name}, withdrawn):
        have = new.vocabulary
        if lost := {label: name for label, name in entries.items() if have.get(label, "") != name}:
            new.import_vocabulary(lost)
    for info in labels:
        label = str(info.label)
        if info.retired and label not in withdrawn:
            # Retired by hand, which no later vocabulary may undo.
            if _look_up(new, label) is None:
                _introduce(new, label)
            new.retire_label(label)


def _look_up(model: "OPLT", label: str) -> LabelInfo | None:
    with suppress(UnknownLabelError):
        return model.label_info(label)
    return None
