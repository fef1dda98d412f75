"""The one place that knows which class a recipe stands for."""

from collections import deque
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, cast

from oplt.model import Model
from oplt.recipe import Recipe

if TYPE_CHECKING:
    from oplt.pipeline import Pipeline

# Models load Numba, which a client or `oplt --help` must not pay for. So they are imported late.


def create(recipe: Recipe) -> Model:
    """An empty model."""
    return _create(recipe)


def load(file: IO[bytes]) -> Model:
    """Read a model, checked in full. The file is left just past it."""
    from oplt.modelfile import contents

    return contents.read(file, _create)


def digest(model: Model) -> str:
    """The checksum that ends the model's file."""
    last: deque[bytes] = deque(maxlen=1)
    model.save(cast(IO[bytes], SimpleNamespace(write=last.append)))
    return last[0].hex()


def _create(recipe: Recipe) -> "Pipeline":
    from oplt.pipeline import Pipeline

    return Pipeline(recipe)
