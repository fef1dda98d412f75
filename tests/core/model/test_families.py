import io
import random

import pytest

from oplt import OPLT, Concept, ConflictError, Example, FastXML, InputError
from oplt.data.answer import Answer
from oplt.data.families import families_of, regrouped

FAMILIES = {"queue": "exactly_one", "priority": "at_most_one", "tags": "any"}
WORDS = {
    "queue": {"billing": "invoice", "sales": "quote", "support": "crash"},
    "priority": {"high": "urgent", "low": "someday"},
    "tags": {"mobile": "phone", "refund": "money"},
}
SIZES = {"queue": (1,), "priority": (0, 1), "tags": (0, 1, 2)}


def tickets(count=300):
    """A word is sometimes missing, and a family is sometimes not mentioned."""
    chance = random.Random(0)
    for number in range(count):
        words, labels = ["hello"], []
        for family, own in WORDS.items():
            values = chance.sample([*own], chance.choice(SIZES[family]))
            words += [own[value] for value in values if chance.random() < 0.9]
            if family == "queue" or chance.random() < 0.7:
                labels += [f"{family}:{value}" for value in values or [""]]
        yield Example(" ".join(words), labels=tuple(labels), id=f"t{number}")


@pytest.fixture
def model():
    model = OPLT(families=FAMILIES)
    assert not model.learn_examples(tickets()).refused
    return model


def names(ranking):
    return [label for label, _ in ranking]


def of(family, ranking):
    return [pair for pair in ranking if pair[0].startswith(f"{family}:")]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_exactly_a_model_of_its_own(model, family):
    own = OPLT(one_label=FAMILIES[family] != "any")
    for ticket in tickets():
        if labels := [y for y in ticket.labels if y.startswith(f"{family}:")]:
            given = tuple(y for y in labels if y != f"{family}:")
            own.learn_examples([Example(ticket.text, labels=given, id=ticket.id)])
    for text in ("urgent invoice phone", "hello"):
        assert of(family, model.rank_one(text, alternatives=True)) == own.rank_one(text)


@pytest.mark.parametrize("options", [{}, {"select": "f1"}, {"k": None}, {"select": "rare"}])
def test_no_answer_breaks_a_rule(model, options):
    texts = ["invoice quote crash urgent someday", "hello", "never seen", "money phone"]
    for answer in model.rank_many(texts, **options):
        assert len(of("queue", answer)) == 1
        assert len(of("priority", answer)) <= 1


def test_one_call_answers_for_all(model):
    answer = model.rank_one("hello urgent invoice phone money", select="f1")
    assert sorted(names(answer)) == ["priority:high", "queue:billing", "tags:mobile", "tags:refund"]
    assert names(model.rank_one("hello quote", select="f1")) == ["queue:sales"]
    assert [y for y, applies in model.predict_one("hello quote").items() if applies] == [
        "queue:sales"
    ]
    assert [score for _, score in model.rank_one("never seen")] == [0]
    assert model.rank_one("never seen", threshold=0.1) == []
    assert len(of("queue", model.rank_one("invoice quote", threshold=0.001))) == 1


def test_filters_and_known_labels_keep_the_rules(model):
    assert names(model.rank_one("invoice urgent", include=["queue:"])) == ["queue:billing"]
    assert names(model.rank_one("invoice", include=["queue:sales"])) == ["queue:sales"]
    assert not of("tags", model.rank_one("phone", exclude=["tags:"]))
    assert not of("queue", model.rank_one("invoice", known=["queue:sales"]))
    others = ["queue:billing", "queue:sales"]
    assert names(model.rank_one("never seen", exclude=others)) == ["queue:support"]


def test_feedback_on_one_family_leaves_the_others_as_they_were(model):
    def others():
        return model.rank_one("urgent phone invoice", exclude=["queue:"], alternatives=True)

    before = others()
    model.learn_many(["urgent phone invoice"] * 30, ["queue:sales"] * 30)
    assert not model.learn_examples([Example(id="t1", labels=("queue:sales",))]).refused
    assert others() == before
    assert names(model.rank_one("urgent phone invoice"))[0] == "queue:sales"


def test_an_example_that_breaks_a_rule_changes_nothing(model):
    digest = model.digest()
    with pytest.raises(InputError, match="whose family allows one"):
        model.learn_one("invoice", ["tags:new", "queue:billing", "queue:sales"])
    with pytest.raises(InputError, match=r"Y\[1\]"):
        model.learn_many(["a", "b"], [["tags:new"], ["priority:high", "priority:low"]])
    assert model.digest() == digest


def test_a_record_is_counted_once_and_corrected_family_by_family():
    model = OPLT(families=FAMILIES)
    first = Example("urgent invoice", labels=("queue:biling", "priority:high"), id="r")
    model.learn_examples([first, Example(id="r", labels=("queue:billing",))])
    counts = {info.label: info.examples for info in model.list_labels()[1]}
    assert (model.n_examples, counts) == (1, {"queue:billing": 1, "priority:high": 1})
    refused = model.learn_examples([Example(id="r", labels=("tags:new",))]).refused
    assert refused[0].code == "input_needed"
    model.withdraw("r")
    assert (model.n_examples, model.n_labels) == (0, 0)


@pytest.mark.parametrize("preset", ["accurate", "fast"])
def test_it_is_the_same_however_the_stream_is_cut_and_saved(preset):
    examples = [*tickets(60), *(Example("x", labels=("other",), id=f"t{n}") for n in range(9))]
    whole, cut = (OPLT(families=FAMILIES, preset=preset) for _ in range(2))
    whole.learn_examples(examples)
    for start in range(0, len(examples), 7):
        cut.learn_examples(examples[start : start + 7])
        cut.save(file := io.BytesIO())
        cut = OPLT.load(io.BytesIO(file.getvalue()))
    assert cut.digest() == whole.digest()


def test_labels_are_edited_within_their_family(model):
    total = sum(model.label_info(y).examples for y in ("queue:sales", "queue:billing"))
    model.rename_label("queue:sales", "queue:deals")
    model.merge_labels(["queue:billing"], into="queue:deals")
    model.retire_label("tags:mobile")
    model.learn_one("invoice", ["queue:billing", "queue:sales"])
    assert model.label_info("queue:deals").examples == total + 1
    assert names(model.rank_one("hello invoice phone", select="f1")) == ["queue:deals"]
    with pytest.raises(ConflictError, match="another family"):
        model.rename_label("queue:deals", "tags:deals")
    with pytest.raises(ConflictError, match="another family"):
        model.merge_labels(["tags:refund"], into="queue:deals")


def test_a_vocabulary_and_a_taxonomy_reach_each_family(model):
    model.load_vocabulary({"tags:vip": Concept("Key account"), "queue:sales": "Deals"})
    model.learn_one("offer", ["Deals"])
    assert names(model.rank_one("key account", 1, include=["tags:"])) == ["tags:vip"]
    model.load_taxonomy({"queue:billing": "queue:money", "queue:sales": "queue:money"})
    answer = model.rank_one("invoice quote", threshold=0.9, back_off=True, include=["queue:"])
    assert names(answer) == ["queue:money"]
    assert model.describe_label("queue:money") == {"family": "queue"}


def test_its_trees_are_inspected_as_one(model):
    [why] = model.explain_one("urgent", ["priority:high"])
    assert why.features[0][0] == "urgent"
    assert model.node(why.path[-1][0]).label == "priority:high"
    assert [model.node(child).leaves for child in model.node().children] == [3, 2, 2]


def test_the_setting_changes_only_while_the_model_is_empty(model):
    empty = OPLT()
    empty.families = "queue = exactly one"
    empty.learn_one("a", ["queue:a"])
    assert (empty.families, empty.rank_one("b")) == ("queue=exactly_one", [("queue:a", 0)])
    with pytest.raises(ConflictError, match="rebuild"):
        model.families = ""
    model.reconfigure(max_memory="500MB", max_labels=7)
    with pytest.raises(ConflictError, match="max_labels"):
        model.learn_one("a", ["tags:new"])


@pytest.mark.parametrize("value", ["queue", "queue=one", "a:b=any", "a=any,a=any", "=any", 7])
def test_a_bad_setting_is_refused(value):
    with pytest.raises(InputError, match="families"):
        OPLT(families=value)


def test_a_forest_refuses_them():
    with pytest.raises(ConflictError, match="label trees"):
        FastXML(families="a=any")


def test_a_records_forms_are_joined_family_by_family():
    families = families_of("q=exactly_one,t=any", False)
    earlier, later = Answer(("q:a", "t:x"), (), False), Answer(("q:b",), ("q:a",), True)
    joined = families.split(families.amend(earlier, later, str))
    assert [*joined.values()] == [Answer(("q:b",), ("q:a",), False), Answer(("t:x",), (), False)]
    assert regrouped(Answer(("q:a",), (), False), None, families).labels == ("q:a", "t:")
    assert regrouped(Answer(("q:a", "t:"), (), False), families, None) == (("q:a",), (), False)
    assert regrouped(Answer(("q:a",), (), False), families, None).partial


def test_a_known_label_leaves_only_those_beneath_it(model):
    model.load_taxonomy({"queue:billing": "queue:money", "queue:sales": "queue:money"})
    assert not of("queue", model.rank_one("invoice", known=["queue:new"]))
    for _ in range(2):
        answer = model.rank_one("crash crash invoice", known=["queue:money"])
        assert names(of("queue", answer)) in (["queue:billing"], ["queue:sales"])
        model.learn_one("cash", ["queue:money"])
