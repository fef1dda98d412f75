"""The client takes what the library takes, and splits what is too large."""

import numpy as np
import pandas as pd
import pytest

from oplt import OPLT
from oplt_service.client import ServiceError

FRAME = pd.DataFrame({"text": ["rye loaf", None, "icing"], "price": [3.0, 1.0, None]})


@pytest.mark.parametrize(
    "X",
    [FRAME, FRAME[["text"]], FRAME.text, np.eye(3), [{"title": "rye", "n": 2}, {"n": 1}, "icing"]],
    ids=["frame", "one column", "series", "matrix", "dicts"],
)
def test_the_client_takes_the_librarys_inputs(client, X):
    labels, local = pd.Series(["bread", "tea", "cake"]), OPLT()
    local.learn_many(X, labels)
    assert client.learn_many(X, labels, wait=True).learned == 3
    served = [[(one.label, one.score) for one in row.labels] for row in client.predict_batch(X)]
    assert served == local.rank_many(X)


def test_a_batch_past_the_limits_goes_in_parts(client):
    texts = ["rye", "icing"] * 6000
    receipt = client.learn_many(texts, ["bread", "cake"] * 6000, wait=True)
    assert (receipt.accepted, receipt.learned) == (12_000, 12_000)
    best = [one.labels[0].label for one in client.predict_batch(texts, k=30)]
    assert best == ["bread", "cake"] * 6000
    with pytest.raises(ServiceError, match=r"^inputs\[12000\]\.text") as error:
        client.predict_batch([*texts, {"text": {"title": 7}}], k=1)
    assert error.value.field.startswith("inputs[12000].text")
