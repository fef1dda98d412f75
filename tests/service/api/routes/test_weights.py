"""An example's weight, from a request to a rebuilt model."""

import json

import pytest

from oplt_service.client import Client
from tests.service.processes import until
from tests.service.sites import digest_after, run


def votes(favoured):
    """Without weights, the last label wins."""
    return [
        {"text": "rye sponge", "labels": [label], "weight": 5 if label == favoured else 0.2}
        for label in ["bread", "cake"] * 10
    ]


@pytest.mark.parametrize("favoured", ["bread", "cake"])
def test_a_weight_decides_and_outlasts_a_crash_a_rebuild_and_an_export(site, tmp_path, favoured):
    expected = digest_after(votes(favoured))
    with Client((replica := site.start()).url) as client:
        client.feedback(votes(favoured), wait=True)
        assert client.predict("rye sponge").labels[0].label == favoured
    replica.crash()
    with Client((replica := site.start()).url) as client:
        assert replica.digest() == expected
        client.rebuild()
        until(lambda: client.rebuild_status()["state"] == "done", 240)
        assert replica.digest() == expected
        client.export_history(path := tmp_path / "taught.jsonl")
    assert [*map(json.loads, path.read_text().splitlines())] == votes(favoured)
    for command in ["create"], ["send", str(path)]:
        assert not run(*command, "--url", replica.url, "--model", "copy")
    assert replica.digest("/v1/models/copy") == expected


def test_every_route_carries_it(service, model, call):
    id_ = call("POST", "/predict", json={"text": "a", "remember": True})["prediction_id"]
    call("POST", "/feedback", 202, json={"prediction_id": id_, "labels": ["x"], "weight": 2})
    call("POST", "/feedback-file?weight_column=n", content=b"text,labels,n\nb,x,3\n")
    with Client(service.url, model=model) as client:
        client.learn_many(["c", "d"], ["x", "x"], weights=[4, 1], wait=True)
        taught = [one["example"] for one in client.history()["examples"]]
    assert {one["text"]: one.get("weight") for one in taught} == {"a": 2, "b": 3, "c": 4, "d": None}


def test_another_weight_under_an_id_is_a_correction(call):
    def learned(**weight):
        example = {"id": "a", "text": "rye", "labels": ["bread"]} | weight
        return call("POST", "/feedback?wait=true", json=example)["learned"]

    sent = [learned(), learned(weight=1), learned(weight=2), learned(weight=2.0), learned()]
    assert sent == [1, 0, 1, 0, 1]


@pytest.mark.parametrize("weight", [0, -1, 101, True, "2", [2]])
def test_a_bad_weight_is_named_and_nothing_is_logged(call, weight):
    good = {"text": "rye", "labels": ["bread"]}
    detail = call("POST", "/feedback?wait=true", 422, json=[good, good | {"weight": weight}])
    assert detail.startswith("[1].weight: must be a number")
    assert call("GET")["examples"] == 0


def test_only_feedback_with_a_weight_stops_an_older_replica(site):
    """Under version 1 it would skip the example for its unknown field, and learn on."""
    with Client(site.start().url) as client:
        for fields, version in ({"features": {"weight": 2}}, b"1"), ({"weight": 1}, b"3"):
            position = client.feedback({"text": "rye", "labels": ["bread"]} | fields).position
            assert site.redis.xrange(site.stream, position, position)[0][1][b"v"] == version
