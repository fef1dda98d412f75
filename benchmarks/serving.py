"""What the service's benchmarks share: load from wrk, the empty route, and processes' costs."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.measuring import precision, row
from oplt import Example
from oplt_service.client import Client
from tests.service.processes import ROOT, Process, Service

MODEL = "/v1/models/default"
JSON = {"Content-Type": "application/json"}
_BATCH = 1000
_SCRIPT = """
local bodies, at = {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
request = function()
  at = at %% #bodies + 1
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, bodies[at])
end
done = function(summary, latency)
  local errors = summary.errors.status + summary.errors.timeout
  print("RESULT", summary.requests, summary.duration, latency:percentile(99), errors)
end
"""


class EmptyApp(Process):
    def __init__(self, directory: Path, workers: int = 1) -> None:
        super().__init__(directory)
        self.workers, self.url = workers, f"http://127.0.0.1:{self.port}"

    def __exit__(self, *_: object) -> None:
        self.stop()  # Uvicorn's workers would outlive a kill.

    def command(self) -> list[str]:
        options = ["--app-dir", str(ROOT), "--port", str(self.port), "--no-access-log"]
        options += ["--workers", str(self.workers)]
        return [sys.executable, "-m", "uvicorn", "benchmarks.empty_app:app", *options]

    def is_up(self) -> bool:
        return self.output.count("startup complete") >= self.workers and self._answers()

    def _answers(self) -> bool:
        try:
            return httpx.get(f"{self.url}/docs", trust_env=False).is_success
        except httpx.TransportError:
            return False


class Load(NamedTuple):
    rate: float
    """Requests a second."""
    p99: float
    """In microseconds, as is `cpu`: the server's processor time for each request."""
    cpu: float


def write_script(folder: Path, examples: list[Example]) -> Path:
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs the load generator wrk on PATH.")
    lines, script = folder / "bodies", folder / "script.lua"
    lines.write_text("".join(json.dumps({"text": e.text}) + "\n" for e in examples))
    script.write_text(_SCRIPT % lines)
    return script


def load(server: Service | EmptyApp, script: Path, connections: int, seconds: int = 3) -> Load:
    url = f"{server.url}{'' if isinstance(server, EmptyApp) else MODEL}/predict"
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), url]
    before = cpu_seconds(server)
    found = re.search(r"RESULT(.*)", subprocess.check_output(command, text=True))
    count, duration, p99, errors = map(float, found[1].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests to {url} failed")
    return Load(count / duration * 1e6, p99, (cpu_seconds(server) - before) / count * 1e6)


def batches(examples: list[Example]) -> list[bytes]:
    parts = (examples[at : at + _BATCH] for at in range(0, len(examples), _BATCH))
    return [json.dumps([example.to_dict() for example in part]).encode() for part in parts]


def feed(service: Service, bodies: list[bytes], model: str = MODEL) -> float:
    """Seconds from the first request until the last is learned."""
    start = time.perf_counter()
    for body in bodies:
        options = {"wait": body is bodies[-1], "timeout": 300}
        reply = service.http.post(
            f"{model}/feedback", headers=JSON, params=options, content=body, timeout=None
        )
        reply.raise_for_status()
    return time.perf_counter() - start


def first_right(client: Client, test: list[Example]) -> float:
    """P@1 in percent."""
    ranked = ([scored.label for scored in one.labels] for one in client.predict_batch(test, k=1))
    return precision((example.labels for example in test), ranked)[0]


def compare(title: str, unit: str, yardstick: str, pairs: list[tuple[float, float]]) -> None:
    own, other = (statistics.median(values) for values in zip(*pairs, strict=True))
    row(title, f"{own:,.0f} {unit}", f"{other:,.0f}, {yardstick}", f"{own / other:.2f}")


def pids(server: Process) -> list[int]:
    """The server's process, and then its children from the oldest."""
    return [server.process.pid, *server.children()]


def cpu_seconds(server: Process) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().split() for pid in pids(server))
    return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def megabytes(server: Process, field: str = "VmRSS", file: str = "status") -> float:
    """A figure of /proc, summed over the server's processes."""
    texts = (Path(f"/proc/{pid}/{file}").read_text() for pid in pids(server))
    return sum(int(re.search(rf"{field}:\s*(\d+) kB", text)[1]) for text in texts) * 1024 / 1e6
