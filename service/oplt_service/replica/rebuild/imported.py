"""Where a history begins: with an empty model, or with an imported one."""

from dataclasses import fields

from oplt import Recipe, Settings
from oplt.model import Model, factory
from oplt_service.archive import IMPORT, ModelArchive
from oplt_service.errors import DamagedError
from oplt_service.events import Rebuild
from oplt_service.replica.fold.catch_up import NO_LABEL_LIMITS, ensure_settings
from oplt_service.replica.fold.inherit import inherit_moved_names
from oplt_service.replica.rebuild.history_filter import HistoryFilter
from oplt_service.replica.rebuild.spool import Sink
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Exclusion, Lineage, read_model
from oplt_service.replica.state.erasure import ErasedNames


def load_imported(archive: ModelArchive, lineage: Lineage) -> Model | None:
    """None if there was no import, a rebuild has done without it, or its file is lost."""
    if lineage.imported is None:
        return None
    try:
        with archive.open_file(lineage.imported.name, lineage.imported.checksum, IMPORT) as file:
            return read_model(file)
    except DamagedError:
        return None


def first_model(served: ServedModel, lineage: Lineage, recipe: Recipe, from_import: bool) -> Model:
    """The model that is to learn the history. An imported one takes only the recipe's settings.

    It has the present taxonomy, by which all the history's feedback is then read.
    """
    recipe = recipe.with_settings(NO_LABEL_LIMITS)
    if not from_import:
        model: Model | None = factory.create(recipe)
    # It is loaded again, as a filter changes the labels of its copy.
    elif (model := load_imported(served.history.archive, lineage)) is None:
        raise DamagedError("The imported model's file is no longer in the store.")
    assert model is not None
    ensure_settings(model, recipe.settings.to_dict())
    model.edit(served.model.labels.taxonomy)
    inherit_moved_names(model, served.model.labels, ErasedNames(served.state.erasures).has_label)
    return model


def start_filter(
    served: ServedModel,
    lineage: Lineage,
    exclusions: list[Exclusion],
    sink: Sink,
    from_import: bool,
) -> HistoryFilter:
    """A filter that stands where the history begins: at the import if it may, or else empty."""
    imported = load_imported(served.history.archive, lineage) if from_import else None
    labels = None if imported is None else imported.labels
    filtered = HistoryFilter(served.state, lineage, exclusions, sink, labels)
    if filtered.uses_import:
        filtered.state.window = served.state.window_at_import.copy()
    if served.state.erasures:
        filtered.erased_from = served.model.labels
    if lineage.is_lack_accepted or missing_history(lineage, filtered.uses_import):
        filtered.current = served.model
    return filtered


def missing_history(lineage: Lineage, uses_import: bool) -> str | None:
    """Why even a whole archive would not give the model back, unless that loss was accepted."""
    if lineage.imported and not uses_import:
        return (
            "the model was imported, and this rebuild cannot start from its file, which is lost "
            "or has another tree or other fixed settings"
        )
    if lineage.lacks is None or lineage.is_lack_accepted:
        return None
    if lineage.lacks == "gap":
        return "the log once lost events, and the model was recovered across the gap"
    return None if uses_import else "the model was imported by a release that did not keep the file"


def needs_empty_model(model: Model, request: Rebuild) -> bool:
    """Whether a rebuild plans a tree, changes a fixed setting, or erases an import too."""
    present = model.recipe.settings.to_dict()
    fixed = (setting.name for setting in fields(Settings) if not setting.metadata["live"])
    changes = any(request.settings.get(name, present[name]) != present[name] for name in fixed)
    return changes or request.tree is not None or bool(request.erases and request.accept_incomplete)
