"""The service on real Redis: requests a second, latency under learning, feedback, start-up.

Each figure is the median of five turns beside its yardstick, in wall time. It needs `wrk`, which
shares the cores.
"""

import math
import os
import statistics
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from benchmarks import data, systems
from benchmarks.measuring import heading, row
from benchmarks.serving import MODEL, EmptyApp, batches, compare, feed, load, pids, write_script
from tests.service.processes import RedisServer, Service

_TURNS = 5
# Work for this long keeps the learner busy all through a measurement.
_BACKLOG_SECONDS = 8


@contextmanager
def _a_core_each(service: Service):
    """The learner gets one core. The worker shares another with wrk, which inherits it."""
    cores = os.sched_getaffinity(0)
    _, learner, worker = pids(service)

    def confine(for_learner: set[int], for_others: set[int]) -> None:
        os.sched_setaffinity(0, for_others)
        for pid, chosen in (learner, for_learner), (worker, for_others):
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setaffinity(int(thread), chosen)

    confine({min(cores)}, {max(cores)})
    yield
    confine(cores, cores)


def _latencies(
    service: Service, redis: RedisServer, bodies: list[bytes], script: Path
) -> tuple[float, float]:
    """While learning, and idle. The stream is filled beforehand, so that no sender competes."""
    idle = load(service, script, 1).p99
    stream = f"{service.settings['redis_prefix']}:{{default}}:events"
    with redis.client.pipeline() as entries:
        for body in bodies:
            entries.xadd(stream, {"json": body})
        last = entries.execute()[-1].decode()
    service.http.get(MODEL)  # It may have been idle.
    busy = load(service, script, 1).p99
    if not service.http.get(MODEL).json()["lag"]:
        raise RuntimeError("the learner ran out of work")
    query = {"text": "", "after": last, "timeout": 300}
    service.http.post(f"{MODEL}/predict", json=query, timeout=None).raise_for_status()
    return busy, idle


def _feed_anew(service: Service, bodies: list[bytes]) -> float:
    service.http.delete(MODEL).raise_for_status()
    return feed(service, bodies)


def _compare_rates(title: str, service: Service, empty: EmptyApp, script: Path) -> None:
    loads = [(load(service, script, 8), load(empty, script, 8)) for _ in range(_TURNS)]
    pairs = [(own.rate, other.rate) for own, other in loads]
    compare(f"Predict, {title}", "requests/s", "an empty route", pairs)
    pairs = [(own.cpu, other.cpu) for own, other in loads]
    compare(f"Processor time of one, {title}", "µs", "an empty route", pairs)


def main(folder: Path) -> None:
    train, test = data.examples(folder, "cooking")
    bodies = batches(train)
    heading("Service", "Measure", "oplt", "Yardstick", "Ratio")
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer(Path(scratch, "redis")) as redis,
        EmptyApp(Path(scratch, "empty")) as empty,
    ):
        script = write_script(Path(scratch), test)
        peer = systems.measure(systems.napkinxc, data.matrices(folder, "cooking"), online=True)
        for workers, title in (0, "one process"), (1, "one worker"):
            settings = {"redis_url": redis.url, "redis_prefix": workers, "workers": workers}
            with Service(Path(scratch, title), snapshot_bytes="1GB", **settings) as service:
                rates = [len(train) / _feed_anew(service, bodies) for _ in range(_TURNS)]
                pairs = [(rate, len(train) / peer.train_seconds) for rate in rates]
                compare(f"Feedback until learned, {title}", "examples/s", "napkinXC online", pairs)
                _compare_rates(title, service, empty, script)
                backlog = bodies * math.ceil(_BACKLOG_SECONDS * max(rates) / len(train))
                with _a_core_each(service) if workers else nullcontext():
                    pairs = [_latencies(service, redis, backlog, script) for _ in range(_TURNS)]
                compare(f"Predict p99 while learning flat out, {title}", "µs", "when idle", pairs)
                starts = []
                for _ in range(_TURNS):
                    service.stop()
                    start = time.perf_counter()
                    service.start()
                    starts.append(time.perf_counter() - start)
                row(
                    f"Warm start until ready, {title}", f"{statistics.median(starts):.1f} s", "", ""
                )
                service.http.delete(MODEL).raise_for_status()
                service.http.patch(MODEL, json={"preset": "fast"}).raise_for_status()
                feed(service, bodies)
                _compare_rates(f"{title}, `fast`", service, empty, script)
