"""The imported model that a history went on from, and when a rebuild can start from it."""

from dataclasses import fields
from typing import Any

from oplt import Settings
from oplt.model import Model
from oplt_service.archive import IMPORT, ModelArchive
from oplt_service.errors import DamagedError
from oplt_service.replica.state import Lineage, read_model


def load_imported(archive: ModelArchive, lineage: Lineage) -> Model | None:
    """None if there was no import, a rebuild has done without it, or its file is lost."""
    if lineage.imported is None:
        return None
    try:
        with archive.open_file(lineage.imported.name, lineage.imported.checksum, IMPORT) as file:
            return read_model(file)
    except DamagedError:
        return None


def needing_examples(model: Model, tree: str | None, settings: dict[str, Any]) -> list[str]:
    """The options of a rebuild that only a model without any examples can take."""
    present = model.recipe.settings.to_dict()
    fixed = (setting.name for setting in fields(Settings) if not setting.metadata["live"])
    changed = [name for name in fixed if settings.get(name, present[name]) != present[name]]
    return ["tree", *changed] if tree else changed
