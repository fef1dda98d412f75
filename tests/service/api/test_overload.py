"""The sum of the requests is bounded, and a stalled one is ended."""

import json
import socket
import time
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oplt_service.api import bodies
from tests.service.inprocess import serving
from tests.service.processes import until
from tests.service.sites import MODEL, example

LARGE = {"inputs": ["a" * 150_000]}


def connect(running, data=b""):
    connection = socket.create_connection(("127.0.0.1", running.http.base_url.port), timeout=30)
    connection.sendall(data)
    return connection


def head(size, route="predict-batch"):
    return f"POST {MODEL}/{route} HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n".encode()


def test_large_requests_are_refused_past_the_budget_and_small_ones_go_on(tmp_path):
    with serving(tmp_path, max_pending_bytes=400_000) as running:
        post = running.http.post
        with connect(running, head(10**7)):  # It has sent nothing, and so holds nothing.
            assert post(f"{MODEL}/predict-batch", json=LARGE).status_code == 200
        with connect(running, head(10**6) + b" " * 399_000):
            until(lambda: running.app.state.budget.used == 399_000)
            for route, body in ("predict-batch", LARGE), ("feedback", [example(1)] * 3000):
                for content in json.dumps(body), iter([json.dumps(body).encode()]):
                    refusal = post(f"{MODEL}/{route}", content=content)
                    assert (refusal.status_code, refusal.json()["code"]) == (503, "overloaded")
                    assert refusal.headers["Retry-After"] == "1"
            assert post(f"{MODEL}/predict", json={"text": "a" * 20_000}).status_code == 200
            assert post(f"{MODEL}/feedback?wait=true", json=example(1)).json()["learned"] == 1
            many_labels = {"inputs": ["a"] * 2000}
            assert post(f"{MODEL}/predict-batch", json=many_labels).status_code == 503
        until(lambda: running.app.state.budget.used == 0)
        alone = {"inputs": ["a" * 500_000]}
        assert post(f"{MODEL}/predict-batch", json=alone).status_code == 200
        assert running.http.get(MODEL).json()["examples"] == 1


def test_stalled_requests_are_ended_and_waiting_ones_are_not(tmp_path):
    with serving(tmp_path, request_timeout=0.2) as running, ExitStack() as stack:
        silent, in_head, in_body, trickling, idle = (
            stack.enter_context(connect(running, data))
            for data in (
                b"",
                head(9)[:30],
                head(9) + b"{",
                head(10**6),
                head(2, "feedback") + b"[]",
            )
        )
        assert idle.recv(1000).startswith(b"HTTP/1.1 202")

        def trickle():
            while True:
                trickling.sendall(b" ")
                time.sleep(0.02)

        with pytest.raises(ConnectionError):
            trickle()
        waited = {"text": "a", "after": "99999999999999-00000000", "timeout": 0.6}
        assert "after:" in running.http.post(f"{MODEL}/predict", json=waited).json()["detail"]
        assert silent.recv(1) == b""
        for stalled in in_head, in_body:
            status, _, body = stalled.makefile("rb").read().partition(b"\r\n\r\n")
            assert (status[9:12], json.loads(body)["code"]) == (b"408", "request_timeout")
        idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")
        until(lambda: b"alive" in idle.recv(1000))


def test_a_body_of_empty_objects_is_refused_before_it_is_parsed(tmp_path):
    with serving(tmp_path, max_body_size="1MB") as running:
        refusal = running.http.post(f"{MODEL}/feedback", content=b"[" + b"{}," * 300_000)
        assert (refusal.status_code, refusal.json()["code"]) == (413, "too_large")
        braces = example(1, text='\\"{[' * 100_000)
        assert running.http.post(f"{MODEL}/feedback", json=braces).status_code == 202


TEXT = st.text('"\\{[a', max_size=6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)
)
def test_containers_are_counted_as_a_parser_would(value):
    def count(part):
        inner = part.values() if isinstance(part, dict) else part
        return 0 if isinstance(part, str) else 1 + sum(map(count, inner))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "_BUFFERED", 5)
        assert bodies.count_containers(json.dumps(value).encode()) == count(value)
