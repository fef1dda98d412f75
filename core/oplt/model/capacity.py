"""What a lower `max_memory` would drop."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from oplt.data.edits import Configure
from oplt.errors import ConflictError
from oplt.model import Model, factory
from oplt.settings import FORESTS


def check_no_loss(model: Model, changes: Mapping[str, Any], scratch: Path | None = None) -> None:
    """Refuse settings whose `max_memory` would drop something, and say how much of what."""
    if loss := describe_loss(model, changes, scratch):
        rule = f"{loss}, and raising it again does not restore them; to go ahead, set accept_loss"
        raise ConflictError("max_memory", rule, code="loss_not_accepted")


def describe_loss(model: Model, changes: Mapping[str, Any], scratch: Path | None) -> str | None:
    """What the `max_memory` of these settings would drop, if anything.

    They are tried on a copy. It is mapped from a nameless file in the folder `scratch`, so only
    the pages that change take memory.
    """
    wanted = model.recipe.with_settings(changes).settings.max_memory
    if wanted >= model.recipe.settings.max_memory or not model.labels.names:
        return None
    if model.recipe.settings.algorithm in FORESTS:
        return None  # It drops nothing that it has learned, and refuses if it does not fit.
    with TemporaryFile(dir=scratch) as file:
        model.save(file)
        file.seek(0)
        copy = factory.load(file, mmap=True, check=False)
    held = copy.holdings()
    copy.edit(Configure(changes))
    if lost := held - copy.holdings():
        counts = ", ".join(f"{lost[kind]:,} of {held[kind]:,} {kind}" for kind in lost)
        return f"{wanted:,} bytes would drop {counts}"
    return None
