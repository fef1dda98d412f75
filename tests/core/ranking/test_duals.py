"""Visits lead the classifiers to the optimum of their objective, and can be undone exactly."""

import numba
import numpy as np
import pytest

from oplt import OPLT, Example
from oplt.memory.rehearsal import recall
from oplt.ranking import label_weights
from tests.core.ranking import twins
from tests.core.streams import examples

LABELS = 5


def score(weights, keys, values, margins):
    label_weights.score(weights, keys, values, 1.0, np.arange(len(margins)), margins)


def parts(model):
    return model._model.store, model._model.stages["classifiers"]


def test_they_reach_the_optimum_that_a_general_solver_finds():
    random, model = np.random.default_rng(0), OPLT()
    for number in range(20):
        order = [str(label) for label in random.permutation(LABELS)]
        text = " ".join(random.choice(["a", "b", "c", "d"], 2, replace=False))
        true, is_partial = order[: number % 3], number % 3 == 1 and number > 10
        rejected = order[3:4] * is_partial
        model.learn_one(text, true, partial=is_partial, rejected=rejected, weight=1 + number % 2)
    store, classifiers = parts(model)
    numbers = np.arange(20)
    for seed in range(200):
        classifiers.rehearse(numbers, seed, np.tile(numbers, (20, 1)))

    (keys, values, bounds), stored = recall(store.held, numbers)
    features, columns = np.unique(keys, return_inverse=True)
    inputs = np.zeros((20, len(features)))
    inputs[np.repeat(numbers, np.diff(bounds)), columns] = values
    roots = np.sqrt(inputs)
    flattened = roots * np.sqrt((inputs**2).sum(1) / inputs.sum(1))[:, None]
    answers = [
        ([*store.answer(n).labels], [*store.answer(n).rejected], *(one[n] for one in stored[5:]))
        for n in numbers
    ]
    expected, margins = twins.classifiers(flattened, answers, LABELS), np.empty(LABELS, np.float32)
    assert abs(flattened @ expected.T).max() > 3
    compiled = numba.njit(score)
    for x, phi in zip(inputs, flattened, strict=True):
        compiled(classifiers.weights, features, x, margins)
        # A change under 0.02 is not made.
        assert margins == pytest.approx(expected @ phi, abs=0.2)


@pytest.mark.parametrize("count", [50, 3000])
def test_withdrawing_every_example_leaves_every_weight_at_zero(count):
    model, given = OPLT(), examples(count, 30)
    named = [Example(one.text, labels=one.labels, id=str(n)) for n, one in enumerate(given)]
    model.learn_examples(named)
    model.merge_labels(["label 1", "label 2"], "both")
    model.learn_examples([Example(labels=("label 0",), id=one.id) for one in named[:20]])
    classifiers = parts(model)[1]
    assert classifiers.arrays()["weights"].any()
    model.learn_examples([Example(id=one.id, withdrawn=True) for one in named])
    assert not classifiers.arrays()["weights"].any()


def test_they_keep_what_evicted_examples_taught_when_the_ceiling_moves():
    model = OPLT(max_memory="2MB")
    model.learn_examples(examples(4000, 30))
    store, classifiers = parts(model)
    assert len(store.entries) < 1000

    def rest():
        classifiers.set_aside(np.arange(len(store.entries)))
        return classifiers.arrays()["weights"].copy()

    before = rest()
    assert before.any()
    model.reconfigure(max_memory="200MB")
    classifiers.rehearse(np.arange(len(store.entries)), 0)
    classifiers.maintain(0)
    grown = rest()
    assert len(grown) > len(before)
    assert (grown.reshape(-1, len(before)) == before).all()


def test_no_entry_is_set_against_its_own_label_after_a_merge_or_among_hundreds():
    model = OPLT()
    model.learn_examples(examples(300, 6, most=1))
    for _ in range(3):
        model.learn_one("t0w0 t1w1", [f"label {n}" for n in range(200)])
    model.merge_labels(["label 0", "label 1"], "both")
    store, owners = parts(model)[0], model._model.labels.owners()
    assert store.entries["rivals"].any()
    for number, entry in enumerate(store.entries):
        rivals = owners[entry["rival_labels"][: entry["rivals"]]]
        assert not {*rivals} & {*store.answer(number).labels}
