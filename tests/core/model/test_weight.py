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


@pytest.mark.parametrize("weight", [0, -1, 1000, float("nan"), True, "heavy"])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(InputError, match="weight"):
        Example.from_dict({"text": "rye", "labels": ["bread"], "weight": weight})
