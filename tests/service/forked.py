"""`oplt serve` as a real process of its own, forked from one that has the kernels loaded."""

import multiprocessing
import os
from multiprocessing import forkserver
from unittest import mock

from tests.service.processes import ROOT, Service


def warm_context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.service.warm"])
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        forkserver.ensure_running()
    return context


class ForkedService(Service):
    def launch(self):
        self._output.touch()
        arguments = self.environment(), self._output
        self.process = _Child(warm_context().Process(target=_serve, args=arguments, daemon=True))
        return self


class _Child:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, process):
        process.start()
        self._process, self.pid, self.kill = process, process.pid, process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self._process.exitcode

    def send_signal(self, signal):
        os.kill(self.pid, signal)


def _serve(environment, output):
    from oplt_command import main

    multiprocessing.current_process().daemon = False  # It may have workers.
    os.environ.clear()
    os.environ.update(environment)
    with output.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    main(["serve"])
