"""The one place that knows which class a recipe stands for."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any, cast

from oplt.errors import ConflictError
from oplt.model import Model
from oplt.recipe import Recipe
from oplt.settings import FORESTS

if TYPE_CHECKING:
    from oplt.forests.forest import Forest
    from oplt.pipeline import Pipeline

# Models load Numba, which a client or `oplt --help` must not pay for. So they are imported late.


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
    from oplt.modelfile import contents

    def create_admitted(recipe: Recipe) -> "Pipeline | Forest":
        admit(recipe)
        return create(recipe)

    model = contents.read(file, create_admitted, mmap, check)
    if model.recipe.settings.algorithm in FORESTS:
        cast("Forest", model).finish_loading(check)
    return model


def first_training(
    model: Model, threads: int | None, progress: Callable[[int, int], None]
) -> AbstractContextManager[None]:
    """The block in which a new model is taught its history. A forest grows its trees at the end."""
    if model.recipe.settings.algorithm in FORESTS:
        return cast("Forest", model).growing(threads, progress)
    return nullcontext()


def check_training(
    recipe: Recipe, tree: str | None, options: Mapping[str, Any], epochs: int
) -> None:
    """Raise what can be foreseen of training a new model in this way."""
    if recipe.settings.algorithm in FORESTS:
        create(recipe)
        if epochs > 1:
            raise ConflictError("epochs", "must be 1 for a forest, which counts each example once")
    if tree is not None:
        create(recipe).plan([], tree, options)


def digest(model: Model) -> str:
    """The checksum that ends the model's file."""
    last: deque[bytes] = deque(maxlen=1)
    model.save(cast(IO[bytes], SimpleNamespace(write=last.append)))
    return last[0].hex()


def create(recipe: Recipe) -> "Pipeline | Forest":
    """An empty model."""
    if recipe.settings.algorithm in FORESTS:
        from oplt.forests.forest import Forest

        return Forest(recipe)
    from oplt.pipeline import Pipeline

    return Pipeline(recipe)
