"""The held-out examples and the paired test."""

import numpy as np
import pytest

from oplt import Example, Recipe
from oplt.data.batch import Batch
from oplt.data.edits import Retire
from oplt.model import factory
from oplt_service.replica.priority import PredictionPriority
from oplt_service.replica.rebuild import comparison
from oplt_service.replica.rebuild.comparison import Remainder, compare, hold_out, reciprocal_ranks
from oplt_service.replica.rebuild.spool import Record


def records(texts, **fields):
    return [Record(Example(text, **{"labels": ("a",)} | fields), "1-0", 0) for text in texts]


def test_the_latest_inputs_with_a_true_label_are_held_out_in_every_form():
    texts = [f"text {number}" for number in range(8000)]
    rejections = records(map(str, range(500)), labels=(), rejected=("a",), partial=True)
    steps = [*records(texts), Retire("a"), *rejections]
    held = hold_out(steps)
    numbers = [int(one.text.removeprefix("text ")) for one in held.values()]
    assert len(numbers) == 1000
    assert 2500 < min(numbers) < 3500 < 7950 < max(numbers)
    rest = list(Remainder(steps + records(texts, labels=("b",), source="other"), held))
    assert len(rest) == 2 * 7000 + 1 + 500
    inputs = {step.example.text for step in rest if isinstance(step, Record)}
    assert inputs.isdisjoint(one.text for one in held.values())


def test_examples_that_give_only_an_id_are_no_test_and_stay():
    steps = [*records([None], id="r1"), *records([None], id="r2", labels=(), withdrawn=True)]
    assert hold_out(steps) == {}
    assert list(Remainder(steps, {})) == steps


def test_each_example_is_ranked_once_though_predictions_pause_meanwhile(monkeypatch):
    examples = [Example(f"word{number % 3}", labels=(f"l{number % 3}",)) for number in range(100)]
    (model := factory.create(Recipe())).learn(Batch.of(examples))
    monkeypatch.setattr(comparison, "PRIORITY", priority := PredictionPriority())
    priority.batch_size = 32  # As after a prediction. It grows again at the first yield.
    assert reciprocal_ranks(model, examples).tolist() == [1] * 100


@pytest.mark.parametrize("size", [50, 200, 1000])
def test_noise_is_hardly_ever_worse_and_a_collapse_always_is(size):
    random = np.random.default_rng(0)

    def ranks(p_at_1):
        rest = (1 - p_at_1) / 2
        return random.choice([1, 0.5, 0], size, p=[p_at_1, rest, rest])

    assert sum(compare(ranks(0.7), ranks(0.7))["verdict"] == "worse" for _ in range(300)) <= 2
    assert {compare(ranks(0.9), ranks(0.05))["verdict"] for _ in range(300)} == {"worse"}


def test_a_certain_but_small_loss_is_within_the_margin():
    assert compare(np.ones(1000), np.repeat([1, 0.5], [940, 60]))["verdict"] == "similar"


def test_a_collapse_shows_on_corrections_though_its_p_at_1_is_higher():
    found = compare(np.tile([1 / 2, 1 / 3], 100), np.repeat([1, 0], [10, 190]))
    assert found["rebuilt"]["p_at_1"] > found["present"]["p_at_1"]
    assert found["verdict"] == "worse"
