from itertools import product

import numpy as np
import pytest

from oplt import OPLT, ConflictError
from tests.core.streams import examples, names, stream


def accuracy(model, labels):
    texts, label_sets = stream(300, labels, seed=1)
    best = [names(ranking)[:1] for ranking in model.rank_many(texts)]
    return sum(bool(set(top) & set(true)) for top, true in zip(best, label_sets, strict=True)) / 300


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"storage": "exact"}, {"growth": "cpet"}, {"trees": 2}, {"learner": "adagrad"}],
    ids=str,
)
def test_the_ceiling_holds_and_learning_goes_on(settings):
    model, data = OPLT(max_memory="1MB", **settings), examples(2500, 130, noise=25)
    sizes = []
    for start in range(0, len(data), 20):
        assert not model.learn_examples(data[start : start + 20]).refused
        sizes.append(model.memory_bytes)
    assert max(sizes) <= 1_000_000
    assert max(sizes[len(sizes) // 2 :]) > 900_000
    assert model.shape.evicted_rows > model.shape.rows
    assert accuracy(model, 130) > 0.7
    model.learn_one("something quite new", ["late"])
    assert "late" in names(model.rank_one("something quite new"))


def test_a_lowered_ceiling_applies_at_once_and_keeps_what_matters():
    model = OPLT()
    model.learn_many(*stream(3000, 150, noise=25))
    before, third = accuracy(model, 150), model.memory_bytes // 3
    model.reconfigure(max_memory=third, accept_loss=True)
    assert model.memory_bytes <= third
    assert accuracy(model, 150) > before - 0.03


@pytest.mark.parametrize("storage", ["compact", "exact"])
def test_eviction_keeps_the_light_weights_of_features_that_are_often_there(storage):
    rng, model = np.random.default_rng(0), OPLT(preset="fast", storage=storage)
    common = [f"common {n}" for n in range(20)]
    X = [
        {name: rng.normal() for name in common} | {f"{index} {n}": 1.0 for n in range(20)}
        for index in range(6000)
    ]
    model.learn_many(X, rng.integers(0, 2, (len(X), 1)).tolist())
    model.reconfigure(max_memory="1MB", accept_loss=True)
    assert model.shape.evicted_rows > model.shape.rows
    raising = set()
    for sign, name in product((1, -1), common):
        for explanation in model.explain_one({name: sign}, [0, 1]):
            raising.update(feature for feature, _ in explanation.features)
    assert len(raising) >= 15


def test_an_example_larger_than_the_ceiling_is_learned_in_part():
    model = OPLT(max_memory="1MB")
    model.learn_one("meow", ["cat"])
    for turn in range(3):
        model.learn_one({f"{turn} {n}": 1.0 for n in range(60_000)}, range(100))
        assert model.memory_bytes <= 1_000_000
    model.learn_one("woof", ["dog"])
    assert "dog" in names(model.rank_one("woof"))


def test_labels_may_take_half_of_the_memory():
    model = OPLT(max_memory="1MB")
    learned = model.learn_examples(examples(3000, 10**6, most=1))
    assert 1000 < model.n_labels < 3000
    assert "half of max_memory" in str(next(iter(learned.refused.values())))
    assert model.memory_bytes <= 1_000_000
    with pytest.raises(ConflictError, match="max_memory"):
        model.load_vocabulary({"label": "a name " * 100}, teach=False)


def test_longer_names_and_retired_ones_count_too():
    model = OPLT(max_memory="1MB")
    model.load_vocabulary({"a": "short"}, teach=False)
    for vocabulary in ({"a": "long " * 200_000}, dict.fromkeys(range(10_000))):
        with pytest.raises(ConflictError, match="max_memory"):
            model.load_vocabulary(vocabulary, teach=False)


def test_tables_that_eviction_shrank_have_room_to_grow_again():
    for seed in (109, 110, 111):
        rng = np.random.default_rng(seed)
        model = OPLT(max_memory="1MB", trees=8, storage="exact")
        for _ in range(20):
            x = dict.fromkeys(rng.integers(0, 10**6, 60).tolist(), 1.0)
            model.learn_one(x, rng.integers(0, 30, 3).tolist())
            for storage in (tree.storage for tree in model._model.main.ensemble.trees):
                assert len(storage.arrays.buckets) >= storage.lengths()["buckets"]
                if storage.state["evicted"]:
                    assert storage.arrays.buckets.nbytes >= storage.state["budget"] - 64
        assert model.shape.evicted_rows
