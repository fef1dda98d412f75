"""What holds for every kind of model, and for a source that the pipeline has never heard of."""

import pickle
import random

import numba
import numpy as np
import pytest

import oplt
from oplt import OPLT, ConflictError, Example, FastXML
from oplt.candidates.evidence import Columns, add
from oplt.candidates.source import Source
from oplt.model import pipeline
from oplt.model.sources import sources_for
from tests.core.streams import examples, stream, trained
from tests.marks import slow


def untidy(count):
    """A sorted part, then corrections, amendments and rejections of few ids; most with a vector."""
    rng, axes = random.Random(0), np.eye(6)
    data = examples(count, 12)
    data[: count // 3] = sorted(data[: count // 3], key=lambda example: example.labels)
    for example in data:
        example.id = rng.choice([None, f"r{rng.randrange(40)}"])
        example.partial = rng.random() < 0.2
        example.rejected = tuple({f"label {rng.randrange(40)}"} - {*example.labels})
        example.embedding = axes[rng.randrange(6)] + 0.1 if rng.random() < 0.8 else None
    return data


@pytest.mark.parametrize(
    "settings",
    [
        slow({"embedding_size": 6}),
        {"embedding_size": 6, "max_memory": "1MB"},
        {"algorithm": "pfastrexml"},
    ],
    ids=str,
)
def test_a_model_is_the_same_however_an_untidy_stream_is_cut(settings):
    data, digests = untidy(900), set()
    for example in data if "algorithm" in settings else ():
        example.embedding = None
    for size in (900, 1, 61):
        model = oplt.create(**settings)
        for start in range(0, len(data), size):
            model.learn_examples(data[start : start + size])
            model = pickle.loads(pickle.dumps(model)) if size == 61 else model
        digests.add(model.digest())
    assert len(digests) == 1


@numba.njit
def point_at(evidence, row, label, column):
    evidence.columns[row, add(evidence, row, label), column] = 1


class ByLength(Source):
    """It proposes the label whose number is the text's length, less one."""

    name, columns, proposals = "length", Columns(), 1
    columns.add("matches")

    def __init__(self, labels):
        self._labels = labels

    def propose(self, request, evidence):
        self._point(request.inputs, range(len(evidence.lengths)), evidence)

    def learn(self, run, evidence):
        self._point(run.inputs, run.rows, evidence)

    def _point(self, inputs, rows, evidence):
        ends = inputs.packed.text_bounds[inputs.packed.field_bounds]
        for row, length in zip(rows, np.diff(ends), strict=False):
            if row >= 0:
                point_at(evidence, row, length - len("same text") - 1, self.first_column)


def test_a_new_source_needs_only_a_place_in_the_list_for_the_ranker_to_learn_it(monkeypatch):
    def with_one_more(recipe, labels):
        main, (*others, classifiers), store = sources_for(recipe, labels)
        return main, [*others, ByLength(labels), classifiers], store

    def precision():
        numbers = [*range(30), *random.Random(0).choices(range(30), k=600)]
        texts = [f"same text{' ' * (number + 1)}" for number in numbers]
        model = OPLT()
        model.learn_many(texts, [[number] for number in numbers])
        rankings = pickle.loads(pickle.dumps(model)).rank_many(texts[:30], 1)
        return np.mean([ranking[0][0] == number for number, ranking in enumerate(rankings)])

    assert precision() < 0.2
    monkeypatch.setattr(pipeline, "sources_for", with_one_more)
    assert precision() > 0.9


@pytest.mark.slow
def test_a_forests_scores_are_calibrated_when_it_has_been_fitted():
    texts, labels = stream(5000, 200, noise=12)

    def gap(**settings):
        forest = FastXML(trees=10, **settings).fit(texts[:4000], labels[:4000])
        best = [ranking[0] for ranking in forest.rank_many(texts[4000:], 1)]
        hits = [label in true for (label, _), true in zip(best, labels[4000:], strict=True)]
        return abs(np.mean(hits) - np.mean([score for _, score in best]))

    assert gap() < 0.04 < 0.1 < gap(sample_every=0)


def test_with_embeddings_they_also_order_labels_that_no_source_proposed():
    axes, model = np.eye(40), OPLT(embedding_size=40)
    model.load_vocabulary({n: oplt.Concept(f"Name {n}", embedding=axes[n]) for n in range(40)})
    x = Example(embedding=np.linspace(1, 0.01, 40))
    assert [label for label, _ in model.rank_one(x, include=[39, 25, 32])] == ["25", "32", "39"]


@pytest.mark.parametrize("preset", ["accurate", "fast"])
def test_any_search_limit_has_an_effect(preset):
    model, texts = trained(3000, 1500, preset=preset, arity=2), stream(60, 1500, seed=5)[0]
    answers = []
    for limit in (20, 80, 2000):
        model.reconfigure(search_limit=limit)
        answers.append(model.rank_many(texts))
    assert answers[0] != answers[1] != answers[2]


def test_assigning_to_a_setting_changes_the_model_or_is_refused():
    model, forest = OPLT(), FastXML()
    model.seed, forest.trees = 9, 3
    assert (model.settings.seed, model.clone().settings.seed, forest.settings.forest_trees) == (
        9,
        9,
        3,
    )
    model.learn_one("rye", ["bread"])
    with pytest.raises(ConflictError, match="seed"):
        model.seed = 1
    assert model.seed == 9
