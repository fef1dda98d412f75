"""Every way to give the library a weight teaches the same."""

import pandas as pd
import pytest
from river import evaluate, metrics

from oplt import OPLT, Example, InputError

TEXTS, LABELS, WEIGHTS = ["rye", "icing", "rye"], ["bread", "cake", "cake"], [3, 1, 0.5]
ROWS = [*zip(TEXTS, LABELS, WEIGHTS, strict=True)]


def digest(teach):
    teach(model := OPLT())
    return model.digest()


def test_every_way_teaches_the_same():
    stream = [(x, {y: True}, {"w": w}) for x, y, w in ROWS]
    ways = [
        lambda model: [model.learn_one(x, [y], weight=w) for x, y, w in ROWS],
        lambda model: model.learn_examples(Example(x, labels=(y,), weight=w) for x, y, w in ROWS),
        lambda model: model.learn_many(TEXTS, LABELS, weights=WEIGHTS),
        lambda model: model.learn_many(TEXTS, y=LABELS, w=pd.Series(WEIGHTS, index=[2, 1, 0])),
        lambda model: evaluate.progressive_val_score(
            stream, model, metrics.multioutput.ExactMatch()
        ),
    ]
    (weighted,) = set(map(digest, ways))
    assert weighted != digest(lambda model: model.learn_many(TEXTS, LABELS))
    with pytest.warns(UserWarning, match="left out 1 of 4"):
        assert weighted == digest(
            lambda model: model.learn_many(["tea", *TEXTS], [None, *LABELS], weights=[9, *WEIGHTS])
        )


@pytest.mark.parametrize(
    ("weights", "error"),
    [
        ([1, 2], "has 2 numbers for 3 examples"),
        ([1, 0, 1], r"weights\[1\]: must be a number from 0.001 to 100"),
        ([1, 1, float("nan")], r"weights\[2\]: must be finite"),
        (2, "must be a list"),
    ],
)
def test_bad_weights_teach_nothing(weights, error):
    with pytest.raises(InputError, match=error):
        (model := OPLT()).learn_many(TEXTS, LABELS, weights=weights)
    assert model.n_examples == 0
