"""The service's settings."""

import pytest

from oplt_service.config import Config
from oplt_service.errors import SetupError


def test_a_bad_setting_names_its_variable():
    with pytest.raises(SetupError, match="OPLT_MAX_K"):
        Config.load(max_k="many")


@pytest.mark.parametrize(
    "origin", ["*", "oplt.data.example.org", "https://oplt.example.org/console"]
)
def test_an_origin_that_could_never_match_is_refused(origin):
    with pytest.raises(SetupError, match="OPLT_ALLOWED_ORIGINS: each must be an origin"):
        Config.load(allowed_origins=origin)


def test_a_misspelt_variable_is_told_from_those_of_others(monkeypatch):
    for name in ("API_KEY", "MAX_K", "MODEL", "URL", "SERVICE_HOST"):
        monkeypatch.setenv(f"OPLT_{name}", "1")
    assert Config.misspelt() == {"OPLT_API_KEY": "OPLT_API_KEYS"}
