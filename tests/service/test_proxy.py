"""docker/nginx.conf in a real nginx, before replicas that die in mid-request."""

import os
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.service.processes import ROOT, Process, free_port, need

WRITES = ["PUT", "DELETE", "POST", "PATCH"]


class Nginx(Process):
    def __init__(self, directory, ports):
        super().__init__(directory)
        self.program = need("nginx")
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)
        servers = "".join(f"server 127.0.0.1:{port} max_fails=0;" for port in ports)
        (self.directory / "replicas.conf").write_text(servers)

    def command(self):
        text = (ROOT / "docker/nginx.conf").read_text().replace("/tmp/", "")
        text = text.replace("listen 8000", f"listen 127.0.0.1:{self.port}")
        (self.directory / "nginx.conf").write_text(text)
        alone = "daemon off; master_process off;"
        if os.geteuid() == 0:  # It would look up the group "nobody", which Debian lacks.
            alone += " user root;"
        return [self.program, "-e", "stderr", "-p", self.directory, "-c", "nginx.conf", "-g", alone]

    def is_up(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False


class Replica(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, body))
        if "dies" not in self.path:
            self.send_response(204)
            self.end_headers()

    do_GET = do_PUT = do_DELETE = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    """Before two replicas, and a third that refuses connections."""
    with ExitStack() as stack:
        seen, ports = [], [free_port()]
        for _ in range(2):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Replica))
            server.seen = seen
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            ports.append(server.server_port)
        nginx = stack.enter_context(Nginx(tmp_path_factory.mktemp("nginx"), ports))
        stack.callback(nginx.http.close)
        nginx.seen = seen
        yield nginx


@pytest.mark.parametrize("method", WRITES)
@pytest.mark.parametrize("path", ["/v1/models/dies", "/v1/models/dies/file"])
def test_a_write_reaches_one_replica_even_if_that_dies(proxy, method, path):
    proxy.seen.clear()
    assert proxy.http.request(method, path, content=b"{}").status_code == 502
    assert proxy.seen == [(method, path, b"{}")]


@pytest.mark.parametrize("method", ["GET", *WRITES])
@pytest.mark.parametrize("rest", ["/labels/a%2Fb%20c?x=%26", "/file"])
def test_a_request_passes_a_replica_that_is_away_and_arrives_unchanged(proxy, method, rest):
    proxy.seen.clear()
    sent = [(method, f"/v1/models/m{n}{rest}", bytes(n * 3000)) for n in range(30)]
    for _, path, body in sent:
        assert proxy.http.request(method, path, content=body).status_code == 204
    assert proxy.seen == sent


def test_a_read_is_tried_on_the_other_replica(proxy):
    proxy.seen.clear()
    proxy.http.get("/v1/models/dies")
    assert len(proxy.seen) == 2
