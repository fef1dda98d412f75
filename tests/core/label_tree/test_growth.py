import io
import math

import pytest

from oplt import OPLT
from oplt.label_tree.growth import POLICIES
from tests.core.streams import names, stream, trained
from tests.marks import slow


def walk(model, node=None, depth=0):
    node = model.node(node)
    yield node, depth
    for child in node.children:
        yield from walk(model, child, depth + 1)


def one_by_one(count, **settings):
    model = OPLT(**settings)
    for label in range(count):
        model.learn_one(f"word{label} shared", [label])
        yield label + 1, model


@pytest.mark.parametrize("growth", POLICIES)
@pytest.mark.parametrize("arity", [2, 3, 4, 14, 15, 16, 40])
@pytest.mark.parametrize("storage", ["compact", slow("exact")])
def test_labels_with_identical_features_make_a_valid_tree(growth, arity, storage):
    preset = "accurate" if arity == 14 else "fast"
    # Around the size of a block, which is narrow for the small arities.
    for count in (1, 2, 3, 4, 5, 17) if arity < 14 else (1, 15, 16, 17, 33):
        for label_sets in ([[label] for label in range(count)], [range(count)]):
            model = OPLT(preset=preset, growth=growth, arity=arity, storage=storage)
            model.learn_many(["same words"] * len(label_sets), label_sets)
            nodes = [node for node, _ in walk(model)]
            assert sorted(n.label for n in nodes if not n.children) == list(range(count))
            assert max(len(node.children) for node in nodes) <= arity
            assert sorted(names(model.rank_one("same words", None))) == list(range(count))
            model.save(file := io.BytesIO())
            assert OPLT.load(io.BytesIO(file.getvalue())).digest() == model.digest()


@pytest.mark.parametrize("arity", [2, 3, 16])
def test_root_expansion_fills_a_complete_tree_with_few_temporary_classifiers(arity):
    for labels, model in one_by_one(300, growth="root", arity=arity):
        height = next(h for h in range(1, 20) if arity**h >= labels)
        assert model.shape.depth == model.shape.mean_depth == height
        assert 1 <= model.shape.temporary_classifiers <= height
    assert [node.label for node, _ in walk(model) if not node.children] == list(range(300))


@pytest.mark.parametrize("arity", [2, 3, 16])
def test_leaf_expansion_stays_balanced_and_keeps_early_labels_apart(arity):
    for labels, model in one_by_one(300, growth="leaf", arity=arity):
        assert labels <= model.shape.temporary_classifiers <= labels + 1
    depths = {depth for node, depth in walk(model) if not node.children}
    assert max(depths) - min(depths) <= 1
    for label, child in enumerate(model.node().children):
        assert label in [node.label for node, _ in walk(model, child)]


@pytest.mark.parametrize("same_text", [slow(False), True])
def test_cpet_keeps_its_depth_bound(same_text):
    model, kappa = OPLT(growth="cpet"), 1 / (1 + 2 ** (1 - 1 / 0.5))
    for label, text in enumerate(stream(400, 5)[0]):
        model.learn_one("same" if same_text else text, [label])
        assert model.shape.depth <= math.log(label + 1) / math.log(1 / kappa) + 2
        assert label == 0 or model.shape.temporary_classifiers == label + 1
    assert {len(node.children) for node, _ in walk(model)} == {0, 2}


@pytest.mark.parametrize("growth", ["greedy", "random"])
def test_greedy_keeps_a_temporary_classifier_only_where_a_node_may_grow(growth):
    model = trained(1000, 200, growth=growth, arity=4)
    inner = [node for node, _ in walk(model) if node.children]
    may_grow = [n for n in inner if len(n.children) < 4 or n.leaves == len(n.children)]
    assert model.shape.temporary_classifiers == len(may_grow) < len(inner)


def test_greedy_puts_a_label_beside_its_kind():
    model = OPLT(arity=4)
    model.learn_one("oven flour", ["bread", "cake", "pie", "bun"])
    model.learn_one("piston brake", ["car"])
    model.learn_many(["oven flour", "piston brake"] * 20, [["bread"], ["car"]] * 20)
    model.learn_one("piston brake", ["truck", "van"])
    groups = [set(model.node(child).top_labels) for child in model.node().children]
    assert {"car", "truck", "van"} in groups


def test_random_growth_follows_its_seed():
    def leaves(seed):
        return [node.label for node, _ in walk(trained(growth="random", arity=3, seed=seed))]

    assert leaves(1) == leaves(1) != leaves(2)


@pytest.mark.parametrize("growth", POLICIES)
@pytest.mark.parametrize("learner", ["arow", "adagrad"])
@pytest.mark.parametrize("storage", ["compact", slow("exact")])
def test_every_combination_learns(growth, learner, storage):
    model = trained(800, 40, growth=growth, learner=learner, storage=storage)
    texts, label_sets = stream(200, 40, seed=1)
    best = [ranking[0][0] for ranking in model.rank_many(texts, 1)]
    assert sum(label in labels for label, labels in zip(best, label_sets, strict=True)) >= 180
