"""Examples and vocabularies on their way into the log."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from oplt_service.client import Client
from tests.service.api.baking import BAKING, labels, refusal, scores
from tests.service.processes import until
from tests.service.sites import MODEL, example

JSON = {"Content-Type": "application/json"}


def test_feedback_is_acknowledged_and_a_prediction_can_wait_for_it(call):
    assert call("POST", "/predict", json={"text": "rye"})["labels"] == []
    receipt = call("POST", "/feedback", 202, json=BAKING[0])
    assert receipt == {"accepted": 1, "position": receipt["position"]}
    reply = call("POST", "/predict", json={"text": "rye", "after": receipt["position"]})
    assert (set(labels(reply)), reply["position"]) == ({"bread", "rye"}, receipt["position"])


def test_labels_come_back_as_sent(call):
    odd = ["high altitude", "a/b", "a,b", "日本", "<b>x</b>", "=1+1", "http://example.org/a#b"]
    call("POST", "/feedback?wait=true", json={"features": {"x": 1e30}, "labels": odd})
    assert set(labels(call("POST", "/predict", json={"features": {"x": 1}, "k": 9}))) == set(odd)


def test_a_retry_adds_nothing(call):
    for duplicates in (0, 4):
        reply = call("POST", "/feedback?wait=true", json=BAKING, headers={"Idempotency-Key": "k"})
        assert (reply["learned"], reply["duplicates"]) == (4 - duplicates, duplicates)
    assert call("GET")["examples"] == 4


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ('{"text": "private", "lables": []}', "did you mean labels"),
        ('{"text": "private"}', "[1].labels: is missing"),
        ('{"text": "private", "labels": [" "]}', "[1].labels[0]: must not be blank"),
        ('{"text": "private\\ud800", "labels": []}', "[1].text: holds a lone surrogate"),
        ('{"features": {"x": NaN}, "labels": []}', "[1].features['x']: must be finite"),
        ('{"features": {"x": 1e999}, "labels": []}', "[1].features['x']: must be finite"),
        ('{"text": private}', "not valid JSON at line 1"),
        pytest.param("[" * 5000 + "]" * 5000, "nesting", id="nested"),
    ],
)
def test_one_bad_example_keeps_its_whole_batch_out_of_the_log(call, bad, named):
    before = call("GET")
    detail = call(
        "POST", "/feedback", 422, content=f"[{json.dumps(BAKING[0])}, {bad}]", headers=JSON
    )
    assert named in detail
    assert "private" not in detail
    after = call("GET")
    assert (after["position"], after["lag"]) == (before["position"], 0)


def test_an_example_that_the_model_refuses_is_reported_and_listed(call):
    call("PATCH", json={"max_labels": 3})
    reply = call("POST", "/feedback?wait=true", json=[*BAKING[:2], BAKING[2] | {"id": 9}])
    assert (reply["learned"], [skip["index"] for skip in reply["skipped"]]) == (2, [2])
    page = call("GET", "/skipped")
    assert (page["total"], page["skipped"][0]["id"]) == (1, "9")
    assert "max_labels" in page["skipped"][0]["reason"]
    assert call("GET", "/skipped?offset=1")["skipped"] == []


def test_a_partial_rejection_lowers_that_label_at_once(client):
    before = scores(client, "rye sourdough")
    client.feedback({"text": "rye sourdough", "partial": True, "rejected": ["rye"]}, wait=True)
    assert scores(client, "rye sourdough", include=["rye"])["rye"] < before["rye"]


def test_a_vocabulary_names_teaches_and_retires_labels(call):
    call("POST", "/feedback?wait=true", json=BAKING)
    names = {"bread": "Brot", "rye": None, "pie": "apple pie"}
    body = {"labels": [{"label": a, "name": b} for a, b in names.items()], "teach": True}
    assert call("POST", "/vocabulary", json=body)["added"] == ["bread", "pie"]
    reply = call("POST", "/predict", json={"text": "rye sourdough"})
    assert (reply["labels"][0]["name"], "rye" in labels(reply)) == ("Brot", False)
    assert labels(call("POST", "/predict", json={"text": "apple"}))[0] == "pie"
    bad = {"labels": [{"label": " ", "name": "x"}]}
    assert "labels[0].label" in call("POST", "/vocabulary", 422, json=bad)


@pytest.mark.slow
def test_a_vocabulary_of_100_000_labels_fits(call):
    terms = [{"label": f"https://example.org/subject/{n}", "name": f"N {n}"} for n in range(10**5)]
    assert (
        len(call("POST", "/vocabulary", json={"labels": terms, "teach": False})["added"]) == 10**5
    )


def test_a_closed_vocabulary_refuses_a_typo_at_the_request(client):
    client.reconfigure(closed_vocabulary=True)
    position = client.info()["position"]
    status, detail = refusal(client.feedback, [BAKING[0], {"text": "x", "labels": ["braed"]}])
    assert (status, detail[:10]) == (422, "[1].labels")
    assert detail.endswith("closed vocabulary; did you mean 'bread'?")
    assert client.info()["position"] == position


def test_a_label_whose_vocabulary_is_logged_but_not_yet_applied_is_no_typo(site):
    replica = site.start()
    with Client(replica.url) as client:
        client.reconfigure(closed_vocabulary=True)
        with replica.served.paused():
            terms = {"labels": [{"label": "l1", "name": "One"}]}
            replica.http.post(f"{MODEL}/vocabulary?timeout=0", json=terms).raise_for_status()
            position = client.feedback(example(1)).position
        assert replica.best(1, after=position) == "l1"


@pytest.mark.slow
def test_predictions_go_on_while_20_000_labels_are_imported_and_taught_twice(client):
    names = {f"s{number}": f"subject{number} field{number % 97}" for number in range(20_000)}

    def import_twice():
        for _ in range(2):
            client.load_vocabulary(names)
        return client.info()["position"]

    answers = set()
    with ThreadPoolExecutor(1) as pool:
        imported = pool.submit(import_twice)

        def predict():
            prediction = client.predict("sponge", include=["cake", "s0", "s19999"])
            answers.add(frozenset(scored.label for scored in prediction.labels))
            return imported.done() and prediction.position >= imported.result()

        until(predict, 240)
    # Only an answer from the midst of the import knows its first label and not its last.
    assert {"cake", "s0"} in answers
    assert all("cake" in answer for answer in answers)
    assert client.info()["labels"] == 20_000 + 5
    assert "s19999" in scores(client, "subject19999")
