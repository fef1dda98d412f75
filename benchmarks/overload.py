"""The service under three loads that are too much for it: its memory, and a small prediction.

Each load runs once on one process, while a client asks for a small prediction every 10 ms.
"""

import json
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.serving import MODEL, batches, feed, megabytes
from tests.service.processes import Service

_BYTES = 30_000_000


def _open(service: Service, route: str, size: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=300)
    head = f"POST {MODEL}/{route} HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def _status(connection: socket.socket) -> str:
    return connection.recv(12)[9:].decode() or "closed"


def _at_once(service: Service, route: str, body: bytes, count: int) -> list[str]:
    def send(_: int) -> str:
        with _open(service, route, len(body)) as connection:
            connection.sendall(body)
            return _status(connection)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(send, range(count)))


def _stalled(service: Service, count: int) -> list[str]:
    with ExitStack() as stack:
        opened = [stack.enter_context(_open(service, "feedback", _BYTES)) for _ in range(count)]
        for connection in opened:
            connection.sendall(b" " * 10**6)
        statuses = list(map(_status, opened))
        for connection in opened:
            with suppress(ConnectionError):
                while connection.recv(2**16):
                    pass
        return statuses


def _report(title: str, service: Service, overload: Callable[[], list[str]]) -> None:
    waits, is_over = [], threading.Event()

    def predict() -> None:
        while not is_over.wait(0.01):
            start = time.perf_counter()
            service.http.post(f"{MODEL}/predict", json={"text": "rye bread"}).raise_for_status()
            waits.append(time.perf_counter() - start)

    Path(f"/proc/{service.process.pid}/clear_refs").write_text("5")
    before, start = megabytes(service), time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        predicting = thread.submit(predict)
        try:
            statuses = Counter(overload())
        finally:
            is_over.set()
        predicting.result()
    rise, seconds = megabytes(service, "VmHWM") - before, time.perf_counter() - start
    replies = ", ".join(f"{count} × {status}" for status, count in sorted(statuses.items()))
    row(title, replies, f"{seconds:.1f}", f"{rise:.0f}", f"{1000 * max(waits):.0f}")


def main(folder: Path) -> None:
    train, _ = data.examples(folder, "cooking")
    long = " ".join(example.text for example in train)[:100_000]
    texts = json.dumps({"inputs": [long] * (_BYTES // len(json.dumps(long)))}).encode()
    smaller = json.dumps({"inputs": [long] * 25}).encode()
    empty = b"[" + b"{}," * (_BYTES // 3) + b"{}]"
    loads = {
        "24 batches of long texts, 30 MB each": lambda s: _at_once(s, "predict-batch", texts, 24),
        "24 batches of long texts, 2.5 MB each": lambda s: _at_once(
            s, "predict-batch", smaller, 24
        ),
        "8 arrays of `{}`, 30 MB each": lambda s: _at_once(s, "feedback", empty, 8),
        "900 uploads that stall after 1 MB": lambda s: _stalled(s, 900),
    }
    columns = "Replies", "Until the last ends, s", "Memory rise, MB", "Slowest small prediction, ms"
    heading("Overload", "Load", *columns)
    for title, overload in loads.items():
        with tempfile.TemporaryDirectory() as scratch, Service(scratch) as service:
            feed(service, batches(train))
            _report(title, service, lambda: overload(service))  # noqa: B023
