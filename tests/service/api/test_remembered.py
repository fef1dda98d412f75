"""Late feedback: a prediction's id stands for its input."""

import time

import pytest

from oplt import OPLT, Example
from oplt_service.log import INPUT_OVERHEAD
from tests.service.processes import until
from tests.service.sites import MODEL

INPUT = {"text": {"title": "Rye 🍞", "body": "starter"}, "features": {"price": 0.1}}


def remember(replica, model=MODEL, **input):
    reply = replica.http.post(f"{model}/predict", json=(input or INPUT) | {"remember": True})
    assert reply.status_code == 200, reply.text
    return reply.json()


def label(replica, id_, model=MODEL, key=None, **fields):
    body = {"prediction_id": id_, "labels": ["bread"]} | fields
    headers = {"Idempotency-Key": key} if key else {}
    return replica.http.post(f"{model}/feedback?wait=true", json=body, headers=headers)


def test_an_id_outlives_its_replica_and_teaches_what_its_input_would(any_site):
    first = any_site.start()
    prediction = remember(first, **INPUT, reviewed=False)
    assert prediction["expires"] == pytest.approx(time.time() + 7 * 86_400, abs=600)
    first.crash()
    second, id_ = any_site.start(), prediction["prediction_id"]
    assert label(second, id_, key="k", id="r1").json()["learned"] == 1
    assert label(second, id_, key="k").json()["duplicates"] == 1
    assert label(second, id_, id="r1").json()["duplicates"] == 1
    in_full = INPUT | {"labels": ["bread"], "id": "r1"}
    assert second.http.post(f"{MODEL}/feedback?wait=true", json=in_full).json()["duplicates"] == 1
    expected = OPLT()
    expected.learn_examples([Example.from_dict(in_full)])
    assert second.digest() == expected.digest()

    # The log holds the input itself, so a replay needs nothing that can expire.
    second.replica.log.inputs.forget("default")
    second.crash()
    assert any_site.start().digest() == expected.digest()


def test_a_batch_gets_an_id_for_each_input_and_lines_may_mix_ids_with_texts(service, model):
    path = f"/v1/models/{model}"
    body = {"inputs": ["rye", "sponge"], "remember": True}
    results = service.http.post(f"{path}/predict-batch", json=body).json()["results"]
    lines = (
        f'{{"prediction_id": "{results[1]["prediction_id"]}", "labels": ["cake"]}}\n\n'
        '{"text": "leaves", "labels": ["tea"]}\n'
        f'{{"prediction_id": "{results[0]["prediction_id"]}", "labels": ["bread"]}}'
    )

    def send(content):
        headers = {"Content-Type": "application/x-ndjson"}
        return service.http.post(f"{path}/feedback?wait=true", content=content, headers=headers)

    unknown = lines.replace(results[0]["prediction_id"], "f" * 32)
    assert send(unknown).json()["detail"].startswith("line 4.prediction_id: is not one")
    assert send(lines).json()["learned"] == 3
    body = {"inputs": ["rye", "sponge", "leaves"], "k": 1}
    results = service.http.post(f"{path}/predict-batch", json=body).json()["results"]
    assert [result["labels"][0]["label"] for result in results] == ["bread", "cake", "tea"]


def test_an_id_is_checked_and_belongs_to_one_model_until_that_is_deleted(service, model):
    path = f"/v1/models/{model}"
    id_ = remember(service, path)["prediction_id"]
    assert label(service, id_, MODEL).status_code == 410
    assert "not both" in label(service, id_, path, text="rye").json()["detail"]
    assert "labels: is missing" in label(service, id_, path, labels=None).json()["detail"]
    for wrong in (7, None, "bytes", id_ + "\n"):
        assert label(service, wrong, path).status_code == 422
    service.http.delete(path)
    service.http.put(path)
    assert label(service, id_, path).status_code == 410


def test_an_expired_id_says_so_and_makes_room(site):
    replica = site.start(remember_seconds=1, remember_bytes=INPUT_OVERHEAD + 100)
    id_ = remember(replica)["prediction_id"]
    until(lambda: label(replica, id_, key="k").status_code == 410)
    assert "prediction_id: expired at 20" in label(replica, id_).json()["detail"]
    remember(replica)


def test_what_is_remembered_and_what_is_recalled_are_bounded(site):
    replica = site.start(remember_bytes=2000, max_body_size=2000)
    id_ = remember(replica, text="rye " * 300)["prediction_id"]
    full = replica.http.post(f"{MODEL}/predict", json={"text": "rye " * 300, "remember": True})
    assert (full.status_code, "remember_bytes" in full.text) == (409, True)
    for copies in (2, 9):
        body = [{"prediction_id": id_, "labels": []}] * copies
        assert replica.http.post(f"{MODEL}/feedback", json=body).status_code == 413
    assert label(replica, id_).json()["learned"] == 1


def test_remembering_needs_the_write_scope_and_an_edit_the_admins(site):
    replica = site.start(api_keys="write:" + "w" * 16, anonymous_scope="read")
    key = {"Authorization": "Bearer " + "w" * 16}
    for path, body in (("predict", {"text": "a"}), ("predict-batch", {"inputs": ["a"]})):
        call = {"url": f"{MODEL}/{path}", "json": body | {"remember": True}}
        assert replica.http.post(**call).status_code == 401
        assert replica.http.post(**call, headers=key).status_code == 200
    edit = replica.http.post(f"{MODEL}/labels/retire", json={"label": "a"}, headers=key)
    assert edit.status_code == 403


def test_an_expired_input_is_deleted_though_nothing_else_is_remembered(any_site):
    replica = any_site.start(remember_seconds=0.05)
    inputs, now = replica.replica.log.inputs, int(time.time())
    assert inputs.remember("default", {"kept": b"k"}, now + 999, 1000)
    assert inputs.remember("default", {"expired": b"x"}, now, 1000)
    until(lambda: inputs.recall("default", ["expired"], 99) == [None])
    assert inputs.recall("default", ["kept"], 99) == [b"k"]
