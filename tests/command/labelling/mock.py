"""An OpenAI-compatible endpoint on loopback, which replies as a function tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import NamedTuple


class Call(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def record(self):
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def text(self):
        return self.record.get("text", "")

    @property
    def offered(self):
        """The titles that the schema allows, by key."""
        lists = self.body["response_format"]["json_schema"]["schema"]["properties"]
        return {key: one["items"]["enum"] for key, one in lists.items()}


class Response(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    return Response(200, {"choices": [choice], "usage": usage})


def choosing(call, titles):
    """Those of the titles that are on offer."""
    chosen = {key: [y for y in listed if y in titles] for key, listed in call.offered.items()}
    return completion(json.dumps(chosen))


def failure(status, message="No.", headers=(), **more):
    return Response(status, {"error": {"message": message, **more}}, headers)


@contextmanager
def mock_endpoint(respond):
    """It has a `url`, its `calls`, and `respond`, which hangs up by returning None."""
    endpoint = SimpleNamespace(respond=respond, calls=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            endpoint.calls.append(call := Call(self.path, headers, body))
            if response := endpoint.respond(call):
                with suppress(ConnectionError):
                    self._send(response)

        def _send(self, response):
            is_raw = isinstance(response.body, bytes)
            content = response.body if is_raw else json.dumps(response.body).encode()
            self.send_response(response.status)
            usual = ("Content-Type", "application/json"), ("Content-Length", len(content))
            for header in (*usual, *response.headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield endpoint
        finally:
            server.shutdown()
