"""The HTTP contract, on a real process."""

import io
import json
import random

import pytest

from oplt import OPLT, Example
from tests.service.sites import example

JSON = {"Content-Type": "application/json"}
NDJSON = {"Content-Type": "application/x-ndjson"}
BAKING = [
    {"text": "rye sourdough", "labels": ["bread", "rye"]},
    {"text": "sourdough starter", "labels": ["bread", "starter"]},
    {"text": "sponge icing", "labels": ["cake"]},
]


@pytest.fixture
def call(service, model):
    def call(method, path="", status=200, **request):
        reply = service.http.request(method, f"/v1/models/{model}{path}", **request)
        assert reply.status_code == status, reply.text
        if status >= 400:
            assert reply.headers["content-type"] == "application/problem+json"
            return reply.json()["detail"]
        return reply.json() if "json" in reply.headers.get("content-type", "") else reply.content

    return call


def labels(reply):
    return [scored["label"] for scored in reply["labels"]]


def test_feedback_is_acknowledged_and_a_prediction_can_wait_for_it(call):
    assert call("POST", "/predict", json={"text": "rye"})["labels"] == []
    receipt = call("POST", "/feedback", 202, json=BAKING[0])
    assert receipt == {"accepted": 1, "position": receipt["position"]}
    reply = call("POST", "/predict", json={"text": "rye", "after": receipt["position"]})
    assert (set(labels(reply)), reply["position"]) == ({"bread", "rye"}, receipt["position"])


def test_waits_end_at_their_timeout(call, service, model):
    query = {"text": "rye", "after": "99999999999999-0", "timeout": 0.01}
    reply = service.http.post(f"/v1/models/{model}/predict", json=query)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert "after" in call("POST", "/predict", 422, json=query | {"after": "soon"})


def test_the_service_predicts_as_the_library_does_singly_and_in_a_batch(call):
    examples = [example(number) for number in range(300)]
    lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, examples[:100]))
    call("POST", "/feedback", 202, content=lines, headers=NDJSON)
    assert call("POST", "/feedback?wait=true", json=examples[100:])["learned"] == 200
    library = OPLT()
    library.learn_examples(list(map(Example.from_dict, examples)))
    texts = ["topic3 word8", "word1 " * 2000, ""]
    wanted = [[{"label": a, "score": b} for a, b in library.rank_one(text)] for text in texts]
    assert [call("POST", "/predict", json={"text": text})["labels"] for text in texts] == wanted
    batch = call("POST", "/predict-batch", json={"inputs": [{"text": texts[0]}, *texts[1:]]})
    assert [result["labels"] for result in batch["results"]] == wanted


def test_options_choose_the_labels(call):
    call("POST", "/feedback?wait=true", json=[*BAKING, {"text": "many", "labels": [*range(9)]}])

    def predict(text="sourdough", **options):
        return call("POST", "/predict", json={"text": text} | options)

    assert labels(predict(k=1)) == ["bread"]
    assert "bread" not in labels(predict(exclude=["bread"]))
    assert labels(predict(include=["rye", "unknown"])) == ["rye"]
    assert labels(predict("many", include=[7])) == ["7"]
    assert labels(predict(threshold=predict()["labels"][0]["score"])) == ["bread"]
    assert len(labels(predict("many"))) == 5 < len(labels(predict("many", threshold=0)))


def test_labels_come_back_as_sent(call):
    odd = ["high altitude", "a/b", "a,b", "日本", "<b>x</b>", "=1+1", "http://example.org/a#b"]
    call("POST", "/feedback?wait=true", json={"features": {"x": 1e30}, "labels": odd})
    assert set(labels(call("POST", "/predict", json={"features": {"x": 1}, "k": 9}))) == set(odd)


def test_a_retry_adds_nothing(call):
    for duplicates in (0, 3):
        reply = call("POST", "/feedback?wait=true", json=BAKING, headers={"Idempotency-Key": "k"})
        assert (reply["learned"], reply["duplicates"]) == (3 - duplicates, duplicates)
    assert call("GET")["examples"] == 3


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
        ("[" * 5000, "nesting"),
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


def test_errors_say_what_to_mend(call, service):
    assert "curl -d" in call("POST", "/feedback", 415, data={"text": "rye"})
    lines = '{"text": "a", "labels": []}\n\n{"text": 1, "labels": []}'
    assert "line 3.text" in call("POST", "/feedback", 422, content=lines, headers=NDJSON)
    assert "topk: is not a field" in call("POST", "/predict", 422, json={"text": "a", "topk": 1})
    assert "text: is missing" in call("POST", "/predict", 422, json={})
    assert "inputs[1]" in call("POST", "/predict-batch", 422, json={"inputs": ["a", {"k": 1}]})
    assert "include" in call("POST", "/predict", 422, json={"text": "a", "include": [{}]})
    assert "query.wait" in call("POST", "/feedback?wait=maybe", 422, json=[])
    for body in ('{"text": "a", "\\ud800": 1}', '{"text": "a", "threshold": NaN}', "[]"):
        call("POST", "/predict", 422, content=body, headers=JSON)
    reply = service.http.post("/v1/models/absent/predict", json={"text": "a"})
    assert (reply.status_code, "create it with PUT" in reply.text) == (404, True)


def test_settings_are_set_at_creation_and_changed_while_that_is_possible(call, service, model):
    assert call("PUT", json={})["settings"]["arity"] is None
    assert "arity" in call("PUT", "", 409, json={"arity": 4})
    assert "did you mean arity" in call("PUT", "", 422, json={"arty": 4})
    assert call("PATCH", json={"arity": 4})["settings"]["arity"] == 4
    call("POST", "/feedback?wait=true", json=BAKING)
    assert "arity" in call("PATCH", "", 409, json={"arity": 5})
    info = call("PATCH", json={"max_memory": "500MB"})
    assert (info["settings"]["max_memory"], info["examples"], info["skipped"]) == (5 * 10**8, 3, 0)
    listed = {one["name"] for one in service.http.get("/v1/models").json()["models"]}
    assert {"default", model} <= listed


def test_an_example_that_the_model_refuses_is_reported_and_listed(call):
    call("PATCH", json={"max_labels": 3})
    reply = call("POST", "/feedback?wait=true", json=[*BAKING[:2], BAKING[2] | {"id": 9}])
    assert (reply["learned"], [skip["index"] for skip in reply["skipped"]]) == (2, [2])
    page = call("GET", "/skipped")
    assert (page["total"], page["skipped"][0]["id"]) == (1, "9")
    assert "max_labels" in page["skipped"][0]["reason"]
    assert call("GET", "/skipped?offset=1")["skipped"] == []


def test_a_vocabulary_names_teaches_and_retires_labels(call):
    call("POST", "/feedback?wait=true", json=BAKING)
    names = {"bread": "Brot", "rye": None, "pie": "apple pie"}
    body = {"labels": [{"label": a, "name": b} for a, b in names.items()], "teach": True}
    assert call("PUT", "/vocabulary?wait=true", json=body)["learned"] == 3
    reply = call("POST", "/predict", json={"text": "sourdough"})
    assert (reply["labels"][0]["name"], "rye" in labels(reply)) == ("Brot", False)
    assert labels(call("POST", "/predict", json={"text": "apple"}))[0] == "pie"
    bad = {"labels": [{"label": " ", "name": "x"}]}
    assert "labels[0].label" in call("PUT", "/vocabulary", 422, json=bad)


def test_a_vocabulary_of_100_000_labels_fits(call):
    terms = [{"label": f"https://example.org/subject/{n}", "name": f"N {n}"} for n in range(10**5)]
    assert call("PUT", "/vocabulary?wait=true", json={"labels": terms})["learned"] == 10**5


def test_a_model_goes_in_learns_on_and_comes_out(call):
    offline, file = OPLT(arity=4), io.BytesIO()
    offline.learn_one("rye", [7])
    offline.save(file)
    assert call("PUT", "/file", content=file.getvalue())["settings"]["arity"] == 4
    assert labels(call("POST", "/predict", json={"text": "rye"})) == ["7"]
    call("POST", "/feedback?wait=true", json=BAKING)
    offline.learn_examples(list(map(Example.from_dict, BAKING)))
    assert OPLT.load(io.BytesIO(call("GET", "/file"))).digest() == offline.digest()


def test_a_damaged_model_file_changes_nothing(call):
    call("POST", "/feedback?wait=true", json=BAKING)
    before, good, chance = call("GET", "/digest"), call("GET", "/file"), random.Random(3)
    files = [b"", b"not a model", good + b"more"]
    for _ in range(60):
        at = chance.randrange(len(good))
        files += [good[:at], good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :]]
    for file in files:
        call("PUT", "/file", 422, content=file)
    assert call("GET", "/digest") == before


@pytest.mark.parametrize("path", ["/feedback?wiat=true", "/predict?k=1"])
def test_an_unknown_query_parameter_is_refused(service, model, path):
    reply = service.http.post(f"/v1/models/{model}{path}", json=BAKING[0])
    assert (reply.status_code, reply.json()["detail"][:6]) == (422, "query:")
