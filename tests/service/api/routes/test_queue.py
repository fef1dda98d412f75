"""The review queue, as its users reach it."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from oplt import OPLT, Concept, Example
from oplt.data.results import Assessment, AtThreshold
from oplt_service.client import Client, ServiceError
from oplt_service.queue import choice, review
from tests.service.processes import until

TOPICS = {"bread": "rye loaf crust", "cake": "sponge icing sugar", "tea": "green leaves pot"}
PLAIN = [{"text": text, "labels": [label]} for label, text in TOPICS.items()]


def refusal(work, *arguments):
    with pytest.raises(ServiceError) as caught:
        work(*arguments)
    return caught.value.status, caught.value.code


def records(call, query=""):
    return [*map(json.loads, call("GET", f"/queue/records?{query}").splitlines())]


@pytest.fixture
def call(service, model):
    def call(method, path, status=200, **request):
        reply = service.http.request(method, f"/v1/models/{model}{path}", **request)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.headers["content-type"].endswith("/json") else reply.content

    return call


@pytest.fixture
def client(service, model):
    with Client(service.url, model=model) as opened:
        yield opened


def test_the_most_doubtful_record_comes_first_and_its_answer_shows_in_the_next(client):
    client.feedback(PLAIN * 10, wait=True)
    sure = [{"id": f"{label}{n}", "text": text} for label, text in TOPICS.items() for n in range(9)]
    client.queue_records([*sure, {"id": "new", "text": "espresso beans", "source": "desk"}])
    assert client.claim_record("ann")["id"] == client.claim_record("ann")["id"] == "new"
    assert client.answer_record("ann", "new", ["coffee"]).learned == 1
    assert client.answer_record("ann", "new", ["coffee"]).duplicates == 1
    (logged,) = client.history(source="desk", id="new", limit=1)["examples"]
    assert logged["example"]["labels"] == ["coffee"]
    client.clear_queue(["waiting"])
    client.queue_records("espresso beans, ground")
    assert client.claim_record("ann")["suggestions"][0]["label"] == "coffee"


def test_reviewers_on_two_replicas_share_no_record(site):
    replicas = site.start(), site.start()
    with Client(replicas[0].url) as first:
        first.queue_records(f"word{n}" for n in range(40))

        def work(number):
            done = []
            with Client(replicas[number % 2].url) as client:
                while record := client.claim_record(f"desk {number}"):
                    client.answer_record(f"desk {number}", record["id"], ["a"])
                    done.append(record["id"])
            return done

        with ThreadPoolExecutor(4) as pool:
            done = [id_ for ids in pool.map(work, range(4)) for id_ in ids]
        assert len(done) == len(set(done)) == first.queue_status()["answered"] == 40
    until(lambda: replicas[0].digest() == replicas[1].digest())
    assert replicas[0].info()["examples"] == 40


def test_a_claim_outlasts_a_crash_and_then_ends_by_itself(any_site, monkeypatch):
    with Client((replica := any_site.start(queue_bytes=1500)).url) as client:
        client.queue_records([{"id": "a", "text": "rye"}, {"id": "b", "text": "tea"}])
        assert refusal(client.queue_records, ["one", "two"]) == (409, "queue_full")
        client.answer_record("ann", "a", ["bread"])
        assert client.claim_record("ann")["id"] == "b"
    replica.crash()
    with Client(any_site.start().url) as client:
        assert client.claim_record("bob") is None
        for id_ in "ab":
            assert refusal(client.answer_record, "bob", id_, ["x"]) == (409, "record_taken")
        later = review._now() + review.CLAIM_SECONDS * 10**6
        monkeypatch.setattr(review, "_now", lambda: later)
        assert client.claim_record("bob")["id"] == "b"
        assert refusal(client.answer_record, "ann", "b", ["x"]) == (409, "record_taken")
        assert client.info()["examples"] == 1


def test_a_skipped_record_comes_last(client):
    client.queue_records(["one", "two", "three"])
    seen = []
    for _ in range(6):
        seen.append(client.claim_record("ann")["id"])
        client.skip_record("ann", seen[-1])
    assert len(set(seen)) == 3
    assert seen[:3] == seen[3:]


def test_an_answer_taken_back_is_withdrawn_now_and_gone_after_a_rebuild(client, call):
    client.feedback(PLAIN, wait=True)
    client.queue_records([{"id": "a", "text": "plum tart"}, {"id": "b", "text": "rye"}])
    assert refusal(client.take_back_answer, "ann", "a") == (409, "not_answered")
    client.answer_record("ann", "a", ["tea"])
    assert client.claim_record("ann")["id"] == "b"
    taught = client.info()["examples"]
    assert refusal(client.take_back_answer, "bob", "a") == (409, "record_taken")
    assert [client.take_back_answer("ann", "a").accepted for _ in range(2)] == [1, 0]
    assert client.info()["examples"] == taught - 1
    assert client.claim_record("ann")["taken_back"] == [{"label": "tea"}]
    assert records(call)[0]["labels"] is None

    client.answer_record("ann", "a", ["cake"])
    assert client.predict("plum tart", reviewed=False).labels[0].label == "cake"
    assert client.claim_record("ann")["id"] == "b"
    client.rebuild()
    until(lambda: client.rebuild_status()["state"] == "done", 240)
    final = {"id": "a", "text": "plum tart", "labels": ["cake"]}
    # The digests differ, by the scores that the claims counted.
    (library := OPLT()).learn_examples([*map(Example.from_dict, [*PLAIN, final])])
    served = {one.label: one.score for one in client.predict("plum tart").labels}
    assert served == pytest.approx(dict(library.rank_one("plum tart")))

    client.answer_record("ann", "b", [])
    assert client.take_back_answer("ann", "b").learned == 1
    assert client.info()["examples"] == taught
    assert client.claim_record("ann")["id"] == "b"


def test_sure_records_are_accepted_as_the_models_own_and_not_learned(client, call):
    sure = [{"id": n, "text": f"{TOPICS['cake']} {n}"} for n in range(600)]
    client.queue_records([*sure, {"id": "new", "text": "espresso"}])
    client.feedback(PLAIN, wait=True)
    refused = client.accept_records(0.9)
    assert "too little feedback" in refused.pop("reason")
    assert refused == {"accepted": 0, "examined": 0, "threshold": None}
    client.feedback(PLAIN * 30, wait=True)
    client.predict_batch([TOPICS["cake"]] * 20)
    client.feedback(PLAIN, wait=True)
    before = call("GET", "/digest")
    assert client.accept_records(0.9, dry_run=True)["accepted"] == 600
    assert client.queue_status()["accepted"] == 0

    part = call("POST", "/queue/accept", json={"precision": 0.9, "timeout": 0})
    rest = call("POST", "/queue/accept", json={"precision": 0.9, "cursor": part["cursor"]})
    assert (part["examined"], rest["examined"], rest["cursor"]) == (500, 101, None)
    accepted = records(call, "state=accepted")
    assert [row["id"] for row in accepted] == [*map(str, range(600))]
    assert {(*row["labels"], row["labelled_by"]) for row in accepted} == {("cake", "model")}
    assert min(row["scores"][0] for row in accepted) >= rest["threshold"]["score"]
    assert call("GET", "/digest") == before
    assert client.claim_record("ann")["id"] == "new"


def test_the_threshold_is_the_lowest_whose_whole_interval_reaches_the_precision():
    lows = {0.45: 0.7, 0.5: 0.72, 0.9: 0.89, 0.95: 0.935}
    rows = [AtThreshold(score, low + 0.04, (low, low + 0.06), 1, 1) for score, low in lows.items()]
    known = Assessment(300, 300, True, False, 0.8, thresholds=rows)
    scores = [choice.threshold_for(wanted, known).score for wanted in (0.7, 0.75, 0.9)]
    assert scores == [0.5, 0.9, 0.95]
    assert not choice.is_sure({"a": 0.99, "b": 0.6}, choice.threshold_for(0.9, known))
    assert choice.threshold_for(0.95, known) is None
    assert "can vouch for 0.93" in choice.why_no_threshold(0.95, known)
    unknown = Assessment(300, 2, knows_traffic=False, is_selective=True)
    assert choice.threshold_for(0.5, unknown) is None
    assert "feedback is selective" in choice.why_no_threshold(0.5, unknown)


def test_about_one_record_in_ten_is_chosen_at_random(client):
    client.feedback(PLAIN * 10, wait=True)
    client.queue_records({"id": f"sure {n}", "text": TOPICS["tea"]} for n in range(800))
    client.queue_records({"id": f"new {n}", "text": "espresso"} for n in range(200))
    ids = [client.claim_record(f"desk {number}")["id"] for number in range(100)]
    assert 4 <= sum(id_.startswith("sure") for id_ in ids) <= 15


def test_the_waiting_records_count_as_traffic_but_accepting_does_not(site):
    with Client((replica := site.start()).url) as client:
        client.feedback(PLAIN * 20, wait=True)
        client.queue_records({"id": n, "text": f"{TOPICS['tea']} {n}"} for n in range(60))
        assert not replica.served.model.assess().knows_traffic
        for _ in range(3):
            client.answer_record("ann", client.claim_record("ann")["id"], ["tea"])
        before = replica.served.model.assess()
        assert before.knows_traffic
        assert client.accept_records(0.8)["accepted"] == 57
        assert replica.served.traffic.is_empty
        assert replica.served.model.assess() == before


def test_the_result_keeps_ids_and_text_stays_text(client, call):
    formula = {"title": "=1+1", "labels": '@x,"y"\nz'}
    client.queue_records([{"id": "=id", "text": formula}, Example("Tee", {"n": 2}, id="007")])
    client.answer_record("ann", "=id", ["=cmd", "old"])
    client.rename_label("old", "new")
    client.load_vocabulary({"new": "Nouveauté"}, teach=False)
    table = call("GET", "/queue/records?format=csv")
    assert [*csv.reader(io.StringIO(table.decode("utf-8-sig")))] == [
        ["id", "title", "text.labels", "text", "features", "labels", "names", "labelled_by"],
        ["'=id", "'=1+1", '\'@x,"y"\nz', "", "", "'=cmd | new", "'=cmd | Nouveauté", "reviewer"],
        ["007", "", "", "Tee", '{"n":2.0}', "", "", ""],
    ]
    assert [(row["id"], row["text"], row.get("labels")) for row in records(call)] == [
        ("=id", formula, ["=cmd", "new"]),
        ("007", "Tee", None),
    ]


def test_a_file_is_added_whole_or_not_at_all_and_once(client, call):
    lines = [json.dumps({"text": f"word{n}", "labels": ["a"]}) for n in range(1200)]
    bad = "\n".join([*lines, '{"text": "cut sh'])
    assert b"a.jsonl, line 1201" in call("POST", "/queue/file?filename=a.jsonl", 422, content=bad)
    assert client.queue_status()["waiting"] == 0
    for added in 1200, 0:
        reply = call("POST", "/queue/file?skip_bad=true&source=desk", content=bad)
        assert (reply["added"], reply["duplicates"], reply["bad_lines"]) == (added, 1200 - added, 1)
    assert records(call)[0].keys() == {"id", "text", "source", "labels"}


def test_a_one_label_model_is_told_that_none_applies(client):
    client.reconfigure(one_label=True)
    taught = [{"text": "rye loaf", "labels": ["bread"]}, {"text": "rye whisky", "labels": []}]
    client.feedback(taught * 3, wait=True)
    client.queue_records(Example("rye grass", id="a"))
    assert client.answer_record("ann", "a", []).learned == 1
    assert client.info()["examples"] == 7
    loaf, grass = (client.predict(text).labels[0].score for text in ("rye loaf", "rye grass"))
    assert grass < 0.5 < loaf


def test_what_the_model_would_refuse_is_refused_and_changes_nothing(client, call):
    client.reconfigure(one_label=True)
    client.load_vocabulary({"bread": None, "cake": "Cakes", "tea": "Teas"}, teach=False)
    client.reconfigure(closed_vocabulary=True)
    assert b"[1].labels" in call("POST", "/queue", 422, json=[{"text": "a"}, PLAIN[0]])
    assert b"weight" in call("POST", "/queue", 422, json={"text": "a", "weight": 2})
    assert client.queue_records(Example("rye", id="a", weight=2))["added"] == 1
    assert refusal(client.answer_record, "ann", "a", ["caek"]) == (422, "unknown_label")
    assert refusal(client.answer_record, "ann", "a", ["cake", "tea"]) == (422, "invalid_input")
    assert refusal(client.answer_record, "ann", "b", ["cake"]) == (409, "unknown_record")
    assert (client.queue_status()["waiting"], client.info()["examples"]) == (1, 0)


def test_labels_are_completed_from_the_whole_vocabulary_by_any_name(client, call):
    client.feedback([*PLAIN, {"text": "dark", "labels": ["dark bread", "old bread"]}], wait=True)
    roll = Concept("Rolls", names={"de": "Brötchen"}, synonyms=["Bread rolls"], notation="641.8")
    client.load_vocabulary({"y1": roll, "y2": Concept("Buns", description="bread")}, teach=False)
    client.retire_label("old bread")
    client.rename_label("tea", "infusion")

    def found(text):
        labels = call("GET", "/queue/labels", params={"search": text})["labels"]
        return [(one["label"], one["matched"], one["exact"]) for one in labels]

    assert found("BREAD") == [
        ("bread", "bread", True),
        ("y1", "Bread rolls", False),
        ("dark bread", "dark bread", False),
    ]
    assert found("bro\u0308t") == [("y1", "Brötchen", False)]
    assert found("641.8") == [("y1", "641.8", True)]
    assert found("tea") == [("infusion", "tea", True)]
    assert found("Dark_Bread") == [("dark bread", "dark bread", True)]
    assert found("infuson") == [("infusion", "infusion", False)]
    assert found("old bread") == found("zzz") == []

    pages = [call("GET", f"/queue/labels?retired=true&limit=4&offset={at}") for at in (0, 4)]
    listed = [(one["label"], one["retired"]) for page in pages for one in page["labels"]]
    assert len(set(listed)) == pages[0]["total"] == 7
    assert listed[-1] == ("old bread", True)


def test_an_answer_for_a_version_is_refused_once_the_record_has_had_another(client, call):
    def answer(label, version, status=200):
        body = {"reviewer": "ann", "id": "a", "labels": [label], "version": version}
        return call("POST", "/queue/answer", status, json=body)

    client.queue_records({"id": "a", "text": "rye"})
    seen = client.claim_record("ann")["version"]
    assert (answer("braed", seen)["learned"], answer("braed", seen)["duplicates"]) == (1, 1)
    assert b"record_taken" in answer("cake", seen, 409)
    call("POST", "/queue/take-back", json={"reviewer": "ann", "id": "a"})
    assert b"record_taken" in answer("braed", seen, 409)
    again = client.claim_record("ann")
    assert again["taken_back"] == again["suggestions"] == []
    answer("bread", again["version"])
    assert records(call)[0]["labels"] == ["bread"]


def test_a_deleted_model_leaves_no_queue_to_the_next_of_its_name(client):
    client.queue_records("rye")
    client.delete()
    client.create()
    assert client.queue_status()["bytes"] == 0


def test_an_imported_models_integer_labels_are_strings_throughout(client, call, tmp_path):
    learned = OPLT()
    learned.learn_many(["rye", "icing"] * 3, [[71], [82]] * 3)
    learned.save(tmp_path / "m.oplt")
    client.import_model(tmp_path / "m.oplt")
    client.queue_records({"id": 1, "text": "rye"})
    assert client.claim_record("ann")["suggestions"][0]["label"] == "71"
    assert [one["label"] for one in call("GET", "/queue/labels?search=8")["labels"]] == ["82"]
    client.answer_record("ann", 1, [71])
    assert records(call)[0]["labels"] == ["71"]


def test_another_record_under_a_known_id_is_refused(client, call):
    client.queue_records({"id": 1, "text": "rye"})
    for batch in [{"id": 1, "text": "tyres"}], [{"id": 2, "text": "a"}, {"id": 2, "text": "b"}]:
        assert refusal(client.queue_records, batch) == (422, "id_in_use")
    refused = call("POST", "/queue/file?filename=f.csv", 422, content=b"id,text\n3,oil\n1,tyres\n")
    assert (b"line 3" in refused, client.queue_status()["waiting"]) == (True, 1)
    assert call("POST", "/queue/file", content=b"oil\n")["without_id"] == 1


def test_what_was_answered_after_an_export_is_not_removed(client, call):
    client.queue_records([{"id": name, "text": name} for name in "ab"])
    client.answer_record("ann", "a", ["x"])
    exported = client.queue_status()["time"]
    client.answer_record("ann", "b", ["x"])
    assert client.clear_queue(["answered"], before=exported) == 1
    assert [one["id"] for one in records(call)] == ["b"]


def test_an_imported_model_is_not_vouched_for_by_the_answers_before_it(client, tmp_path):
    client.feedback(PLAIN * 30, wait=True)
    client.queue_records([{"id": n, "text": TOPICS["tea"]} for n in range(12)])
    for _ in range(10):
        client.answer_record("ann", client.claim_record("ann")["id"], ["tea"])
    assert client.accept_records(0.8, dry_run=True)["accepted"] == 2
    (wrong := OPLT()).learn_many([TOPICS["tea"]] * 30, [["cake"]] * 30)
    wrong.save(tmp_path / "wrong.oplt")
    client.import_model(tmp_path / "wrong.oplt")
    assert client.accept_records(0.8)["threshold"] is None


def test_a_record_that_was_said_to_have_no_label_comes_back_with_its_suggestions(client):
    client.feedback([*PLAIN, {"text": "mint", "labels": ["herb"]}] * 10, wait=True)
    client.queue_records({"id": "a", "text": TOPICS["tea"]})
    client.answer_record("ann", "a", [], rejected=["tea"])
    client.take_back_answer("ann", "a")
    assert "tea" in [one["label"] for one in client.claim_record("ann", k=1)["suggestions"]]
