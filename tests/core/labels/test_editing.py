import pickle

import pytest

from oplt import OPLT, ConflictError, InputError, LabelInfo, UnknownLabelError
from tests.core.streams import about, names, stream, trained

TEXTS = stream(25, 60, seed=2)[0]


@pytest.fixture(
    params=[{}, {"trees": 2, "arity": 3}, {"learner": "adagrad", "storage": "exact"}], ids=str
)
def model(request):
    return trained(preset="fast", **request.param)


def test_rename_keeps_the_scores_and_late_feedback_follows(model):
    before = [dict(ranking) for ranking in model.rank_many(TEXTS, None)]
    examples, labels = model.label_info("label 0").examples, model.n_labels
    model.rename_label("label 0", "zero")
    for old, new in zip(before, model.rank_many(TEXTS, None), strict=True):
        old["zero"] = old.pop("label 0")
        assert dict(new) == old
    model.learn_one("late", ["label 0"])
    assert (model.label_info("zero").examples, model.n_labels) == (examples + 1, labels)
    model.rename_label("zero", "label 0")
    assert model.label_info("zero").label == "label 0"


def test_a_merged_label_is_predicted_wherever_either_part_was(model):
    parts = ["label 1", "label 40"]
    before = [dict(ranking) for ranking in model.rank_many([*TEXTS, about(1), about(40)], None)]
    examples = sum(model.label_info(part).examples for part in parts)
    model.merge_labels(parts, "both")
    for old, text in zip(before, [*TEXTS, about(1), about(40)], strict=True):
        ranking = model.rank_one(text, None)
        assert dict(ranking)["both"] >= max(old[part] for part in parts) - 1e-9
        assert len(ranking) == len(old) - 1 == model.n_labels
        assert model.trees > 1 or model.rank_one(text, 3) == ranking[:3]
    model.learn_many([about(1)] * 30, [parts] * 30)
    assert model.label_info("label 40").examples == examples + 30
    assert model.rank_one(about(40))[0][0] == "both"
    model.merge_labels(["both"], "label 2")
    assert model.rank_one(about(40))[0][0] == model.label_info("label 1").label == "label 2"


def test_a_retired_label_gives_way_until_it_is_restored(model):
    before = model.rank_one(about(3), 4)
    model.retire_label("label 3")
    assert model.rank_one(about(3), 3) == before[1:]
    assert model.rank_one(about(3), include=["label 3"]) == []
    assert model.label_info("label 3").retired
    model.restore_label("label 3")
    assert model.rank_one(about(3), 4) == before


def test_a_bad_edit_is_named_and_changes_nothing():
    model = trained()
    before = model.digest()
    with pytest.raises(UnknownLabelError, match="did you mean 'label 12'"):
        model.retire_label("lable 12")
    with pytest.raises(UnknownLabelError, match=r"labels\[1\]"):
        model.merge_labels(["label 1", "nothing"], "both")
    with pytest.raises(ConflictError, match="merge them"):
        model.rename_label("label 1", "label 2")
    with pytest.raises(InputError, match="to: must not be blank"):
        model.rename_label("label 1", " ")
    with pytest.raises(InputError, match="label 2"):
        model.load_vocabulary({"label 1": None, "label 2": 5}, teach=False)
    assert model.digest() == before


def test_a_closed_vocabulary_refuses_a_typo_and_suggests_the_match():
    model = OPLT(closed_vocabulary=True)
    model.load_vocabulary({"sourdough": "Sourdough bread", "cake": "Cake"}, teach=False)
    model.learn_one("rye starter", ["sourdough"])
    with pytest.raises(UnknownLabelError, match=r"closed vocabulary; did you mean 'cake'"):
        model.learn_one("sponge", ["sourdough", "Caek"])
    assert (model.n_examples, model.n_labels) == (1, 1)


def test_a_vocabulary_names_retires_and_teaches():
    model = trained()
    vocabulary = {"g:1": "Organic chemistry", "g:2": "Roman history", "g:3": None, "label 0": None}
    model.load_vocabulary(vocabulary, teach=True)
    assert model.rank_one("a short history")[0][0] == "g:2"
    assert model.label_info("g:2") == LabelInfo("g:2", "Roman history", 0, False)
    assert model._model.labels.display_names() == vocabulary
    assert model.list_labels("CHEM") == (1, [model.label_info("g:1")])
    before = model.digest()
    model.load_vocabulary(vocabulary, teach=True)
    assert (model.digest(), model.n_examples) == (before, 600)
    model.learn_one(about(0), ["g:3"])
    assert not {"g:3", "label 0"} & set(names(model.rank_one(about(0), None)))


def test_with_one_label_a_merged_label_gets_the_sum_of_its_parts():
    model = trained(preset="fast", one_label=True)
    before = dict(model.rank_one(about(1) + " " + about(2), None))
    model.merge_labels(["label 1"], "label 2")
    ranking = model.rank_one(about(1) + " " + about(2), None)
    assert ranking[0] == ("label 2", pytest.approx(before["label 1"] + before["label 2"]))
    model.learn_many([about(1)] * 50, [["label 2"]] * 50)
    assert model.rank_one(about(1), 1, threshold=0.6)[0][0] == "label 2"
    assert sum(score for _, score in model.rank_one(about(1), None)) == pytest.approx(1, abs=1e-5)


def test_a_name_restores_what_a_vocabulary_retired_and_nothing_else():
    model = trained()
    named = {f"label {n}": "A name" for n in range(3)}
    model.retire_label("label 0")
    model.load_vocabulary(dict.fromkeys(named), teach=False)
    model.retire_label("label 1")
    model = pickle.loads(pickle.dumps(model))
    model.load_vocabulary(named, teach=False)
    assert [model.label_info(label).retired for label in named] == [True, True, False]
    assert model.rank_one(about(2))[0][0] == "label 2"


@pytest.mark.parametrize("edit", ["rename", "merge"])
def test_a_name_still_restores_a_label_that_was_renamed_meanwhile(edit):
    model = trained()
    model.load_vocabulary({"label 1": "One", "label 2": "Two"}, teach=False)
    model.load_vocabulary({"label 1": None, "label 2": None}, teach=False)
    if edit == "rename":
        model.rename_label("label 1", "new")
    else:
        model.merge_labels(["label 1", "label 2"], "new")
    model = pickle.loads(pickle.dumps(model))
    assert model._model.labels.display_names() == {"new": None} | (
        {"label 2": None} if edit == "rename" else {}
    )
    model.load_vocabulary({"new": "New"}, teach=False)
    assert model.rank_one(about(1))[0][0] == "new"


def test_a_name_does_not_restore_a_merged_label_with_a_part_that_an_edit_retired():
    model = trained()
    parts = ["label 1", "label 2", "label 3"]
    model.load_vocabulary(dict.fromkeys(parts), teach=False)
    model.retire_label(max(parts, key=model._model.labels.number))
    model.merge_labels(parts, "all")
    model.load_vocabulary({"all": "All"}, teach=False)
    assert model.label_info("all").retired


def test_the_vocabulary_lists_no_former_names():
    model = trained()
    model.load_vocabulary(
        {"label 1": "One", "label 2": "Two", "label 3": "Three", "unmet": "U"}, teach=False
    )
    model.rename_label("label 1", 1)
    model.merge_labels(["label 2"], "label 3")
    assert model._model.labels.display_names() == {"1": "One", "label 3": "Three", "unmet": "U"}


def test_a_closed_vocabulary_takes_a_label_that_it_retired():
    model = OPLT(closed_vocabulary=True)
    model.load_vocabulary({"cake": "Cake", "gateau": None}, teach=False)
    model.learn_one("sponge", ["cake", "gateau"])
    assert names(model.rank_one("sponge")) == ["cake"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model.merge_labels(["label 1"], "label 3"),
        lambda model: model.merge_labels(["label 3"], "label 1"),
        lambda model: model.rename_label("label 1", "one"),
        lambda model: model.retire_label("label 1"),
        lambda model: model.restore_label("label 1"),
    ],
)
def test_an_edit_by_a_former_name_is_refused_with_the_present_one(edit):
    model = trained(100, 10)
    model.merge_labels(["label 1"], "label 2")
    before = model.list_labels()
    with pytest.raises(ConflictError, match=r"'label 1' was .* now 'label 2'"):
        edit(model)
    assert model.list_labels() == before


def test_an_edit_can_be_repeated():
    model = trained(100, 10)
    for _ in range(2):
        model.merge_labels(["label 1"], "label 2")
        model.rename_label("label 3", "three")
    assert [model.label_info(f"label {n}").label for n in (1, 3)] == ["label 2", "three"]


def test_a_live_label_is_not_merged_into_a_retired_one():
    model = trained(100, 10)
    model.retire_label("label 2")
    with pytest.raises(ConflictError, match="restore it first"):
        model.merge_labels(["label 1"], "label 2")
    assert names(model.rank_one(about(1), 1)) == ["label 1"]
