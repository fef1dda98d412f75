"""What defines each planner."""

import random
from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from oplt import OPLT, Example
from oplt.planning.fastplt import Split
from oplt.planning.logistic import Logistic
from tests.core.planning.topics import (
    bottom_nodes,
    depths,
    leaves,
    nested,
    topic_examples,
    topics_of,
)

# No label has a word of its own, by which a classifier could hold it on the wrong side.
TWO_TOPICS = [Example(f"w{n % 2}", labels=(f"{n % 2}.{n % 22}",)) for n in range(220)]


def plan(examples, tree, seed=0, **options):
    model = OPLT(seed=seed)
    model.plan(examples, tree=tree, **options)
    return nested(model)


def with_counts(counts):
    return [Example("", labels=(str(n),)) for n, count in enumerate(counts) for _ in range(count)]


def test_sorted_lies_in_order_of_frequency_and_random_does_not():
    examples = with_counts(range(1, 17))
    in_order = [str(n) for n in reversed(range(16))]
    tree = plan(examples, "sorted", width=2, cluster_size=2)
    assert (leaves(tree), set(depths(tree).values())) == (in_order, {4})
    tree = plan(examples, "random", width=4, cluster_size=4)
    assert (leaves(tree) != in_order, set(depths(tree).values())) == (True, {2})


def test_flat_has_one_level():
    assert set(depths(plan(topic_examples(labels=20, each=1), "flat")).values()) == {1}


@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize("size", [2, 5, 6, 7, 8])
def test_no_tree_has_less_expected_depth_than_huffmans(width, size):
    rng = random.Random(size)
    counts = sorted((rng.randint(1, 6) ** 2 for _ in range(size)), reverse=True)
    found = depths(plan(with_counts(counts), "huffman", width=width))
    # By Kraft's inequality, these are the depths that any tree of this width can have.
    least = min(
        np.dot(counts, levels)
        for levels in combinations_with_replacement(range(1, size), size)
        if sum(width ** (size - level) for level in levels) <= width**size
    )
    assert sum(count * found[str(n)] for n, count in enumerate(counts)) == least


def test_parabel_is_balanced_though_the_topics_are_not():
    def check(branch):
        if type(branch[0]) is list:
            left, right = branch
            assert abs(len(leaves(left)) - len(leaves(right))) <= 1
            check(left)
            check(right)

    examples = topic_examples(topics=1, labels=50, each=2) + topic_examples(3, 5, each=2)
    tree = plan(examples, "parabel", width=2, cluster_size=4)
    check(tree)
    assert {len(node) for node in bottom_nodes(tree)} == {3, 4}


def test_collapsed_layers_make_the_same_clusters_in_a_wider_tree():
    examples = topic_examples(topics=16, labels=4)
    deep, wide = (plan(examples, "parabel", width=width, cluster_size=4) for width in (2, 16))
    assert (set(depths(deep).values()), set(depths(wide).values())) == ({5}, {2})
    assert bottom_nodes(deep) == bottom_nodes(wide)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("topics", [2, 5, 8])
def test_parabel_finds_planted_topics(topics, seed):
    tree = plan(topic_examples(topics, seed=seed), "parabel", seed, cluster_size=6)
    assert [len(topics_of(node)) for node in bottom_nodes(tree)] == [1] * topics


@pytest.mark.parametrize(
    ("representation", "by"), [("input", "words"), ("output", "company"), ("joint", "both")]
)
def test_bonsai_clusters_by_its_representation(representation, by):
    # The words of "a.b.n" tell its a, and it occurs with the labels of its b.
    names = [(a, b, n) for a in "01" for b in "01" for n in "012345"]
    examples = [Example(f"w{a}", labels=(f"{a}.{b}.{n}",)) for a, b, n in names]
    for kind in "01" * 10:
        examples.append(Example("", labels=tuple(".".join(n) for n in names if n[1] == kind)))
    tree = plan(examples, "bonsai", representation=representation, cluster_size=3, depth=2)
    told = {"words": slice(0, 1), "company": slice(2, 3), "both": slice(0, 3)}[by]
    clusters = [{label[told] for label in leaves(child)} for child in tree]
    assert all(len(kinds) == 1 for kinds in clusters)
    assert max(len(leaves(child)) for child in tree) > 1


def test_bonsai_is_unbalanced_and_no_deeper_than_asked():
    examples = topic_examples(topics=1, labels=30) + topic_examples(topics=2, labels=10)
    tree = plan(examples, "bonsai", width=2, depth=2, cluster_size=2)
    assert sorted((len(child), topics_of(child)) for child in tree) == [(10, {"1"}), (30, {"0"})]


@pytest.mark.parametrize("seed", range(5))
def test_fastplts_loss_never_rises(seed):
    rng = np.random.default_rng(seed)
    examples = sparse.csr_array((rng.random((40, 200)) < 0.06).astype(np.float32))
    words = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.2)
    features = sparse.csr_array((examples.T @ words).astype(np.float32))
    split = Split(examples, features, 20, penalty=0.5)

    def loss():
        sides = (examples[split.sides == side].sum(axis=0) > 0 for side in (0, 1))
        return sum(model.loss(has) for model, has in zip(split._models, sides, strict=True))

    losses, moves = [loss()], []
    while not moves or moves[-1]:
        split.fit()
        losses.append(loss())
        moves.append(split.move())
        losses.append(loss())
        assert (losses[-1] < losses[-2]) == (moves[-1] > 0)
    assert all(after <= before for before, after in pairwise(losses))
    assert sum(moves) > 0
    assert np.bincount(split.sides).min() >= 10


@pytest.mark.parametrize("start", ["sorted", "random"])
def test_fastplt_moves_labels_to_their_topics(start):
    options = {"cluster_size": 16, "start": start, "penalty": 0.1}
    unmoved = plan(TWO_TOPICS, "fastplt", rounds=0, **options)
    assert [len(topics_of(side)) for side in unmoved] == [2, 2]
    moved = plan(TWO_TOPICS, "fastplt", **options)
    assert [len(topics_of(side)) for side in moved] == [1, 1]


def test_fastplt_takes_no_partial_example_as_a_negative():
    partial = [Example(e.text, labels=e.labels, partial=True) for e in TWO_TOPICS]
    start = plan(TWO_TOPICS, "fastplt", cluster_size=16, rounds=0)
    assert plan(partial, "fastplt", cluster_size=16, penalty=0.1) == start


def test_the_logistic_fit_reaches_the_minimum_under_l1():
    rng = np.random.default_rng(0)
    features = sparse.csr_array(rng.normal(size=(200, 8)).astype(np.float32))
    targets = rng.random(200) < expit(features @ [2, -1, 0, 0, 0, 0, 0, 0])
    model = Logistic(features, penalty=8)
    model.fit(targets, 300)
    slope = features.T @ (expit(features @ model.weights) - targets)
    used = model.weights != 0
    assert 2 <= used.sum() < 8
    assert slope[used] == pytest.approx(-8 * np.sign(model.weights[used]), abs=0.1)
    assert np.abs(slope[~used]).max() <= 8
