import io
from itertools import cycle, islice

import pytest

from oplt import OPLT, Concept, Example, FastXML, InputError

PARENTS = {
    "rye": ["bread", "grain"],
    "wheat": "bread",
    "bread": "food",
    "green": "tea",
    "black": "tea",
}
TEXTS = {
    "rye": "dark rye loaf",
    "wheat": "white wheat loaf",
    "green": "green sencha leaves",
    "black": "black assam leaves",
}


def examples(count=400):
    """A third of the texts lack their own words, so "loaf" is as often rye as wheat."""
    for number, label in enumerate(islice(cycle(TEXTS), count)):
        *own, shared = TEXTS[label].split()
        yield Example(" ".join([*own * (number // 4 % 3 > 0), shared]), labels=(label,))


def trained(kind=OPLT, **settings):
    model = kind(**settings)
    model.fit(examples()) if kind is FastXML else model.learn_examples(examples())
    model.load_taxonomy(PARENTS)
    return model


def names(ranking):
    return [label for label, _ in ranking]


def backed_off(model, text, **options):
    """At a threshold that no single label reaches."""
    threshold = model.rank_one(text)[0][1] + 0.01
    return names(model.rank_one(text, threshold=threshold, back_off=True, **options))


@pytest.fixture(
    params=[{}, {"one_label": True}, {"preset": "fast"}, {"kind": FastXML, "trees": 5}],
    ids=["default", "one_label", "fast", "forest"],
)
def model(request):
    return trained(**request.param)


def test_back_off_gives_the_most_specific_label_that_is_sure(model):
    assert names(model.rank_one("green sencha leaves", threshold=0.7, back_off=True)) == ["green"]
    assert backed_off(model, "leaves") == ["tea"]
    assert backed_off(model, "loaf") == ["bread"]


def test_a_filter_means_all_beneath_it(model):
    text = "loaf leaves"
    assert sorted(names(model.rank_one(text, include=["food"]))) == ["rye", "wheat"]
    assert names(model.rank_one(text, include=["grain"])) == ["rye"]
    assert names(model.rank_one(text, include=["bread"], exclude=["grain"])) == ["wheat"]
    assert sorted(names(model.rank_one(text, exclude=["food"]))) == ["black", "green"]
    assert backed_off(model, "leaves", exclude=["tea"]) == []


def test_a_taxonomy_changes_no_score_and_is_saved():
    plain, model = OPLT(), trained()
    plain.learn_examples(examples())
    assert model.rank_one("loaf") == plain.rank_one("loaf")
    model.save(file := io.BytesIO())
    loaded = OPLT.load(io.BytesIO(file.getvalue()))
    assert loaded.digest() == model.digest()
    assert loaded.describe_label("rye")["paths"] == [
        [{"label": "food"}, {"label": "bread"}],
        [{"label": "grain"}],
    ]
    model.load_taxonomy({})
    assert model.digest() == plain.digest()


@pytest.mark.parametrize("one_label", [False, True])
@pytest.mark.parametrize("loaded_first", [False, True])
def test_feedback_with_a_branch_teaches_it_and_is_no_rival(one_label, loaded_first):
    model = trained(one_label=one_label)
    model.load_taxonomy(PARENTS if loaded_first else {})
    for _ in range(30):
        model.learn_one("green sencha leaves", ["tea"])
        model.learn_one("a cuppa of leaves", ["tea"])
    model.load_taxonomy(PARENTS)
    ranking = model.rank_one("green sencha leaves", k=None)
    assert names(ranking)[0] == "green"
    assert "tea" not in names(ranking)
    assert model.rank_one("green sencha leaves", include=["green"]) == ranking[:1]
    assert names(model.rank_one("green sencha leaves", select="f1")) == ["green"]
    [(label, _)] = model.rank_one("a cuppa", threshold=0.7, back_off=True)
    assert label in ("tea", "green", "black")
    model.broader_labels = "own"
    assert names(model.rank_one("a cuppa", k=1)) == ["tea"]


def test_feedback_with_a_branch_does_not_lower_the_scores_of_an_input_with_many_labels():
    model, text = trained(), "dark rye loaf and green sencha leaves and black assam leaves"
    model.learn_many([text] * 20, [["rye", "green", "black"]] * 20)
    model.learn_one("anything edible", ["food"])
    ranking = model.rank_one(text, threshold=0.8)
    assert sorted(names(ranking)) == ["black", "green", "rye"]
    assert model.rank_one(text, select="f1") == ranking


def test_a_broader_label_is_explained_by_the_best_beneath_it():
    model = trained()
    why = model.explain_one("sencha leaves", ["green", "rye"])
    assert model.explain_one("sencha leaves", ["tea", "rye"]) == why
    assert model.explain_one("never seen", ["tea"])[0].features == []


def test_a_name_follows_a_rename_and_not_a_merge():
    model = trained()
    model.load_taxonomy(
        io.BytesIO(b"label,parent,name\ntea,,\ngreen,tea,Green\nrye,,Rye\nwheat,,\n")
    )
    model.rename_label("green", "sencha")
    model.merge_labels(["rye"], into="wheat")
    assert (model.describe_label("sencha")["name"], model.describe_label("wheat")) == ("Green", {})


def test_a_branch_with_nothing_learned_beneath_it_stays_an_answer():
    model = trained()
    model.load_taxonomy(PARENTS | {"espresso": "coffee"})
    model.learn_many(["roasted beans"] * 5, ["coffee"] * 5)
    assert names(model.rank_one("roasted beans", k=1)) == ["coffee"]


def test_an_example_may_give_the_whole_path():
    whole, short = trained(one_label=True), trained(one_label=True)
    whole.learn_many(["spelt"], [["food", "bread", "wheat"]])
    short.learn_many(["spelt"], [["wheat"]])
    assert whole.digest() == short.digest()
    with pytest.raises(InputError, match="at most one"):
        whole.learn_one("spelt", ["tea", "wheat"])


def test_rejecting_a_branch_rejects_all_beneath_it():
    branch, each = trained(), trained()
    branch.learn_one("loaf", [], partial=True, rejected=["bread"])
    each.learn_one("loaf", [], partial=True, rejected=["rye", "wheat"])
    assert branch.digest() == each.digest()


def test_a_closed_vocabulary_takes_the_taxonomys_labels():
    model = trained()
    model.closed_vocabulary = True
    model.learn_one("a cuppa", ["tea"])
    with pytest.raises(InputError, match="closed vocabulary"):
        model.learn_one("a cuppa", ["tae"])


def test_a_vocabularys_links_count_and_its_broader_concepts_stay_labels():
    model = OPLT(teach_names=False)
    model.learn_examples(examples())
    narrower = {label: Concept(label.title(), broader=["tea"]) for label in ("green", "black")}
    model.load_vocabulary(narrower | {"tea": Concept(names={"en": "Tea", "de": "Tee"})})
    assert model.describe_label("green", "de")["paths"] == [[{"label": "tea", "name": "Tee"}]]
    assert backed_off(model, "leaves") == ["tea"]
    model.learn_many(["a cuppa of leaves"] * 20, ["tea"] * 20)
    assert names(model.rank_one("a cuppa of leaves", k=1)) == ["tea"]
    model.load_taxonomy({"green": "drinks"})
    assert model.taxonomy == {"green": ["drinks"], "black": ["tea"]}


def test_links_follow_renames_and_survive_a_merge_that_makes_a_cycle():
    model = trained()
    model.rename_label("green", "sencha")
    assert names(model.rank_one("sencha", include=["tea"]))[0] == "sencha"
    model.learn_many(["bakery", "a cuppa"], ["bread", "tea"])
    model.merge_labels(["bread"], into="black")
    model.merge_labels(["tea"], into="wheat")
    assert model.taxonomy["wheat"] == ["black"]
    assert model.describe_label("black")["paths"] == [[{"label": "food"}], [{"label": "wheat"}]]
    assert model.rank_one("white wheat loaf", threshold=0.5, back_off=True)


def test_a_label_that_is_merged_into_one_above_it_leaves_that_in_its_place():
    model = trained()
    model.learn_one("anything edible", ["food"])
    model.merge_labels(["wheat"], into="food")
    assert "food" not in model.taxonomy
    assert model.describe_label("rye")["paths"][0] == [{"label": "food"}, {"label": "bread"}]


def test_a_retired_broader_label_is_passed_over():
    model = trained()
    model.learn_one("bakery", ["bread"])
    model.retire_label("bread")
    assert backed_off(model, "loaf") == ["food"]


def test_back_off_says_what_it_lacks():
    with pytest.raises(InputError, match="needs a taxonomy"):
        OPLT().rank_one("loaf", threshold=0.5, back_off=True)
    with pytest.raises(InputError, match="needs a threshold"):
        OPLT().rank_one("loaf", back_off=True)
    with pytest.raises(InputError, match="own ancestor"):
        OPLT().load_taxonomy({"a": ["top", "b"], "b": "a"})
