"""What a rebuild learns. One replica serves all these tests, each with a model of its own."""

import json
import secrets

import pytest

from oplt import OPLT, Example
from oplt_service.cli import main
from tests.service.inprocess import serving
from tests.service.rebuilding import Model, counts, learned
from tests.service.sites import example

GOOD = [example(number, id=f"r{number}", source="staff") for number in range(200)]
SPAM = [example(number, labels=["spam", "l3"], source="bot") for number in range(0, 200, 5)]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("rebuild")) as running:
        yield running


@pytest.fixture
def create(running):
    def create(**settings):
        model = Model(running.http, f"m{secrets.token_hex(4)}")
        assert running.http.put(model.path, json=settings).status_code == 201
        return model

    return create


@pytest.fixture
def m(create):
    return create()


def test_without_a_source_it_is_the_model_that_never_saw_it(create):
    poisoned, clean = create(), create()
    # The bot overwrites a record, which is then put right, and gets ahead of another one.
    poisoned.teach(GOOD[:100], SPAM[:20], [SPAM[0] | {"id": "r7"}, GOOD[150] | {"source": "bot"}])
    poisoned.teach(GOOD[7], GOOD[100:], SPAM[20:])
    clean.teach(GOOD[:100], GOOD[7], GOOD[100:])
    assert "spam" in poisoned.labels()

    status = poisoned.rebuild(without={"source": "bot"})
    assert status["counts"] == counts(examples=200, left_out=42)
    assert poisoned.digest() == clean.digest() == learned(GOOD).digest()
    for model in (poisoned, clean):
        assert model.teach([GOOD[7], GOOD[150], example(300)])["duplicates"] == 2
    assert poisoned.digest() == clean.digest()


def test_what_is_left_out_stays_out_until_it_is_reinstated(m):
    m.teach(GOOD[:50])
    first, last = m.teach(GOOD[50:60])["position"], m.teach(GOOD[60:70])["position"]
    m.teach(GOOD[70:], SPAM)
    m.rebuild(without={"from": first, "to": last})
    assert m.digest() == learned(GOOD[:50] + GOOD[70:] + SPAM).digest()
    m.rebuild(without={"ids": ["r0", "r1"], "source": ["bot", 7]})
    assert [one["ids"] for one in m.rebuild()["without"]] == [0, 2]
    assert m.digest() == learned(GOOD[2:50] + GOOD[70:]).digest()
    assert m.rebuild(reinstate=True)["without"] == []
    assert m.digest() == learned(GOOD + SPAM).digest()


def test_a_rollback_covers_retries_by_key_but_not_what_is_sent_afresh(m):
    bad = m.teach(SPAM, key="k1")["position"]
    m.teach(GOOD[:9])
    assert m.teach(SPAM, key="k1")["duplicates"] == len(SPAM)
    m.rebuild(without={"to": bad, "ids": ["r0"]})
    assert m.teach(SPAM, key="k1")["duplicates"] == len(SPAM)
    assert m.teach(GOOD[0])["learned"] == 1
    assert m.rebuild()["counts"]["left_out"] == len(SPAM) + 1
    assert m.digest() == learned(GOOD[1:9] + GOOD[:1]).digest()


def test_a_full_example_replaces_its_record_and_a_partial_one_amends_it(m):
    rye, tea = {"id": "a", "text": "rye"}, {"id": "b\0", "text": "tea"}
    oat = {"id": "c", "text": "oat", "partial": True}
    m.teach(
        [rye | {"labels": ["cake"]}, tea | {"labels": ["hot", "wet"], "rejected": ["leaf"]}],
        [oat | {"labels": ["grain"]}, rye | {"labels": ["bread"]}],
    )
    m.edit("rename", label="wet", to="liquid")
    m.teach(tea | {"partial": True, "labels": ["leaf"], "rejected": ["liquid"]})
    m.teach(oat | {"labels": ["bread"]})
    assert m.rebuild()["counts"] == counts(examples=3, replaced=3)
    last_forms = [
        rye | {"labels": ["bread"]},
        tea | {"labels": ["hot", "leaf"], "rejected": ["liquid"]},
        oat | {"labels": ["grain", "bread"]},
    ]
    assert m.labels().pop("liquid")["examples"] == 0
    taught = {label: info["examples"] for label, info in m.labels().items() if label != "liquid"}
    assert taught == {i.label: i.examples for i in learned(last_forms).list_labels()[1]}


def test_a_corrected_record_is_learned_once_in_its_last_form(m):
    rye, tea = {"id": "a", "text": "rye"}, {"id": "b", "text": "tea", "labels": ["hot", "wet"]}
    m.teach([rye | {"labels": ["cake"]}, tea], rye | {"labels": ["bread"]})
    m.teach(tea | {"partial": True, "labels": ["leaf"], "rejected": ["wet"]})
    m.rebuild()
    last_forms = [
        rye | {"labels": ["bread"]},
        tea | {"labels": ["hot", "leaf"], "rejected": ["wet"]},
    ]
    assert m.digest() == learned(last_forms).digest()


def test_with_one_label_an_amendment_changes_the_label(create):
    m, rye = create(one_label=True), {"id": "a", "text": "rye"}
    m.teach(rye | {"labels": ["cake"]}, rye | {"labels": ["bread"], "partial": True})
    assert m.teach(rye | {"labels": ["two", "labels"]})["skipped"]
    m.rebuild()
    assert m.digest() == learned([rye | {"labels": ["bread"]}], one_label=True).digest()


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
    before = m.digest()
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


def test_planning_and_epochs_are_those_of_the_library(m):
    m.teach(GOOD)
    m.rebuild(tree="parabel", options={"cluster_size": 4}, epochs=3, trees=2, settings={"seed": 5})
    model, examples = OPLT(trees=2, seed=5), [Example.from_dict(one) for one in GOOD]
    model.plan(examples, tree="parabel", cluster_size=4)
    for epoch in range(3):
        model.learn_examples(examples, again=epoch > 0)
    assert m.digest() == model.digest()


def test_a_taxonomy_names_labels_as_they_are_now(m):
    m.teach(GOOD[:4])
    m.edit("rename", label="l0", to="zero")
    taxonomy = {"zero": "even", "l2": "even", "l1": "odd", "l3": "odd", "even": None, "odd": None}
    m.rebuild(tree="taxonomy", options={"taxonomy": taxonomy})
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
    assert {label: info["examples"] for label, info in m.labels().items()} == {"new": 2, "l1": 2}
    m.teach(example(5, labels=["gone", "junk"]))
    assert m.labels()["l1"]["examples"] == 3
    assert m.labels()["junk"]["retired"]


def test_examples_are_judged_by_the_settings_of_their_day(create):
    m = create(max_labels=3)
    m.teach(GOOD[:2])
    assert len(m.teach(GOOD[2:5])["skipped"]) == 2
    m.configure(max_labels=10)
    m.teach(GOOD[3])
    m.configure(max_labels=2, closed_vocabulary=True)
    before = m.digest()
    assert m.rebuild()["counts"] == counts(examples=4, refused=2)
    assert m.digest() == before


def test_settings_that_a_rebuild_changed_hold_for_the_next_one(create):
    m = create(one_label=True, max_labels=1)
    m.teach(GOOD[0])
    m.rebuild(one_label=False, max_labels=9)
    m.teach(SPAM[0])
    m.rebuild()
    assert m.digest() == learned([GOOD[0], SPAM[0]], max_labels=9).digest()


def test_what_the_new_settings_refuse_is_listed(m):
    m.teach([GOOD[0], SPAM[0] | {"id": "two"}])
    assert m.rebuild(one_label=True)["counts"]["refused"] == 1
    (skipped,) = m.http.get(f"{m.path}/skipped").json()["skipped"]
    assert (skipped["id"], skipped["index"]) == ("two", 1)
    assert "one_label" in skipped["reason"]


def test_after_an_import_the_caller_must_accept_the_loss(m):
    m.teach(SPAM)
    imported = learned(GOOD[:3])
    imported.rename_label("l0", "zero")
    imported.import_vocabulary({"l1": "One"})
    m.import_(imported)
    m.teach([example(0), example(1)])
    refusal = m.http.post(f"{m.path}/rebuild")
    assert refusal.status_code == 409
    assert "imported" in refusal.text
    assert "accept_incomplete" in refusal.text
    assert m.status()["state"] == "none"
    assert m.rebuild(accept_incomplete=True)["counts"]["examples"] == 2
    assert {label: info["name"] for label, info in m.labels().items()} == {
        "zero": None,
        "l1": "One",
    }


def test_a_rebuild_does_not_empty_an_imported_model_and_a_loss_is_accepted_once(m):
    m.import_(learned(GOOD))
    assert "200 examples" in m.http.post(f"{m.path}/rebuild").text
    m.start(accept_incomplete=True)
    assert (m.end()["state"], "would empty it" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(GOOD).digest()
    m.teach(SPAM)
    m.rebuild(accept_incomplete=True)
    m.rebuild()
    assert m.digest() == learned(SPAM).digest()


def examples_by_label(m):
    return {label: info["examples"] for label, info in m.labels().items()}


def test_an_edit_that_was_refused_never_takes_effect(m):
    m.teach([example(0), example(1, source="bot")])
    assert m.http.post(f"{m.path}/labels/rename", json={"label": "l0", "to": "l1"}).is_error
    m.teach([example(1), example(2, source="bot")])
    m.rebuild(without={"source": "bot"})
    assert examples_by_label(m) == {"l0": 1, "l1": 1}
    assert m.http.post(f"{m.path}/labels/merge", json={"labels": ["l2"], "into": "l0"}).is_error
    m.rebuild(reinstate=True)
    assert examples_by_label(m) == {"l0": 1, "l1": 2, "l2": 1}


def test_a_closed_vocabulary_had_the_labels_that_left_out_examples_brought(m):
    m.teach([example(number, source="bot") for number in range(3)])
    m.edit("rename", label="l1", to="first")
    m.configure(closed_vocabulary=True)
    m.teach([example(0), example(1, labels=["first"])])
    assert m.rebuild(without={"source": "bot"})["counts"] == counts(examples=2, left_out=3)
    # The label that only the bot used has gone, for later rebuilds too.
    assert m.http.post(f"{m.path}/feedback", json=example(2)).status_code == 422
    m.rebuild()
    assert examples_by_label(m) == {"l0": 1, "first": 1}


def test_what_a_rollback_gets_refused_is_listed(create):
    m = create(max_labels=1)
    m.teach(example(0, source="bot"), example(1), example(0, id="late"))
    assert m.rebuild(without={"source": "bot"})["counts"]["refused"] == 1
    assert "late" in [one["id"] for one in m.call("GET", "/skipped").json()["skipped"]]


def test_a_retry_by_id_goes_with_its_original(m):
    first = m.teach(GOOD[:5])["position"]
    m.teach(GOOD[:5], GOOD[5])
    assert m.rebuild(without={"from": first, "to": first})["counts"] == counts(1, left_out=5)
    assert m.teach(GOOD[0])["learned"] == 1
    m.rebuild()
    assert m.digest() == learned([GOOD[5], GOOD[0]]).digest()


@pytest.mark.parametrize(("batch", "key"), [(GOOD[:5], None), (SPAM[:5], "k")])
def test_a_range_that_holds_only_a_retry_says_that_nothing_was_left_out(m, batch, key):
    retry = m.teach(batch, batch, key=key)["position"]
    assert m.rebuild(without={"from": retry})["counts"] == counts(5, repeats=5)


def test_a_rename_outlives_all_examples_of_its_label(m):
    m.teach(GOOD, example(0, labels=["loaf"], source="bot"))
    m.edit("rename", label="loaf", to="bread")
    m.rebuild(without={"source": "bot"})
    assert examples_by_label(m)["bread"] == 0
    assert "bread" not in {m.best(one["text"]) for one in GOOD[:40]}
    m.teach(example(0, labels=["loaf"]), example(1, labels=["bread"]))
    for _ in range(2):
        assert (examples_by_label(m)["bread"], "loaf" in m.labels()) == (2, False)
        m.rebuild()


def test_a_vocabulary_entry_under_a_former_name_stays_without_effect(m):
    m.teach(example(0, labels=["loaf"], source="bot"))
    m.edit("rename", label="loaf", to="bread")
    m.vocabulary({"loaf": "Loaf"})
    m.teach(example(1, labels=["loaf"]))
    before = m.labels()["bread"]["name"]
    m.rebuild(without={"source": "bot"})
    assert m.labels()["bread"]["name"] is before is None


def test_the_counter_of_examples_does_not_fall(m):
    m.teach(GOOD)
    m.rebuild(without={"ids": ["r0"]})
    lines = m.http.get("/metrics").text.splitlines()
    assert f'oplt_examples_learned_total{{model="{m.name}"}} 200.0' in lines
    assert f'oplt_examples{{model="{m.name}"}} 199.0' in lines


def test_an_empty_model_takes_new_settings(m):
    m.rebuild(tree="parabel", arity=4)
    assert m.digest() == OPLT(arity=4).digest()


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ([], 422, "body"),
        ({"tre": "flat"}, 422, "tre"),
        ({"tree": "oak"}, 422, "tree"),
        ({"tree": "taxonomy"}, 422, "options.taxonomy"),
        ({"tree": "taxonomy", "options": {"taxonomy": {"\ud800": None}}}, 422, "options.taxonomy"),
        ({"tree": "parabel", "options": {"width": 1}}, 422, "options.width"),
        ({"options": {"width": 4}}, 422, "options"),
        ({"tree": "flat", "growth": "cpet"}, 409, "growth"),
        ({"epochs": 0}, 422, "epochs"),
        ({"regularization": float("nan")}, 422, "regularization"),
        ({"trees": 2, "settings": {"trees": 3}}, 422, "trees"),
        ({"trees": 2, "settings": 3}, 422, "settings"),
        ({"without": {}}, 422, "without"),
        ({"without": {"ids": "r1"}}, 422, "without.ids"),
        ({"without": {"source": "\ud800"}}, 422, "without.source"),
        ({"without": {"from": "yesterday"}}, 422, "without.from"),
        ({"without": {"from": "9-0", "to": "8-0"}}, 422, "without.from"),
    ],
)
def test_a_bad_request_names_its_field_and_starts_nothing(running, body, status, field):
    m = Model(running.http)
    reply = m.http.post(f"{m.path}/rebuild", content=json.dumps(body))
    assert (reply.status_code, reply.json()["detail"][: len(field)]) == (status, field)
    assert m.status()["state"] == "none"


def test_the_command_follows_a_rebuild_to_its_end(m, running, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["rebuild", m.name, "--url", running.url, *arguments])
        return exit.value.code, "".join(capsys.readouterr())

    m.teach(GOOD, SPAM)
    code, said = run("--without-source", "bot", "--without-id", "r0", "--arity", "4")
    assert (code, "199 examples: 41 left out" in said) == (0, True), said
    assert m.digest() == learned(GOOD[1:], arity=4).digest()
    code, said = run("--cancel")
    assert (code, "No rebuild is running" in said) == (1, True), said
