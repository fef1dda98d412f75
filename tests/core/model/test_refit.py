"""A refit makes a model what its examples now say, and any replica takes the same steps."""

import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

from oplt import OPLT, Example
from oplt.data.edits import RefitStep, Served
from oplt.data.served import SHAPE
from oplt.sklearn import OPLTClassifier
from tests.core.memory.test_store import confusable

DATA = [replace(one, id=str(number)) for number, one in enumerate(confusable(3000, 0))]
TESTS = list(confusable(2000, 1))
BY_LABEL = sorted(DATA, key=lambda example: example.labels)
STAGED = sorted(DATA, key=lambda example: int(example.labels[0][1:]) % 3)
WRONG = [replace(one, labels=random.Random(one.id).choice(DATA).labels) for one in DATA[::5]]
CORRECTED = [WRONG[n // 5] if n % 5 == 0 else one for n, one in enumerate(DATA)] + DATA[::5]


def loaded(data, **settings):
    model = OPLT(**settings)
    with model.loading():
        model.learn_examples(data)
    return model


def measured(model, tests=TESTS):
    """The precision of the best label, and its mean score."""
    labels, scores = zip(*(ranking[0] for ranking in model.rank_many(tests, 1)), strict=True)
    hits = [label in one.labels for label, one in zip(labels, tests, strict=True)]
    return np.mean(hits), np.mean(scores)


@pytest.fixture(scope="module")
def shuffled():
    return measured(loaded(DATA))[0]


@pytest.mark.parametrize("one_label", [False, True])
@pytest.mark.parametrize("data", [BY_LABEL, STAGED, CORRECTED], ids=["sorted", "staged", "fixed"])
@pytest.mark.slow
def test_neither_order_nor_corrected_mistakes_cost_precision_or_true_scores(
    shuffled, data, one_label
):
    model = loaded(data, one_label=one_label)
    precision, score = measured(model)
    assert precision > shuffled - 0.03
    assert score == pytest.approx(precision, abs=0.05)
    assert model._model.assess().p_at_1 == pytest.approx(precision, abs=0.06)


def test_without_the_refit_they_would(shuffled):
    model = OPLT()
    model._model._loads = 1
    model.learn_examples(STAGED)
    assert measured(model)[0] < shuffled - 0.06


def test_a_large_batch_and_fit_end_refitted_and_a_small_batch_does_not():
    texts, labels = [one.text for one in STAGED], [one.labels for one in STAGED]
    model = OPLT()
    model.learn_many(texts[:1000], labels[:1000])
    assert not model._model.needs_refit
    model.learn_many(texts[1000:1200], labels[1000:1200])
    assert model._model.needs_refit
    assert not OPLTClassifier().fit(texts[:200], labels[:200]).model_._model.needs_refit


@pytest.mark.slow
def test_a_stream_that_never_pauses_refits_at_a_bounded_cost(monkeypatch):
    model, visits = OPLT(), []
    classifiers = model._model.stages["classifiers"]
    rehearse = classifiers.rehearse

    def counting(numbers, *rest):
        visits.append(len(numbers))
        rehearse(numbers, *rest)

    monkeypatch.setattr(classifiers, "rehearse", counting)
    model.learn_examples(confusable(9000, 2))
    assert 9000 < sum(visits) < 4 * 9000
    assert max(visits) <= 4096


@pytest.mark.parametrize("settings", [{}, {"max_memory": "3MB"}, {"trees": 2}], ids=str)
@pytest.mark.slow
def test_it_is_the_same_however_the_stream_is_cut_and_whenever_it_is_saved(settings):
    data, rng = [*BY_LABEL, *WRONG, *DATA[:300]], random.Random(0)
    whole, cut, start = OPLT(**settings), OPLT(**settings), 0
    for model in (whole, cut):
        model.load_vocabulary({f"l{n:02}": f"o{n}w0 thing" for n in range(25)})
    whole.learn_examples(data)
    while start < len(data):
        cut.learn_examples(data[start : (start := start + rng.choice([1, 50, 300]))])
        cut = pickle.loads(pickle.dumps(cut))
    assert cut.digest() == whole.digest()
    assert whole.memory_bytes <= whole.settings.max_memory


@pytest.mark.slow
def test_between_its_steps_predictions_stay_good_and_a_correction_counts_at_once(shuffled):
    model, steps = loaded(DATA), 0
    model._model._loads = 1
    model.learn_examples([*WRONG[:200], *DATA[::5][:200]])
    while model._model.needs_refit:
        model._model.edit(RefitStep())
        model, steps = pickle.loads(pickle.dumps(model)), steps + 1
        model.learn_one(f"quince{steps} jelly{steps}", [f"new {steps}"])
        assert model.rank_one(f"quince{steps} jelly{steps}")[0][0] == f"new {steps}"
        precision, score = measured(model)
        assert precision > shuffled - 0.05
        assert score == pytest.approx(precision, abs=0.1)
    assert steps > 2


def test_relearned_trees_still_know_the_names_of_a_vocabulary():
    model = OPLT()
    model.load_vocabulary({"quince": "Quince jelly"})
    with model.loading():
        model.learn_examples(BY_LABEL)
    assert "quince" in dict(model.explain_one("quince", ["quince"])[0].features)


def updates_in_a_refit(model):
    state = model._model.main.ensemble.trees[0].state
    before = int(state["updates"])
    with model.loading():
        pass
    return int(state["updates"]) - before


@pytest.mark.slow
def test_the_trees_are_left_alone_if_they_know_more_than_the_store_or_the_order_is_live():
    models = {"bulk": OPLT(), "asked": OPLT(), "full": OPLT(max_memory="2MB"), "live": OPLT()}
    served = {"asked": 1, "live": 30}
    for name, model in models.items():
        model._model._loads = 1
        for start in range(0, len(STAGED), 500):
            if name in served:
                model._model.edit(Served(np.full(SHAPE, served[name]).tolist()))
            model.learn_examples(STAGED[start : start + 500])
        model._model._loads = 0
    relearned = [name for name, model in models.items() if updates_in_a_refit(model)]
    assert relearned == ["bulk", "asked"]


@pytest.mark.slow
def test_a_model_with_embeddings_is_validated_with_them():
    def embedded(data):
        rng, axes = np.random.default_rng(0), np.eye(20)
        vectors = (axes[int(one.labels[0][1:])] + rng.normal(0, 0.4, 20) for one in data)
        return [
            Example(one.text, labels=one.labels, embedding=x)
            for one, x in zip(data, vectors, strict=True)
        ]

    tests = embedded(TESTS)
    best = measured(loaded(embedded(DATA), embedding_size=20), tests)[0]
    precision, score = measured(loaded(embedded(BY_LABEL), embedding_size=20), tests)
    assert precision > best - 0.03
    assert score == pytest.approx(precision, abs=0.05)
