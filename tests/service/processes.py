"""Real servers for tests: each a process on a free port of 127.0.0.1, ended by its own id."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

ROOT = Path(__file__).parents[2]
_taken = set()
# For tests that compare models bit for bit, which a step at a moment of its own choice would upset.
NEVER_IDLE = {"refit_seconds": 10**9}


def free_port():
    """Below the range from which clients get theirs, so that a restart finds it still free."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    while True:
        port = random.SystemRandom().randrange(10_000 + worker % 16, 32_000, 16)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _taken:
            _taken.add(port)
            return port


def until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            raise TimeoutError(f"{code.co_filename}:{code.co_firstlineno} never came true")
        time.sleep(0.02)
    return value


def settle(describe, seconds=600):
    """Wait until the model that a function describes has learned all, and is refitted."""
    until(lambda: not ((info := describe())["lag"] or info["refit"]), seconds)


def need(program):
    """The program's path. Without it the test is skipped, or under CI=true, fails."""
    search = os.pathsep.join([str(ROOT / ".venv/servers/bin"), os.environ.get("PATH", "")])
    if path := shutil.which(program, path=search):
        return path
    message = f"{program} is missing, so its tests were skipped; run `make servers`"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


class Process:
    """A server that can be killed and started again. Use it in a `with` block."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.process = None
        self._output = self.directory / f"output-{self.port}.txt"

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    def launch(self):
        with self._output.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.directory,
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return self

    def start(self):
        return self.launch().wait_until_up()

    def wait_until_up(self):
        # A first start compiles the kernels.
        until(lambda: self.process.poll() is not None or self.is_up(), 240)
        assert self.process.poll() is None, self.output
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def children(self):
        """The ids of the processes that it has started, oldest first. Linux only."""
        pid = self.process.pid
        return [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def environment(self):
        return {k: v for k, v in os.environ.items() if not k.startswith(("OPLT_", "AWS_"))}


class RedisServer(Process):
    """Durable as the docs ask, unless options such as `appendonly="no"` say otherwise."""

    def __init__(self, directory, program="redis-server", **options):
        super().__init__(directory)
        self.program = need(program)
        durable = {"appendonly": "yes", "appendfsync": "always", "save": '""'}
        self.options = {"bind": "127.0.0.1", "port": self.port} | durable | options
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), protocol=2)

    def command(self):
        path = self.directory / "redis.conf"
        path.write_text("".join(f"{k.replace('_', '-')} {v}\n" for k, v in self.options.items()))
        return [self.program, str(path)]

    def is_up(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False


class Service(Process):
    """`oplt serve`. A keyword such as `max_k=10` becomes the variable OPLT_MAX_K."""

    def __init__(self, directory, *, variables=None, **settings):
        super().__init__(directory)
        self.settings = {"data_dir": self.directory / "data", "port": self.port} | settings
        self.variables = variables or {}
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def __exit__(self, *_):
        self.http.close()
        self.kill()

    def command(self):
        return [sys.executable, "-c", "from oplt_command import main; main()", "serve"]

    def environment(self):
        settings = {f"OPLT_{name.upper()}": str(value) for name, value in self.settings.items()}
        return super().environment() | self.variables | settings

    def is_up(self):
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def model_files(self):
        """By the id of its learner and of each worker, the published files that this has mapped."""
        maps = {pid: Path(f"/proc/{pid}/maps").read_text().splitlines() for pid in self.children()}
        return {
            pid: {line.split()[4] for line in lines if "memfd:oplt-model" in line}
            for pid, lines in maps.items()
        }
