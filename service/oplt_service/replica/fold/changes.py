"""What each event other than feedback and a switch does to the state.

A change that the state rules out raises `OpltError` and alters nothing.
"""

from dataclasses import fields, replace
from typing import Any

from oplt import ConflictError, Recipe, Settings
from oplt.labels.editing import check_names
from oplt.model import Model, factory
from oplt_service import events
from oplt_service.events import Edit, Event, Limits, Position, as_edit
from oplt_service.replica.fold import erasures
from oplt_service.replica.state import Attempt, Exclusion, State
from oplt_service.replica.state.erasure import ErasedNames

_LIVE = frozenset(setting.name for setting in fields(Settings) if setting.metadata["live"])
_DISPLACED = "An earlier rebuild was waiting for consent, and is dropped."


def apply_change(state: State, event: Event, position: Position) -> None:
    match event:
        case events.Create():
            recipe = Recipe.from_dict(event.recipe or {"settings": event.settings})
            if state.model is None:
                state.limits = Limits(**event.limits)
                state.recipe_version = (event.recipe or {}).get("version", 1)
                state.start_over(factory.create(recipe), position)
            else:
                check_same_settings(state.model.recipe.settings, recipe.settings)
        case events.Configure():
            _configure(state, state.require_model(), event)
            state.note_rules(position)
        case events.Clear():
            old = state.require_model().recipe
            recipe = Recipe.from_dict(event.recipe) if event.recipe else old
            settings = replace(old.settings, table_layout="")
            state.start_over(factory.create(replace(recipe, settings=settings)), position)
        case events.Delete():
            state.require_model()
            state.start_over(None, position)
        case events.Vocabulary() | events.Taxonomy():
            state.require_model().edit(as_edit(event))
        case events.Refit() if state.model is not None:
            state.quality.refit(state.model)
        case events.Rebuild():
            _begin_rebuild(state, state.require_model(), event, position)
        case events.Abandon():
            _abandon_rebuild(state, event, position)
        case events.Erase():
            erasures.add_erasure(state, event, position)
        case events.KeepOut():
            erasures.keep_out(state, event)
        case events.Admit():
            erasures.admit(state, event)
        case events.Erased():
            erasures.end_erasures(state, event, position)
        case _ if isinstance(event, Edit):
            model = state.require_model()
            _check_edit(state.limits, event)
            if not event.old_rules:
                check_names(model.labels, as_edit(event))
            model.edit(as_edit(event))
            state.lineage.note_edit(event)


def _configure(state: State, model: Model, event: events.Configure) -> None:
    before = model.recipe.settings.to_dict()
    if settings := _effective(model, event.settings):
        model = state.model = factory.configured(model, settings)
    state.limits = replace(state.limits, **event.limits)
    if rebuild := state.running_rebuild:
        # Settings changed during the rebuild override the rebuild's, unless a fixed one is
        # only repeated.
        now = model.recipe.settings.to_dict()
        changed = {n: now[n] for n in settings if n in _LIVE or now[n] != before[n]}
        state.rebuild = replace(rebuild, settings=rebuild.settings | changed)


def _effective(model: Model, changes: dict[str, Any]) -> dict[str, Any]:
    """Without the settings that releases up to 0.2.0 logged where they had no effect."""
    is_forest = changes.get("algorithm", model.recipe.settings.algorithm) != "oplt"
    ignored = ("preset", "search_limit") if is_forest else ("forest_trees",)
    return {name: value for name, value in changes.items() if name not in ignored}


def _begin_rebuild(state: State, model: Model, event: events.Rebuild, position: Position) -> None:
    check_no_rebuild(state)
    check_waiting(state, event)
    waiting = state.waiting_rebuild
    accepted = waiting if event.accepts else None
    changes = _effective(model, event.settings)
    check_same_encoder(model.recipe, changes)
    settings = model.recipe.with_settings(changes).settings.to_dict()
    erases = erasures.take_erasures(state, event)
    state.lineage.refused = []
    exclusions = [] if event.reinstate else list(state.lineage.exclusions)
    if erases:
        names = ErasedNames([one for one in state.erasures if one.position in erases])
        exclusions = [replace(one, without=names.taken_from(one.without)) for one in exclusions]
        exclusions = [one for one in exclusions if one.without != events.Without()]
    if event.without:
        # What was sent while it waited for consent stays.
        exclusions.append(Exclusion(event.without, accepted.position if accepted else position))
    if not event.old_rules:
        exclusions = [
            replace(one, retries_until=one.retries_until or position) for one in exclusions
        ]
    state.rebuild = Attempt(
        token=event.token,
        position=position,
        after=state.cursor,
        tree=event.tree,
        epochs=event.epochs,
        accept_incomplete=event.accept_incomplete,
        settings=settings,
        exclusions=exclusions,
        erases=erases,
        compare_only=event.compare_only,
        comparison=accepted.comparison if accepted else None,
        detail=_DISPLACED if waiting and not accepted else None,
    )


def _abandon_rebuild(state: State, event: events.Abandon, position: Position) -> None:
    if (rebuild := state.rebuild) is None or rebuild.token != event.rebuild:
        return
    if event.comparison and rebuild.status == "running":
        state.rebuild = replace(rebuild, comparison=event.comparison)
        state.end_rebuild(position, "compared" if rebuild.compare_only else "waiting")
    else:
        state.end_rebuild(position, "cancelled" if event.cancelled else "failed", event.reason)


def check_waiting(state: State, event: events.Rebuild) -> None:
    """Another rebuild takes a waiting one's place, but a mere comparison must change nothing."""
    waiting = state.waiting_rebuild
    if event.accepts and not (waiting and waiting.token == event.accepts):
        raise ConflictError("", "That rebuild no longer waits for consent.")
    if waiting and event.compare_only:
        detail = "A rebuild waits for consent; accept it, or cancel it with DELETE."
        raise ConflictError("", detail, code="rebuild_running")


def check_no_rebuild(state: State) -> None:
    if state.running_rebuild:
        detail = "A rebuild is running; wait for it, or cancel it with DELETE."
        raise ConflictError("", detail, code="rebuild_running")


def check_same_encoder(recipe: Recipe, changes: dict[str, Any]) -> None:
    """The log holds one encoder's vectors, so a rebuild may add an encoder but not change it."""
    old, new = recipe.settings, recipe.with_settings(changes).settings
    if old.embedding_size and (old.embedding_size, old.encoder_checksum) != (
        new.embedding_size,
        new.encoder_checksum,
    ):
        rule = "cannot change, as the log holds its vectors; send the examples to a new model"
        raise ConflictError("encoder", rule, code="encoder_differs")


def _check_edit(limits: Limits, edit: Edit) -> None:
    """Only a new name is held to the limit: a label that is too long must be free to lose it."""
    if isinstance(edit, events.Rename):
        limits.check_length("to", edit.to)
    elif isinstance(edit, events.Merge):
        limits.check_batch("labels", len(edit.labels))
        limits.check_length("into", edit.into)


def check_same_settings(present: Settings, wanted: Settings) -> None:
    # The layout is learned from files, so one that was not asked for is no difference.
    theirs = wanted.to_dict() | {"table_layout": wanted.table_layout or present.table_layout}
    if other := [name for name, value in present.to_dict().items() if theirs[name] != value]:
        rule = "the model exists with another value; change it with PATCH, or DELETE it first"
        raise ConflictError(", ".join(other), rule)
