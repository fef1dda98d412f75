"""What holds for every planner."""

import io
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from oplt import OPLT, Concept, ConflictError, Example, InputError
from oplt.planning import PLANNERS
from tests.core.planning.topics import leaves, nested, topic_examples, topic_taxonomy

EXAMPLES = topic_examples()
OPTIONS = {"bonsai": {"cluster_size": 4}, "taxonomy": {"taxonomy": topic_taxonomy() | {"0": None}}}
every_planner = pytest.mark.parametrize("tree", PLANNERS)


def planned(tree, examples=EXAMPLES, **settings):
    model = OPLT(**{"arity": 4} | settings)
    model.plan(examples, tree=tree, **OPTIONS.get(tree, {}))
    return model


def reloaded(model):
    model.save(file := io.BytesIO())
    return OPLT.load(io.BytesIO(file.getvalue()))


@every_planner
@pytest.mark.parametrize("growth", ["greedy", "random"])
def test_a_planned_model_learns_saves_and_goes_on_growing(tree, growth):
    model = planned(tree, growth=growth, trees=2)
    assert (model.n_examples, model.n_labels, model.shape.rows) == (0, 24, 0)
    assert model.learn_examples(EXAMPLES).introduced == []
    copy = reloaded(model)
    later = topic_examples(topics=7, labels=9, each=3, seed=1)
    for one in (model, copy):
        one.learn_examples(later)
    assert reloaded(copy).digest() == model.digest()
    assert sorted(leaves(nested(model))) == sorted({example.labels[0] for example in later})
    unseen = topic_examples(topics=7, labels=9, each=1, seed=2)
    firsts = [ranking[0][0] for ranking in model.rank_many(unseen)]
    assert np.mean([first in e.labels for first, e in zip(firsts, unseen, strict=True)]) > 0.7


def test_a_label_added_later_has_the_classifier_of_one_that_was_planned():
    def flat(examples):
        model = OPLT(preset="fast", storage="exact", arity=100, sample_every=0)
        model.plan(examples, tree="flat")
        model.learn_examples([*EXAMPLES, late])
        return dict(model.rank_one("0x1 late", k=None))

    late = Example("0x1 late", labels=("late",))
    assert flat(EXAMPLES) == flat([*EXAMPLES, late])


@every_planner
def test_a_stream_plans_as_lists_do_and_a_seed_gives_one_tree(tree):
    listed = OPLT(arity=4)
    X, Y = [e.text for e in EXAMPLES], [e.labels for e in EXAMPLES]
    listed.plan(X, Y, tree=tree, **OPTIONS.get(tree, {}))
    assert planned(tree, iter(EXAMPLES)).digest() == listed.digest()


@pytest.mark.parametrize("tree", ["parabel", "bonsai", "fastplt", "huffman", "sorted", "random"])
def test_each_seed_and_each_tree_of_a_model_has_its_own_plan(tree):
    assert nested(planned(tree, seed=1)) != nested(planned(tree, seed=2))
    first, second = (
        one.storage.arrays.leaves[:24] for one in planned(tree, trees=2)._model.main.ensemble.trees
    )
    assert first.tolist() != second.tolist()


@every_planner
@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 33])
@pytest.mark.parametrize("text", ["alike", ""])
def test_labels_that_cannot_be_told_apart_make_a_valid_tree(tree, count, text):
    names = [str(n) for n in range(count)]
    model = planned(tree, [Example(text, labels=(name,)) for name in names], arity=2)
    model.learn_one("new", ["a", "b", "c"])
    assert sorted(leaves(nested(reloaded(model)))) == sorted([*names, "a", "b", "c"])


def test_planning_leaves_the_word_counts_alone():
    model, flat = planned("parabel", arity=100), OPLT(arity=100)
    assert model.rank_one(EXAMPLES[0]) == []
    for one in (model, flat):
        one.learn_examples(EXAMPLES)
    assert np.array_equal(model._model.vectorizer.counts, flat._model.vectorizer.counts)


def test_matrices_keep_their_integer_labels():
    model, eye = OPLT(arity=2), sparse.eye_array(5, format="csr")
    model.plan(eye, eye)
    model.learn_many(eye, eye)
    assert [ranking[0][0] for ranking in model.rank_many(eye)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "settings",
    [{"max_labels": 10}, {"one_label": True}, {"closed_vocabulary": True}, {"max_memory": "1MB"}],
)
def test_examples_are_refused_as_learning_refuses_them(settings):
    many = tuple(f"label {n}" for n in range(2000))
    examples = [Example("two", labels=many), Example("none", partial=True), *EXAMPLES]
    model, grown = OPLT(arity=4, **settings), OPLT(**settings)
    for one in (model, grown):
        one.load_vocabulary({"0.0": "First", "0.1": "Second", "1.1": "Third"}, teach=False)
    model.plan(examples)
    refused = grown.learn_examples(examples).refused.keys()
    assert 0 in refused
    assert model.learn_examples(examples).refused.keys() == refused
    assert reloaded(model).list_labels() == grown.list_labels()


@pytest.mark.parametrize("settings", [{}, {"one_label": True}, {"closed_vocabulary": True}])
def test_a_plan_reads_labels_by_the_taxonomy_and_the_replacements(settings):
    model = OPLT(**settings)
    model.load_taxonomy({"rye": "bread", "spelt": "bread"})
    model.load_vocabulary({"cha": Concept(replaced_by="tea"), "tea": "Tea"}, teach=False)
    model.plan(["rye", "spelt", "green"], [["bread", "rye"], ["bread", "spelt"], ["cha"]])
    assert [info.label for info in model.list_labels()[1]] == ["rye", "spelt", "tea"]


def test_a_retired_label_is_planned_but_not_predicted():
    model = OPLT()
    model.load_vocabulary({"0.0": None}, teach=False)
    model.plan(EXAMPLES)
    model.learn_examples(EXAMPLES)
    assert "0.0" not in dict(reloaded(model).rank_one("0y0", k=None))
    model.restore_label("0.0")
    assert model.rank_one("0y0")[0][0] == "0.0"


def test_examples_without_labels_plan_nothing_and_do_not_prevent_a_plan():
    model = OPLT()
    model.learn_one("nothing applies", [])
    before = model.digest()
    model.plan([Example("nor here")])
    model.plan([])
    assert model.digest() == before
    model.plan(EXAMPLES)
    assert reloaded(model).n_labels == 24


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([EXAMPLES], {"tree": "oak"}, "tree: must be one of parabel"),
        (
            [EXAMPLES],
            {"tree": "huffman", "depth": 2},
            "is not an option of huffman; did you mean width",
        ),
        ([EXAMPLES], {"cluster_size": 1.5}, "cluster_size: must be an integer"),
        ([EXAMPLES], {"tree": "fastplt", "start": "best"}, "start: must be one of"),
        ([EXAMPLES], {"tree": "flat", "limit": 23}, "up to 23 labels, not 24"),
        ([EXAMPLES], {"tree": "taxonomy"}, "taxonomy: is missing"),
        ([EXAMPLES], {"tree": "taxonomy", "taxonomy": {"a": "b"}}, "none of the examples' labels"),
        ([[*EXAMPLES * 10, "a text"]], {}, "Y: is missing"),
        ([7], {}, "Y: is missing"),
        ([["a", "b"], [["a"]]], {}, "Y: has 1 examples, but X has 2"),
        ([["a", "b"], [["a"], [" "]]], {}, r"Y\[1\].labels: must not be blank"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(arguments, options, message):
    model = OPLT()
    with pytest.raises(InputError, match=message):
        model.plan(*arguments, **options)
    assert model.digest() == OPLT().digest()


def test_a_plan_needs_no_labels_and_a_policy_that_can_go_on():
    with pytest.raises(ConflictError, match="no labels yet"):
        planned("flat").plan(EXAMPLES)
    with pytest.raises(ConflictError, match=r"root cannot go on .* use greedy or random"):
        planned("flat", growth="root")


def test_options_are_checked_without_numba():
    code = (
        "import sys, oplt.planning as p\n"
        "for tree in p.PLANNERS:\n"
        "    p.check_options(tree, {'taxonomy': {}} if tree == 'taxonomy' else {})\n"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
