"""Everything that a model is: what a model file stores, and what the estimator acts on."""

from dataclasses import dataclass, field

from oplt.decisions.calibration import Calibration
from oplt.decisions.rarity import Rarity
from oplt.decisions.selector import SetSelector
from oplt.features.vectorizer import Vectorizer
from oplt.forest import Forest, new_tree
from oplt.labels import Labels
from oplt.settings import Settings


def new_selector(settings: Settings, old: SetSelector | None = None) -> SetSelector:
    """A selector for the settings' costs, which keeps what `old` has learned of them."""
    selector = SetSelector(tuple(filter(None, settings.costs.split(","))))
    for place, cost in enumerate(selector.costs):
        if old and cost in old.costs:
            selector.state[place] = old.state[old.costs.index(cost)]
    return selector


@dataclass
class Model:
    settings: Settings
    labels: Labels
    vectorizer: Vectorizer
    forest: Forest
    calibration: Calibration
    selector: SetSelector
    examples: int = 0
    rarity: Rarity = field(default_factory=Rarity)
    """Derived from the rest, and not stored."""

    @classmethod
    def empty(cls, settings: Settings) -> "Model":
        labels = Labels()
        trees = [new_tree(settings, index) for index in range(settings.trees)]
        forest = Forest(trees, settings.growth, labels)
        calibration = Calibration(settings.one_label)
        model = cls(settings, labels, Vectorizer(), forest, calibration, new_selector(settings))
        model.share_memory()
        return model

    @property
    def bytes(self) -> int:
        return self.labels.bytes() + self.vectorizer.bytes + self.forest.bytes

    def share_memory(self) -> None:
        """Give the trees what the counts and the labels leave of `max_memory`."""
        self.forest.share_memory(self.settings.max_memory - self.vectorizer.bytes)
