"""A model's settings, and reads that wait for a position."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.api.baking import BAKING
from tests.service.processes import until


def test_settings_are_set_at_creation_and_changed_while_that_is_possible(call, service, model):
    assert call("PUT", json={})["settings"]["arity"] is None
    assert "arity" in call("PUT", "", 409, json={"arity": 4})
    assert "did you mean arity" in call("PUT", "", 422, json={"arty": 4})
    assert call("PATCH", json={"arity": 4})["settings"]["arity"] == 4
    call("POST", "/feedback?wait=true", json=BAKING)
    assert "arity" in call("PATCH", "", 409, json={"arity": 5})
    info = call("PATCH", json={"max_memory": "500MB"})
    assert (info["settings"]["max_memory"], info["examples"], info["skipped"]) == (5 * 10**8, 4, 0)
    listed = {one["name"] for one in service.http.get("/v1/models").json()["models"]}
    assert {"default", model} <= listed


@pytest.mark.parametrize(
    "path", ["", "/file", "/labels", "/tree", "/quality", "/rebuild", "/skipped", "/digest"]
)
def test_every_read_of_a_model_can_wait_for_a_position(call, path):
    position = call("POST", "/feedback", 202, json=BAKING)["position"]
    call("GET", f"{path}?after={position}")
    assert call("GET", f"{path}?after=99999999999999-0&timeout=0", 503).startswith("after: ")


def test_a_model_that_is_deleted_during_a_wait_is_not_found(site):
    replica, path = site.start(), "/v1/models/brief"
    replica.http.put(path).raise_for_status()
    served, waiting = replica.replica.models["brief"], threading.Event()
    reached = served.progress.reached
    served.progress.reached = lambda position: waiting.set() or reached(position)
    with ThreadPoolExecutor(1) as pool:
        with served.paused():
            position = replica.http.delete(f"{path}?timeout=0").json()["position"]
            waiting.clear()
            query = {"text": "rye", "after": position}
            reply = pool.submit(replica.http.post, f"{path}/predict", json=query)
            until(waiting.is_set)
        assert reply.result().status_code == 404
