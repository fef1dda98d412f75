import io
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import oplt
from oplt import (
    OPLT,
    ConflictError,
    CraftML,
    Example,
    FastXML,
    InputError,
    ModelFileError,
    PfastreXML,
    SwiftXML,
)
from tests.core.streams import about, examples, names, score, stream

every_forest = pytest.mark.parametrize("kind", [FastXML, PfastreXML, SwiftXML, CraftML])


@cache
def _fitted(kind):
    return pickle.dumps(kind(trees=6).fit(*stream(500, 20)))


def fitted(kind=FastXML):
    return pickle.loads(_fitted(kind))


def saved(forest):
    forest.save(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@every_forest
def test_it_ranks_new_inputs_alike_alone_and_in_a_batch(kind):
    forest, (texts, labels) = fitted(kind), stream(300, 20, seed=1)
    rankings = forest.rank_many(texts, threads=2)
    assert np.mean([top[0][0] in y for top, y in zip(rankings, labels, strict=True)]) > 0.85
    assert rankings[::30] == [forest.rank_one(text) for text in texts[::30]]
    assert all(0 < score <= 1 for ranking in rankings for _, score in ranking)
    assert forest.rank_many(["unheard", ""]) == [[], []]
    assert forest.rank_many([]) == []


@every_forest
def test_the_seed_decides_the_model_and_the_threads_do_not(kind):
    told = []
    same = kind(trees=6).fit(examples(500, 20), threads=3, progress=lambda *both: told.append(both))
    assert same.digest() == fitted(kind).digest()
    assert told == [(done, 6) for done in range(7)]
    other = kind(trees=6, seed=1).fit(*stream(500, 20))
    assert other.rank_one(about(3), None) != same.rank_one(about(3), None)


@every_forest
def test_a_saved_forest_ranks_and_learns_on_as_the_original(kind):
    forest = kind(trees=3).fit(*stream(200, 20))
    forest.learn_examples(examples(30, 25, seed=1))
    forest.retire_label("label 1")
    loaded = oplt.load(saved(forest))
    assert (type(loaded), loaded.trees) == (kind, 3)
    for one in (forest, loaded):
        one.learn_examples(examples(30, 30, seed=2))
    assert loaded.digest() == forest.digest()
    assert loaded.rank_one(about(1), None, known=["label 2"]) == forest.rank_one(
        about(1), None, known=["label 2"]
    )
    with pytest.raises(InputError, match=r"oplt\.load"):
        OPLT.load(saved(forest))


def test_a_mapped_forest_ranks_the_same_and_learns_without_changing_its_file(tmp_path):
    (forest := fitted(CraftML)).save(path := tmp_path / "forest.oplt")
    mapped = oplt.load(path, mmap=True)
    assert mapped.rank_one(about(1), None) == forest.rank_one(about(1), None)
    mapped.learn_one(about(1), ["new"])
    assert oplt.load(path).digest() == forest.digest() != mapped.digest()


def test_it_reads_text_as_its_settings_say():
    forest = FastXML(trees=2, strip_html=True).fit(["<span>rye</span>"], [["bread"]])
    assert [*map(names, forest.rank_many(["span", "<rye>new</rye>", "rye"]))] == [[], [], ["bread"]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.splits.nodes.children.put(0, 3),
        lambda model: model.splits.nodes.weights.bounds.put(1, 2**40),
        lambda model: model.splits.nodes.weights.values.put(0, np.nan),
        lambda model: model.leaves.slots.columns.put(0, 20),
        lambda model: model.leaves.slots.bounds.put(1, 1),
        lambda model: model.leaves.sizes.fill(0),
        lambda model: model.space.keys.put(-1, 0),
        lambda model: model.space.means.columns.put(0, 2**30),
    ],
)
def test_a_file_with_a_right_checksum_and_wrong_contents_is_refused(damage):
    damage((forest := fitted(PfastreXML))._model.main)
    with pytest.raises(ModelFileError):
        oplt.load(saved(forest))


@every_forest
def test_feedback_teaches_the_leaves_a_new_label_and_moves_no_split(kind):
    forest = fitted(kind)
    shape = forest.shape
    for text, label in (about(4), "new"), ("wholly unheard words", "newer"):
        forest.learn_many([text] * 30, [[label]] * 30)
        assert names(forest.rank_one(text, 1)) == [label]
    assert names(forest.rank_one(about(2), 1)) == ["label 2"]
    assert (forest.shape, forest.n_examples) == (shape, 560)


def test_a_rejection_halves_a_score_and_a_partial_example_lowers_none():
    forest = FastXML(trees=6, sample_every=0).fit(examples(500, 20))
    before = score(forest, about(3), "label 3")
    forest.learn_one(about(3), ["label 9"], partial=True)
    assert score(forest, about(3), "label 3") == before
    forest.learn_one(about(3), [], partial=True, rejected=["label 3"])
    assert score(forest, about(3), "label 3") == pytest.approx(before / 2)
    rejection = Example(about(3), partial=True, rejected=("label 3",))
    refitted = FastXML(trees=6, sample_every=0).fit([*examples(500, 20), rejection])
    assert score(refitted, about(3), "label 3") < 0.7 * before


@pytest.mark.parametrize("kind", [FastXML, PfastreXML])
def test_feedback_gives_one_model_and_the_same_trials_however_it_is_cut(kind):
    whole, cut, feedback = fitted(kind), fitted(kind), examples(100, 30, seed=3)
    feedback[40] = Example(about(1), labels=("label 2",), rejected=("label 1",))
    trials = whole.learn_examples(feedback).trials
    singly = [trial for one in feedback for trial in cut.learn_examples([one]).trials]
    assert whole.digest() == cut.digest()
    assert [(one.scores, one.hits) for one in trials] == [(one.scores, one.hits) for one in singly]
    assert any(one.hits[0] for one in trials)


def test_threads_may_rank_while_another_teaches_new_labels():
    forest = fitted(PfastreXML)
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(lambda: [forest.learn_one(about(1), [n]) for n in range(200)])
        while not learning.done():
            ranking = forest.rank_one(about(1), None)
            assert len(dict(ranking)) == len(ranking) > 0
    assert len(learning.result()) == forest.n_labels - 20


def test_a_query_s_options_and_edits_of_labels_hold():
    forest, text = fitted(), f"{about(2)} {about(5)}"
    scores = dict(forest.rank_one(text, None))
    first, second, third = [*scores][:3]
    assert names(forest.rank_one(text, 1, exclude=[first], known=[second])) == [third]
    assert names(forest.rank_one(text, include=[third, "absent"])) == [third]
    assert names(forest.rank_one(text, None, threshold=scores[second])) == [first, second]
    assert names(forest.rank_one(about(2), None, select="f1")) == ["label 2"]
    forest.retire_label(first)
    assert names(forest.rank_one(text, 1)) == [second]
    forest.restore_label(first)
    forest.merge_labels([second, third], into="both")
    # Raw scores add up, and are then calibrated.
    assert scores[second] < score(forest, text, "both") <= 1
    assert score(forest, text, first) == scores[first]


def test_swiftxml_finds_a_label_that_only_a_known_one_tells():
    rng = random.Random(0)
    labels = [[f"a{n}", f"b{n}"] for n in rng.choices(range(8), k=400)]
    texts, known = [f"w{rng.randrange(30)}" for _ in labels], [[f"a{n}"] for n in range(8)]

    def found(kind):
        own = {"known_weight": 1} if kind is SwiftXML else {}
        forest = kind(trees=10, distance_weight=0, **own).fit(texts, labels)
        rankings = forest.rank_many(["w1"] * 8, 1, known=known)
        return sum(names(ranking) == [f"b{n}"] for n, ranking in enumerate(rankings))

    assert found(PfastreXML) <= 2
    assert found(SwiftXML) == 8


def test_sides_that_rank_the_labels_alike_still_part():
    forest = FastXML(trees=5).fit(["rye"] * 80 + ["tea"] * 20, [["bread"]] * 80 + [["tea"]] * 20)
    assert forest.rank_one("tea")[0][0] == "tea"


def test_the_size_of_a_small_number_counts():
    sizes = np.linspace(0.01, 0.8, 200)[:, None]
    forest = FastXML(trees=3).fit(sizes, [["small" if x < 0.4 else "large"] for [x] in sizes])
    assert [*map(names, forest.rank_many([{0: 0.1}, {0: 0.7}], 1))] == [["small"], ["large"]]


def test_one_label_scores_sum_to_one():
    forest = PfastreXML(trees=3, one_label=True).fit(*stream(200, 10, most=1))
    assert sum(dict(forest.rank_one("t1w1 t2w2", None)).values()) == pytest.approx(1)


@every_forest
def test_a_one_label_forest_learns_that_none_applies(kind):
    texts, label_sets = stream(400, 10, most=1)
    label_sets = [[] if labels == ["label 1"] else labels for labels in label_sets]
    forest = kind(trees=10, one_label=True).fit(texts, label_sets)
    none, some = (sum(dict(forest.rank_one(about(y), None)).values()) for y in (1, 2))
    assert none < 0.5 < 0.7 < some <= 1 + 1e-9


@every_forest
@pytest.mark.parametrize("texts", [["a"], [""] * 30, ["same"] * 30], ids=["one", "blank", "same"])
def test_examples_that_cannot_be_split_make_one_leaf(kind, texts):
    forest = kind(trees=2).fit(texts, [[n % 3] for n in range(len(texts))])
    assert oplt.load(saved(forest)).node().top_labels[0] == 0
    assert bool(forest.rank_one(texts[0])) == bool(texts[0])


def test_before_it_is_fitted_it_ranks_by_frequency():
    forest = CraftML()
    assert forest.rank_one("rye") == []
    forest.learn_many(["rye", "spelt", "sponge", "tea"], [["bread"], ["bread"], ["cake"], []])
    assert oplt.load(saved(forest)).rank_one("sponge") == [("bread", 0.5), ("cake", 0.25)]


def test_fit_starts_afresh_with_the_vocabulary_or_changes_nothing():
    forest = fitted()
    forest.load_vocabulary({"rye": "Rye bread"}, teach=False)
    forest.reconfigure(closed_vocabulary=True)
    digest = forest.digest()

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        forest.fit(["Rye starter"], [["rye"]], progress=interrupt)
    for labels, message in ([["cake"]], "closed vocabulary"), ([[]], "has no label"):
        with pytest.raises(InputError, match=message):
            forest.fit(["Rye starter"], labels)
    assert forest.digest() == digest
    forest.fit(["Rye starter"], [["rye"]])
    assert (forest.n_examples, forest.label_info("rye").name) == (1, "Rye bread")


def test_it_stays_inside_max_memory_or_says_why_not():
    with pytest.raises(ConflictError, match="lower forest_trees"):
        FastXML(max_memory="1MB").fit(*stream(1000, 50))
    whole, cut = (
        CraftML(trees=10, max_memory=size).fit(*stream(1000, 50)) for size in ("1GB", "4MB")
    )
    assert cut.memory_bytes < 2 * 10**6 < whole.memory_bytes
    with pytest.raises(ConflictError, match="cannot shrink"):
        whole.reconfigure(max_memory="4MB")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FastXML(growth="root"), "growth: is a setting of label trees"),
        (lambda: oplt.create(algorithm="craftml", trees=5), "has forest_trees"),
        (lambda: FastXML(sead=1), "did you mean seed"),
        (lambda: FastXML(leaf_size=0), "leaf_size: must be an integer"),
        (lambda: FastXML(trees=0), "trees: must be an integer"),
        (lambda: FastXML().fit(["a"], [["b"]], threads=0), "threads: must be"),
        (lambda: fitted().rank_one("a", select="jaccard"), "one of rare, f1"),
        (lambda: fitted().reconfigure(forest_trees=3), "rebuild"),
        (lambda: fitted().node(10**6), "node: must be from 0"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("kind", [FastXML, CraftML])
def test_its_tree_and_its_reasons_can_be_seen(kind):
    forest = fitted(kind)
    root = forest.node()
    children = [*map(forest.node, root.children)]
    assert (root.parent, root.top_labels[0]) == (None, "label 0")
    assert {child.parent for child in children} == {0}
    assert {forest.node(n).parent for n in children[-1].children} == {children[-1].id}
    assert sum(child.leaves for child in children) == root.leaves > 20
    [why] = forest.explain_one(f"n1 {about(3)} n2", ["label 3"])
    assert "t3w" in why.features[0][0]
