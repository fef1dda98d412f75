"""One replica serves most of these tests, each with a model of its own."""

import secrets
import threading
from contextlib import contextmanager

import pytest

from tests.service.inprocess import serving
from tests.service.processes import NEVER_IDLE, until
from tests.service.replica.rebuild.driving import (
    Model,
)
from tests.service.sites import Site


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("rebuild"), **NEVER_IDLE) as running:
        yield running


@pytest.fixture
def create(running):
    def create(**settings):
        model = Model(running.http, f"m{secrets.token_hex(4)}")
        assert running.http.put(model.path, json=settings).status_code == 201
        return model

    return create


@pytest.fixture
def m(create):
    return create()


@pytest.fixture
def held(monkeypatch):
    """Holds a rebuild, within the block, just after its first call of a method."""

    @contextmanager
    def held(kind, method):
        reached, release, real = threading.Event(), threading.Event(), getattr(kind, method)

        def waiting(*arguments):
            result = real(*arguments)
            if threading.current_thread().name.startswith("rebuild "):
                reached.set()
                release.wait()
            return result

        with monkeypatch.context() as patch:
            patch.setattr(kind, method, waiting)
            try:
                yield lambda: until(reached.is_set)
            finally:
                release.set()

    return held


@pytest.fixture
def alone(tmp_path):
    with Site(tmp_path) as site:
        yield site
