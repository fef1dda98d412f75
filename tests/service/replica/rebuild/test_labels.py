"""Label edits and vocabularies across a rebuild."""

import pytest

from oplt_service.events import Switch
from oplt_service.replica.rebuild import job
from tests.service.replica.rebuild.driving import GOOD, learned, refitted
from tests.service.sites import example


def live_a_life(m):
    m.vocabulary({"l1": "One", "tea": "Green leaves", "l5": None}, teach=True)
    m.teach(GOOD[:100])
    m.edit("rename", label="l1", to="first")
    m.edit("merge", labels=["l2", "l3"], into="pair")
    m.edit("retire", label="l4")
    m.edit("restore", label="l5")
    m.vocabulary({"cocoa": "Roasted beans"}, teach=True)
    m.teach(GOOD[100:], example(1, labels=["first", "pair"]))


def test_edits_and_vocabularies_are_replayed_in_their_order(m):
    live_a_life(m)
    before = refitted(m.export()).digest()
    m.rebuild()
    assert m.digest() == before


@pytest.mark.parametrize("tree", ["parabel", "huffman"])
def test_a_planned_tree_keeps_them_too(m, tree):
    live_a_life(m)
    before, labels = m.digest(), m.labels()
    m.rebuild(tree=tree, epochs=2)
    assert m.digest() != before
    assert m.labels() == labels
    assert [m.best("green leaves"), m.best("roasted beans")] == ["tea", "cocoa"]
    assert [m.best("word41"), m.best("word42"), m.best("word43")] == ["first", "pair", "pair"]


def test_a_taxonomy_names_labels_as_they_are_now(m):
    m.teach(GOOD[:4])
    m.edit("rename", label="l0", to="zero")
    taxonomy = {"zero": "even", "l2": "even", "l1": "odd", "l3": "odd", "even": None, "odd": None}
    m.rebuild(tree="taxonomy", tree_options={"taxonomy": taxonomy})
    model = m.export()
    groups = [sorted(model.node(child).top_labels) for child in model.node().children]
    assert sorted(groups) == [["l1", "l3"], ["l2", "zero"]]


def test_an_edit_is_kept_though_the_examples_that_it_was_made_on_are_gone(m):
    m.teach([example(0, labels=["old", "part", "junk", "gone"], source="bot"), example(1)])
    m.edit("rename", label="old", to="new")
    m.edit("merge", labels=["part", "gone"], into="l1")
    m.edit("retire", label="junk")
    m.teach([example(2, labels=["old"]), example(3, labels=["new"]), example(4, labels=["part"])])
    m.rebuild(without={"source": "bot"})
    assert m.examples_by_label() == {"new": 2, "l1": 2, "junk": 0}
    m.vocabulary({"junk": "A name restores only what a vocabulary retired"})
    m.teach(example(5, labels=["gone", "junk"]))
    assert m.labels()["l1"]["examples"] == 3
    assert m.labels()["junk"]["retired"]


def test_an_edit_that_was_refused_never_takes_effect(m):
    m.teach([example(0), example(1, source="bot")])
    assert m.http.post(f"{m.path}/labels/rename", json={"label": "l0", "to": "l1"}).is_error
    m.teach([example(1), example(2, source="bot")])
    m.rebuild(without={"source": "bot"})
    assert m.examples_by_label() == {"l0": 1, "l1": 1}
    assert m.http.post(f"{m.path}/labels/merge", json={"labels": ["l2"], "into": "l0"}).is_error
    m.rebuild(reinstate=True)
    assert m.examples_by_label() == {"l0": 1, "l1": 2, "l2": 1}


def test_a_rename_outlives_all_examples_of_its_label(m):
    m.teach(GOOD, example(0, labels=["loaf"], source="bot"))
    m.edit("rename", label="loaf", to="bread")
    m.rebuild(without={"source": "bot"})
    assert m.examples_by_label()["bread"] == 0
    for one in GOOD[:40]:
        query = {"text": one["text"], "include": ["bread"], "threshold": 0.2}
        assert m.http.post(f"{m.path}/predict", json=query).json()["labels"] == []
    m.teach(example(0, labels=["loaf"]), example(1, labels=["bread"]))
    for _ in range(2):
        assert (m.examples_by_label()["bread"], "loaf" in m.labels()) == (2, False)
        m.rebuild()


def test_a_vocabulary_entry_under_a_former_name_stays_without_effect(m):
    m.teach(example(0, labels=["loaf"], source="bot"))
    m.edit("rename", label="loaf", to="bread")
    m.vocabulary({"loaf": "Loaf"})
    m.teach(example(1, labels=["loaf"]))
    before = m.labels()["bread"]["name"]
    m.rebuild(without={"source": "bot"})
    assert m.labels()["bread"]["name"] is before is None


def test_a_restore_outlives_all_examples_of_its_label(m):
    m.teach(example(0), example(1, source="bot"))
    m.vocabulary({"l1": None})
    m.edit("restore", label="l1")
    m.rebuild(without={"source": "bot"})
    m.teach(example(1))
    assert m.best("word1") == "l1"


def test_a_vocabulary_still_restores_what_it_retired_after_a_merge_is_made_good(m):
    m.teach(example(0), example(1, source="bot"))
    m.edit("merge", labels=["l1"], into="l0")
    m.vocabulary({"l0": None})
    m.rebuild(without={"source": "bot"})
    assert m.labels()["l0"]["retired"]
    m.vocabulary({"l0": "Zero"})
    assert not m.labels()["l0"]["retired"]


def test_former_names_outlive_an_export_and_import(m):
    m.teach(example(0, labels=["loaf"]))
    m.edit("rename", label="loaf", to="bread")
    m.import_(m.export())
    m.teach(example(1))
    m.rebuild(seed=1, accept_incomplete=True)
    m.teach(example(0, labels=["loaf"]))
    assert m.examples_by_label() == {"l1": 1, "bread": 1}


@pytest.mark.parametrize(("version", "label"), [(1, "loaf"), (2, "bread")])
def test_a_former_name_from_an_imported_file_is_kept_but_by_a_switch_of_version_1(
    m, monkeypatch, version, label
):
    """A switch that release 0.1.0 logged must replay to the model that it gave then."""
    if version == 1:
        monkeypatch.setattr(job, "Switch", lambda all_former_names, **fields: Switch(**fields))
    offline = learned([example(0, labels=["loaf"])])
    offline.rename_label("loaf", "bread")
    m.import_(offline)
    m.teach(example(1))
    m.rebuild(seed=1, accept_incomplete=True)
    m.teach(example(0, labels=["loaf"]))
    assert m.examples_by_label() == {"l1": 1, label: 1}


def test_a_rejected_branch_takes_back_the_label_beneath_it_in_a_rebuild_too(m):
    m.call("PUT", "/taxonomy", json={"parents": {"rye": "bread", "wheat": "bread"}})
    m.teach({"id": "a", "text": "dark loaf", "labels": ["rye", "baking"]})
    m.teach({"id": "a", "partial": True, "rejected": ["bread"]})
    before = m.labels()
    m.rebuild()
    assert m.labels() == before
    assert [info.label for info in m.export().list_labels()[1]] == ["baking"]
