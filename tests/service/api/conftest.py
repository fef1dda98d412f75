"""Every reply that a test here gets through httpx must also be as the schema describes it."""

import httpx
import pytest

from oplt_service.client import Client
from tests.service.api.baking import BAKING
from tests.service.api.described import check_reply


@pytest.fixture(autouse=True)
def _replies_are_as_described(monkeypatch):
    send = httpx.Client.send

    def checked(client, request, **options):
        reply = send(client, request, **options)
        check_reply(reply)
        return reply

    monkeypatch.setattr(httpx.Client, "send", checked)


@pytest.fixture
def call(service, model):
    def call(method, path="", status=200, **request):
        reply = service.http.request(method, f"/v1/models/{model}{path}", **request)
        assert reply.status_code == status, reply.text
        if status >= 400:
            assert reply.headers["content-type"] == "application/problem+json"
            return reply.json()["detail"]
        return reply.json() if "json" in reply.headers.get("content-type", "") else reply.content

    return call


@pytest.fixture
def client(service, model):
    with Client(service.url, model=model) as opened:
        opened.feedback(BAKING, wait=True)
        yield opened
