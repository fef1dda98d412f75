import pytest

from oplt_service.replica import replica
from oplt_service.replica.erasure import eraser
from tests.service.processes import RedisServer
from tests.service.replica.rebuild.conftest import alone, create, held, m, running  # noqa: F401
from tests.service.sites import Site


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(eraser, "_GATHER_SECONDS", 0)
    monkeypatch.setattr(eraser, "_STRAYS_SHARE", 1)
    monkeypatch.setattr(replica, "_TICK_SECONDS", 0.02)


@pytest.fixture(params=["sqlite", "redis"])
def own_site(request, tmp_path):
    """All of its files, Redis's too, lie in its directory."""
    if request.param == "sqlite":
        with Site(tmp_path) as site:
            yield site
    else:
        with (
            RedisServer(tmp_path / "redis", rdbcompression="no") as redis,
            Site(tmp_path, redis) as site,
        ):
            yield site
