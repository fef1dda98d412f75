"""The client's docstring examples run against a real service, which they reach as `client`."""

import pytest

from oplt_service.client import Client
from tests.service.inprocess import serving


@pytest.fixture(autouse=True)
def _client_in_doctests(request):
    if isinstance(request.node, pytest.DoctestItem) and "oplt_service.client" in request.node.name:
        request.node.dtest.globs["client"] = request.getfixturevalue("example_client")


@pytest.fixture
def example_client(tmp_path, monkeypatch):
    """The client of a new service, whose default model has learned the two examples below."""
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path) as service, Client(service.url) as client:
        rye = {"text": "Rye starter", "labels": ["bread"]}
        client.feedback([rye, {"text": "Sponge with icing", "labels": ["cake"]}], wait=True)
        yield client
