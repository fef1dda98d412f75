import pytest

from oplt import OPLT, InputError
from oplt.metrics import inverse_propensity
from tests.core.streams import names, stream, trained

TEXTS = stream(40, 200, seed=3)[0]


@pytest.mark.parametrize("threshold", [None, 1e-5])
@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_rare_equals_brute_force_on_score_over_propensity(threshold, preset):
    model, reordered = trained(1500, 200, preset=preset, arity=4, sample_every=0), 0
    for text in TEXTS:
        model.learn_one(text, [f"new {text}"])
        weighted = {
            (label, score): score
            * inverse_propensity(model.label_info(label).examples, model.n_examples)
            for label, score in model.rank_one(text, None, threshold=threshold)
        }
        ranking = model.rank_one(text, select="rare", threshold=threshold)
        assert ranking == sorted(weighted, key=weighted.get, reverse=True)[:5]
        reordered += ranking != model.rank_one(text, threshold=threshold)
    assert reordered


def test_a_set_fits_its_input_within_k():
    model = trained(3000, 30)
    assert names(model.rank_one("t1w0 t1w1", select="f1")) == ["label 1"]
    text = "t1w0 t1w1 t2w0 t2w1 t3w2 t3w3"
    assert sorted(names(model.rank_one(text, select="f1"))) == ["label 1", "label 2", "label 3"]
    assert model.rank_one(text, 2, select="f1") == model.rank_one(text, 2)
    assert "label 2" not in names(model.rank_one(text, select="f1", exclude=["label 2"]))


def test_settings_say_which_costs_are_learned():
    model = trained()
    with pytest.raises(InputError, match="costs"):
        model.rank_one("t1w0", select="hamming")
    learned = model._model.selector.trees["f1"].copy()
    model.reconfigure(costs=["hamming", "f1"])
    assert names(model.rank_one("t1w0 t1w1", select="hamming")) == ["label 1"]
    assert (model._model.selector.trees["f1"] == learned).all()
    with pytest.raises(InputError, match="costs"):
        OPLT(costs="rank")
