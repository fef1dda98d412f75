import numpy as np
import pytest

from oplt import OPLT, InputError, NewerModelFileError, Recipe, Settings
from oplt.recipe import RECIPE_1, VERSION
from tests.core.streams import stream


def test_recipe_1_spells_out_every_field():
    newest = Recipe().to_dict()
    del newest["version"]
    assert {part: set(values) for part, values in RECIPE_1.items()} == {
        part: set(values) for part, values in newest.items()
    }


@pytest.mark.parametrize("later", [{"version": VERSION + 1}, {"tree": {"new": 1}}, {"new": {}}])
def test_a_later_release_s_recipe_is_named_as_such(later):
    with pytest.raises(NewerModelFileError, match="upgrade"):
        Recipe.from_dict(later)


@pytest.mark.parametrize(
    "wrong", [{"version": "1"}, {"tree": []}, {"features": {"stem_length": 1}}], ids=str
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
    model = OPLT.from_recipe(Recipe.from_dict({"tree": {"arity": 3}}))
    model.reconfigure(trees=2)
    model.learn_many(*stream(100, 30))
    model.reconfigure(max_labels=500)
    assert (model.recipe.version, model.recipe.tree.arity, model.settings.trees) == (1, 3, 2)
    assert len(model.node(model.node().children[0]).children) <= 3
