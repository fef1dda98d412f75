"""The stages of the default model, as the fused kernels take them."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from oplt.candidates.names.source import Names
from oplt.candidates.trees import Trees
from oplt.compiled.loading import compile_now
from oplt.ranking.classifiers import Classifiers

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline


class Layout(NamedTuple):
    """The evidence's shape, and each source's first column."""

    places: int
    columns: int
    trees: int
    names: int
    neighbours: int
    classifiers: int
    shortlist: int
    one_label: bool


class Fused:
    def __init__(self, model: "Pipeline") -> None:
        trees, names, _, classifiers = model.sources
        assert isinstance(trees, Trees) and isinstance(names, Names)  # noqa: PT018
        assert isinstance(classifiers, Classifiers)
        assert model.store and model.ranker and model.scope and model.refit  # noqa: PT018
        self._ensemble, self._names, self._classifiers = trees.ensemble, names, classifiers
        self._store, self._ranker = model.store, model.ranker
        self._scope, self._refit = model.scope, model.refit
        _, places, columns = model.no_evidence.columns.shape
        trees_, names_, neighbours_, last = (source.first_column for source in model.sources)
        firsts, one_label = (trees_, names_, neighbours_, last), model.recipe.settings.one_label
        self._layout = Layout(places - 1, columns, *firsts, trees.proposals, one_label)


@cache
def entry_point(kernel: Any) -> Callable[..., Any]:
    """Numba's check of so many arguments' types would take an eighth of a call. A test makes it."""
    return compile_now(kernel)  # type: ignore[no-any-return]
