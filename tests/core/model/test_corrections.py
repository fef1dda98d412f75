"""The latest example of an id is the one that counts."""

import pickle
import random
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest

from oplt import OPLT, Example, FastXML, InputError, ModelFileError, UnknownLabelError
from oplt.labels.ledger import Ledger
from tests.core.streams import about, examples, names, score

KINDS = {
    "accurate": OPLT,
    "fast": lambda: OPLT(preset="fast"),
    "forest": lambda: FastXML(trees=2).fit(["Rye starter", "A sponge"], [["bread"], ["cake"]]),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def counts(model):
    return {info.label: info.examples for info in model.list_labels()[1]}


def teach(model, *given):
    return model.learn_examples(map(Example.from_dict, given)).refused


def with_typo(kind="accurate"):
    model = KINDS[kind]()
    teach(model, {"id": "r0", "text": "Spelt loaf", "labels": ["bread"]})
    teach(model, {"id": "r1", "text": "Plum tart", "labels": ["pastyr"]})
    return model


def feedback(count, seed, by_id):
    """Examples with few ids, and the labels that each id has in the end."""
    rng, given, latest = random.Random(seed), [], {}
    for _ in range(count):
        id, kind = f"r{rng.randrange(count // 3)}", rng.random()
        labels = tuple(f"l{n}" for n in rng.sample(range(count // 3), rng.randrange(3)))
        text = None if by_id and id in latest and rng.random() < 0.5 else f"{id} {labels}"
        if id in latest and kind < 0.2:
            given.append(Example(id=id, withdrawn=True))
            del latest[id]
        elif kind < 0.5:
            rejected = tuple(sorted(latest.get(id, set()) - set(labels))[:1])
            given.append(Example(text, labels=labels, partial=True, rejected=rejected, id=id))
            latest[id] = latest.get(id, set()) - set(rejected) | set(labels)
        else:
            given.append(Example(text, labels=labels, id=id))
            latest[id] = set(labels)
    return given, latest


@pytest.mark.filterwarnings("ignore:A withdrawn example")
@pytest.mark.parametrize("preset", ["accurate", "fast"])
def test_counts_are_those_of_the_latest_examples_however_the_stream_is_cut(preset):
    given, latest = feedback(450, 0, by_id=preset == "accurate")
    whole, cut = OPLT(preset=preset), OPLT(preset=preset)
    assert whole.learn_examples(given).refused == {}
    for index, example in enumerate(given):
        cut.learn_examples([example])
        cut = pickle.loads(pickle.dumps(cut)) if index % 100 == 50 else cut
    expected = Counter(label for labels in latest.values() for label in labels)
    assert counts(whole) == expected
    assert (whole.n_examples, whole.n_labels) == (len(latest), len(expected))
    assert (whole._model.age, whole.digest()) == (sum(not x.withdrawn for x in given), cut.digest())
    texts = [x.text for x in given if x.text]
    assert {label for ranking in whole.rank_many(texts, None) for label, _ in ranking} <= {
        *expected
    }


@every_kind
def test_a_label_goes_with_its_last_example_and_comes_back_with_the_next(kind):
    model = with_typo(kind)
    before = model.n_examples
    teach(model, {"id": "r1", "text": "Plum tart", "labels": ["pastry"]})
    assert "pastyr" not in [*counts(model), *names(model.rank_one("Plum tart", None))]
    assert model.rank_one("Plum tart", include=["pastyr"]) == []
    assert "pastyr" not in model.node().top_labels
    assert (model.n_examples, model.n_labels) == (before, len(counts(model)))
    with pytest.raises(UnknownLabelError):
        model.label_info("pastyr")
    model.learn_one("Plum tart", ["pastyr"])
    assert counts(model)["pastyr"] == 1
    assert "pastyr" in names(model.rank_one("Plum tart", None))


EDITS = {
    "vocabulary": lambda model: model.load_vocabulary({"pastyr": "Pastry"}, teach=False),
    "retired": lambda model: model.retire_label("pastyr"),
    "restored": lambda model: (model.retire_label("pastyr"), model.restore_label("pastyr")),
    "renamed": lambda model: (model.rename_label("pastyr", "x"), model.rename_label("x", "pastyr")),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_label_that_was_named_or_edited_stays(edit, comes_first):
    model = with_typo()
    for step in [EDITS[edit], lambda model: model.withdraw("r1")][:: 1 if comes_first else -1]:
        step(model)
        model = pickle.loads(pickle.dumps(model))
    assert counts(model) == {"bread": 1, "pastyr": 0}


@pytest.mark.parametrize("is_retired", [False, True])
def test_the_name_of_an_unused_label_is_free(is_retired):
    model = with_typo()
    model.withdraw("r1")
    if is_retired:
        model.retire_label("bread")
    model.rename_label("bread", "pastyr")
    model = pickle.loads(pickle.dumps(model))
    assert [(x.label, x.examples, x.retired) for x in model.list_labels()[1]] == [
        ("pastyr", 1, is_retired)
    ]


def test_an_example_of_labels_that_were_merged_is_taken_out_whole():
    model = with_typo()
    teach(model, {"id": "r2", "text": "Rye pie", "labels": ["bread", "pastyr"]})
    model.merge_labels(["bread", "pastyr"], "baking")
    teach(model, {"id": "r2", "labels": ["rye"], "partial": True})
    assert counts(model) == {"baking": 3, "rye": 1}
    model.withdraw("r2")
    assert counts(model) == {"baking": 2}


def test_a_correction_by_id_alone_teaches_the_stored_input():
    model, text = OPLT(), f"{about(3)} and an odd word"
    model.learn_examples([*examples(300, 20), Example(text, labels=("label 3",), id="r1")])
    assert teach(model, {"id": "r1", "labels": ["odd"]}) == {}
    assert "odd" in names(model.rank_one(text, 2))
    before = score(model, text, "label 3")
    assert teach(model, {"id": "r1", "rejected": ["label 3"], "partial": True}) == {}
    assert score(model, text, "label 3") < before / 10
    assert [id for id, _ in model.explain_one(text, ["odd"])[0].neighbours] == ["r1"]


def test_an_amendment_that_brings_a_label_gives_it_a_leaf():
    model = with_typo()
    teach(model, {"id": "r0", "text": "Spelt loaf", "labels": ["spelt"], "partial": True})
    assert model.node().leaves == 3


def test_a_withdrawn_example_is_no_neighbour_and_its_rejection_ends():
    model, text = OPLT(), about(3)
    model.learn_examples(examples(300, 20))
    teach(model, {"id": "r1", "text": text, "partial": True, "rejected": ["label 3"]})
    assert score(model, text, "label 3") < 0.1
    model.withdraw("r1")
    assert score(model, text, "label 3") > 0.5
    teach(model, {"id": "r1", "text": text, "partial": True, "labels": ["other"]})
    assert score(model, text, "label 3") > 0.1


def test_an_embedding_follows_its_example():
    model, axes = OPLT(embedding_size=4), np.eye(4)
    for n, label in enumerate("aabb"):
        teach(model, {"id": n, "labels": [label], "embedding": axes[n].tolist()})
    teach(model, {"id": 0, "labels": ["c"]})
    assert names(model.rank_one({"embedding": axes[0]}, 1)) == ["c"]
    means = model._model.stages["embeddings"].arrays()["labels"]
    model.withdraw(2)
    assert means["weight"].tolist() == [1, 1, 1]
    teach(model, {"id": 2, "labels": ["c"], "embedding": axes[2].tolist()})
    assert means["weight"].tolist() == [1, 1, 2]


@every_kind
def test_an_id_that_cannot_be_acted_on_is_refused_and_changes_nothing(kind):
    model = with_typo(kind)
    with nullcontext() if kind == "accurate" else pytest.warns(match="weights keep"):
        model.withdraw("r0")
    before = model.digest()
    asked = [{"id": "r0", "labels": ["new"]}, {"id": "r0", "withdrawn": True}]
    asked += [{"id": "r1", "labels": ["new"]}] * (kind != "accurate")
    codes = [error.code for error in teach(model, *asked).values()]
    assert codes == ["unknown_id", "unknown_id", "input_needed"][: len(asked)]
    assert model.digest() == before
    with pytest.raises(InputError, match="belongs to no example"):
        model.check_example(Example(id="r9", labels=("new",)))


def test_a_full_model_counts_a_correction_of_an_evicted_example_once():
    model, data = OPLT(max_memory="1MB"), list(examples(3000, 20))
    for index, example in enumerate(data):
        example.id = str(index)
    model.learn_examples(data)
    store, ledger = model._model.store, model._model.stages["ledger"]
    assert ledger.holdings()["ids"] < 1500
    evicted = next(x for x in data[-800:] if not store.knows(x.id)[0])
    assert "max_memory" in str(teach(model, {"id": evicted.id, "labels": ["new"]})[0])
    # The store keeps some examples that are older than any in the ledger.
    old, before = next(x for x in data if store.knows(x.id)[1]), Counter(counts(model))
    teach(model, evicted.to_dict() | {"labels": ["new"]}, {"id": old.id, "labels": ["new"]})
    assert counts(model) == before - Counter(evicted.labels + old.labels) + Counter(new=2)
    assert (model.n_examples, model.memory_bytes <= 10**6) == (3000, True)


@pytest.mark.parametrize(
    ("part", "at", "value"), [("cells", 2, 40), ("cells", 3, 9), ("slots", 0, 2)]
)
def test_a_damaged_ledger_is_refused(part, at, value):
    ledger: Ledger = with_typo()._model.stages["ledger"]
    ledger.check()
    ledger.arrays()[part][at] = value
    with pytest.raises(ModelFileError, match="ledger"):
        ledger.check()


def test_a_withdrawal_needs_only_its_id():
    given = {"id": 7, "withdrawn": True, "text": "Rye", "labels": ["bread"]}
    assert Example.from_dict(given).to_dict() == {"id": "7", "withdrawn": True}
    for bad in ({"withdrawn": True}, {"id": 7, "withdrawn": "yes"}, {"id": 7}, {"labels": []}):
        with pytest.raises(InputError):
            Example.from_dict(bad)
    with pytest.raises(InputError, match="text: is missing"):
        Example.from_dict({"id": 7, "withdrawn": True}, labelled=False)
