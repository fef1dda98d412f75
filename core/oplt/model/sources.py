"""Which sources of candidates a recipe has. A new source takes one line here."""

from oplt.candidates.embeddings.source import Embeddings
from oplt.candidates.forests.forest import Forest
from oplt.candidates.main_source import MainSource
from oplt.candidates.names.source import Names
from oplt.candidates.neighbours import NearestExamples
from oplt.candidates.source import Source
from oplt.candidates.trees import Trees
from oplt.labels.registry import Labels
from oplt.memory.store import ExampleStore
from oplt.ranking.calibration import SHORTLIST
from oplt.ranking.classifiers import Classifiers
from oplt.recipe import Recipe
from oplt.settings import FORESTS


def sources_for(
    recipe: Recipe, labels: Labels
) -> tuple[MainSource, list[Source], ExampleStore | None]:
    """The main source, and the others in the order in which they are asked; and their store."""
    settings = recipe.settings
    if settings.algorithm in FORESTS:
        return Forest(recipe, labels), [], None
    if settings.preset == "fast":
        return Trees(settings, labels, SHORTLIST), [], None
    store = ExampleStore(settings, labels)
    return (
        Trees(settings, labels, Trees.proposals),
        [
            Names(settings, labels),
            NearestExamples(),
            *([Embeddings(settings, labels)] if settings.embedding_size else []),
            # It scores the candidates of all the others, so it comes last.
            Classifiers(recipe, labels, store),
        ],
        store,
    )
