"""The recipe: what a model keeps for life, as one versioned record.

That is its settings, the constants by which inputs become features, and a forest's options. Its
weights mean nothing under other features, so those stay as they were when it was made. Every other
constant belongs to the release, and lies beside the code that uses it: a stored model goes on
learning by the rules of the release that opens it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from oplt.data.checked import Checked, checked
from oplt.errors import InputError, NewerModelFileError, check_version
from oplt.settings import Settings, unused_settings

VERSION = 3
"""Of the rules of learning. Raise it with any change to what a stream teaches a model."""


def _count(default: int, low: int = 0, high: int = 10**9) -> Any:
    return checked(default, low=low, high=high)


def _weight(default: float, low: float = 1e-6) -> Any:
    return checked(default, low=low, high=1e6)


def _share(default: float, low: float = 0) -> Any:
    return checked(default, low=low, high=1)


@dataclass(frozen=True, kw_only=True)
class FeatureRecipe(Checked):
    """How inputs become weighted features."""

    # Shorter stems and words join more forms of a word, and more words that are unrelated.
    stem_length: int = _count(4, low=3)
    word_length: int = _count(7, low=3)
    # Whole words, stems and bigrams come from a field's first `detailed_characters`. They help,
    # but double the rows.
    detailed_characters: int = _count(200)
    whole_weight: float = _weight(0.7)
    stem_weight: float = _weight(1.0)
    pair_weight: float = _weight(0.6)
    # 1 joins a word across a hyphen at a line's end, and across an invisible character.
    joins_broken_words: int = _count(1, high=1)
    # In the accurate preset, character 4-grams and punctuation cover a field's first
    # `gram_characters - min(len(text), 2 * usual length)` characters. They find compounds and
    # inflected forms in short texts, for three times the time and memory.
    gram_characters: int = _count(320)
    gram_weight: float = _weight(0.6)
    # In a text of one field, a word's weight falls past `lead_characters`, down to `lead_floor`.
    lead_characters: int = _count(80, low=1)
    lead_floor: float = _share(0.5, low=0.01)
    # Beside other fields, a field's norm counts as at least that of `least_field_length` unseen
    # words. Beside text, a feature of value 1 has `category_weight`. Both keep useless columns
    # cheap.
    least_field_length: float = _weight(2.5, low=0)
    category_weight: float = _weight(0.25)
    # A word in `frequent_share` of the texts is always kept, and has a floor of its own.
    frequent_share: float = _share(0.03)
    frequent_floor: float = _share(0.75)
    # Of n features, a text keeps the heaviest `kept_features + kept_share * n`. Time and memory
    # follow.
    kept_features: int = _count(48, low=1)
    kept_share: float = _share(1 / 8)
    # Most features that are met for the first time are never met again. Less weight leaves more
    # for the known ones to learn, but a new label is then remembered less by its own words.
    unseen_weight: float = _weight(0.7)
    unseen_priority: float = _weight(0.5)
    # The norms of the vectors. A longer one learns in larger steps, which suits rare labels;
    # numbers are more often dense and noisy than text is.
    text_scale: float = _weight(1.3)
    number_scale: float = _weight(0.85)
    text_bias: float = _weight(0.4)
    number_bias: float = _weight(0.3)
    length_weight: float = _weight(0.3)
    # The norm of the measurements beside a text, and that of the crosses. More learns sooner from
    # a column that matters, and makes a useless one cost more. With 0, a model has none of either.
    measurement_weight: float = _weight(0.3, low=0)
    cross_weight: float = _weight(0.3, low=0)
    # A passage of boilerplate weighs as much as this many words. With 0, none is looked for.
    passage_words: float = _weight(3.0, low=0)
    # 1 gives the labels' classifiers the square roots of the values. They then rely more on light
    # features than the other sources do, and make other mistakes.
    classifiers_take_roots: int = _count(1, high=1)


@dataclass(frozen=True, kw_only=True)
class ForestOptions(Checked):
    """The arguments of the forests' classes."""

    # A node with no more examples than this is a leaf. Smaller leaves are sharper, but noisier.
    leaf_size: int = _count(10, low=1)
    # C of the separators, on inputs of norm 1. More keeps more weights; with less, small nodes
    # get none and stay whole.
    loss_weight: float = checked(5.0, low=1e-3, high=1e3)
    # PfastreXML's α and γ: the forest's part in a score, and how fast distance lowers the rest.
    forest_share: float = checked(0.8, low=0.01, high=1)
    distance_weight: float = checked(30.0, low=0, high=100)
    # The weight of SwiftXML's second separator. It has learned from all of an example's labels and
    # is too sure of itself. More helps where inputs say little, and hurts on text.
    known_weight: float = checked(0.35, low=0, high=1e3)
    # CraftML, as published: k of its k-means, and the size of its projections.
    clusters: int = _count(10, low=2, high=16)
    dimensions: int = _count(10_000, low=1, high=10**6)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What a model keeps for life. Made without arguments, it is that of a new model.

    Args:
        settings: What the user chose.
        features: The constants by which inputs become features. Their names may change.
        forest: The arguments of a forest.

    >>> Recipe(settings=Settings(trees=3)).settings.trees
    3
    """

    settings: Settings = field(default_factory=Settings)
    features: FeatureRecipe = field(default_factory=FeatureRecipe)
    forest: ForestOptions = field(default_factory=ForestOptions)

    @property
    def version(self) -> int:
        """That of the rules by which this release learns."""
        return VERSION

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recipe":
        """Check a stored recipe, of this release or an earlier one.

        Args:
            data: As `to_dict` gives it.

        Raises:
            NewerModelFileError: A later release wrote it.

        >>> Recipe.from_dict({"settings": {"trees": 3}}).settings.preset
        'fast'
        """
        version = data.get("version", 1)
        if type(version) is not int or version < 1:
            raise InputError("version", "must be an integer of 1 or more")
        check_version("the recipe", version, VERSION)
        kinds: dict[str, Any] = {one.name: one.type for one in fields(cls)}
        for name in kinds:
            if not isinstance(data.get(name, {}), Mapping):
                raise InputError(name, "must be an object")
        parts = _upgraded(data, version)
        unknown = parts.keys() - kinds.keys()
        for name, kind in kinds.items():
            unknown |= parts[name].keys() - {one.name for one in fields(kind)}
        if unknown:
            name = ascii(min(map(str, unknown))[:40])
            raise NewerModelFileError(f"the recipe has {name}, which is new to this oplt; upgrade")
        # The other kind's settings have no effect, and were stored with the defaults of their day.
        unused = unused_settings(parts["settings"].get("algorithm"))
        parts["settings"] = {k: v for k, v in parts["settings"].items() if k not in unused}
        return cls(**{name: kind(**parts[name]) for name, kind in kinds.items()})

    def to_dict(self) -> dict[str, Any]:
        """The whole recipe, as JSON.

        >>> Recipe.from_dict(Recipe().to_dict()) == Recipe()
        True
        """
        return {"version": VERSION} | asdict(self)

    def with_settings(self, changes: Mapping[str, Any]) -> "Recipe":
        """The same recipe, with some settings changed.

        Args:
            changes: Settings by name.

        >>> Recipe().with_settings({"seed": 7}).settings.seed
        7
        """
        return replace(self, settings=self.settings.changed(changes))


# ruff: noqa: C408
# fmt: off
# A recipe of version 1 or 2 may leave out what has these values. They are those of release 0.1.0,
# or for what came later, the values that changed nothing.
_RECIPE_1: dict[str, dict[str, Any]] = {
    "settings": dict(
        growth="greedy", arity=None, learner="arow", storage="compact", one_label=False, trees=1,
        max_memory=2 * 10**9, max_labels=2_000_000, seed=0, regularization=None,
        learning_rate=None, search_limit=300, sample_every=16, costs="f1", closed_vocabulary=False,
        preset="fast", algorithm="oplt", forest_trees=50, teach_names=False,
        names_as_labels="new", encoder=None, encoder_checksum=None, embedding_size=None,
        field_weights="", strip_html=False,
    ),
    "features": dict(
        stem_length=4, word_length=7, detailed_characters=200, whole_weight=0.7, stem_weight=1.0,
        pair_weight=0.6, kept_features=48, kept_share=1 / 8, unseen_weight=0.7,
        unseen_priority=0.5, text_scale=1.3, number_scale=0.85, text_bias=0.4, number_bias=0.3,
        length_weight=0.3, gram_characters=0, joins_broken_words=0, least_field_length=0.0,
        category_weight=1.0, frequent_floor=1.0, gram_weight=0.5, lead_characters=80,
        lead_floor=1.0, frequent_share=1.0, measurement_weight=0.0, cross_weight=0.0,
        passage_words=0.0, classifiers_take_roots=0,
    ),
    "forest": dict(
        leaf_size=10, loss_weight=5.0, forest_share=0.8, distance_weight=30.0, known_weight=0.35,
        clusters=10, dimensions=10_000,
    ),
}
# fmt: on


def _upgraded(data: Mapping[str, Any], version: int) -> dict[str, Any]:
    """The parts of a recipe, as today's has them."""
    if version >= 3:
        return {name: {} for name in _RECIPE_1} | {n: data[n] for n in data if n != "version"}
    # The other constants are now the release's.
    parts = {
        name: {key: data.get(name, {}).get(key, value) for key, value in values.items()}
        for name, values in _RECIPE_1.items()
    }
    settings = parts["settings"] = parts["settings"] | dict(data.get("settings", {}))
    # It was the default of both presets.
    if settings["search_limit"] == 300:
        settings["search_limit"] = None
    return parts
