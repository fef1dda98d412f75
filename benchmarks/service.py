"""The service on real Redis: requests a second, latency under learning, feedback, start-up."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks import data, systems
from benchmarks.measuring import heading, row
from oplt import Example
from tests.service.processes import ROOT, Process, RedisServer, Service

_TURNS, _BATCH = 5, 1000
_MODEL = "/v1/models/default"
_SCRIPT = """
local bodies, at = {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
request = function()
  at = at %% #bodies + 1
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, bodies[at])
end
done = function(summary, latency)
  local errors = summary.errors.status + summary.errors.timeout
  print("RESULT", summary.requests / summary.duration * 1e6, latency:percentile(99), errors)
end
"""


class _EmptyApp(Process):
    def command(self) -> list[str]:
        options = ["--app-dir", str(ROOT), "--port", str(self.port), "--no-access-log"]
        return [sys.executable, "-m", "uvicorn", "benchmarks.empty_app:app", *options]

    def is_up(self) -> bool:
        try:
            return httpx.get(f"http://127.0.0.1:{self.port}/docs", trust_env=False).is_success
        except httpx.TransportError:
            return False


def _load(url: str, script: Path, connections: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile of latency in microseconds."""
    command = ["wrk", "-t1", f"-c{connections}", "-d3s", "-s", str(script), url]
    found = re.search(r"RESULT(.*)", subprocess.check_output(command, text=True))
    rate, slow, errors = map(float, found[1].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests to {url} failed")
    return rate, slow


def _bodies(examples: list[Example]) -> list[bytes]:
    batches = (examples[at : at + _BATCH] for at in range(0, len(examples), _BATCH))
    return [json.dumps([example.to_dict() for example in batch]).encode() for batch in batches]


def _feed(service: Service, bodies: list[bytes]) -> float:
    """Seconds from the first request until a new model has learned the last."""
    service.http.delete(_MODEL).raise_for_status()
    start = time.perf_counter()
    for body in bodies:
        options = {"params": {"wait": body is bodies[-1]}, "content": body}
        headers = {"Content-Type": "application/json"}
        service.http.post(f"{_MODEL}/feedback", headers=headers, **options).raise_for_status()
    return time.perf_counter() - start


def _latency_while_learning(
    service: Service, redis: RedisServer, bodies: list[bytes], script: Path
) -> float:
    """The stream is filled beforehand, so that no sender competes for the two cores."""
    with redis.client.pipeline() as entries:
        for body in bodies * 25:
            entries.xadd("oplt:{default}:events", {"json": body})
        last = entries.execute()[-1].decode()
    _, slow = _load(f"{service.url}{_MODEL}/predict", script, 1)
    if not service.http.get(_MODEL).json()["lag"]:
        raise RuntimeError("the learner ran out of work")
    query = {"text": "", "after": last, "timeout": 60}
    service.http.post(f"{_MODEL}/predict", json=query).raise_for_status()
    return slow


def _compare(title: str, unit: str, yardstick: str, pairs: list[tuple[float, float]]) -> None:
    own, other = (statistics.median(values) for values in zip(*pairs, strict=True))
    row(title, f"{own:,.0f} {unit}", f"{other:,.0f}, {yardstick}", f"{own / other:.2f}")


def main(folder: Path) -> None:
    if not shutil.which("wrk"):
        sys.exit("The service's benchmark needs the load generator wrk on PATH.")
    train, test = data.examples(folder, "cooking")
    bodies = _bodies(train)
    heading("Service", "Measure", "oplt", "Yardstick", "Ratio")
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer(Path(scratch, "redis")) as redis,
        Service(Path(scratch, "oplt"), redis_url=redis.url, snapshot_bytes="1GB") as service,
        _EmptyApp(Path(scratch, "empty")) as empty,
    ):
        lines, script = Path(scratch, "bodies"), Path(scratch, "script.lua")
        lines.write_text("".join(json.dumps({"text": e.text}) + "\n" for e in test))
        script.write_text(_SCRIPT % lines)
        peer = systems.measure(systems.napkinxc, data.matrices(folder, "cooking"), online=True)
        rates = [len(train) / _feed(service, bodies) for _ in range(_TURNS)]
        pairs = [(rate, len(train) / peer.train_seconds) for rate in rates]
        _compare("Feedback until learned", "examples/s", "napkinXC online in process", pairs)
        own, other = f"{service.url}{_MODEL}/predict", f"http://127.0.0.1:{empty.port}/predict"
        pairs = [(_load(own, script, 8)[0], _load(other, script, 8)[0]) for _ in range(_TURNS)]
        _compare("Predict", "requests/s", "an empty route", pairs)
        pairs = [
            (_latency_while_learning(service, redis, bodies, script), _load(own, script, 1)[1])
            for _ in range(_TURNS)
        ]
        _compare("Predict p99 while learning flat out", "µs", "when idle", pairs)
        starts = []
        for _ in range(_TURNS):
            service.stop()
            start = time.perf_counter()
            service.start()
            starts.append(time.perf_counter() - start)
        row("Warm start until ready", f"{statistics.median(starts):.1f} s", "", "")
