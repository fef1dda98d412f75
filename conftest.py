"""What both the tests and the docstrings' examples need."""

import gc
import ssl
from functools import cache
from unittest import mock

import certifi
import pytest

from oplt_service.client import Client
from tests.service.inprocess import serving


def pytest_collection():
    gc.disable()  # Imports leave little to collect.


def pytest_collection_finish():
    """As in `oplt serve`. Otherwise each full collection walks every module and every test."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _public_certificates_are_read_once():
    """Every httpx client would read them anew, which takes longer than most tests."""
    create, shared = ssl.create_default_context, cache(ssl.create_default_context)

    def create_or_share(*arguments, **options):
        is_public = options == {"cafile": certifi.where()}
        return (shared if is_public else create)(*arguments, **options)

    with mock.patch.object(ssl, "create_default_context", create_or_share):
        yield


@pytest.fixture(autouse=True)
def _client_in_doctests(request):
    """The client's examples run against a real service, which they reach as `client`."""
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
