"""Whether a model has filled `max_memory`, and what a lower one would drop."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, cast

from oplt import factory
from oplt.edits import Configure
from oplt.errors import ConflictError
from oplt.model import Model
from oplt.settings import FORESTS

if TYPE_CHECKING:
    from oplt.forests.forest import Forest
    from oplt.pipeline import Pipeline

# A part that drops entries frees up to 15% of its share at once, so a full one stays above this.
_FULL = 0.85


def at_ceiling(model: Model) -> bool:
    """Whether it has to drop old examples or weights to learn new ones. It takes no lock."""
    if model.recipe.settings.algorithm in FORESTS:
        return False  # Its size is fixed when it is grown.
    return any(share >= _FULL for share in _shares_used(cast("Pipeline", model)))


def check_no_loss(model: Model, changes: Mapping[str, Any], scratch: Path | None = None) -> None:
    """Refuse settings whose `max_memory` would drop something, and say how much of what.

    They are tried on a copy. It is mapped from a nameless file in the folder `scratch`, so only
    the pages that change take memory.
    """
    wanted = model.recipe.with_settings(changes).settings.max_memory
    if wanted >= model.recipe.settings.max_memory or not model.labels.forms:
        return
    with TemporaryFile(dir=scratch) as file:
        model.save(file)
        file.seek(0)
        copy = factory.load(file, mmap=True, check=False)
    held = _holdings(copy)
    copy.edit(Configure(changes))
    if lost := held - _holdings(copy):
        counts = ", ".join(f"{lost[kind]:,} of {held[kind]:,} {kind}" for kind in lost)
        rule = f"{wanted:,} bytes would drop {counts}, and raising it again does not restore them"
        advice = "to go ahead, set accept_loss"
        raise ConflictError("max_memory", f"{rule}; {advice}", code="loss_not_accepted")


def _shares_used(model: "Pipeline") -> Iterator[float]:
    """Of each tree's budget, and of that of the memory of examples."""
    for tree in model.ensemble.trees:
        state = tree.storage.state
        free = state["free_rows"] * state["row_bytes"]
        yield (tree.storage.weight_bytes - free) / state["budget"]
    if model.ranker:
        store, recipe = model.ranker.memory.store, model.recipe
        words_used = store.arrays.state[0]["words"] / max(1, len(store.arrays.words))
        entries_used = len(store.entries) / max(1, len(store.arrays.entries))
        budget = recipe.settings.max_memory * recipe.memory.examples_share
        yield store.bytes * max(words_used, entries_used) / budget


def _holdings(model: Model) -> Counter[str]:
    held = Counter[str]()
    if model.recipe.settings.algorithm in FORESTS:
        held["feature counts"] = int(cast("Forest", model)._later.state["keys"][0])
        return held
    stages = cast("Pipeline", model)
    if ranker := stages.ranker:
        held["remembered examples"] = int((ranker.memory.store.entries["removed"] == 0).sum())
        held["ranker weights"] = int(ranker.classifiers.table.state["weights"][0])
        owners = ranker.names.arrays()[0]["label"][: ranker.names._count]
        held["indexed names"] = int((owners >= 0).sum())
    held["rows of tree weights"] = model.shape.rows
    held["feature counts"] = int(stages.vectorizer.state["keys"][0])
    if stages.embeddings:
        means, _, vectors, _ = stages.embeddings._in_use()
        held["embeddings"] = len(means) + len(vectors)
    return held
