"""Runs the learner and the workers as processes of their own, and replaces any that ends.

They are forked from this one, which has the kernels loaded and no thread, so they start at once and
share its pages. It owns every listening socket, so a connection waits while a process is replaced.

When a worker is killed, only its own connections break. While a killed learner restarts, workers
answer predictions from the last published state, and other requests get 503 after two seconds.
"""

import ctypes
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from oplt_service.api import server
from oplt_service.api.app import create_app
from oplt_service.api.keys import Keys
from oplt_service.config import Config
from oplt_service.errors import SetupError
from oplt_service.monitoring.metrics import count_across_processes
from oplt_service.replica.replica import Replica
from oplt_service.workers.forwarding import Forwarding
from oplt_service.workers.mirror import Mirror
from oplt_service.workers.publisher import Publisher

logger = logging.getLogger("oplt.workers")
_FORK = multiprocessing.get_context("fork")
_PR_SET_PDEATHSIG = 1
# A process is not replaced sooner than this after its start.
_RESTART_SECONDS = 1.0
_BACKLOG = 2048


def run(config: Config) -> None:
    """Returns after SIGTERM or Ctrl-C, once open requests are answered and the state is saved."""
    if sys.platform != "linux":
        raise SetupError("--workers needs Linux. Run several replicas on one Redis instead.")
    keys = server.set_up(config)
    with (
        server.bind(config) as public,
        tempfile.TemporaryDirectory(prefix="oplt-") as folder,
        _listen(f"{folder}/requests") as requests,
        _listen(f"{folder}/models") as models,
    ):
        server.load_kernels()
        count_across_processes(folder)
        gc.freeze()  # A collection would write to every page that the processes share.
        _Supervisor(config, keys, public, requests, models).run()


class _Supervisor:
    def __init__(self, config: Config, keys: Keys, *sockets: socket.socket) -> None:
        self._config, self._keys = config, keys
        self._public, self._requests, self._models = sockets
        self._running: dict[str, tuple[BaseProcess, Callable[[], None], float]] = {}
        self._first_start: Connection | None = None

    def run(self) -> None:
        try:
            self._start_first_learner()
            for number in range(1, self._config.workers + 1):
                self._start(f"worker-{number}", self._answer)
            while True:
                wait([process.sentinel for process, _, _ in self._running.values()], 0.5)
                self._keys.reload()  # For the processes that are forked later.
                for name, (process, work, started) in self._running.copy().items():
                    if not process.is_alive():
                        logger.error(
                            "The %s ended with %s, and is replaced.", name, process.exitcode
                        )
                        time.sleep(max(0, started + _RESTART_SECONDS - time.monotonic()))
                        self._start(name, work)
        finally:
            self._stop()

    def _start_first_learner(self) -> None:
        """A set-up that cannot work ends the service now. Later, the workers are worth keeping."""
        outcome, self._first_start = _FORK.Pipe(duplex=False)
        with outcome:
            with self._first_start:
                self._start("learner", self._learn)
            self._first_start = None
            try:
                refusal = outcome.recv()
            except EOFError:
                refusal = "The learner failed as it started. The log above has the cause."
        if refusal:
            raise SetupError(refusal)

    def _start(self, name: str, work: Callable[[], None]) -> None:
        def run_until_orphaned() -> None:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() == supervisor:
                work()

        supervisor, process = os.getpid(), _FORK.Process(target=run_until_orphaned, name=name)
        process.start()
        self._running[name] = process, work, time.monotonic()

    def _stop(self) -> None:
        """The workers go first, as their open requests may need the learner."""
        self._public.close()
        processes = [process for process, _, _ in self._running.values()]
        for group in processes[1:], processes[:1]:
            for process in group:
                process.terminate()
            for process in group:
                process.join()

    def _learn(self) -> None:
        report = self._first_start.send if self._first_start else logger.error
        try:
            with closing(replica := Replica(self._config)):
                publisher = Publisher(replica, self._models)
                server.start(replica)
                app = create_app(replica, self._keys)
                app.state.metrics.processes = publisher.processes
                if self._first_start:
                    self._public.listen(_BACKLOG)
                    server.announce(replica, server.url_of(self._config, self._public))
                    self._first_start.send(None)
                self._public.close()
                server.serve(app, self._config, self._requests)
        except SetupError as error:
            report(str(error))

    def _answer(self) -> None:
        mirror = Mirror(self._config, self._models.getsockname())
        app = create_app(mirror, self._keys)
        mirror.has_learner.wait()
        front = Forwarding(app, self._requests.getsockname(), mirror.has_learner.is_set)
        server.serve(front, self._config, self._public)


def _listen(path: str) -> socket.socket:
    return socket.create_server(path, family=socket.AF_UNIX, backlog=_BACKLOG)
