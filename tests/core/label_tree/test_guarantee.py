"""A tree grown online holds the classifiers of one that was given from the start."""

import math
import random
from functools import cache

import numpy as np
import pytest

from oplt import OPLT
from oplt.compiled.records import NONE
from oplt.features import inputs
from oplt.label_tree import blocks, grow
from oplt.label_tree.growth import POLICIES
from oplt.label_tree.tree import Tree
from tests.core.label_tree.reference import ReferenceTree
from tests.marks import slow

FEATURES = 25
QUICK = (2, "arow"), (3, "adagrad"), (16, "adagrad"), (None, "arow")
every_model = pytest.mark.parametrize(
    ("growth", "arity", "learner"),
    [
        (growth, arity, learner) if (arity, learner) in QUICK else slow(growth, arity, learner)
        for growth in POLICIES
        for arity in (2, 3, 5, 16, None)
        for learner in ("arow", "adagrad")
    ],
)


def numeric_stream(count=80, labels=50):
    """Rows of norm 1, so that each number is one feature."""
    rng, examples = random.Random(7), []
    for _ in range(count):
        x = {key: rng.uniform(-1, 1) for key in rng.sample(range(FEATURES), 5)}
        y = [rng.randrange(labels) for _ in range(rng.choice([0, 1, 1, 2, 3, 4]))]
        examples.append(({key: value / math.hypot(*x.values()) for key, value in x.items()}, y))
    return examples


def tree_of(model):
    return model._model.main.ensemble.trees[0]


def vector(model, x):
    vectors, _ = model._model.vectorizer.weigh(inputs.pack_list([inputs.check_input(x)]))
    size = vectors.bounds[1]
    return dict(zip(vectors.keys[:size].tolist(), vectors.values[:size].tolist(), strict=True))


@cache
def all_keys():
    return np.array(sorted(vector(OPLT(), dict.fromkeys(range(FEATURES), 1.0))), np.uint32)


def weights(model, node):
    return blocks.lane_weights(tree_of(model).storage.arrays, int(node), all_keys())


def preset_for(arity):
    """The tree is the same in both, and the fast one has little else."""
    return "fast" if arity else "accurate"


def given_in_advance(grown):
    """An untrained model with the grown one's tree, and which of its nodes is which."""
    model = OPLT(**grown.settings.to_dict())
    for form in grown._model.labels.names:
        model._model.labels.add(form)
    source, target = tree_of(grown), tree_of(model)
    twins, queue = {source.root: target.root}, [source.root]
    for node in queue:
        for child, record in zip(*source.child_records(node), strict=True):
            if record["leaf"] == NONE:
                twins[child] = target.add_node(twins[node])
                queue.append(child)
            else:
                leaf, splittable = int(record["leaf"]), record["first_block"] != NONE
                twins[child] = target.add_leaf(twins[node], leaf=leaf, splittable=splittable)
    return model, twins


@every_model
def test_grown_tree_equals_the_final_tree_given_in_advance(growth, arity, learner):
    X, Y = zip(*numeric_stream(400, 300), strict=True)
    grown = OPLT(
        preset=preset_for(arity), growth=growth, arity=arity, learner=learner, storage="exact"
    )
    grown.learn_many(X, Y)
    given, twins = given_in_advance(grown)
    given.learn_many(X, Y)
    assert len(twins) == grown.shape.nodes == given.shape.nodes
    assert grown.shape.depth > 1
    for node, twin in twins.items():
        assert weights(grown, node).any()
        assert weights(grown, node).tolist() == weights(given, twin).tolist()


@every_model
def test_grown_tree_matches_the_plain_reference(growth, arity, learner, monkeypatch):
    model = OPLT(
        preset=preset_for(arity),
        growth=growth,
        arity=arity,
        learner=learner,
        storage="exact",
        regularization=0.5,
        learning_rate=0.25,
    )
    reference = ReferenceTree(learner, 0.5, 0.25)

    def mirror(name):
        original = getattr(Tree, name)

        def both(tree, node, **options):
            getattr(reference, name)(node, **options)
            return original(tree, node, **options)

        monkeypatch.setattr(Tree, name, both)

    def settle(*arguments, original=grow.descend_and_add):
        node, added = original(*arguments)
        for _ in range(added):
            reference.add_leaf(node)
        return node, added

    monkeypatch.setattr(grow, "descend_and_add", settle)
    for name in ("add_leaf", "add_node", "push_down"):
        mirror(name)
    for x, labels in numeric_stream():
        model.learn_one(x, labels)
        reference.learn(vector(model, x), [model._model.labels.numbers[n] for n in labels])
    assert len(reference.nodes) == model.shape.nodes
    for number, node in enumerate(reference.nodes):
        expected = [node.classifier.weights[key] for key in all_keys().tolist()]
        assert weights(model, number) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("learner", ["arow", "adagrad"])
@pytest.mark.parametrize("arity", [2, 14, 20])
def test_compact_storage_copies_and_negates_the_temporary_classifier(learner, arity):
    model = OPLT(growth="root", arity=arity, learner=learner)
    for index in range(40):
        model.learn_one({index % FEATURES: 1.0}, [index % arity])
    tree = tree_of(model)
    old_root = tree.root
    with tree.lock.writing:
        sibling = tree.add_node(tree.push_down(old_root))
    assert (weights(model, old_root) > 0).any()
    assert weights(model, old_root).tolist() == (-weights(model, sibling)).tolist()
