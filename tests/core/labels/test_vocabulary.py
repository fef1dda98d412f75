"""Concepts in a model: names in texts, editions, and names given for labels."""

import pickle

import pytest

from oplt import OPLT, Concept, ConflictError, Example, FastXML, InputError, UnknownLabelError

CONCEPTS = {
    "x:1": Concept(names={"en": "Bread", "de": "Brot"}, synonyms=["loaf", "roll"], notation="6.1"),
    "x:2": Concept("Swiss roll", synonyms=["roll", "Biskuitrolle"], broader=["x:1"]),
    "x:3": Concept("Cemeteries", names={"fi": "kalmistot", "ja": "共同墓地"}),
    "x:4": Concept("Tea", description="An infusion of camellia leaves"),
}


def loaded(**settings):
    model = OPLT(**settings)
    model.load_vocabulary(CONCEPTS)
    return model


def best(model, text):
    return [label for label, _ in model.rank_one(text, k=1)]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("A LOAF", "x:1"),
        ("Zwei Brote", "x:1"),
        ("Erdbeerbiskuitrollen", "x:2"),
        ("Rautakauden kalmistoista", "x:3"),
        ("町の共同墓地について", "x:3"),
        ("word " * 200 + "cemetery", "x:3"),
        ("camellia", "x:4"),
    ],
)
def test_a_name_in_any_form_or_language_proposes_its_label(text, label):
    assert best(loaded(), text) == [label]


def test_names_follow_edits_and_survive_a_file():
    model = loaded()
    model.load_vocabulary({"x:4": Concept("Tea", synonyms=["matcha"])}, teach=False)
    model.merge_labels(["x:3"], into="x:1")
    model.retire_label("x:2")
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.digest(), copy.concepts) == (model.digest(), model.concepts)
    assert best(copy, "matcha") + best(copy, "kalmistoista") == ["x:4", "x:1"]
    assert "x:2" not in dict(copy.rank_one("Biskuitrolle"))


def test_names_past_their_share_of_memory_leave_the_model_whole():
    model = OPLT(max_memory="1MB")
    for start in (0, 200):
        more = {
            f"x:{n}": f"subject number {n} " * 8 + f"w{n}" * 9 for n in range(start, start + 200)
        }
        model.load_vocabulary(more, teach=True)
    assert model.memory_bytes <= 10**6
    assert pickle.loads(pickle.dumps(model)).digest() == model.digest()


def test_teaching_follows_the_setting_unless_it_is_asked_for():
    assert (loaded().n_labels, loaded(teach_names=False).n_labels) == (4, 0)
    model = OPLT()
    model.load_vocabulary(CONCEPTS, teach=False)
    assert model.n_labels == 0


def test_an_edition_says_what_it_changes_and_can_retire_what_it_drops():
    model = loaded()
    new = {"x:1": CONCEPTS["x:1"], "x:2": "Roulade", "x:4": "Tea", "x:5": "Cake"}
    digest, edition = model.digest(), model.load_vocabulary(new, dry_run=True)
    assert model.digest() == digest
    assert (edition.added, edition.changed, edition.dropped) == (["x:5"], ["x:4"], ["x:3"])
    assert edition.renamed == {"x:2": ("Swiss roll", "Roulade")}
    assert model.load_vocabulary(new) == edition
    assert not model.label_info("x:3").retired
    model.load_vocabulary(new, retire_dropped=True)
    assert model.label_info("x:3").retired
    assert model.load_vocabulary(CONCEPTS).added == ["x:3"]
    assert best(model, "cemeteries") == ["x:3"]


def test_an_unrelated_edition_says_so_and_retires_nothing():
    model = loaded()
    assert model.load_vocabulary({"y:1": "Bread"}, dry_run=True).is_unrelated
    with pytest.raises(ConflictError, match="lists only 0 of 4"):
        model.load_vocabulary({"y:1": "Bread"}, retire_dropped=True)
    assert model.concepts.keys() == CONCEPTS.keys()


@pytest.mark.parametrize("new_is_known", [False, True])
@pytest.mark.parametrize("old_is_known", [False, True])
def test_a_deprecated_label_follows_its_replacements(old_is_known, new_is_known):
    model = OPLT()
    model.learn_many(["tea"], [["other"]])
    for label in ["old"] * old_is_known + ["new"] * new_is_known:
        model.learn_one(f"{label} rye", [label])
    chain = {"old": Concept(replaced_by="between"), "between": Concept(replaced_by="new")}
    model.load_vocabulary(chain | {"new": "Loaves"})
    model = pickle.loads(pickle.dumps(model))
    model.learn_many(["spelt"], [["old", "between"]])
    counts = {info.label: (info.examples, info.retired) for info in model.list_labels()[1]}
    assert counts == {"other": (1, False), "new": (1 + old_is_known + new_is_known, False)}
    assert best(model, "old rye" if old_is_known else "spelt") == ["new"]
    assert model.load_vocabulary(chain, dry_run=True).deprecated == {}


def test_replacements_in_a_circle_are_only_retired():
    model = loaded()
    model.load_vocabulary({"x:1": Concept(replaced_by="x:2"), "x:2": Concept(replaced_by="x:1")})
    assert [model.label_info(label).retired for label in ("x:1", "x:2")] == [True, True]


def test_a_name_given_for_a_label_is_resolved():
    model = loaded(closed_vocabulary=True, one_label=True)
    model.learn_many(["rye", "spelt", "sponge"], [["brot", "x:1"], [" LOAF"], ["Swiss roll"]])
    assert (model.n_labels, model.label_info("x:1").examples) == (4, 2)
    before = dict(model.rank_one("sponge"))["x:2"]
    model.learn_one("sponge", [], partial=True, rejected=["Biskuitrolle"])
    assert dict(model.rank_one("sponge"))["x:2"] < before


@pytest.mark.parametrize(
    ("setting", "name", "advice"),
    [("resolve", "roll", "one of 'x:1', 'x:2'"), ("refuse", "Brot", "send 'x:1'")],
)
def test_or_else_it_is_refused_with_the_candidates(setting, name, advice):
    model = loaded(names_as_labels=setting)
    with pytest.raises(UnknownLabelError, match=advice):
        model.learn_one("rye", [name])
    learned = model.learn_examples([Example("rye", labels=(y,)) for y in (name, "unheard of")])
    assert ([*learned.refused], learned.refused[0].code) == ([0], "name_for_label")


def test_a_preferred_name_outranks_a_synonym_and_a_former_name_is_forgotten():
    model = loaded()
    model.learn_one("rye", ["Brot"])
    model.load_vocabulary({"x:1": "Bread", "x:4": "Roll"}, teach=False)
    model.learn_many(["a", "b"], [["roll"], ["Brot"]])
    assert [model.label_info(label).examples for label in ("x:4", "Brot")] == [1, 1]


def test_the_models_of_the_first_release_make_a_second_label():
    model = OPLT.from_recipe(OPLT().recipe.from_dict({}))
    model.load_vocabulary(CONCEPTS)
    model.learn_one("rye", ["Bread"])
    assert [info.label for info in model.list_labels()[1]] == ["Bread"]


@pytest.mark.parametrize(
    "entry", [7, {"nam": "a"}, {"synonyms": "loaf"}, {"names": {"German": "a"}}, "\ud800"]
)
def test_a_bad_concept_is_named_and_changes_nothing(entry):
    model = OPLT()
    with pytest.raises(InputError, match=r"vocabulary\['x:2'\]"):
        model.load_vocabulary({"x:1": "Bread", "x:2": entry})
    assert model.concepts == {}


def test_an_edition_does_not_drop_what_its_labels_have_become():
    model = loaded()
    model.rename_label("x:1", "bread")
    model.merge_labels(["x:2"], "x:4")
    edition = model.load_vocabulary({k: CONCEPTS[k] for k in ("x:1", "x:2")}, retire_dropped=True)
    assert (edition.added, edition.dropped) == ([], ["x:3"])
    assert not model.label_info("bread").retired


def test_a_forest_keeps_replacements_and_reads_a_rejected_name():
    forest = FastXML(trees=2)
    forest.load_vocabulary({"old": Concept(deprecated=True, replaced_by="x:1"), **CONCEPTS})
    forest.fit(["rye", "sponge"] * 20, [["old"], ["x:2"]] * 20)
    ((label, before),) = forest.rank_one("rye", 1)
    assert label == "x:1"
    forest.learn_one("rye", [], partial=True, rejected=["Bread"])
    assert dict(forest.rank_one("rye"))["x:1"] < before


def test_vectors_may_follow_the_names():
    model = OPLT(embedding_size=2)
    model.load_vocabulary({"a": "Apples", "b": "Beans"})
    vectors = {"a": ("Apples", [1, 0]), "b": ("Beans", [0, 1])}
    model.load_vocabulary({k: Concept(name, embedding=one) for k, (name, one) in vectors.items()})
    assert best(model, Example(embedding=[0.1, 0.9])) == ["b"]
