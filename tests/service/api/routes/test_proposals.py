"""A machine's labels in the review queue."""

import json

import pytest

from oplt import Concept
from oplt_service.client import Client
from oplt_service.log.queue import STATES
from oplt_service.queue import review
from tests.service.api.routes.test_queue import PLAIN, TOPICS, refusal
from tests.service.processes import until


@pytest.fixture
def client(any_site):
    with Client(any_site.start().url) as opened:
        yield opened


@pytest.fixture
def download(client, tmp_path):
    def download():
        client.export_queue(path := tmp_path / "queue.jsonl")
        rows = map(json.loads, path.read_text().splitlines())
        return {row["id"]: (row["labels"], row.get("labelled_by")) for row in rows}

    return download


def proposed(id_, labels, text="plum tart"):
    return {"id": id_, "text": text, "labels": labels, "labelled_by": "machine"}


def propose(client, id_, labels, source="llm"):
    return client.answer_record("bot", id_, labels, labelled_by="machine", source=source)


def for_machine(client, **options):
    return client.claim_record("bot", labelled_by="machine", **options)


def states(client):
    totals = client.queue_status()
    return {state: totals[state] for state in STATES if totals[state]}


def end_claims(monkeypatch):
    later = review._now() + review.CLAIM_SECONDS * 10**6 + 1
    monkeypatch.setattr(review, "_now", lambda: later)


def test_a_proposal_teaches_nothing_and_outlasts_all_that_a_person_does(
    client, download, monkeypatch
):
    client.queue_records(proposed("a", ["cake"]))
    assert (states(client), client.info()["examples"]) == ({"proposed": 1}, 0)

    def is_shown_to(person):
        assert for_machine(client) is None
        record = client.claim_record(person)
        assert download() == {"a": (["cake"], "machine")}
        return record["proposed"] == [{"label": "cake"}] and "labels" not in record

    assert is_shown_to("ann")
    client.skip_record("ann", "a")
    assert is_shown_to("ann")
    end_claims(monkeypatch)
    assert is_shown_to("bob")
    client.answer_record("bob", "a", ["pie"])
    assert download() == {"a": (["pie"], "reviewer")}
    assert client.take_back_answer("bob", "a").learned == 1
    assert is_shown_to("bob")
    assert client.info()["examples"] == 0


def test_a_machines_answer_is_learned_once_and_a_person_may_confirm_it(client, download):
    client.queue_records({"id": "a", "text": "plum tart", "source": "desk"})
    assert for_machine(client)["proposed"] is None
    assert propose(client, "a", ["cake"]).learned == 1
    assert states(client) == {"proposed": 1}
    assert client.claim_record("ann")["proposed"] == [{"label": "cake"}]
    assert propose(client, "a", ["cake"]).duplicates == 1
    assert refusal(propose, client, "a", ["tea"]) == (409, "record_taken")
    assert states(client) == {"claimed": 1}

    assert client.answer_record("ann", "a", ["cake"]).learned == 1
    assert propose(client, "a", ["cake"]).duplicates == 1
    assert (download(), client.info()["examples"]) == ({"a": (["cake"], "reviewer")}, 1)
    logged = [one["example"] for one in client.history(id="a")["examples"]]
    assert {(one["source"], one.get("labelled_by")) for one in logged} == {
        ("llm", "machine"),
        ("desk", None),
    }


def test_a_machine_leaves_alone_what_a_person_holds_has_answered_or_skipped(client, monkeypatch):
    client.queue_records({"id": "a", "text": "rye"})
    client.claim_record("ann")
    assert refusal(propose, client, "a", ["tea"]) == (409, "record_taken")
    end_claims(monkeypatch)
    assert for_machine(client)["id"] == "a"
    client.skip_record("bot", "a")
    assert for_machine(client) is None
    assert client.claim_record("ann")["id"] == "a"
    end_claims(monkeypatch)
    assert for_machine(client) is None
    client.answer_record("bot", "a", ["bread"])
    assert refusal(propose, client, "a", ["bread"]) == (409, "record_taken")


def test_a_machine_that_only_rejects_labels_proposes_nothing(client, download):
    def reject(**by):
        return client.answer_record("bot", "a", [], rejected=["tea"], partial=True, **by)

    client.feedback(PLAIN, wait=True)
    client.queue_records({"id": "a", "text": "plum tart"})
    assert refusal(reject) == (422, "invalid_input")
    assert [reject(labelled_by="machine").learned for _ in range(2)] == [1, 0]
    assert (states(client), download()) == ({"skipped": 1}, {"a": (None, None)})
    assert for_machine(client) is client.claim_record("ann")["proposed"] is None
    (logged,) = client.history(source="bot")["examples"]
    assert (logged["example"]["partial"], logged["example"]["rejected"]) == (True, ["tea"])


def test_a_machines_partial_answer_leaves_other_families_unjudged(client, download):
    client.reconfigure(families="queue=exactly_one,tags=any,mood=any")
    client.queue_records({"id": "a", "text": "plum tart"})
    client.answer_record("bot", "a", ["queue:x", "tags:"], labelled_by="machine", partial=True)
    assert download() == {"a": (["queue:x"], "machine")}
    (logged,) = client.history(source="bot")["examples"]
    assert logged["example"]["labels"] == ["queue:x", "tags:"]


def test_a_file_proposes_the_labels_that_it_says_are_a_machines(service, model):
    def added(content, **params):
        reply = service.http.post(f"/v1/models/{model}/queue/file", content=content, params=params)
        return reply.json()["added"]

    assert added("id,text,tag\na,Rye,bread\nb,Oat,\n", labelled_by="machine") == 2
    assert added("id,text,labels,labelled_by\nc,Pie,cake,machine\nd,Tea,tea,ann\n") == 2
    assert added("id,text,labels\ne,Jam,jam\n") == 1
    rows = service.http.get(f"/v1/models/{model}/queue/records").text.splitlines()
    assert [json.loads(row)["labels"] for row in rows] == [["bread"], None, ["cake"], None, None]


def test_taking_back_an_answer_restores_the_machines_example_that_it_replaced(client):
    client.feedback(PLAIN, wait=True)
    client.queue_records({"id": "a", "text": "plum tart"})
    propose(client, "a", ["cake"])
    client.answer_record("ann", "a", ["tea"])
    assert client.take_back_answer("ann", "a").learned == 2
    counts = {one.label: one.examples for one in client.list_labels()[1]}
    assert counts == {"bread": 1, "cake": 2, "tea": 1}
    assert client.answer_record("ann", "a", ["tea"]).learned == 1
    assert client.info()["examples"] == 4


@pytest.mark.slow
@pytest.mark.parametrize("by", ["source", "period"])
def test_undone_proposals_are_dropped_and_can_be_made_again(client, download, by):
    client.feedback(PLAIN, wait=True)
    client.queue_records([proposed("given", ["tea"]), *({"id": n, "text": n} for n in "abcdef")])
    propose(client, "e", ["tea"], source="other")
    first = client.answer_record("llm", "f", [], labelled_by="machine", partial=True).position
    *_, last = [propose(client, id_, ["cake"]).position for id_ in "abcd"]
    client.skip_record("ann", "b")
    client.answer_record("ann", "c", ["bread"])
    client.rebuild(without={"source": "llm"} if by == "source" else {"from": first, "to": last})
    until(lambda: client.rebuild_status()["state"] == "done", 240)

    assert states(client) == {"waiting": 3, "proposed": 2, "skipped": 1, "answered": 1}
    kept = {"given": (["tea"], "machine"), "e": (["tea"], "machine"), "c": (["bread"], "reviewer")}
    assert download() == dict.fromkeys("abdf", (None, None)) | kept
    assert client.take_back_answer("ann", "c").learned == 1
    assert propose(client, again := for_machine(client)["id"], ["cake"]).learned == 1
    assert download()[again] == (["cake"], "machine")


def test_a_person_gets_waiting_records_and_proposals_both_random_and_doubted(service, model):
    with Client(service.url, model=model) as client:
        client.feedback(PLAIN * 10, wait=True)
        client.queue_records(proposed(f"right {n}", ["tea"], TOPICS["tea"]) for n in range(288))
        client.queue_records(proposed(f"wrong {n}", ["cake"], TOPICS["tea"]) for n in range(32))
        client.queue_records({"id": f"new {n}", "text": "espresso"} for n in range(320))
        kinds = [client.claim_record(f"desk {n}")["id"].split()[0] for n in range(100)]
    assert 35 <= kinds.count("new") <= 65
    assert 9 <= kinds.count("wrong") <= 22  # About 5 if all were random, and 30 if none were.


def test_a_queued_record_gains_a_proposal_once_and_an_answered_one_never(client, download):
    client.queue_records({"id": id_, "text": "plum tart"} for id_ in "abc")
    client.answer_record("ann", "a", ["pie"])
    held = client.claim_record("ann")["id"]
    for labels, added in ([], 2), (["tea"], 0):
        assert client.queue_records(proposed(id_, labels) for id_ in "abc")["added"] == added
    assert download() == {"a": (["pie"], "reviewer"), "b": ([], "machine"), "c": ([], "machine")}
    record = client.claim_record("ann")
    assert (record["id"], record["proposed"]) == (held, [])


def test_proposals_are_held_to_the_vocabulary_whose_descriptions_a_machine_gets(service, model):
    with Client(service.url, model=model) as client:
        client.load_vocabulary({"y1": Concept("Cake", description="Sweet"), "y2": Concept("Tea")})
        client.reconfigure(closed_vocabulary=True)
        assert refusal(client.queue_records, proposed("a", ["caek"])) == (422, "unknown_label")
        assert refusal(client.queue_records, proposed("a", None)) == (422, "invalid_input")
        client.queue_records({"id": "a", "text": "cake or tea"})
        assert refusal(propose, client, "a", ["caek"]) == (422, "unknown_label")
        assert len(for_machine(client, k=1)["suggestions"]) == 1
        described = {y["label"]: y.get("description") for y in for_machine(client)["suggestions"]}
        assert described == {"y1": "Sweet", "y2": None}


def test_accepting_and_removing_after_a_download_spare_proposals(service, model):
    with Client(service.url, model=model) as client:
        client.feedback(PLAIN * 30, wait=True)
        exported = client.queue_status()["time"]
        client.queue_records([{"id": n, "text": TOPICS["tea"]} for n in range(12)])
        client.queue_records(proposed("a", ["cake"], TOPICS["tea"]))
        for _ in range(10):
            client.answer_record("bot", for_machine(client)["id"], ["tea"])
        assert client.accept_records(0.8)["accepted"] == 2
        assert client.clear_queue(["proposed"], before=exported) == 0
        assert states(client)["proposed"] == 1
