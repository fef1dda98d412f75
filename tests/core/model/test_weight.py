"""An example's weight says how much it teaches."""

import pytest

from oplt import OPLT, Example, InputError
from tests.core.streams import about, examples, score


def taught(kind, weight):
    model = kind()
    model.learn_examples(examples(300, 20))
    model.learn_one(about(2), ["label 9"], weight=weight)
    return model


@pytest.mark.parametrize("kind", [OPLT, lambda: OPLT(preset="fast")], ids=["accurate", "fast"])
def test_a_heavier_example_teaches_more(kind):
    light, plain, heavy = (score(taught(kind, w), about(2), "label 9") for w in (0.05, 1, 5))
    assert light < plain < heavy


def test_heavy_mistakes_lower_the_scores_of_other_labels_no_more_than_plain_ones():
    def mean_score(weight):
        model = OPLT()
        model.learn_examples(examples(600, 20, most=1))
        for label in range(3):
            model.learn_one(about(label), [f"label {label + 3}"], weight=weight)
        return sum(score(model, about(n), f"label {n}") for n in range(6, 20)) / 14

    assert mean_score(100) > mean_score(1) - 0.03


@pytest.mark.parametrize("weight", [0, -1, 1000, float("nan"), True, "heavy"])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(InputError, match="weight"):
        Example.from_dict({"text": "rye", "labels": ["bread"], "weight": weight})
