"""Embeddings from the caller's own encoder."""

import pickle

import numpy as np
import pytest

from oplt import OPLT, Concept, Example, InputError

SIZE = 24
AXES = np.eye(SIZE)


def new_model(**settings):
    return OPLT(embedding_size=SIZE, **settings)


def stream(count, seed=0):
    """The words say nothing, and a label's vectors lie around its own axis."""
    random = np.random.default_rng(seed)
    return [
        Example("word", labels=(f"l{y}",), id=f"r{n % 170}", embedding=AXES[y] + noise)
        for n, y in enumerate(random.integers(12, size=count))
        for noise in [random.normal(0, 0.12, SIZE)]
    ]


def labels(model, axis, **options):
    return [label for label, _ in model.rank_one({"embedding": AXES[axis]}, **options)]


@pytest.fixture
def model():
    model = new_model()
    model.learn_examples(stream(150))
    return model


def test_embeddings_find_what_words_cannot(model):
    test = stream(100, seed=1)
    rankings = model.rank_many(test, k=1)
    assert [ranking[0][0] for ranking in rankings] == [one.labels[0] for one in test]
    assert np.mean([ranking[0][1] for ranking in rankings]) > 0.8
    assert rankings[:3] == [model.rank_one(one, k=1) for one in test[:3]]


@pytest.mark.parametrize("max_memory", ["1MB", "2GB"])
def test_the_model_is_the_same_however_the_stream_is_cut_or_saved(max_memory):
    examples = stream(400) + [Example("word", labels=("l1",), embedding=AXES[1])] * 400
    whole, cut = new_model(max_memory=max_memory), new_model(max_memory=max_memory)
    whole.learn_examples(examples)
    for start in range(0, len(examples), 67):
        cut.learn_examples(examples[start : start + 67])
        cut = pickle.loads(pickle.dumps(cut))
    assert cut.digest() == whole.digest()
    assert whole.memory_bytes <= whole.settings.max_memory


def test_edits_and_options_hold_for_what_embeddings_propose(model):
    assert set(labels(model, 0, include=["l1", "l2"])) <= {"l1", "l2"}
    assert "l0" not in labels(model, 0, exclude=["l0"])
    model.retire_label("l0")
    model.merge_labels(["l1", "l2"], into="pair")
    for one in (model, pickle.loads(pickle.dumps(model))):
        assert not {"l0", "l1", "l2"} & set(labels(one, 0, k=None))
        assert labels(one, 1)[0] == labels(one, 2)[0] == "pair"
    model.restore_label("l0")
    assert labels(model, 0)[0] == "l0"


def test_a_rejection_lowers_the_score_and_a_correction_replaces_its_example(model):
    x = {"embedding": AXES[3] + AXES[20]}
    before = dict(model.rank_one(x))["l3"]
    model.learn_one(x, [], partial=True, rejected=["l3"])
    assert dict(model.rank_one(x, k=None))["l3"] < before / 2
    for label in ("wrong", "right"):
        model.learn_examples([Example(labels=(label,), id="corrected", embedding=AXES[22])])
    scores = dict(model.rank_one({"embedding": AXES[22]}, k=None))
    assert scores["right"] > 5 * scores.get("wrong", 0)


def test_a_name_brings_its_own_vector_and_counts_once():
    model = new_model(one_label=True)
    concepts = {f"l{y}": Concept(f"Label {y}", embedding=AXES[y]) for y in range(3)}
    model.load_vocabulary(concepts)
    assert labels(model, 2)[0] == "l2"
    assert sum(dict(model.rank_one({"embedding": AXES[2]})).values()) == pytest.approx(1, abs=0.01)
    digest = model.digest()
    model.load_vocabulary(concepts)
    assert model.digest() == digest


@pytest.mark.parametrize(
    ("embedding", "cause"),
    [
        ([1.0, 2.0], "has 2 numbers, but the model takes 24"),
        ([0] * SIZE, "all zeros"),
        ([float("nan")] * SIZE, "finite numbers"),
        (["1"] * SIZE, "finite numbers"),
        ([[1] * SIZE], "finite numbers"),
        ([], "finite numbers"),
    ],
)
def test_a_bad_vector_is_named_and_nothing_is_learned(model, embedding, cause):
    digest, good = model.digest(), {"embedding": AXES[0]}
    with pytest.raises(InputError, match=rf"X\[1\].*{cause}"):
        model.learn_many([good, {"embedding": embedding}], [["new"], ["l0"]])
    assert model.digest() == digest


def test_a_model_without_a_size_says_so():
    with pytest.raises(InputError, match="has no embedding_size"):
        OPLT().rank_one({"embedding": [1, 2]})
