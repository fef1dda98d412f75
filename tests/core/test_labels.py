"""A living label set, and feedback as reviewers give it."""

import pickle

import pytest

from oplt import OPLT, ConflictError, InputError, LabelInfo, UnknownLabelError
from tests.core.streams import names, score, stream, topic, trained

TEXTS = stream(25, 60, seed=2)[0]


def about(label):
    return " ".join(topic(label))


@pytest.fixture(
    params=[{}, {"trees": 2, "arity": 3}, {"learner": "adagrad", "storage": "exact"}], ids=str
)
def model(request):
    return trained(**request.param)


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
    with pytest.raises(InputError, match="names"):
        model.import_vocabulary({"label 1": None, "label 2": 5})
    assert model.digest() == before


def test_a_closed_vocabulary_refuses_a_typo_and_suggests_the_match():
    model = OPLT(closed_vocabulary=True)
    model.import_vocabulary({"sourdough": "Sourdough bread", "cake": "Cake"})
    model.learn_one("rye starter", ["sourdough"])
    with pytest.raises(UnknownLabelError, match=r"closed vocabulary; did you mean 'cake'"):
        model.learn_one("sponge", ["sourdough", "Caek"])
    assert (model.n_examples, model.n_labels) == (1, 1)


def test_a_vocabulary_names_retires_and_teaches():
    model = trained()
    vocabulary = {"g:1": "Organic chemistry", "g:2": "Roman history", "g:3": None, "label 0": None}
    model.import_vocabulary(vocabulary, teach=True)
    assert model.rank_one("a short history")[0][0] == "g:2"
    assert model.label_info("g:2") == LabelInfo("g:2", "Roman history", 0, False)
    assert model.vocabulary == vocabulary
    assert model.list_labels("CHEM") == (1, [model.label_info("g:1")])
    before = model.digest()
    model.import_vocabulary(vocabulary, teach=True)
    assert (model.digest(), model.n_examples) == (before, 600)
    model.learn_one(about(0), ["g:3"])
    assert not {"g:3", "label 0"} & set(names(model.rank_one(about(0), None)))


def test_rejection_lowers_the_score_at_once_wherever_the_label_is(model):
    for index, text in enumerate(TEXTS):
        ranking = model.rank_one(text, None)
        label, before = ranking[[0, 1, 5, -1][index % 4]]
        sibling = f"label {(int(label[6:]) + 1) % 60}"
        model.learn_one(text, [sibling] * (index % 2), partial=True, rejected=[label])
        assert score(model, text, label) < 0.9 * before or before < 0.02 > score(model, text, label)
        assert score(model, text, label) < before


def test_rejection_leaves_the_label_for_other_inputs():
    model = trained()
    before = score(model, about(2), "label 2")
    model.learn_one(about(9), [], partial=True, rejected=["label 2", "never met"])
    assert score(model, about(2), "label 2") == pytest.approx(before)
    with pytest.raises(InputError, match="rejected"):
        model.learn_one("text", ["a"], rejected=["a"])


def test_partial_feedback_teaches_no_negatives():
    partial, full = trained(sample_every=0), trained(sample_every=0)
    before = score(full, about(2), "label 2")
    for _ in range(5):
        partial.learn_one(about(2), ["label 50"], partial=True)
        full.learn_one(about(2), ["label 50"])
    assert (
        score(partial, about(2), "label 2") > 0.95 * before > 2 * score(full, about(2), "label 2")
    )
    assert set(names(partial.rank_one(about(2), 2))) == {"label 2", "label 50"}


def test_an_explanation_gives_the_words_and_the_path():
    model = trained(sample_every=0)
    for _ in range(5):
        model.learn_one({"title": "Sourdoughs at altitude", "height": 2.0}, ["bread"])
    x = {"title": "t1w1 SOURDOUGHS", "height": 2.0}
    (explanation,) = model.explain_one(x, ["bread"])
    assert {word for word, _ in explanation.features[:2]} == {"sourdoughs", "height"}
    (root, _), *_, (leaf, _) = explanation.path
    assert (root, model.node(leaf).label) == (model.node().id, "bread")
    product = 1
    for _, factor in explanation.path:
        product *= factor
    assert product == pytest.approx(score(model, x, "bread"))


def test_with_one_label_a_merged_label_gets_the_sum_of_its_parts():
    model = trained(one_label=True)
    before = dict(model.rank_one(about(1) + " " + about(2), None))
    model.merge_labels(["label 1"], "label 2")
    ranking = model.rank_one(about(1) + " " + about(2), None)
    assert ranking[0] == ("label 2", pytest.approx(before["label 1"] + before["label 2"]))
    model.learn_many([about(1)] * 50, [["label 2"]] * 50)
    assert model.rank_one(about(1), 1, threshold=0.6)[0][0] == "label 2"
    assert sum(score for _, score in model.rank_one(about(1), None)) == pytest.approx(1, abs=1e-5)


def test_the_near_match_is_found_among_many_labels_that_look_alike():
    model = OPLT(closed_vocabulary=True)
    model.import_vocabulary({f"gnd:{7919 * n}-2": f"Subject {n}" for n in range(1, 9000)})
    meant = f"gnd:{7919 * 8500}-2"
    for typed in (meant + "x", meant[:-2], meant[1:], "GND" + meant[3:], "subject 8500"):
        with pytest.raises(UnknownLabelError, match=f"did you mean '{meant}'"):
            model.learn_one("text", [typed])


def test_the_near_match_follows_new_labels_and_edits():
    model = OPLT()

    def hint(typed):
        with pytest.raises(UnknownLabelError) as caught:
            model.retire_label(typed)
        return str(caught.value).partition("did you mean ")[2]

    assert hint("sourdouhg") == ""
    model.learn_one("rye", ["sourdough"])
    assert hint("sourdouhg") == "'sourdough'?"
    model.rename_label("sourdough", "levain")
    assert (hint("sourdouhg"), hint("levian")) == ("", "'levain'?")
    model.import_vocabulary({"levain": "Sauerteig"})
    assert hint("sauerteig") == "'levain'?"


def test_a_name_restores_what_a_vocabulary_retired_and_nothing_else():
    model = trained()
    named = {f"label {n}": "A name" for n in range(3)}
    model.retire_label("label 0")
    model.import_vocabulary(dict.fromkeys(named))
    model.retire_label("label 1")
    model = pickle.loads(pickle.dumps(model))
    model.import_vocabulary(named)
    assert [model.label_info(label).retired for label in named] == [True, True, False]
    assert model.rank_one(about(2))[0][0] == "label 2"


def test_a_search_lists_the_closest_names_before_the_most_used():
    model = OPLT()
    for count, label in enumerate(["g:1", "Torte", "Motor", "Reaktor"], 1):
        model.learn_many(["text"] * count, [[label]] * count)
    model.import_vocabulary({"g:1": "Tor"})
    found = [info.label for info in model.list_labels("tor")[1]]
    assert found == ["g:1", "Torte", "Reaktor", "Motor"]
