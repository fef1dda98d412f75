"""An erased record stays erased, by whatever route it comes again, until it is admitted."""

import json

import pytest

from oplt_service.replica.erasure.eraser import Eraser
from oplt_service.replica.rebuild.training import Training
from tests.service.processes import until
from tests.service.replica.erasure.test_erasure import BY_ID, BY_SOURCE, MARKER, NAMED
from tests.service.replica.rebuild.driving import RECORDS, Model, learned
from tests.service.stored_bytes import files_with

BOTH = [BY_ID, BY_SOURCE]


def log_directly(running, name, body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    running.replica.log.events.append(name, {b"json": data})


def admit(m, **named):
    return m.call("POST", "/erase/admit", json=named).json()


@pytest.mark.slow
def test_no_route_learns_or_stores_them_again(own_site):
    replica = own_site.start()
    m = Model(replica.http)
    m.teach([*BOTH, RECORDS[0]])
    m.erase(**NAMED)
    renamed = BY_ID | {"id": "another id"}
    reworded = BY_ID | {"text": "qzmarker reworded"}
    unnamed = {"text": " qzmarker  two", "labels": ["l2"]}
    reply = m.teach([*BOTH, RECORDS[1], renamed, reworded, unnamed])
    assert (reply["learned"], reply["erased"], reply["skipped"]) == (1, 5, [])
    assert m.call("POST", "/feedback", json=BY_ID).json()["erased"] == 1

    file = "".join(json.dumps(one) + "\n" for one in [*BOTH, RECORDS[2]])
    upload = {"content": file, "params": {"filename": "r.jsonl"}}
    assert m.call("POST", "/read-file", **upload).json()["erased"] == 2
    reply = m.call("POST", "/feedback-file", **upload).json()
    assert (reply["learned"], reply["erased"], reply["skipped"]) == (1, 2, 0)

    document = {"text": BY_ID["text"], "subjects": [{"uri": "l1", "label": "One"}]}
    reply = replica.http.post("/annif/v1/projects/default/learn", json=[document])
    assert (reply.status_code, reply.headers["Oplt-Erased"]) == (204, "1")

    asked = {"text": BY_ID["text"], "remember": True, "reviewed": False}
    predicted = m.call("POST", "/predict", json=asked).json()
    assert m.teach({"prediction_id": predicted["prediction_id"], "labels": ["l1"]})["erased"] == 1
    assert files_with(MARKER, own_site.directory) == set()

    log_directly(replica, "default", [7, BY_ID, RECORDS[3], BY_SOURCE | {"labels": 0}])
    log_directly(replica, "default", json.dumps(BY_ID).encode()[:-1])
    until(lambda: m.erasure()["left_out"] == 13)
    until(lambda: not replica.served.has_erasing_to_do)
    assert files_with(MARKER, own_site.directory) == set()
    assert m.digest() == learned(RECORDS[:4]).digest()
    m.rebuild()
    assert m.digest() == learned(RECORDS[:4]).digest()


@pytest.mark.slow
def test_it_lasts_on_every_replica_whatever_becomes_of_the_model(site):
    first, second = site.start(), site.start()
    m, other = Model(first.http, "kept"), Model(second.http, "kept")
    m.call("PUT")
    m.teach([*BOTH, RECORDS[0]])
    m.erase(**NAMED)

    def recreate():
        m.call("DELETE")
        m.call("PUT")

    for step in m.rebuild, lambda: m.import_(learned(RECORDS[:2])), recreate:
        step()
        assert [one.teach(BOTH)["erased"] for one in (m, other)] == [2, 2]
    for replica in first, second:
        replica.stop()
    assert Model(site.start().http, "kept").teach(BOTH)["erased"] == 2


def test_only_what_is_admitted_comes_back(m):
    own = BY_ID | {"source": NAMED["source"]}
    second = {"id": "second", "text": "three", "labels": ["l3"], "source": NAMED["source"]}
    m.teach([own, BY_SOURCE, second], key="nightly")
    m.erase(**NAMED)
    assert m.teach(BY_SOURCE | {"text": "a new record"})["learned"] == 1
    assert admit(m, ids=["second", "typo"]) == {
        "admitted": 1,
        "unmatched": {"ids": ["typo"], "source": []},
    }
    for named, erased in (
        ({"ids": ["second"]}, 2),
        ({"source": NAMED["source"]}, 1),
        ({"all": True}, 0),
    ):
        admit(m, **named)
        reply = m.teach([own, BY_SOURCE, second], key="nightly")
        assert (reply["learned"], reply.get("erased", 0)) == (1, erased)
    assert m.erasure()["kept_out"] == 0
    assert m.http.post(f"{m.path}/erase/admit", json={}).status_code == 422


def test_a_record_that_stays_can_be_corrected_though_an_erased_one_shared_its_id_or_text(m):
    staying = [{"id": "a", "text": "rye", "labels": ["bread"], "source": "staff"}]
    erased = [
        staying[0] | {"source": "bot", "labels": []},
        {"text": "rye", "labels": [], "source": "bot"},
    ]
    m.teach(staying, erased)
    m.erase(source="bot")
    reply = m.teach([staying[0] | {"labels": ["grain"]}, *erased])
    assert (reply["learned"], reply["erased"]) == (1, 2)


@pytest.mark.parametrize("text", ["printer ZEBRA cannot print", "Cannot print\nprinter zebra"])
def test_a_text_is_known_in_any_order_and_case(m, text):
    m.teach({"id": "a", "text": {"title": "printer ZEBRA", "body": "cannot print"}, "labels": []})
    m.erase(ids=["a"])
    reply = m.teach([{"text": one, "labels": []} for one in (text, "printer cannot print")])
    assert (reply["erased"], reply["learned"]) == (1, 1)


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "field"),
    [
        ({"id": "a"}, {"id": "b"}, "id"),
        ({"source": "a"}, {"source": "b"}, "source"),
        ({"id": "x", "source": "a"}, {"id": "x", "source": "b", "text": "oat"}, "source"),
    ],
    ids=["text by id", "text by source", "id by source"],
)
def test_an_admitted_record_is_learned_though_an_erased_one_shares_a_part(
    m, first, second, field, at_once
):
    first, second = ({"text": "rye", "labels": ["bread"]} | one for one in (first, second))
    names = "ids" if field == "id" else "source"
    m.teach([first, second])
    for some in [["a", "b"]] if at_once else [["a"], ["b"]]:
        m.erase(**{names: some})
    admit(m, **{names: ["a"]})
    assert m.teach(first)["learned"] == 1
    assert m.teach([second, {"text": second["text"], "labels": []}])["erased"] == 2
    m.erase(**{names: ["a"]})
    assert m.teach([first, second])["erased"] == 2


def test_what_comes_while_it_runs_is_left_out_too(running, m, held):
    m.teach([*BOTH, *RECORDS[:3]])
    with held(Training, "first_pass") as training:
        m.start_erasure(**NAMED)
        assert m.teach(BOTH)["erased"] == 2
        training()
        log_directly(running, m.name, [*BOTH, RECORDS[3]])
        refusal = m.http.post(f"{m.path}/erase/admit", json={"all": True})
        assert refusal.json()["code"] == "erasure_running"
    assert m.erasure_end()["state"] == "done"
    assert m.digest() == learned(RECORDS[:4]).digest()


def test_a_stray_that_is_still_stored_is_in_no_history_even_once_admitted(running, m, monkeypatch):
    m.teach([BY_ID, RECORDS[0]])
    m.erase(**NAMED)
    monkeypatch.setattr(Eraser, "_clear", lambda *_: None)
    log_directly(running, m.name, [BY_ID, RECORDS[1]])
    admit(m, all=True)
    assert "qzmarker" not in m.call("GET", "/history").text
    m.rebuild()
    assert m.digest() == learned(RECORDS[:2]).digest()


@pytest.mark.slow
@pytest.mark.parametrize("is_queued", [True, False], ids=["queued", "removed"])
def test_a_machines_answer_is_erased_with_the_source_of_its_record(own_site, is_queued):
    m = Model(own_site.start().http)
    theirs = {"id": "a", "text": "qzmarker one", "source": "qzmarker desk"}
    m.call("POST", "/queue", json=[theirs, {"id": "b", "text": "two", "source": "other"}])
    for id_ in "ab":
        answer = {"reviewer": "llm", "id": id_, "labels": ["l1"], "labelled_by": "machine"}
        m.call("POST", "/queue/answer", json=answer)
    m.teach({"id": "a", "text": theirs["text"], "labels": ["qzmarker label"], "source": "staff"})
    if not is_queued:
        m.call("DELETE", "/queue/records?state=proposed")
    status = m.erase(source=theirs["source"])
    assert (status["state"], status["unmatched"]["source"], status["kept_out"]) == ("done", [], 1)
    assert (status["counts"]["examples"], status["counts"]["queued"]) == (2, is_queued)
    assert files_with(MARKER, own_site.directory) == set()
    assert m.examples_by_label() == {"l1": 1}
    assert m.call("POST", "/queue", json=theirs).json()["erased"] == 1
    assert m.teach({"text": theirs["text"], "labels": [], "source": "llm"})["erased"] == 1
    admit(m, source=theirs["source"])
    assert m.call("POST", "/queue", json=theirs).json()["added"] == 1


def test_a_machines_answer_from_a_replica_that_lags_behind_an_erasure_is_left_out(
    alone, monkeypatch
):
    m = Model((replica := alone.start()).http)
    monkeypatch.setattr(Eraser, "advance", lambda _: None)
    m.start_erasure(source="desk")
    answer = RECORDS[0] | {"labelled_by": "machine", "source": "llm", "record_source": "desk"}
    log_directly(replica, "default", answer)
    until(lambda: m.erasure()["left_out"] == 1)


@pytest.mark.slow
def test_erasing_a_machine_takes_its_answers_and_leaves_the_records_and_peoples_answers(own_site):
    m = Model(own_site.start().http)
    m.call("POST", "/queue", json=[{"id": "a", "text": "one"}, {"id": "b", "text": "two"}])
    by_machine = {"reviewer": "qzmarker", "labels": ["qzmarker label"], "labelled_by": "machine"}
    for id_ in "ab":
        m.call("POST", "/queue/answer", json=by_machine | {"id": id_})
    m.call("POST", "/queue/answer", json={"reviewer": "ann", "id": "a", "labels": ["l1"]})
    status = m.erase(source="qzmarker")
    assert (status["state"], status["unmatched"]["source"], status["kept_out"]) == ("done", [], 0)
    assert (status["counts"]["examples"], status["counts"]["queued"]) == (2, 0)
    assert files_with(MARKER, own_site.directory) == set()
    assert m.examples_by_label() == {"l1": 1}
    totals = m.call("GET", "/queue").json()
    assert (totals["waiting"], totals["answered"]) == (1, 1)
    assert m.call("POST", "/queue/answer", json=by_machine | {"id": "b"}).json()["learned"] == 1
