"""A reader who types in a page: one folder, one shell, one Python and one service."""

import json
import multiprocessing
import os
import re
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

import httpx

from tests.docs import children, shown
from tests.docs.pages import blocks
from tests.service.forked import warm_context
from tests.service.processes import ROOT, RedisServer, free_port, need, until

_HERE = Path(__file__).parent
_PROGRAMS = "cat cp cut grep gzip head ls mkdir mv rm sed sort tail tr wc"
_PROSE = {"text"}
_NEEDS_SERVICE = re.compile(
    r":8000\b|XADD|\boplt (?!train|evaluate|predict|convert|compare|inspect)"
)


def follow(text, folder, *, start="examples"):
    """Run a page's blocks in order, in a copy of examples/. The first that fails raises."""
    wanted = [block for block in blocks(text) if "not run" not in block.marks]
    if all(block.language in _PROSE and not block.marks for block in wanted):
        return
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=_leftovers)
    with ExitStack() as stack:
        on_redis = any(re.search(r"redis-cli|redis://|import redis", b.code) for b in wanted)
        redis = stack.enter_context(RedisServer(folder / "redis")) if on_redis else None
        reader = Reader(stack, folder / start, redis)
        if any(_NEEDS_SERVICE.search(b.code + b.marks.get("given", "")) for b in wanted):
            reader.serve()
        for block in wanted:
            try:
                reader.run(block)
            except AssertionError as error:
                raise AssertionError(f"Line {block.line}:\n{block.code}\n{error}") from None


_leftovers = shutil.ignore_patterns("*.oplt", "oplt-data")


class Reader:
    def __init__(self, stack, folder, redis):
        self._stack, self._folder, self._redis = stack, folder, redis
        # Not under pytest's folder, whose path can be too long for a socket.
        self._home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._port = free_port()
        self._url = f"http://127.0.0.1:{self._port}"
        self._ports = [self._port, *([redis.port] if redis else [])]
        self._environment = self._make_environment()
        self._service = self._python = None
        self._output = ""
        self._listen_for_commands()

    def serve(self):
        assert self._serve(["serve"], self._folder, self._environment) == 0

    def run(self, block):
        marks, code = block.marks, self._localised(block.code)
        if "given" in marks:
            language = "python" if block.language in ("python", "pycon") else "sh"
            self._run(language, self._localised(marks["given"]))
        if "output" in marks or ("real output" in marks and self._environment["TUTORIAL_FILE"]):
            shown.check(code, self._output)
        elif block.language not in _PROSE:
            self._run(block.language, code)

    def _run(self, language, code):
        if language == "sh":
            self._output = self._in_shell(code)
        elif language in ("python", "pycon"):
            self._output = self._in_python(getattr(children, language), code)
        else:
            raise AssertionError(f"A block in {language or 'no language'} needs a mark.")

    def _localised(self, code):
        code = re.sub(r"(127\.0\.0\.1|localhost):8000\b", f"127.0.0.1:{self._port}", code)
        if self._redis:
            code = re.sub(r"redis://(127\.0\.0\.1|localhost)(:6379)?\b(?!:)", self._redis.url, code)
        return code

    def _make_environment(self):
        (programs := self._home / "bin").mkdir()
        for name in _PROGRAMS.split():
            (programs / name).symlink_to(shutil.which(name))
        shut = self._stack.enter_context(socket.socket())
        shut.bind(("127.0.0.1", 0))
        environment = {
            "PATH": str(programs),
            "HOME": str(self._home),
            "LANG": "C.UTF-8",
            # The kernels stay where they were compiled, although HOME moves.
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR", ""),
            "TUTORIAL_FILE": os.environ.get("TUTORIAL_FILE", ""),
            "OPLT_PORT": str(self._port),
            "OPLT_URL": self._url,
            "DOCS_PYTHON": sys.executable,
            "DOCS_RELAY": str(_HERE / "relay.py"),
            "DOCS_SOCKET": str(self._home / "commands"),
            "DOCS_CURL": need("curl"),
            "DOCS_SHUT_PORT": str(shut.getsockname()[1]),
        }
        if self._redis:
            environment |= {"OPLT_REDIS_URL": self._redis.url, "DOCS_REDIS_CLI": need("redis-cli")}
        return environment

    def _in_shell(self, code):
        assert not re.search(r"[^&]&\s*(#.*)?$", code, re.MULTILINE), "A job in the background."
        (state := self._home / "variables.sh").touch()
        script = f'. "$1"; . "$2"; cd "$PWD"\n{code}\nexport -p >"$2"'
        done = subprocess.run(
            [need("bash"), "--norc", "-c", script, "block", _HERE / "shell.sh", state],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"Exit code {done.returncode}:\n{done.stdout}"
        for reply in re.findall(r"^# ([{\[].*)", code, re.MULTILINE):
            shown.check(reply, done.stdout)
        return done.stdout

    def _in_python(self, run, code):
        if not self._python:
            self._python, theirs = multiprocessing.Pipe()
            with theirs:
                self._fork(children.interpreter, self._folder, self._environment, theirs)
        self._python.send((run, code))
        output, failure = self._python.recv()
        assert not failure, failure
        return output

    def _listen_for_commands(self):
        def handle(connection, *_):
            numbers = socket.recv_fds(connection, 1, 3)[1]
            with ExitStack() as stack:
                streams = [stack.enter_context(Connection(number)) for number in numbers]
                request = json.load(stack.enter_context(connection.makefile()))
                code = self._command(*request, streams)
            connection.sendall(b"%d" % code)

        server = socketserver.ThreadingUnixStreamServer(self._environment["DOCS_SOCKET"], handle)
        server.daemon_threads = True
        self._stack.enter_context(server)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self._stack.callback(server.shutdown)

    def _command(self, arguments, folder, environment, streams):
        if arguments[:1] == ["serve"] and "--help" not in arguments:
            return self._serve(arguments, folder, environment)
        process = self._fork(children.command, folder, environment, arguments, streams)
        process.join()
        return process.exitcode

    def _serve(self, arguments, folder, environment):
        """As in another terminal: it takes the place of the last service, and stays."""
        if self._service:
            self._service.terminate()
            self._service.join()
        with Connection(os.open(os.devnull, os.O_RDWR)) as nothing, Connection(os.dup(2)) as log:
            streams = [nothing, log, log]
            self._service = self._fork(children.command, folder, environment, arguments, streams)
        with httpx.Client(base_url=self._url, trust_env=False, verify=False) as http:
            until(lambda: not self._service.is_alive() or _is_ready(http), 240)
        return 0 if self._service.is_alive() else 1

    def _fork(self, target, folder, environment, *arguments):
        place = folder, environment, self._ports
        process = warm_context().Process(target=target, args=(place, *arguments))
        process.start()
        self._stack.callback(process.join)
        self._stack.callback(process.kill)
        return process


def _is_ready(http):
    try:
        return http.get("/readyz").status_code == 200
    except httpx.TransportError:
        return False
