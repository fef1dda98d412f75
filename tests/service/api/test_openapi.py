"""The schema is whole, and true of the service."""

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.specs.openapi.checks import response_schema_conformance

from oplt_service.client import Client
from tests.service.api.baking import BAKING
from tests.service.api.described import check_reply, document, operations
from tests.service.inprocess import serving
from tests.service.processes import until
from tests.service.sites import MODEL, example

BLANK = ("", "Successful Response")


def test_the_schema_is_valid_openapi_and_is_the_one_served(service):
    assert service.http.get("/openapi.json").json() == document()
    schemathesis.openapi.from_dict(document()).validate()


def test_every_route_parameter_and_field_is_described():
    def undescribed(part, place):
        if isinstance(part, dict):
            for name, field in part.get("properties", {}).items():
                if not field.get("description"):
                    yield f"{place}.{name}"
            for inner in part.values():
                yield from undescribed(inner, place)
        elif isinstance(part, list):
            for inner in part:
                yield from undescribed(inner, place)

    lacking = [
        field
        for name, schema in document()["components"]["schemas"].items()
        for field in undescribed(schema, name)
    ]
    for _, path, operation in operations():
        parts = [operation, *operation.get("parameters", ()), *operation["responses"].values()]
        lacking += [path for part in parts if part.get("description", "") in BLANK]
        for response in operation["responses"].values():
            lacking += [path for body in response.get("content", {}).values() if not body["schema"]]
    assert not lacking


def test_no_two_schemas_have_one_name():
    """FastAPI would name both after their modules, and generated clients their classes."""
    assert not [name for name in document()["components"]["schemas"] if "__" in name]


def test_an_operation_has_the_name_of_the_clients_method():
    names = {operation["operationId"] for _, _, operation in operations()}
    methods = {name for name in dir(Client) if not name.startswith("_")}
    assert methods - names == {"close", "concepts", "learn_many", "withdraw"}


def test_the_examples_in_the_schema_are_taken(call):
    schemas = document()["components"]["schemas"]
    for name, method, path, status in [
        ("Settings", "PUT", "-2", 201),
        ("SettingChanges", "PATCH", "", 200),
        ("Example", "POST", "/feedback?wait=true", 200),
        ("EditionRequest", "POST", "/vocabulary", 200),
        ("PredictRequest", "POST", "/predict", 200),
        ("PredictBatchRequest", "POST", "/predict-batch", 200),
        ("RebuildRequest", "POST", "/rebuild", 202),
    ]:
        call(method, path, status, json=schemas[name]["examples"][0])
    until(lambda: call("GET", "/rebuild")["state"] == "done", 240)
    call("DELETE", "-2", 204)


def test_a_rollback_is_reported_as_described(call):
    call("POST", "/feedback", 202, json=[*BAKING, BAKING[0] | {"source": 7}])
    call("POST", "/rebuild", 202, json={"without": {"source": 7}, "seed": 3})
    until(lambda: call("GET", "/rebuild")["state"] == "done", 240)
    assert call("GET", "/rebuild")["without"][0]["source"] == ["7"]
    assert (call("GET")["examples"], call("GET")["settings"]["seed"]) == (4, 3)


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [(200, {}, "required"), (200, {"status": "alive", "uptime": 1}, "uptime"), (418, {}, "418")],
)
def test_a_reply_that_is_not_as_described_is_noticed(status, body, fault):
    request = httpx.Request("GET", "http://127.0.0.1/healthz")
    with pytest.raises(AssertionError, match=fault):
        check_reply(httpx.Response(status, json=body, request=request))


@pytest.mark.slow
def test_no_request_generated_from_the_schema_gives_a_500(tmp_path):
    with serving(tmp_path, max_models=20) as running:
        running.http.post(f"{MODEL}/feedback?wait=true", json=[example(n) for n in range(50)])
        served = running.http.get("/openapi.json").json()
        for methods in served["paths"].values():
            for parameter in (p for o in methods.values() for p in o.get("parameters", ())):
                if parameter["in"] == "path":  # Random names would all be 404.
                    parameter["schema"] = {"type": "string", "enum": ["default", "other"]}
        schema, seen = schemathesis.openapi.from_dict(served), set()
        for operation in (result.ok() for result in schema.get_all_operations()):
            for mode in schemathesis.GenerationMode:
                if mode.is_positive or operation.body:
                    _try(operation.as_strategy(generation_mode=mode), running.url, seen)
    assert {200, 202, 404, 422} <= seen


def _try(cases, url, seen):
    @settings(
        max_examples=12,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def check(case):
        if "file" in case.path and not isinstance(case.body, bytes | str):
            case.body = b""
        reply = case.call(base_url=url)
        ran_out = reply.status_code == 503 and "timeout" in (case.query or {})
        assert reply.status_code < 500 or ran_out, reply.text
        case.validate_response(reply, checks=[response_schema_conformance])
        seen.add(reply.status_code)

    check()
