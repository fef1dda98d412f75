"""Errors name their cause and its mend."""

import pytest

from tests.service.api.described import operations
from tests.service.sites import MODEL

JSON = {"Content-Type": "application/json"}
NDJSON = {"Content-Type": "application/x-ndjson"}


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


def test_an_unknown_query_parameter_is_refused_on_every_route(service, model):
    for method, path, _ in operations():
        if path.startswith("/v1/"):
            reply = service.http.request(method, path.format(name=model) + "?wiat=true", json={})
            assert (reply.status_code, reply.json()["detail"][:6]) == (422, "query:"), path


@pytest.mark.parametrize(("path", "status"), [("/predict", 404), (f"{MODEL}/predict", 405)])
def test_a_wrong_route_or_method_points_to_the_docs(service, path, status):
    reply = service.http.get(path)
    assert (reply.status_code, "/docs" in reply.json()["detail"]) == (status, True)
