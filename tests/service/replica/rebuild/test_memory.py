"""A model that has been replaced is freed at once, without waiting for the garbage collector."""

import gc
import weakref

import pytest

from oplt.model.pipeline import Pipeline
from tests.service.processes import until
from tests.service.sites import MODEL, example


@pytest.fixture
def models(monkeypatch):
    """Those that are in memory, and how many there were each time that one was made."""
    alive, counts, create = weakref.WeakSet(), [], Pipeline.__init__

    def counted(model, recipe):
        alive.add(model)
        counts.append(len(alive))
        create(model, recipe)

    monkeypatch.setattr(Pipeline, "__init__", counted)
    gc.disable()
    yield alive, counts
    gc.enable()


def test_an_undo_and_an_erasure_hold_two_models_at_most(site, models):
    (alive, counts), replica = models, site.start()
    batch = [example(n % 20, text=f"word{n % 20} {n}", source=f"s{n % 9}") for n in range(600)]
    replica.http.post(f"{MODEL}/feedback?wait=true", json=batch).raise_for_status()
    site.redis.xadd(site.stream, {"json": '{"id": "never sent", "withdrawn": true}'})
    until(lambda: replica.info()["skipped"])
    for route, body in ("rebuild", {"without": {"source": "s1"}}), ("erase", {"source": "s2"}):
        replica.http.post(f"{MODEL}/predict", json={"text": "word1", "known": ["l2"]})
        replica.http.post(f"{MODEL}/{route}", json=body).raise_for_status()
        until(lambda at=route: replica.http.get(f"{MODEL}/{at}").json()["state"] == "done")
        until(lambda: len(alive) == 1)
    assert len(counts) > 4
    assert max(counts) == 2
