"""Replicas inside the test's process: the real thing, without seconds of start-up."""

import socket
import threading
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import httpx

from oplt_service.api.app import create_app
from oplt_service.api.keys import Keys
from oplt_service.api.server import http_server
from oplt_service.config import Config
from oplt_service.replica.replica import Replica
from tests.service.processes import until


@cache
def bare_app():
    """Its routes and its schema depend on no setting, and need no running replica."""
    return create_app(SimpleNamespace(config=Config.model_construct()), None)


@contextmanager
def serving(directory, *, ready=True, **settings):
    """A replica behind real HTTP, with `.url`, the httpx client `.http`, and `.replica`."""
    config = Config.load(**{"data_dir": directory / "data"} | settings)
    keys, replica = Keys(config), Replica(config)
    app = create_app(replica, keys)
    # FastAPI would build every route's validators anew, which is most of a start.
    app.router = bare_app().router
    server = http_server(app, config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        try:
            replica.start()
            thread.start()
            until(lambda: server.started and (replica.is_ready or not ready), 240)
            with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as http:
                yield SimpleNamespace(url=url, http=http, replica=replica, app=app)
        finally:
            server.should_exit = server.force_exit = True
            if thread.is_alive():
                thread.join()
            replica.close()
