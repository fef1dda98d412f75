import math

import numpy as np
import pytest

from oplt import OPLT, InputError
from oplt.features import inputs
from oplt.label_tree import blocks
from oplt.label_tree.learners import SMOOTHING
from tests.core.streams import names, stream, trained

QUERIES = stream(30, 120, seed=5)[0]


def brute_force(model, text):
    """Every label's raw score, from the stored weights alone."""
    tree, settings = model._model.main.ensemble.trees[0], model.settings
    vectors, _ = model._model.vectorizer.weigh(inputs.pack_list([text]))
    keys, values = vectors.keys[: vectors.bounds[1]], vectors.values[: vectors.bounds[1]]

    def own(node, offset=0):
        margin = offset + float(blocks.lane_weights(tree.storage.arrays, node, keys) @ values)
        if settings.learner == "adagrad":
            return 1 / (1 + math.exp(-margin))
        hinge = (1 - margin + math.sqrt((1 - margin) ** 2 + SMOOTHING)) / 2
        inner = node != tree.root and not tree.is_leaf(node)
        return math.exp(-(hinge**2) * (float(tree.state["inner_weight"]) if inner else 1))

    is_sure = settings.one_label and settings.learner == "arow"
    scores, queue = {}, [(tree.root, 1 if is_sure else own(tree.root, 1))]
    for node, product in queue:
        children = tree.children(node).tolist()
        factors = np.array([own(child) for child in children])
        factors = factors / factors.sum() if settings.one_label else factors
        queue += zip(children, product * factors, strict=True)
        if not children:
            scores[model.node(node).label] = product
    return scores


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"storage": "exact", "arity": 3},
        {"learner": "adagrad", "arity": 40},
        {"growth": "cpet"},
        {"growth": "leaf", "one_label": True, "arity": 20},
        {"growth": "root", "one_label": True, "learner": "adagrad"},
    ],
    ids=str,
)
def test_top_k_and_thresholds_equal_brute_force(settings):
    model = trained(900, 120, preset="fast", sample_every=0, **settings)
    for text in QUERIES[:8]:
        scores = brute_force(model, text)
        best = sorted(scores.values(), reverse=True)
        for k in (1, 5, 40, 200, None):
            ranking = model.rank_one(text, k)
            assert [score for _, score in ranking] == pytest.approx(best[:k], rel=1e-4)
            assert dict(ranking) == pytest.approx({n: scores[n] for n, _ in ranking}, rel=1e-4)
        above = {label for label, score in scores.items() if score >= 0.01}
        assert set(names(model.rank_one(text, None, threshold=0.01))) == above


@pytest.mark.parametrize("trees", [1, 3])
def test_threshold_is_inclusive_and_applies_to_calibrated_scores(trees):
    model = trained(900, 120, trees=trees)
    for text in QUERIES:
        whole = model.rank_one(text, None)
        for place in (0, 2, 10):
            threshold = whole[place][1]
            expected = [pair for pair in whole if pair[1] >= threshold]
            assert model.rank_one(text, None, threshold=threshold) == expected
            assert model.rank_one(text, 2, threshold=threshold) == expected[:2]


def test_ties_are_broken_by_label():
    model = OPLT(preset="fast")
    model.learn_one("same", ["pear"])
    model.learn_one("other", ["fig", "date", "apple", "cherry"])
    model.rename_label("apple", "zest")
    assert names(model.rank_one("other", 3)) == ["cherry", "date", "fig"]


@pytest.mark.parametrize("growth", ["greedy", "cpet", "root"])
@pytest.mark.parametrize("trees", [1, 2])
@pytest.mark.parametrize(("preset", "slack"), [("fast", 1e-5), ("accurate", 0.02)])
def test_one_label_scores_of_an_example_sum_to_one(growth, trees, preset, slack):
    model = trained(preset=preset, one_label=True, growth=growth, trees=trees)
    for text in stream(600, 60, most=1)[0][-5:]:
        ranking = model.rank_one(text, None)
        assert 1 - slack < sum(score for _, score in ranking) < 1 + 1e-5
    assert [label for label, applies in model.predict_one("t3w0 t3w1").items() if applies] == [
        "label 3"
    ]


def test_one_label_refuses_two_labels():
    model, labels = trained(one_label=True), ["a", "b"]
    before = model.digest()
    with pytest.raises(InputError, match="at most one label"):
        model.learn_one("text", labels)
    with pytest.raises(InputError, match=r"Y\[1\].*at most one label"):
        model.learn_many(["a", "b"], [["a"], labels])
    assert model.digest() == before


@pytest.mark.parametrize("trees", [1, 2])
def test_include_and_exclude_keep_the_scores_and_fill_k(trees):
    model = trained(trees=trees)
    whole = model.rank_one(QUERIES[0], None)
    assert model.rank_one(QUERIES[0], 3, exclude=[whole[0][0], "unknown"]) == whole[1:4]
    wanted = [whole[30][0], whole[2][0], whole[7][0], "unknown"]
    assert model.rank_one(QUERIES[0], include=wanted) == [whole[2], whole[7], whole[30]]
    assert model.rank_one(QUERIES[0], 1, include=wanted, exclude=wanted[1:2]) == [whole[7]]
    assert model.rank_one(QUERIES[0], include=[]) == []


def test_a_search_at_its_limit_still_gives_k_labels_with_true_scores():
    model = trained(2000, 400, preset="fast", arity=3)
    exact = [dict(model.rank_one(text, None)) for text in QUERIES]
    best = model.rank_many(QUERIES)
    model.reconfigure(search_limit=1)
    limited = model.rank_many(QUERIES)
    assert limited != best
    for ranking, scores in zip(limited, exact, strict=True):
        assert len(ranking) == 5
        assert dict(ranking).items() <= scores.items()


@pytest.mark.parametrize("trees", [1, 2])
def test_singly_in_a_batch_and_in_threads_are_alike(trees):
    model, texts = trained(trees=trees), [*stream(200, 60, seed=2)[0], "", {"a": "t1w1", "n": 2}]
    singly = [model.rank_one(text) for text in texts]
    assert model.rank_many(texts, threads=1) == model.rank_many(texts, threads=3) == singly


def test_trees_are_grown_apart_and_averaged():
    model = trained(1500, 300, preset="fast", trees=3, sample_every=0)
    forest = model._model.main.ensemble
    assert len({tree.storage.in_use()["nodes"].tobytes() for tree in forest.trees}) == 3
    vectors, _ = model._model.vectorizer.weigh(inputs.pack_list([QUERIES[0]]))
    label, score = model.rank_one(QUERIES[0])[0]
    leaf = model._model.labels.numbers[label]
    costs = [t.leaf_costs(vectors, np.array([leaf]))[0] for t in forest.trees]
    assert score == pytest.approx(np.exp(np.negative(costs)).mean())


@pytest.mark.parametrize(
    "option",
    [
        {"k": 0},
        {"k": 1.5},
        {"k": True},
        {"threshold": 2},
        {"threshold": math.nan},
        {"include": "bread"},
        {"exclude": [None]},
        {"select": "jaccard"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"^{next(iter(option))}"):
        OPLT().rank_one("text", **option)
