"""The recipe: everything that decides what a model learns and answers, as one versioned record.

A new model gets the defaults of `constants`, and keeps them for life: its log and its file
hold the whole recipe. So a default may change freely, if `VERSION` rises with it. A new field also
takes an entry in `RECIPE_1`, with the value that leaves earlier models as they were.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from oplt.errors import InputError, NewerModelFileError, check_version
from oplt.recipe.constants import (
    ClassifierRecipe,
    DecisionRecipe,
    EmbeddingRecipe,
    FeatureRecipe,
    ForestRecipe,
    MemoryRecipe,
    RankerRecipe,
    TreeRecipe,
)
from oplt.recipe.version_1 import RECIPE_1
from oplt.settings import Settings

VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A model's settings and every tuned constant. Made without arguments, it is the newest.

    Args:
        version: Which release's constants these are. 1 is that of oplt 0.1.0.
        settings: What the user chose.
        features: The constants by which inputs become features.
        tree: Those of the label trees.
        memory: Those of the memory of examples.
        classifiers: Those of the labels' own classifiers.
        ranker: Those of the learned ranker.
        decisions: Those of calibration, sets and rare labels.
        embeddings: Those of a model that has an `embedding_size`.
        forest: Those of the forests.

    The constants' names are no part of the promised interface.

    >>> Recipe(settings=Settings(trees=3)).settings.trees
    3
    """

    version: int = field(default_factory=lambda: VERSION)
    settings: Settings = field(default_factory=Settings)
    features: FeatureRecipe = field(default_factory=FeatureRecipe)
    tree: TreeRecipe = field(default_factory=TreeRecipe)
    memory: MemoryRecipe = field(default_factory=MemoryRecipe)
    classifiers: ClassifierRecipe = field(default_factory=ClassifierRecipe)
    ranker: RankerRecipe = field(default_factory=RankerRecipe)
    decisions: DecisionRecipe = field(default_factory=DecisionRecipe)
    embeddings: EmbeddingRecipe = field(default_factory=EmbeddingRecipe)
    forest: ForestRecipe = field(default_factory=ForestRecipe)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recipe":
        """Check a stored recipe. What it lacks did not exist yet, and has its value in recipe 1.

        Args:
            data: As `to_dict` gives it.

        Raises:
            NewerModelFileError: A later release wrote it.

        >>> Recipe.from_dict({"settings": {"trees": 3}}).version
        1
        """
        version = data.get("version", 1)
        if type(version) is not int or version < 1:
            raise InputError("version", "must be an integer of 1 or more")
        check_version("the recipe", version, VERSION)
        kinds: dict[str, Any] = {one.name: one.type for one in fields(cls)[1:]}
        unknown, parts = data.keys() - kinds.keys() - {"version"}, {}
        for name, kind in kinds.items():
            if not isinstance(given := data.get(name, {}), Mapping):
                raise InputError(name, "must be an object")
            unknown |= given.keys() - {one.name for one in fields(kind)}
            parts[name] = RECIPE_1.get(name, {}) | dict(given)
        if unknown:
            name = ascii(min(map(str, unknown))[:40])
            raise NewerModelFileError(f"the recipe has {name}, which is new to this oplt; upgrade")
        return cls(version=version, **{name: kinds[name](**part) for name, part in parts.items()})

    def to_dict(self) -> dict[str, Any]:
        """The whole recipe, as JSON.

        >>> Recipe.from_dict(Recipe().to_dict()) == Recipe()
        True
        """
        return asdict(self)

    def with_settings(self, changes: Mapping[str, Any]) -> "Recipe":
        """The same recipe, with some settings changed.

        Args:
            changes: Settings by name.

        >>> Recipe().with_settings({"seed": 7}).settings.seed
        7
        """
        return replace(self, settings=Settings.from_dict({**self.settings.to_dict(), **changes}))
