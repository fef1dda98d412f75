import numpy as np
import pytest

from oplt import OPLT, InputError, NewerModelFileError, Recipe, Settings
from oplt.recipe import VERSION
from tests.core.streams import stream


def test_an_earlier_recipe_keeps_its_features_and_takes_no_other_constant_along():
    stored = {"version": 2, "features": {"stem_length": 5}, "tree": {"eviction_sample": 10**9}}
    recipe = Recipe.from_dict(stored)
    assert (recipe.version, recipe.features.stem_length) == (VERSION, 5)
    assert recipe.to_dict().keys() == {"version", "settings", "features", "forest"}


@pytest.mark.parametrize(
    "settings",
    [{"forest_trees": 3}, {"algorithm": "craftml", "preset": "fast", "search_limit": 9}],
    ids=str,
)
def test_a_setting_of_the_other_kind_is_refused_but_opens_if_it_was_stored(settings):
    with pytest.raises(InputError, match="only"):
        Settings(**settings)
    assert Recipe.from_dict({"version": 2, "settings": settings}).settings.forest_trees == 50


@pytest.mark.parametrize("later", [{"version": VERSION + 1}, {"forest": {"new": 1}}, {"new": {}}])
def test_a_later_release_s_recipe_is_named_as_such(later):
    with pytest.raises(NewerModelFileError, match="upgrade"):
        Recipe.from_dict({"version": VERSION} | later)


@pytest.mark.parametrize(
    "wrong", [{"version": "1"}, {"forest": []}, {"features": {"stem_length": 1}}], ids=str
)
def test_a_wrong_recipe_is_refused(wrong):
    with pytest.raises(InputError):
        Recipe.from_dict(wrong)


def test_settings_take_any_whole_number_and_nothing_else():
    settings = Settings(arity=np.int32(4), trees=2.0, learning_rate=1)
    assert [type(one) for one in (settings.arity, settings.trees, settings.learning_rate)] == [
        int,
        int,
        float,
    ]
    for wrong in ("2", True, 2.5, float("nan"), float("inf"), None, [2]):
        with pytest.raises(InputError, match="trees: must be an integer from 1 to 16"):
            Settings(trees=wrong)


def test_a_model_keeps_its_recipe_through_changes_of_settings():
    model = OPLT.from_recipe(Recipe.from_dict({"features": {"stem_length": 5}}))
    model.reconfigure(trees=2)
    model.learn_many(*stream(100, 30))
    model.reconfigure(max_labels=500)
    assert (model.recipe.features.stem_length, model.settings.trees) == (5, 2)
