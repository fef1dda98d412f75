"""Inputs that are about none of the labels: doubted unasked, and taught as "none of these"."""

import pickle
import random

import numpy as np
import pytest

from oplt import OPLT, Example
from oplt.sklearn import OPLTClassifier
from tests.core.streams import taught

COMMON = "my the is a to it has not why how when please"
TOPICS = {
    "billing": "invoice charged twice refund payment receipt amount overdue fee statement",
    "delivery": "parcel courier late tracking address shipped lost depot driver doorstep",
    "login": "password reset locked account username code expired browser token sign",
    "garden": "tulips compost pruning hedge seeds lawn weeds shovel roses soil",
}
UNRELATED = "wild geese cross frozen northern lakes without any refund"

every_kind = pytest.mark.parametrize(
    "settings",
    [{"preset": p, "one_label": one} for p in ("accurate", "fast") for one in (False, True)],
    ids=lambda settings: settings["preset"] + ", one label" * settings["one_label"],
)


def requests(count, topics, seed=0):
    """Those about the garden have no label."""
    rng, found = random.Random(seed), []
    for at in range(count):
        topic = topics[at % len(topics)]
        words = rng.sample(TOPICS[topic].split(), 5) + rng.sample(COMMON.split(), 3)
        labels = () if topic == "garden" else (topic,)
        found.append(Example(" ".join(rng.sample(words, len(words))), labels=labels))
    return found


def best(model, inputs):
    return np.mean([ranking[0][1] for ranking in model.rank_many(inputs, 1)])


@every_kind
@pytest.mark.parametrize("labels", [1, 2, 3])
@pytest.mark.parametrize("each", [5, 50, 500])
def test_an_unrelated_text_that_shares_a_word_scores_low(each, labels, settings):
    topics = [*TOPICS][:labels]
    model = taught(requests(each * labels, topics), **settings)
    assert best(model, [UNRELATED]) < 0.1
    assert best(model, requests(30, topics, seed=1)) > (0.6 if each == 5 else 0.85)


@every_kind
def test_repeats_do_not_make_new_texts_like_them_suspect(settings):
    model = taught(requests(8, ["billing"]) * 40, **settings)
    assert best(model, requests(30, ["billing"], seed=1)) > 0.9
    assert best(model, [UNRELATED]) < 0.1


@every_kind
def test_a_few_new_words_are_allowed_though_no_example_had_any(settings):
    model = taught(requests(500, ["billing"]), **settings)
    assert best(model, ["my invoice was charged twice this month"]) > 0.5


def test_a_text_that_names_a_label_is_not_doubted():
    model = taught(requests(100, ["billing", "delivery"]))
    model.load_vocabulary({"birds": "Wild geese"})
    [(label, score)] = model.rank_one(UNRELATED.removesuffix(" refund"), 1)
    assert label == "birds"
    assert score > 0.3


def test_an_embedding_vouches_for_a_paraphrase_with_no_known_word():
    rng, axes = np.random.default_rng(0), np.eye(16)
    examples = requests(50, ["billing"])
    for example in examples:
        example.embedding = axes[0] + rng.normal(0, 0.1, 16)
    model = taught(examples, embedding_size=16)
    near, far = ([{"text": "you took money for nothing", "embedding": x}] for x in axes[:2])
    assert best(model, far) < 0.1 < 0.9 < best(model, near)


def test_an_input_without_a_text_is_not_doubted():
    examples = requests(50, ["billing"])
    for example in examples:
        example.features = {"channel=mail": 1.0}
    assert best(taught(examples), [{"channel=mail": 1.0}]) > 0.8


@every_kind
def test_a_trial_has_the_doubt_that_a_user_saw_and_a_copy_has_it_too(settings):
    model = taught(requests(50, ["billing"]), **settings)
    served = best(model, [UNRELATED])
    assert best(pickle.loads(pickle.dumps(model)), [UNRELATED]) == served
    [trial] = model.learn_examples([Example(UNRELATED, labels=("billing",))]).trials
    assert trial.scores[0] == pytest.approx(served, rel=0.01)


@pytest.mark.parametrize("preset", ["accurate", "fast"])
@pytest.mark.parametrize("learner", ["arow", "adagrad"])
def test_a_one_label_model_learns_that_none_applies(preset, learner):
    model = taught(requests(400, [*TOPICS]), one_label=True, preset=preset, learner=learner)
    none, some = requests(30, ["garden"], seed=1), requests(30, [*TOPICS][:3], seed=1)
    assert best(model, none) < 0.1 < 0.85 < best(model, some)
    for ranking in model.rank_many(none + some, None):
        assert sum(score for _, score in ranking) < 1 + 1e-5
    assert sum(model.predict_one(none[0].text).values()) == 1


@pytest.mark.parametrize("one_label", [False, True])
def test_a_batch_of_examples_without_labels_does_not_silence_the_model(one_label):
    model = taught(requests(900, [*TOPICS][:3]), one_label=one_label)
    for example in requests(60, ["garden"]):
        model.learn_one(example.text, [])
    assert best(model, requests(30, [*TOPICS][:3], seed=1)) > 0.85
    assert best(model, requests(30, ["garden"], seed=1)) < 0.3


def test_a_row_that_is_not_labelled_does_not_teach_that_none_applies():
    model = OPLT(one_label=True)
    with pytest.warns(UserWarning, match="left out 2 of 4 rows"):
        model.learn_many(["rye", "tulips", "roses", "lawn"], ["bread", "", None, []])
    assert model.n_examples == 2


def test_scikit_learn_still_gets_probabilities_that_sum_to_one():
    examples = requests(60, ["billing", "delivery"])
    classifier = OPLTClassifier().fit([x.text for x in examples], [x.labels[0] for x in examples])
    assert classifier.predict_proba([UNRELATED]).sum() == pytest.approx(1)
    assert classifier.predict([UNRELATED]).tolist() == ["billing"]
