"""Keys, their scopes, and the guard against other origins."""

import logging
import re

import pytest

from oplt_service.api import keys as keys_module
from oplt_service.api.hosts import HostGuard
from oplt_service.api.keys import Keys
from oplt_service.config import Config
from oplt_service.errors import SetupError
from tests.service.api.described import operations
from tests.service.forked import ForkedService
from tests.service.inprocess import serving
from tests.service.processes import until
from tests.service.sites import MODEL, example

KEYS = {scope: f"{scope}-0123456789abcdef" for scope in ("read", "write", "admin")}
LISTED = ",".join(f"{scope}:{key}" for scope, key in KEYS.items())


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    origins = "HTTPS://tools.example.org:443/"
    with serving(
        tmp_path_factory.mktemp("keyless"), allowed_origins=origins, allowed_hosts="*.Lib.example"
    ) as running:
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


def test_every_route_asks_for_exactly_the_scope_that_the_schema_says(tmp_path):
    holders = [None, *KEYS]
    with serving(tmp_path, api_keys=LISTED) as running:
        for method, path, operation in operations():
            needed = operation["security"][0]["key"][0] if "security" in operation else None
            if method != "GET" and not re.search(
                "predict|suggest|detect|/read-|preview-file", path
            ):
                assert needed in ("write", "admin"), path
            url = path.format(name="default", project_id="default")
            for holder in holders:
                headers = {"Authorization": f"Bearer {KEYS[holder]}"} if holder else {}
                reply = running.http.request(method, url, headers=headers, content=b"?")
                too_low = holders.index(holder) < holders.index(needed)
                assert (reply.status_code in (401, 403)) == too_low, (method, path, holder)
                assert ("www-authenticate" in reply.headers) == too_low


def test_no_route_gives_a_lesser_key_the_id_or_text_of_a_record(tmp_path):
    def call(scope, method, path, **request):
        headers = {"Authorization": f"Bearer {KEYS[scope]}"}
        return running.http.request(method, path, headers=headers, **request)

    def readings(scope):
        for method, path, _ in operations():
            if method == "GET":
                yield path, call(scope, "GET", re.sub("{.*?}", "default", path)).text
        for path, body in ("/predict", {"text": "rye"}), ("/predict-batch", {"inputs": ["rye"]}):
            reply = call(scope, "POST", MODEL + path, json=body | {"explain": True})
            assert "features" in reply.text
            yield path, reply.text

    with serving(tmp_path, api_keys=LISTED) as running:
        call("admin", "PATCH", MODEL, json={"max_labels": 1})
        taught = [{"id": f"secret-{y}", "text": "rye secret", "labels": [y]} for y in "ab"]
        call("write", "POST", f"{MODEL}/feedback?wait=true", json=taught)
        call("write", "POST", f"{MODEL}/queue", json={"id": "secret-c", "text": "secret"})
        telling = {
            scope: {path.rpartition("}")[2] for path, text in readings(scope) if "secret" in text}
            for scope in KEYS
        }
        assert telling["read"] == telling["write"] == set()
        assert telling["admin"] >= {"/predict", "/predict-batch", "/skipped", "/queue/records"}
        claim = call("write", "POST", f"{MODEL}/queue/claim", json={"reviewer": "ann"})
        assert claim.json()["record"]["id"] == "secret-c"


@pytest.mark.slow
def test_workers_too_give_the_ids_of_neighbours_only_to_an_admin(tmp_path):
    def call(scope, path, body):
        headers = {"Authorization": f"Bearer {KEYS[scope]}"}
        return running.http.post(MODEL + path, json=body, headers=headers).raise_for_status().text

    with ForkedService(tmp_path, workers=2, api_keys=LISTED) as running:
        call("write", "/feedback?wait=true", {"id": "ann@x.org", "text": "rye", "labels": ["a"]})
        replies = [call(scope, "/predict", {"text": "rye", "explain": True}) for scope in KEYS]
    assert [("features" in one, "ann@x.org" in one) for one in replies] == [
        (True, False),
        (True, False),
        (True, True),
    ]


def test_callers_without_a_key_can_be_given_a_scope(tmp_path):
    (keys := tmp_path / "keys").write_text(LISTED.replace(",", "\r\n"))
    with serving(tmp_path, api_keys_file=keys, anonymous_scope="write") as running:
        assert statuses(running.http, None) == [200, 200, 202, 401]
        assert statuses(running.http, "a wrong key") == [200, 401, 401, 401]
        assert statuses(running.http, KEYS["admin"]) == [200, 200, 202, 200]
        assert statuses(running.http, KEYS["read"]) == [200, 200, 202, 403]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.org"])
def test_a_public_address_needs_keys_or_consent(host):
    with pytest.raises(SetupError, match="--no-auth"):
        Keys(Config.load(host=host))
    assert not Keys(Config.load(host=host, no_auth=True))
    assert Keys(Config.load(host=host, no_auth=True, api_keys=LISTED)).anonymous == 0


@pytest.mark.parametrize(
    "listed",
    [
        "admin:secret",
        "secret-0123456789abcdef",
        "all:secret" * 9,
        ",",
        "read@:" + "secret" * 9,
        "read@a+*:" + "secret" * 9,
    ],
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
        ("https://oplt.lib.example", "oplt.lib.example", 202),
        ("http://other.local", "other.local", 403),
        ("null", "127.0.0.1:8000", 403),
        ("http://[", "127.0.0.1:8000", 403),
    ],
)
def test_a_page_of_another_origin_cannot_write(keyless, origin, host, status):
    headers = {"Origin": origin, "Host": host}
    assert keyless.post(f"{MODEL}/feedback", content=b"[]", headers=headers).status_code == status


def test_no_route_that_changes_anything_is_open_to_another_origin(keyless):
    for method, path, _ in operations():
        if method != "GET":
            url = path.format(name="default", project_id="default")
            reply = keyless.request(method, url, headers={"Origin": "https://other.example"})
            assert reply.status_code == 403, (method, path)


def test_without_a_key_only_local_and_allowed_names_are_answered(keyless):
    def status(host, path=f"{MODEL}/labels", **headers):
        return keyless.get(path, headers={"Host": host} | headers).status_code

    local = "localhost:80 10.1.2.3 [::1]:8000 proxy oplt.ns.svc oplt.ns.svc.cluster.local.:8000"
    assert {*map(status, [*local.split(), "A.lib.example:1", "tools.example.org"])} == {200}
    others = "other.example localhost.other.example 127.0.0.1.other.example notlib.example [a.b"
    assert {*map(status, others.split())} == {403}
    assert status("other.example", Authorization="Bearer made up") == 403
    assert status("other.example", "/metrics") == status("other.example", f"{MODEL}/file") == 403
    assert status("other.example", "/readyz") == 200
    refusal = keyless.post(f"{MODEL}/predict", headers={"Host": "other.example"}).json()
    assert refusal["code"] == "host_not_allowed"
    assert "OPLT_ALLOWED_HOSTS" in refusal["detail"]


def test_answering_under_any_name_lets_no_other_page_write():
    guard = HostGuard(Config.load(allowed_hosts="*"))
    headers = {b"host": b"other.example", b"origin": b"http://other.example"}
    assert guard.refusal("GET", headers) is None
    assert guard.refusal("POST", headers).code == "forbidden"


def test_an_allowed_origin_can_read_replies_and_errors(keyless):
    def allowed(origin, method, path, **options):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        headers["Access-Control-Request-Headers"] = "authorization,idempotency-key"
        reply = keyless.request(method, MODEL + path, headers=headers, **options)
        return reply.status_code, reply.headers.get("access-control-allow-origin")

    own = "https://tools.example.org"
    assert allowed(own, "OPTIONS", "/predict") == (200, own)
    assert allowed(own, "POST", "/predict", json={"text": "a"}) == (200, own)
    assert allowed(own, "POST", "/predict", json={}) == (422, own)
    assert allowed(own, "GET", "-absent") == (404, own)
    assert allowed("https://other.example", "OPTIONS", "/predict") == (400, None)
    assert allowed("https://other.example", "GET", "") == (200, None)


def test_an_allowed_origin_can_read_every_header_that_the_schema_names(keyless):
    reply = keyless.get(MODEL, headers={"Origin": "https://tools.example.org"})
    named = set(re.findall(r"Oplt-[\w-]+", keyless.get("/openapi.json").text))
    assert "Oplt-Left-Out" in named <= {*reply.headers["access-control-expose-headers"].split(", ")}


def test_a_limited_key_cannot_tell_that_other_models_exist(tmp_path):
    own, admin = ({"Authorization": f"Bearer {key}"} for key in ("own" * 6, KEYS["admin"]))
    listed = f"{LISTED},admin@books:{'own' * 6},read@default:{'own' * 6}"
    with serving(tmp_path, api_keys=listed, max_models=2) as running:
        http = running.http
        assert http.put("/v1/models/hidden", headers=admin).status_code == 201
        terms = {"labels": [{"label": "a", "name": "A"}]}
        http.post("/v1/models/hidden/vocabulary", json=terms, headers=admin)
        assert http.put("/v1/models/another", headers=admin).status_code == 422
        assert http.put("/v1/models/books", headers=own).status_code == 201
        assert statuses(http, "own" * 6) == [200, 200, 403, 403]
        for method, path, _ in operations():
            hidden, absent = (
                http.request(method, re.sub("{.*?}", name, path), headers=own)
                for name in ("hidden", "absent")
            )
            assert "hidden" not in hidden.text, path
            if "{" in path:
                assert (hidden.status_code, hidden.text) == (404, absent.text), path
        models = http.get("/v1/models", headers=own).json()["models"]
        assert [model["name"] for model in models] == ["books", "default"]
        lines = http.get("/metrics", headers=own).text.splitlines()
        assert 'oplt_flagged_sources{model="books"} 0.0' in lines
        of_all = {line.split()[0] for line in lines if "{model=" not in line}
        assert of_all == {"#", "oplt_ready", "oplt_log_up"}
        assert http.get(MODEL, headers=own | {"Host": "any.example"}).status_code == 200


def test_the_keys_file_is_read_again_while_the_service_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(keys_module, "_RELOAD_SECONDS", 0.01)
    (file := tmp_path / "keys").write_text(f"admin:{KEYS['admin']}")
    with serving(tmp_path, api_keys_file=file) as running:
        file.write_text(f"# The desk\r\nread:{KEYS['read']}  # until May\r\n")
        until(lambda: statuses(running.http, KEYS["read"]) == [200, 200, 403, 403])
        assert statuses(running.http, KEYS["admin"]) == [200, 401, 401, 401]


@pytest.mark.parametrize("left", [None, b"", b"\n", b"# none\n", b"\xff"])
def test_emptying_the_keys_file_revokes_its_keys_and_opens_nothing(tmp_path, monkeypatch, left):
    monkeypatch.setattr(keys_module, "_RELOAD_SECONDS", 0.01)
    (file := tmp_path / "keys").write_text(LISTED)
    with serving(tmp_path, api_keys_file=file) as running:
        file.unlink() if left is None else file.write_bytes(left)
        until(lambda: statuses(running.http, KEYS["admin"]) == [200, 401, 401, 401])
        assert statuses(running.http, None) == [200, 401, 401, 401]
        file.write_text(LISTED)
        until(lambda: statuses(running.http, KEYS["admin"]) == [200, 200, 202, 200])


def test_a_service_that_starts_with_an_empty_keys_file_is_closed(tmp_path, monkeypatch):
    monkeypatch.setattr(keys_module, "_RELOAD_SECONDS", 0.01)
    (file := tmp_path / "keys").touch()
    with serving(tmp_path, api_keys_file=file) as running:
        assert statuses(running.http, None) == [200, 401, 401, 401]
        file.write_text(LISTED)
        until(lambda: statuses(running.http, KEYS["admin"]) == [200, 200, 202, 200])


def test_a_malformed_line_keeps_no_revoked_key_alive_and_is_logged_once(tmp_path, caplog):
    (file := tmp_path / "keys").write_text(LISTED)
    keys = Keys(Config.load(api_keys_file=file))
    file.write_text(f"read:{KEYS['read']}\nwriet:{KEYS['write']}\n")
    for _ in range(4):
        keys.reload()
    accepted = [scope for scope, key in KEYS.items() if keys.rights(f"Bearer {key}".encode())]
    assert accepted == ["read"]
    assert caplog.text.count("number 2 must have the form") == 1
    assert "0123456789" not in caplog.text


def test_a_keys_file_counts_only_once_it_stands_still(tmp_path):
    (file := tmp_path / "keys").write_text(LISTED)
    keys = Keys(Config.load(api_keys_file=file))
    file.write_text(LISTED.partition(",")[0])
    keys.reload()
    assert keys.rights(admin := f"Bearer {KEYS['admin']}".encode())
    keys.reload()
    assert not keys.rights(admin)
