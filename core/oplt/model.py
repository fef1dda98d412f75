"""Everything that a model is: what a model file stores, and what the estimator acts on."""

from dataclasses import dataclass

from oplt.decisions.calibration import Calibration
from oplt.features.vectorizer import Vectorizer
from oplt.forest import Forest, new_tree
from oplt.labels import Labels
from oplt.settings import Settings


@dataclass
class Model:
    settings: Settings
    labels: Labels
    vectorizer: Vectorizer
    forest: Forest
    calibration: Calibration
    examples: int = 0

    @classmethod
    def empty(cls, settings: Settings) -> "Model":
        labels = Labels()
        trees = [new_tree(settings, index) for index in range(settings.trees)]
        forest = Forest(trees, settings.growth, labels)
        model = cls(settings, labels, Vectorizer(), forest, Calibration(settings.one_label))
        model.share_memory()
        return model

    @property
    def bytes(self) -> int:
        return self.labels.bytes() + self.vectorizer.bytes + self.forest.bytes

    def share_memory(self) -> None:
        """Give the trees what the counts and the labels leave of `max_memory`."""
        self.forest.share_memory(self.settings.max_memory - self.vectorizer.bytes)
