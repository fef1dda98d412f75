"""`oplt serve` as a process: how it starts, refuses and stops."""

import http.client
import json
import signal
import socket
import subprocess
import sys

import pytest

from tests.marks import slow
from tests.service.forked import ForkedService
from tests.service.processes import RedisServer, until
from tests.service.sites import MODEL, example


def refusal(service):
    with service.http:
        assert service.launch().process.wait(240) == 1
    assert "Traceback" not in service.output
    return service.output


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, slow(signal.SIGINT)])
def test_a_signal_lets_open_requests_finish_and_exits_with_0(tmp_path, stop):
    with ForkedService(tmp_path) as service:
        body = json.dumps(example(1)).encode()
        open_request = http.client.HTTPConnection("127.0.0.1", service.port)
        open_request.putrequest("POST", f"{MODEL}/feedback?wait=true")
        open_request.putheader("Content-Length", len(body))
        open_request.putheader("Expect", "100-continue")
        open_request.endheaders()
        assert open_request.sock.recv(100).startswith(b"HTTP/1.1 100")  # So it is open there too.
        service.process.send_signal(stop)
        until(lambda: is_closed(service.port))
        open_request.send(body)
        reply = json.load(open_request.getresponse())
        assert (reply["learned"], service.process.wait(60)) == (1, 0)
        assert service.start().http.get(MODEL).json()["snapshot"] == reply["position"]


def test_a_start_that_cannot_work_ends_in_one_message(tmp_path):
    with ForkedService(tmp_path) as first:
        assert "Another process is serving" in refusal(ForkedService(tmp_path))
        assert "already in use" in refusal(ForkedService(tmp_path / "b", port=first.port))
    assert "--no-auth" in refusal(ForkedService(tmp_path, host="0.0.0.0"))
    assert "OPLT_MAX_K" in refusal(ForkedService(tmp_path, max_k=0))
    (tmp_path / "file").touch()
    assert "Cannot use" in refusal(ForkedService(tmp_path, data_dir=tmp_path / "file"))


def test_it_waits_for_redis_and_names_the_settings_that_can_lose_events(tmp_path):
    redis = RedisServer(tmp_path / "redis", appendfsync="no", maxmemory_policy="volatile-lru")
    impatient = ForkedService(tmp_path, redis_url=redis.url, startup_timeout=0.01)
    assert "Redis cannot be reached" in refusal(impatient)
    service = ForkedService(tmp_path, redis_url=redis.url).launch()
    try:
        until(lambda: "Trying for 30 s" in service.output)
        with redis:
            service.wait_until_up()
    finally:
        service.kill()
    assert "appendfsync no" in service.output
    assert "maxmemory-policy volatile-lru" in service.output


def test_a_stop_that_comes_during_a_fork_is_not_lost():
    program = """
import os, signal, time
from oplt_service.api.server import set_up
from oplt_service.config import Config
set_up(Config())
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
os.fork() or os._exit(0)
time.sleep(30)
print("it went on")
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert (ended.stdout, ended.stderr) == (b"", b"")
