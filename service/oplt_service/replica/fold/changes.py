"""What each event other than feedback and a switch does to the state.

A change that the state rules out raises `OpltError` and alters nothing.
"""

from dataclasses import fields, replace
from typing import TYPE_CHECKING

import oplt
from oplt import ConflictError, Settings
from oplt_service.errors import UnknownModelError
from oplt_service.events import (
    Abandon,
    Clear,
    Configure,
    Create,
    Delete,
    Edit,
    Event,
    Limits,
    Mark,
    Merge,
    Position,
    Rebuild,
    Rename,
    Restore,
    Retire,
    Vocabulary,
)
from oplt_service.replica.state import Attempt, Exclusion, State

if TYPE_CHECKING:
    from oplt import OPLT

NO_MODEL = "The model does not exist; create it with PUT."
_LIVE = frozenset(setting.name for setting in fields(Settings) if setting.metadata["live"])


def apply_change(state: State, event: Event, position: Position) -> None:
    model = state.model
    match event:
        case Mark():
            pass
        case Create():
            settings = Settings.from_dict(event.settings)
            if model is None:
                state.limits = Limits(**event.limits)
                state.start_over(oplt.OPLT(**settings.to_dict()), position)
            else:
                check_same_settings(model.settings, settings)
        case Abandon():
            if state.is_rebuilding(event.rebuild):
                state.end_rebuild(
                    position, "cancelled" if event.cancelled else "failed", event.reason
                )
        case _ if model is None:
            raise UnknownModelError(NO_MODEL)
        case Configure() if model is not None:
            _configure(state, model, event)
            state.note_rules(position)
        case Clear() if model is not None:
            state.start_over(oplt.OPLT(**model.settings.to_dict()), position)
        case Delete():
            state.start_over(None, position)
        case Vocabulary() if model is not None:
            model.import_vocabulary(event.names, teach=event.teach)
        case Rename() | Merge() | Retire() | Restore() if model is not None:
            _check_edit(state.limits, event)
            edit_labels(model, event)
            state.lineage.note_edit(event)
        case Rebuild() if model is not None:
            _begin_rebuild(state, model, event, position)


def _configure(state: State, model: "OPLT", event: Configure) -> None:
    before = model.settings.to_dict()
    if event.settings:
        model.reconfigure(**event.settings)
    state.limits = replace(state.limits, **event.limits)
    if rebuild := state.running_rebuild:
        # Settings changed during the rebuild override the rebuild's, unless a fixed one is
        # only repeated.
        now = model.settings.to_dict()
        changed = {n: now[n] for n in event.settings if n in _LIVE or now[n] != before[n]}
        state.rebuild = replace(rebuild, settings=rebuild.settings | changed)


def _begin_rebuild(state: State, model: "OPLT", event: Rebuild, position: Position) -> None:
    check_no_rebuild(state)
    state.lineage.refused = []
    exclusions = [] if event.reinstate else list(state.lineage.exclusions)
    if event.without:
        exclusions.append(Exclusion(event.without, position))
    state.rebuild = Attempt(
        token=event.token,
        position=position,
        after=state.cursor,
        tree=event.tree,
        epochs=event.epochs,
        accept_incomplete=event.accept_incomplete,
        settings=Settings.from_dict(model.settings.to_dict() | event.settings).to_dict(),
        exclusions=exclusions,
    )


def check_no_rebuild(state: State) -> None:
    if state.running_rebuild:
        detail = "A rebuild is running; wait for it, or cancel it with DELETE."
        raise ConflictError("", detail, code="rebuild_running")


def edit_labels(model: "OPLT", edit: Edit) -> None:
    match edit:
        case Rename():
            model.rename_label(edit.label, edit.to)
        case Merge():
            model.merge_labels(edit.labels, edit.into)
        case Retire():
            model.retire_label(edit.label)
        case Restore():
            model.restore_label(edit.label)


def _check_edit(limits: Limits, edit: Edit) -> None:
    """Only a new name is held to the limit: a label that is too long must be free to lose it."""
    if isinstance(edit, Rename):
        limits.check_length("to", edit.to)
    elif isinstance(edit, Merge):
        limits.check_batch("labels", len(edit.labels))
        limits.check_length("into", edit.into)


def check_same_settings(present: Settings, wanted: Settings) -> None:
    theirs = wanted.to_dict()
    if other := [name for name, value in present.to_dict().items() if theirs[name] != value]:
        rule = "the model exists with another value; change it with PATCH, or DELETE it first"
        raise ConflictError(", ".join(other), rule)
