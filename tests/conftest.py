"""Servers that tests share. Tests stay independent by each using a model or prefix of its own."""

import secrets

import pytest

from oplt_service.client import Client
from tests.service.processes import NEVER_IDLE, RedisServer, Service


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A running `oplt serve` on the embedded log, with `.url` and the httpx client `.http`."""
    with Service(tmp_path_factory.mktemp("service"), max_models=10_000, **NEVER_IDLE) as running:
        yield running


@pytest.fixture
def model(service):
    """The name of a new, empty model in the shared service."""
    name = f"m{secrets.token_hex(6)}"
    assert service.http.put(f"/v1/models/{name}").status_code == 201
    yield name
    service.http.delete(f"/v1/models/{name}")


@pytest.fixture
def client(service, model):
    with Client(service.url, model=model) as opened:
        yield opened


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on names, and bytes may hold a time, as gzip's do."""
    return argname if isinstance(val, bytes) else None
