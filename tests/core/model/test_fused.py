"""The fused kernels against their twins, which go through the stages."""

import random

import numba
import pytest
from scipy import sparse

from oplt import OPLT, Example
from oplt.data.batch import Query
from oplt.data.served import ServedScores
from oplt.model.fused import learning, ranking, stages
from tests.core.streams import stream
from tests.marks import slow


@pytest.fixture(autouse=True)
def fused_calls(monkeypatch):
    """What each fused kernel returned. It is given exactly the types that it takes on trust."""
    results = []

    def checked(kernel):
        def call(*arguments):
            entry = stages.entry_point(kernel)
            assert [tuple(map(numba.typeof, arguments))] == kernel.signatures
            results.append(entry(*arguments))
            return results[-1]

        return call

    monkeypatch.setattr(learning, "entry_point", checked)
    monkeypatch.setattr(ranking, "entry_point", checked)
    return results


def by_stages(model):
    model._model._fused = model._model.predictor._fused = None
    return model


def untidy_examples(one_label):
    """With corrections, partial answers, weights, numbers and a sorted stretch."""
    chance, (texts, labels) = random.Random(0), stream(700, 90)
    pairs = [*zip(texts, labels, strict=True)]
    pairs[400:470] = sorted(pairs[:400], key=lambda pair: pair[1][0])[:70]
    for number, (text, own) in enumerate(pairs):
        own, kind = tuple(own[:1] if one_label else own), chance.randrange(10)
        yield Example(
            {"title": text, "kind": "a"} if kind == 0 else text,
            {"price": chance.random()} if kind == 1 else None,
            own if kind != 2 else (),
            partial=kind in (2, 3),
            rejected=own if kind == 2 else (),
            id=f"r{chance.randrange(number + 1)}" if kind in (3, 4, 5) else None,
            weight=3.0 if kind == 6 else 1.0,
        )


@pytest.mark.parametrize("settings", [{}, slow({"one_label": True}), slow({"max_memory": "4MB"})])
def test_a_lone_example_is_learned_with_the_same_bits(settings, fused_calls):
    model, twin = OPLT(**settings), by_stages(OPLT(**settings))
    for example in untidy_examples(model.settings.one_label):
        assert model.learn_examples([example]) == twin.learn_examples([example])
    assert model.digest() == twin.digest()
    learned = [result[0] for result in fused_calls]
    assert sum(learned) > 300
    assert not all(learned)


def test_the_bits_are_the_same_where_two_stages_take_memory_from_a_full_tree_at_once():
    model, twin = OPLT(max_memory="2MB"), by_stages(OPLT(max_memory="2MB"))
    chance = random.Random(5)
    for number in range(120):
        words = [f"w{chance.randrange(10**5)}" for _ in range(chance.choice([3, 3, 3, 3, 60]))]
        labels = sorted({chance.randrange(150) for _ in range(40)}) if number else range(150)
        for one in (model, twin):
            one.learn_one(" ".join(words), [f"l{label}" for label in labels])
    assert model.at_ceiling
    assert model.digest() == twin.digest()


@pytest.mark.parametrize("one_label", [False, True])
def test_a_prediction_has_the_same_bits(one_label, fused_calls, tmp_path):
    model = OPLT(one_label=one_label)
    model.learn_examples(examples := [*untidy_examples(one_label)])
    model.retire_label(examples[5].labels[0])
    model.save(tmp_path / "model")
    model, twin = OPLT.load(tmp_path / "model", mmap=True), by_stages(model)
    texts = [example.text for example in examples[::30]] + ["", "never seen", {"price": 0.5}]
    some = [example.labels[0] for example in examples[:3] if example.labels]
    queries = [{}, {"k": 16}, {"k": None, "threshold": 0.1}, {"k": None, "threshold": 1e-9}]
    queries += [{"exclude": some}, {"known": some}, {"select": "f1"}, {"k": 1, "threshold": 1}]
    for query in queries:
        calls = len(fused_calls)
        assert [model.rank_one(x, **query) for x in texts] == [
            twin.rank_one(x, **query) for x in texts
        ]
        assert len(fused_calls) == calls + len(texts)
    matrix = sparse.random_array((3, 5), density=0.5, rng=0)
    assert model.rank_many(matrix) == twin.rank_many(matrix)
    served = [ServedScores(), ServedScores()]
    for one, counts in zip((model, twin), served, strict=True):
        one._model.rank([examples[0].text, ""], Query(None, 1e-9, served=counts))
    assert served[0].take() == served[1].take() is not None
