import pytest

from oplt import OPLT
from tests.core.streams import score, trained


def test_an_explanation_gives_the_words_and_the_path():
    model = trained(preset="fast", sample_every=0)
    for _ in range(5):
        model.learn_one({"title": "Sourdoughs at altitude", "height": 2.0}, ["bread"])
    x = {"title": "t1w1 SOURDOUGHS", "height": 2.0}
    (explanation,) = model.explain_one(x, ["bread"])
    assert {word for word, _ in explanation.features[:2]} == {"sourdoughs", "height"}
    (root, _), *_, (leaf, _) = explanation.path
    assert (root, model.node(leaf).label) == (model.node().id, "bread")
    product = 1
    for _, factor in explanation.path:
        product *= factor
    assert product == pytest.approx(score(model, x, "bread"))


def test_a_search_lists_the_closest_names_before_the_most_used():
    model = OPLT()
    for count, label in enumerate(["g:1", "Torte", "Motor", "Reaktor"], 1):
        model.learn_many(["text"] * count, [[label]] * count)
    model.load_vocabulary({"g:1": "Tor"}, teach=False)
    found = [info.label for info in model.list_labels("tor")[1]]
    assert found == ["g:1", "Torte", "Reaktor", "Motor"]
