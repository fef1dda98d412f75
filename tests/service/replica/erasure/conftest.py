import pytest

from oplt_service.replica import replica
from oplt_service.replica.erasure import eraser
from tests.service.replica.rebuild.conftest import alone, create, held, m, running  # noqa: F401


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(eraser, "_GATHER_SECONDS", 0)
    monkeypatch.setattr(replica, "_TICK_SECONDS", 0.02)
