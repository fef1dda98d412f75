import re

import pytest

from oplt import OPLT, ConflictError
from tests.core.streams import saved, stream, trained
from tests.marks import slow


def test_a_lower_ceiling_says_truly_what_it_would_drop_and_changes_nothing():
    model = trained(3000, 200)
    before, rows = saved(model), model.shape.rows
    with pytest.raises(ConflictError, match="remembered examples") as refusal:
        model.reconfigure(max_memory="1MB")
    assert refusal.value.code == "loss_not_accepted"
    assert saved(model) == before
    model.reconfigure(max_memory="1MB", accept_loss=True)
    said = re.search(r"([\d,]+) of ([\d,]+) rows", str(refusal.value)).groups()
    assert said == (f"{rows - model.shape.rows:,}", f"{rows:,}")


def test_a_lower_ceiling_that_drops_nothing_needs_no_consent():
    model = trained()
    model.reconfigure(max_memory="100MB")
    assert model.settings.max_memory == 10**8


@pytest.mark.parametrize("preset", [slow("fast"), "accurate"])
def test_a_model_is_at_its_ceiling_while_it_drops_weights_and_no_longer_once_that_is_raised(preset):
    model, (texts, labels) = OPLT(max_memory="1MB", preset=preset), stream(6000, 300, noise=8)
    assert not model.at_ceiling
    for start in range(0, len(texts), 200):
        model.learn_many(texts[start : start + 200], labels[start : start + 200])
        assert model.at_ceiling or not model.shape.evicted_rows
    assert model.shape.evicted_rows
    model.reconfigure(max_memory="10MB")
    assert not model.at_ceiling
