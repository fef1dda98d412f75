"""What a worker sends when its learner ends in the middle of a reply."""

import asyncio

import pytest

from oplt_service.workers.forwarding import Forwarding

HEAD = b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n"
SCOPE = {
    "type": "http",
    "method": "GET",
    "path": "/v1/models",
    "raw_path": b"/v1/models",
    "query_string": b"",
    "headers": [],
}


async def forward(written):
    """The messages that a worker sends, when the learner writes these bytes and hangs up."""
    sent = []

    async def learner(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(written)
        writer.close()

    async def receive():
        return {"type": "http.request", "body": b"", "more_body": False}

    async def send(message):
        sent.append(message)

    async with await asyncio.start_unix_server(learner, "learner.sock"):
        await Forwarding(None, "learner.sock", lambda: True)(SCOPE, receive, send)
    return sent


@pytest.mark.parametrize(
    ("written", "status", "finished"),
    [
        pytest.param(b"", 503, True, id="nothing"),
        pytest.param(HEAD, 503, True, id="only the headers"),
        pytest.param(HEAD + b"01234", 200, False, id="half the body"),
        pytest.param(HEAD + b"0123456789", 200, True, id="everything"),
        pytest.param(b"HTTP/1.1 204 No Content\r\n\r\n", 204, True, id="no body due"),
    ],
)
def test_a_cut_reply_is_a_503_or_stays_unfinished(tmp_path, monkeypatch, written, status, finished):
    monkeypatch.chdir(tmp_path)
    sent = asyncio.run(forward(written))
    assert sent[0]["status"] == status
    assert (not sent[-1].get("more_body")) == finished
