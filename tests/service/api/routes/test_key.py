"""What a key may do."""

from tests.service.inprocess import serving

READ, BOOKS = "r" * 16, "b" * 16


def test_a_key_is_told_its_own_scopes(tmp_path, service):
    def scopes(key):
        return locked.http.get("/v1/key", headers={"Authorization": f"Bearer {key}"}).json()

    assert service.http.get("/v1/key").json() == {"scope": "admin", "models": {}}
    with serving(tmp_path, api_keys=f"read:{READ},write@books:{BOOKS}") as locked:
        assert scopes(READ) == {"scope": "read", "models": {}}
        assert scopes(BOOKS) == {"scope": None, "models": {"books": "write"}}
