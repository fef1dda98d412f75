"""Runs one replica behind HTTP until it is told to stop."""

import gc
import logging
import resource
import signal
import socket
import sys
import time
from contextlib import closing, suppress
from functools import partial

import orjson
import uvicorn
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

import oplt
from oplt_service import demo
from oplt_service.api.app import create_app
from oplt_service.api.connection import Connection
from oplt_service.api.keys import Keys
from oplt_service.config import Config
from oplt_service.errors import SetupError
from oplt_service.events import DEFAULT_MODEL, Configure, Feedback
from oplt_service.monitoring import logs
from oplt_service.replica.replica import Replica

logger = logging.getLogger("oplt.server")
# A request gives up the GIL several times, and each time waits this long for a busy learner.
_SWITCH_SECONDS = 100e-6
# More objects than a batch of examples keeps alive, so that learning seldom starts a collection.
_GC_OBJECTS = 20_000
_DRAIN_SECONDS = 20
_STOPS = signal.SIGTERM, signal.SIGINT
# Longer than a proxy's own, so that it never sends a request down a connection that is closing.
_KEEP_ALIVE_SECONDS = 75
_EXPOSED_HEADERS = ["Content-Disposition", "Retry-After", "WWW-Authenticate"]
_EXPOSED_HEADERS += ["Oplt-Examples", "Oplt-Incomplete", "Oplt-Missing-Columns", "Oplt-Position"]
_EXPOSED_HEADERS += ["Oplt-Erased", "Oplt-Left-Out", "Oplt-Unknown-Subjects"]


def run(config: Config) -> None:
    """Returns after SIGTERM or Ctrl-C, once open requests are answered and the state is saved."""
    keys = set_up(config)
    with closing(replica := Replica(config)), bind(config) as listener:
        load_kernels()
        start(replica)
        app = create_app(replica, keys)
        listener.listen()
        announce(replica, url_of(config, listener))
        serve(app, config, listener)


def set_up(config: Config) -> Keys:
    """Prepare the process: its log, its signals and its limit on open files."""
    logs.set_up(config.log_format, config.log_level)
    # Uvicorn sends the signal again when it has drained, which would kill the process.
    for stop in _STOPS:
        signal.signal(stop, _exit)
    sys.unraisablehook = _exit_later
    for given, meant in Config.misspelt().items():
        logger.warning("%s is no setting, and has no effect. Did you mean %s?", given, meant)
    with suppress(ValueError):  # The usual 1,024 is too few for a server.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return Keys(config)


def _exit(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut the last snapshot.
    sys.exit(0)


def _exit_later(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finaliser, or in a hook of a fork."""
    if lost.exc_type is SystemExit:
        for stop in signal.SIGTERM, signal.SIGALRM:
            signal.signal(stop, _exit)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
    else:
        sys.__unraisablehook__(lost)


def load_kernels() -> None:
    def report(done: int, total: int) -> None:
        if done % 5 == 0 or done == total:
            logger.info("Compiling the kernels for this machine, once: %d of %d.", done, total)

    oplt.warm_up(progress=report)


def start(replica: Replica) -> None:
    replica.start()
    if replica.config.demo:
        _teach_demo(replica)


def announce(replica: Replica, url: str) -> None:
    log = f"the {replica.log.kind} log at {replica.log.location}"
    logger.info("Serving %s from %s, with snapshots in %s.", url, log, replica.store.address)


def serve(app: ASGIApp, config: Config, listener: socket.socket) -> None:
    server = http_server(app, config)
    gc.freeze()  # The collector would otherwise walk every imported module, mid-request.
    gc.set_threshold(_GC_OBJECTS)
    gc.enable()
    sys.setswitchinterval(_SWITCH_SECONDS)
    server.run([listener])


def url_of(config: Config, listener: socket.socket) -> str:
    host = f"[{config.host}]" if ":" in config.host else config.host
    return f"http://{host}:{listener.getsockname()[1]}"


def http_server(app: ASGIApp, config: Config) -> uvicorn.Server:
    options = uvicorn.Config(
        _with_cors(app, config.allowed_origins),
        http=partial(Connection, timeout=config.request_timeout),  # type: ignore[arg-type]
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    return uvicorn.Server(options)


def _with_cors(app: ASGIApp, origins: list[str]) -> ASGIApp:
    """Outermost, so that a page can read every error too."""
    if not origins:
        return app
    return CORSMiddleware(
        app,
        origins,
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=_EXPOSED_HEADERS,
    )


def bind(config: Config) -> socket.socket:
    """Take the port before the slow part of starting, so that a clash is reported at once."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((config.host, config.port))
    except OSError as error:
        listener.close()
        place = f"{config.host} port {config.port}"
        raise SetupError(f"Cannot listen on {place}: {error.strerror}.") from None
    return listener


def _teach_demo(replica: Replica) -> None:
    """`--demo`: log the example set for the default model, if it is empty, and wait for it."""
    if not replica.serves(DEFAULT_MODEL):
        raise SetupError("--demo fills the model default; add it to --models.")
    served = replica.follow(DEFAULT_MODEL)
    while not (served.fault or (served.ready.is_set() and served.exists)):
        time.sleep(0.01)
    if served.fault or served.model.n_examples or len(served.model.labels):
        served.logger.info("it is in use, so no demo examples are added.")
        return
    examples = [example.to_dict() for example in demo.examples()]
    # So few examples make a chart only if each is sampled.
    replica.writer.append(served, Configure(settings={"sample_every": 1}))
    # One event is whole after any crash, and the key makes a second replica's copy a duplicate.
    position = replica.writer.append(served, Feedback(orjson.dumps(examples)), key=b"oplt-demo")
    while served.position < position and not served.fault:
        time.sleep(0.01)
    served.logger.info("it has learned %d model-labelled demo examples.", served.model.n_examples)
