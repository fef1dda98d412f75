"""Keys, origins, limits, and requests generated from the schema."""

import logging

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.specs.openapi.checks import response_schema_conformance

from oplt_service.api.access import Keys
from oplt_service.config import Config
from oplt_service.errors import SetupError
from tests.service.inprocess import serving
from tests.service.sites import MODEL, example

KEYS = {scope: f"{scope}-0123456789abcdef" for scope in ("read", "write", "admin")}
LISTED = ",".join(f"{scope}:{key}" for scope, key in KEYS.items())
LIMITS = {
    "max_body_size": 2000,
    "max_text_length": 50,
    "max_example_features": 2,
    "max_example_labels": 2,
    "max_label_length": 9,
    "max_batch_size": 3,
    "max_k": 7,
    "max_models": 2,
    "max_file_size": 100,
}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    origins = "https://tools.example.org"
    with serving(tmp_path_factory.mktemp("limits"), allowed_origins=origins, **LIMITS) as running:
        yield running.http


def statuses(http, key):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    calls = [
        http.get("/readyz", headers=headers),
        http.post(f"{MODEL}/predict", json={"text": "a"}, headers=headers),
        http.post(f"{MODEL}/feedback", json=example(1), headers=headers),
        http.patch(MODEL, json={}, headers=headers),
    ]
    return [reply.status_code for reply in calls]


def test_each_scope_includes_the_lower_ones_and_keys_are_never_logged(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "oplt")
    with serving(tmp_path, api_keys=LISTED) as running:
        http = running.http
        assert statuses(http, None) == statuses(http, KEYS["admin"][:-1]) == [200, 401, 401, 401]
        assert statuses(http, KEYS["read"]) == [200, 200, 403, 403]
        assert statuses(http, KEYS["write"]) == [200, 200, 202, 403]
        assert statuses(http, KEYS["admin"]) == [200, 200, 202, 200]
        assert http.get(MODEL).headers["www-authenticate"] == "Bearer"
        assert "0123456789" not in caplog.text + repr(running.replica.config)

        reading = ("predict", "predict-batch", "suggest", "suggest-batch")
        headers = {"Authorization": f"Bearer {KEYS['read']}"}
        for path, operations in http.get("/openapi.json").json()["paths"].items():
            for method in operations.keys() - {"get"} if not path.endswith(reading) else ():
                url = path.format_map({"name": "default", "project_id": "default"})
                assert http.request(method, url, headers=headers).status_code == 403, path


def test_callers_without_a_key_can_be_given_a_scope(tmp_path):
    (keys := tmp_path / "keys").write_text(LISTED.replace(",", "\r\n"))
    with serving(tmp_path, api_keys_file=keys, anonymous_scope="write") as running:
        assert statuses(running.http, None) == [200, 200, 202, 401]
        assert statuses(running.http, "a wrong key") == [200, 401, 401, 401]
        assert statuses(running.http, KEYS["admin"]) == [200, 200, 202, 200]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.org"])
def test_a_public_address_needs_keys_or_consent(host):
    with pytest.raises(SetupError, match="--no-auth"):
        Keys(Config.load(host=host))
    assert not Keys(Config.load(host=host, no_auth=True))
    assert Keys(Config.load(host=host, no_auth=True, api_keys=LISTED)).anonymous == 0


@pytest.mark.parametrize(
    "listed", ["admin:secret", "secret-0123456789abcdef", "all:secret" * 9, ","]
)
def test_a_malformed_key_is_refused_without_showing_it(listed):
    with pytest.raises(SetupError) as refusal:
        Keys(Config.load(api_keys=listed))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("http://127.0.0.1:8000", "127.0.0.1:8000", 202),
        ("http://localhost:8000", "localhost:8000", 202),
        ("https://tools.example.org", "127.0.0.1:8000", 202),
        ("http://127.0.0.1:3000", "127.0.0.1:8000", 403),
        ("https://other.example", "127.0.0.1:8000", 403),
        ("http://other.example:8000", "other.example:8000", 403),
        ("null", "127.0.0.1:8000", 403),
        ("http://[", "127.0.0.1:8000", 403),
    ],
)
def test_a_page_of_another_origin_cannot_write(limited, origin, host, status):
    headers = {"Origin": origin, "Host": host}
    assert limited.post(f"{MODEL}/feedback", content=b"[]", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("limit", "status", "path", "body"),
    [
        ("max_body_size", 413, "feedback", lambda n: b"[" + b" " * (n - 2) + b"]"),
        ("max_text_length", 413, "feedback", lambda n: example(1, text="é" * n)),
        ("max_text_length", 413, "predict", lambda n: {"text": {"a": "a", "b": "b" * (n - 1)}}),
        (
            "max_example_features",
            413,
            "predict",
            lambda n: {"features": dict.fromkeys("abc"[:n], 1)},
        ),
        ("max_example_labels", 413, "feedback", lambda n: example(1, labels=[*range(n)])),
        ("max_label_length", 422, "feedback", lambda n: example(1, labels=["a" * n])),
        ("max_label_length", 422, "feedback", lambda n: example(1, id="a" * n)),
        ("max_batch_size", 413, "feedback", lambda n: [example(1)] * n),
        ("max_batch_size", 413, "predict-batch", lambda n: {"inputs": ["a"] * n}),
        ("max_k", 422, "predict", lambda n: {"text": "a", "k": n}),
    ],
)
def test_a_limit_holds_exactly_and_is_named(limited, limit, status, path, body):
    def send(data):
        return limited.post(
            f"{MODEL}/{path}", **{"content" if type(data) is bytes else "json": data}
        )

    assert send(body(LIMITS[limit])).is_success
    refusal = send(body(LIMITS[limit] + 1))
    assert (refusal.status_code, limit in refusal.json()["detail"]) == (status, True)


def test_a_body_of_unstated_length_is_limited_too(limited):
    assert "max_body_size" in limited.post(f"{MODEL}/predict", content=iter([b" " * 999] * 3)).text
    assert "max_file_size" in limited.put(f"{MODEL}/file", content=iter([b" " * 101])).text


def test_the_number_of_models_is_limited(limited):
    assert limited.put("/v1/models/second").status_code == 201
    assert "max_models" in limited.put("/v1/models/third").text
    assert limited.delete("/v1/models/second").status_code == 204
    assert limited.put("/v1/models/third").status_code == 201


@pytest.mark.parametrize("name", ["%2E%2E", "..%2Fa", "a%5Cb", "a%00", "a%7Db", "a%0A", "a" * 65])
def test_a_model_name_cannot_leave_the_data_directory(limited, name):
    reply = limited.put(f"/v1/models/{name}")
    assert reply.status_code == 404 or "a model's name is" in reply.json()["detail"]


def test_a_bad_setting_names_its_variable():
    with pytest.raises(SetupError, match="OPLT_MAX_K"):
        Config.load(max_k="many")


def test_no_request_generated_from_the_schema_gives_a_500(tmp_path):
    with serving(tmp_path, max_models=20) as running:
        running.http.post(f"{MODEL}/feedback?wait=true", json=[example(n) for n in range(50)])
        document = running.http.get("/openapi.json").json()
        for operations in document["paths"].values():
            for parameter in (p for o in operations.values() for p in o.get("parameters", ())):
                if parameter["in"] == "path":  # Random names would all be 404.
                    parameter["schema"] = {"type": "string", "enum": ["default", "other"]}
        schema, seen = schemathesis.openapi.from_dict(document), set()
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
        assert reply.status_code < 500, reply.text
        case.validate_response(reply, checks=[response_schema_conformance])
        seen.add(reply.status_code)

    check()
