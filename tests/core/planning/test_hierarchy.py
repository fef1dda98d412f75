"""A user's taxonomy as the tree: whole, measured and pruned."""

import numpy as np
import pytest

from oplt import OPLT, Example, InputError, Recipe
from oplt.data.batch import Batch
from oplt.labels.registry import Labels
from oplt.planning import complexity_ratio
from oplt.planning.hierarchy import Hierarchy
from oplt.planning.history import read_history
from oplt.planning.node_features import NodeFeatures
from tests.core.planning.topics import depths, nested, topic_examples, topic_taxonomy

FOOD = {"rye": "bread", "wheat": "bread", "bread": "food", "cake": "food", "green": "tea"}


def planned(examples, taxonomy, **options):
    model = OPLT(one_label=True)
    model.plan(examples, tree="taxonomy", taxonomy=taxonomy, **options)
    return model


def of_labels(*labels):
    return [Example("", labels=(label,)) for label in labels]


def test_a_label_that_is_a_parent_lies_beside_its_children_and_no_child_is_alone():
    model = planned(of_labels("rye", "wheat", "bread", "cake", "green"), FOOD)
    assert nested(model) == [[["rye", "wheat", "bread"], "cake"], "green"]
    assert nested(planned(of_labels("rye", "wheat"), FOOD)) == ["rye", "wheat"]


def test_labels_that_the_taxonomy_lacks_get_a_subtree():
    strays = [f"other {n}" for n in range(20)]
    model = planned(of_labels("rye", "cake", *strays), FOOD)
    assert nested(model) == [["rye", "cake"], [strays[:14], strays[14:]]]


def test_a_taxonomy_may_be_deeper_than_pythons_stack():
    chain = {n: n + 1 for n in range(3000)}
    assert planned(of_labels(*map(str, chain)), chain).shape.depth == 2999


@pytest.mark.parametrize(
    ("taxonomy", "message"),
    [
        ({"rye": "bread", "bread": "food", "food": "bread"}, r"\['bread'\]: is its own ancestor"),
        ({"rye": ["bread", 1.5]}, r"\['rye'\]: must be a string"),
        ("taxonomy.tsv", "must map each label to its parent"),
    ],
)
def test_a_bad_taxonomy_names_the_label(taxonomy, message):
    with pytest.raises(InputError, match=message):
        planned(of_labels("rye"), taxonomy)


def test_the_complexity_ratio_counts_pairs_of_siblings():
    taxonomy = topic_taxonomy(topics=4, labels=6)
    assert complexity_ratio(taxonomy, taxonomy) == (4 * 3 + 4 * 6 * 5) / (24 * 23)
    assert complexity_ratio(dict.fromkeys(taxonomy), taxonomy) == 1


@pytest.mark.parametrize(("share", "left"), [(0, 4), (0.5, 2), (1, 0)])
def test_random_pruning_hands_children_to_the_parent(share, left):
    tree = nested(planned(topic_examples(), topic_taxonomy(), prune="random", share=share))
    assert sorted(depths(tree).values()) == [1] * 6 * (4 - left) + [2] * 6 * left


def test_divergences_are_those_of_the_smoothed_word_distributions():
    history = read_history(
        Recipe(), Labels(), [Batch.of(list(topic_examples()))], with_features=True
    )
    features = NodeFeatures(Hierarchy.of(topic_taxonomy(), history.names), history)
    words = (history.labels.T @ history.features).toarray()
    whole, p, q = (row / row.sum() for row in (words.sum(axis=0), words[0], words[1]))
    expected = np.sum(p[p > 0] * np.log(p[p > 0] / (0.9 * q + 0.1 * whole)[p > 0]))
    assert features.divergences([0], [1])[0, 0] == pytest.approx(expected, rel=1e-3)


def test_the_meta_classifier_prunes_categories_that_mean_nothing():
    # Each part has four topics. Its categories either are those, or cut across them all.
    rng, examples, taxonomy = np.random.default_rng(0), [], {}
    for part, topic, n in np.ndindex(8, 4, 4):
        label = f"{'true' if part % 2 else 'false'} {part}.{topic}.{n}"
        taxonomy[label] = f"category {part}.{topic if part % 2 else (topic + n) % 4}"
        taxonomy[taxonomy[label]] = f"part {part}"
        for _ in range(12):
            words = [f"{part}{topic}t{k}" for k in rng.integers(6, size=3)]
            examples.append(Example(" ".join([*words, f"{part}n{n}"]), labels=(label,)))
    rng.shuffle(examples)
    whole = depths(nested(planned(examples, taxonomy)))
    pruned = depths(nested(planned(examples, taxonomy, prune="learned")))
    assert pruned.keys() == whole.keys()
    lifted = {
        kind: np.mean([whole[label] - pruned[label] for label in whole if label.startswith(kind)])
        for kind in ("true", "false")
    }
    assert lifted["false"] > lifted["true"] + 0.5, lifted


@pytest.mark.parametrize("examples", [of_labels("rye"), of_labels("rye", "wheat", "cake", "green")])
def test_with_nothing_to_learn_from_nothing_is_pruned(examples):
    assert nested(planned(examples, FOOD, prune="learned")) == nested(planned(examples, FOOD))
