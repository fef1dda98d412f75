"""A thousand models on one replica and real Redis, within OPLT_MEMORY.

Each model has learned 2,000 cooking examples. They are imported as copies of ten.
"""

import io
import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.serving import cpu_seconds, megabytes
from oplt import OPLT, Example
from tests.service.processes import RedisServer, Service

_MODELS, _EXAMPLES, _MEMORY = 1000, 2000, "1.5GB"
# The models are imported copies of this many, which the service does not know.
_DISTINCT = 10
_IDLE_SECONDS = 60


def _trained(examples: list[Example]) -> tuple[bytes, str]:
    """A model's file, and a text that it knows."""
    model = OPLT()
    model.learn_examples(examples)
    model.save(file := io.BytesIO())
    return file.getvalue(), examples[0].text


def _milliseconds(service: Service, name: str, text: str) -> float:
    start = time.perf_counter()
    reply = service.http.post(f"/v1/models/{name}/predict", json={"text": text})
    if not reply.raise_for_status().json()["labels"]:
        raise RuntimeError(f"{name} knows nothing of {text}")
    return 1000 * (time.perf_counter() - start)


def main(folder: Path) -> None:
    train, _ = data.examples(folder, "cooking")
    files = [_trained(random.Random(seed).sample(train, _EXAMPLES)) for seed in range(_DISTINCT)]
    heading("Many models", "Measure", "Result")
    with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch, "redis")) as redis:
        settings = {"redis_url": redis.url, "memory": _MEMORY, "max_models": _MODELS + 1}
        with Service(Path(scratch, "oplt"), **settings) as service:
            texts = {}
            for number in range(_MODELS):
                file, texts[f"m{number}"] = files[number % _DISTINCT]
                service.http.put(f"/v1/models/m{number}/file", content=file).raise_for_status()
            first, second = [], []
            for name, text in texts.items():  # The order in which each has just been unloaded.
                first.append(_milliseconds(service, name, text))
                second.append(_milliseconds(service, name, text))
            start = time.perf_counter()
            listed = service.http.get("/v1/models").json()["models"]
            row(f"Listing {len(listed):,} models", f"{time.perf_counter() - start:.1f} s")
            row("Loaded at the end", sum(model["loaded"] for model in listed))
            row("Peak memory of the process", f"{megabytes(service, 'VmHWM'):,.0f} MB")
            for title, times in (
                ("First answer of an unloaded model", first),
                ("Its second", second),
            ):
                slow = statistics.quantiles(times, n=100)[-1]
                row(f"{title}: median, p99", f"{statistics.median(times):.1f}, {slow:.1f} ms")
            time.sleep(10)
            before = cpu_seconds(service)
            time.sleep(_IDLE_SECONDS)
            row("Idle", f"{(cpu_seconds(service) - before) / _IDLE_SECONDS:.1%} of a core")
            threads = len([*Path(f"/proc/{service.process.pid}/task").iterdir()])
            clients = redis.client.info("clients")
            row("Idle threads", threads)
            waiting = f"{clients['connected_clients'] - 1}, {clients['blocked_clients']}"
            row("Idle connections to Redis: open, in use", waiting)
