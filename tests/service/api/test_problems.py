"""Errors name their cause and its mend."""

import json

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


@pytest.mark.parametrize(
    ("call", "request_", "expected"),
    [
        ("GET /nowhere", {}, (404, "not_found", None)),
        ("GET M/predict", {}, (405, "method_not_allowed", None)),
        ("GET /v1/models/absent", {}, (404, "unknown_model", None)),
        ("POST M/feedback", {"data": {"text": "a"}}, (415, "unsupported_media_type", None)),
        ("POST M/feedback", {"json": [{"text": ""}]}, (422, "invalid_input", "[0].labels")),
        ("POST M/predict", {"json": {"text": "a", "k": 0}}, (422, "invalid_input", "k")),
        ("POST M/feedback", {"json": [{}] * 10_001}, (413, "too_large", "body")),
        ("POST M/labels/retire", {"json": {"label": "a"}}, (404, "unknown_label", "label")),
        ("PUT M", {"json": {"trees": 2}}, (409, "conflict", "trees")),
        ("PUT M/file", {"content": b"no model"}, (422, "invalid_model_file", None)),
    ],
)
def test_an_error_has_a_code_and_its_field(service, model, call, request_, expected):
    method, path = call.split()
    url = path if path[0] == "/" else f"/v1/models/{model}{path[1:]}"
    body = service.http.request(method, url, **request_).json()
    assert (body["status"], body["code"], body.get("field")) == expected


def spoilt(value):
    """Each form of a JSON value with one name or part that Python parses but cannot pass on."""
    yield from ("a\ud800", float("nan"), 10**40, {"\ud800": None})
    if isinstance(value, list):
        yield from ([part] for part in spoilt(value[0]))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from (value | {name: part} for part in spoilt(inner))
            yield value | {f"{name}\ud800": inner}


DOCUMENT = {"text": "rye", "document_id": "d1", "metadata": {"title": "a"}}
INPUT = {"text": {"title": "rye"}, "features": {"price": 1}}
WITHOUT = {"source": "a", "ids": ["a"], "from": "1-0"}


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("POST M/feedback", INPUT | {"labels": ["a"], "rejected": ["b"], "id": 1, "source": "s"}),
        ("POST M/feedback", {"prediction_id": "f" * 32, "labels": ["a"]}),
        ("POST M/predict", INPUT | {"k": 1, "include": ["a"], "select": "f1", "after": "0-0"}),
        ("POST M/predict-batch", {"inputs": [INPUT], "exclude": ["a"], "explain": True}),
        ("POST M/vocabulary", {"labels": [{"label": "a", "name": "A"}]}),
        ("PATCH M", {"max_memory": "1GB", "costs": "f1", "growth": "root"}),
        ("POST M/labels/rename", {"label": "a", "to": "b"}),
        ("POST M/labels/merge", {"labels": ["a"], "into": "b"}),
        ("POST M/skip", {"position": "1-0"}),
        ("POST M/rebuild", {"tree": "parabel", "tree_options": {"width": 4}, "without": WITHOUT}),
        ("POST M/rebuild", {"tree": "taxonomy", "tree_options": {"taxonomy": {"a": "b"}}}),
        ("POST A/suggest-batch", {"documents": [DOCUMENT]}),
        ("POST A/learn", [DOCUMENT | {"subjects": [{"uri": "a"}]}]),
    ],
)
def test_no_surrogate_nan_or_huge_number_gives_a_500(service, model, route, body):
    method, path = route.split()
    url = {"M": "/v1/models/", "A": "/annif/v1/projects/"}[path[0]] + model + path[1:]
    for content in map(json.dumps, spoilt(body)):
        assert service.http.request(method, url, content=content).status_code < 500, content
