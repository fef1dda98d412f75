"""People outrank a machine: on one record, on a kind of record, and in what scores rest on."""

import io
import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

from oplt import OPLT, Example, InputError
from tests.core.streams import about, names, saved
from tests.marks import slow

LABELS = 12
MERGED = {0: 1, 2: 3}


def truth(count, seed=0):
    rng = random.Random(seed)
    for number in range(count):
        label = rng.randrange(LABELS)
        words = [f"t{label}w{n}" for n in rng.sample(range(6), 2)]
        words += [f"n{rng.randrange(200)}" for _ in "abc"]
        yield Example(" ".join(words), labels=(label,), id=f"{seed}-{number}")


def by_machine(example, confusions=MERGED):
    labels = tuple(confusions.get(label, label) for label in example.labels)
    return replace(example, labels=labels, labelled_by="machine")


def a_tenth_by_people(confusions=MERGED, count=1500):
    return [by_machine(x, confusions) if at % 10 else x for at, x in enumerate(truth(count))]


def loaded(*loads, **settings):
    model = OPLT(**settings)
    for examples in loads:
        with model.loading():
            model.learn_examples(examples)
    return model


@cache
def _overruled():
    return saved(loaded(a_tenth_by_people()))


def overruled():
    return OPLT.load(io.BytesIO(_overruled()))


def right(model, labels=range(LABELS)):
    test = [one for one in truth(600, seed=9) if one.labels[0] in labels]
    hits = [names(r) == [*x.labels] for x, r in zip(test, model.rank_many(test, 1), strict=True)]
    return sum(hits) / len(hits)


def pairs(model):
    return {(one.people, one.machine) for one in model.disagreements}


SETTINGS = [{}, {"preset": "fast"}, {"families": {"kind": "any"}}]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("later", [{}, {"text": None}, {"withdrawn": True}, {"partial": True}])
def test_a_machine_never_replaces_a_person(settings, later):
    person = Example("rye loaf", labels=("bread",), id="r")
    machine = replace(person, labels=("cake",), labelled_by="machine", **later)
    model, alone = OPLT(**settings), OPLT(**settings)
    assert model.learn_examples([person, machine]).outranked == [1]
    model = OPLT.load(io.BytesIO(saved(model)))
    assert model.learn_examples([machine]).outranked == [0]
    alone.learn_examples([person])
    assert saved(model) == saved(alone)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.filterwarnings("ignore:A withdrawn")
def test_anyone_replaces_a_machine_and_a_withdrawal_frees_the_id(settings):
    model, person = OPLT(**settings), Example("rye loaf", labels=("bread",), id="r")
    first, second = (replace(person, labels=(y,), labelled_by="machine") for y in ("cake", "tea"))
    # Enough others for the ledger to be copied.
    others = [*map(by_machine, truth(100))]
    for examples, label in ([first, *others, second], "tea"), ([person], "bread"):
        assert not model.learn_examples(examples).outranked
        assert names(model.rank_one("rye loaf", 1)) == [label]
    model.withdraw("r")
    assert not model.learn_examples([first]).outranked
    assert model.n_examples == 101


def test_a_misspelt_labeller_is_refused():
    with pytest.raises(InputError, match='labelled_by: must be "person" or "machine"'):
        OPLT().learn_examples([Example("rye", labels=("bread",), labelled_by="llm")])


@pytest.mark.parametrize("confusions", [MERGED, slow({0: 1, 1: 0}), slow({0: 2, 1: 2})])
@pytest.mark.parametrize("one_label", [False, True])
def test_the_model_follows_people_where_the_machine_is_always_wrong(confusions, one_label):
    examples = a_tenth_by_people(confusions)
    model = loaded(examples, one_label=one_label)
    assert pairs(model) == {*confusions.items()}
    assert min(right(model, confusions), right(model)) > 0.9
    unmarked = loaded([replace(one, labelled_by="person") for one in examples], one_label=one_label)
    assert right(unmarked, confusions) < 0.3


def test_slips_overrule_nothing_even_if_people_send_only_corrections():
    rng, true = random.Random(0), [*truth(1500)]
    slips = [{x.labels[0]: rng.randrange(LABELS)} if rng.random() < 0.1 else {} for x in true]
    fixes = [one for one, slip in zip(true, slips, strict=True) if slip]
    model = loaded([*map(by_machine, true, slips)], fixes)
    assert not pairs(model)
    assert right(model) > 0.95


def test_a_few_corrections_by_id_move_a_whole_kind_until_they_are_withdrawn():
    true = [*truth(1000)]
    fixes = [replace(one, text=None) for one in true if one.labels == (0,)][:6]
    model = loaded([*map(by_machine, true)], fixes)
    assert pairs(model) == {(0, 1)}
    assert min(right(model, [0]), right(model, [1])) > 0.8
    with model.loading():
        for one in fixes:
            model.withdraw(one.id)
    assert not pairs(model)
    assert names(model.rank_one(about(0), 1)) == [1]


def test_a_machine_moves_no_example_of_people():
    people = [*truth(600)]
    model = loaded(people)
    model.learn_examples([by_machine(one) for one in truth(600, seed=1)])
    store, labels = model._model.store, model._model.labels
    kept = [labels.names[store.answer(store.entry_of(one.id)).labels[0]] for one in people]
    assert kept == [one.labels[0] for one in people]


def test_a_full_store_keeps_the_examples_of_people_first():
    examples = a_tenth_by_people(count=5000)
    store = loaded(examples, max_memory="8MB")._model.store
    kept = Counter(one.labelled_by for one in examples if store.knows(one.id)[1])
    assert kept["person"] / 500 > 0.9
    assert kept["machine"] / 4500 < 0.5


def test_merging_the_two_labels_ends_their_disagreement():
    model = overruled()
    model.merge_labels([0], 1)
    assert pairs(model) == {(2, 3)}
    assert pairs(OPLT.load(io.BytesIO(saved(model)))) == {(2, 3)}


def test_a_later_epoch_does_not_bring_the_mistakes_back():
    model = overruled()
    for _ in range(3):
        model.learn_examples(a_tenth_by_people(), again=True)
    assert right(model, MERGED) > 0.9


def test_the_model_is_the_same_however_the_stream_is_cut_and_saved():
    true = [*truth(900)]
    examples = [*a_tenth_by_people(count=900), *true[1:400:3], *map(by_machine, true[:400])]
    whole, model, rng, start = OPLT(), OPLT(), random.Random(0), 0
    whole.learn_examples(examples)
    while start < len(examples):
        model.learn_examples(examples[start : (start := start + rng.choice([1, 1, 7, 150]))])
        model = OPLT.load(io.BytesIO(saved(model)))
    assert pairs(whole)
    assert saved(model) == saved(whole)


@pytest.mark.parametrize("answers", ["new", "by id"])
def test_quality_is_agreement_until_people_have_given_enough_answers(answers):
    rng = random.Random(0)
    slips = [
        {y: rng.randrange(LABELS) for y in range(LABELS) if rng.random() < 0.3} for _ in range(2000)
    ]
    model = loaded([*map(by_machine, truth(2000), slips)])
    agreement = model._model.assess()
    assert agreement.labelled_by == "machine"
    assert agreement.p_at_1 < 0.8 < 0.95 < right(model)
    people = [*truth(400, seed=int(answers == "new"))]
    with model.loading():
        model.learn_examples(people[:40])
    assert model._model.assess().labelled_by == "machine"
    with model.loading():
        model.learn_examples(people[40:])
    found = model._model.assess()
    assert found.labelled_by == "person"
    assert found.examples < 600
    assert found.p_at_1 == pytest.approx(right(model), abs=0.08)


def test_each_family_overrules_its_own_labels():
    examples = [replace(x, labels=(f"kind:{x.labels[0]}",)) for x in a_tenth_by_people()]
    assert pairs(loaded(examples, families={"kind": "any"})) == {
        ("kind:0", "kind:1"),
        ("kind:2", "kind:3"),
    }
