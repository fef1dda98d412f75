"""Creating and loading models, without loading Numba before it is needed."""

from collections import deque
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any, cast

from oplt.data.edits import Configure
from oplt.errors import ConflictError
from oplt.model import Model
from oplt.recipe import Recipe
from oplt.settings import FORESTS

if TYPE_CHECKING:
    from oplt.model.families import FamilyModel
    from oplt.model.pipeline import Pipeline


def create(recipe: Recipe) -> "Pipeline | FamilyModel":
    """An empty model."""
    # A client or `oplt --help` must not pay for Numba.
    from oplt.model.families import FamilyModel
    from oplt.model.pipeline import Pipeline

    return FamilyModel(recipe) if recipe.settings.families else Pipeline(recipe)


def configured(model: Model, changes: Mapping[str, Any]) -> Model:
    """The model with these settings. Other families make it a new one, so it must be empty."""
    recipe, labels = model.recipe.with_settings(changes), model.labels
    if recipe.settings.families == model.recipe.settings.families:
        model.edit(Configure(changes))
        return model
    if model.n_examples or labels.bytes():
        raise ConflictError("families", "cannot change once the model has labels; rebuild it")
    return create(recipe)


def load(
    file: IO[bytes],
    *,
    mmap: bool = False,
    check: bool = True,
    admit: Callable[[Recipe], None] = lambda recipe: None,
) -> Model:
    """Read a model. The file is left just past it. `OPLT.load` explains the options.

    `admit` sees the file's recipe before any memory is taken for the model, and may raise.
    """
    from oplt.storage import contents

    def create_admitted(recipe: Recipe) -> "Pipeline | FamilyModel":
        admit(recipe)
        return create(recipe)

    return contents.read(file, create_admitted, mmap, check)


def check_training(
    recipe: Recipe, tree: str | None, options: Mapping[str, Any], epochs: int
) -> None:
    """Raise what can be foreseen of training a new model in this way."""
    if recipe.settings.algorithm in FORESTS and epochs > 1:
        raise ConflictError("epochs", "must be 1 for a forest, which counts each example once")
    if tree is not None:
        create(recipe).plan([], tree, options)


def digest(model: Model) -> str:
    """The checksum that ends the model's file."""
    last: deque[bytes] = deque(maxlen=1)
    model.save(cast(IO[bytes], SimpleNamespace(write=last.append)))
    return last[0].hex()
