"""Keys, their scopes, and the guard against other origins."""

import logging
import re

import pytest

from oplt_service.api.access import Keys
from oplt_service.config import Config
from oplt_service.errors import SetupError
from tests.service.api.described import operations
from tests.service.inprocess import serving
from tests.service.sites import MODEL, example

KEYS = {scope: f"{scope}-0123456789abcdef" for scope in ("read", "write", "admin")}
LISTED = ",".join(f"{scope}:{key}" for scope, key in KEYS.items())


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    origins = "HTTPS://tools.example.org:443/"
    with serving(tmp_path_factory.mktemp("keyless"), allowed_origins=origins) as running:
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
            if method != "GET" and not re.search("predict|suggest|read-file", path):
                assert needed in ("write", "admin"), path
            url = path.format(name="default", project_id="default")
            for holder in holders:
                headers = {"Authorization": f"Bearer {KEYS[holder]}"} if holder else {}
                reply = running.http.request(method, url, headers=headers, content=b"?")
                too_low = holders.index(holder) < holders.index(needed)
                assert (reply.status_code in (401, 403)) == too_low, (method, path, holder)
                assert ("www-authenticate" in reply.headers) == too_low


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
def test_a_page_of_another_origin_cannot_write(keyless, origin, host, status):
    headers = {"Origin": origin, "Host": host}
    assert keyless.post(f"{MODEL}/feedback", content=b"[]", headers=headers).status_code == status


def test_no_route_that_changes_anything_is_open_to_another_origin(keyless):
    for method, path, _ in operations():
        if method != "GET":
            url = path.format(name="default", project_id="default")
            reply = keyless.request(method, url, headers={"Origin": "https://other.example"})
            assert reply.status_code == 403, (method, path)
