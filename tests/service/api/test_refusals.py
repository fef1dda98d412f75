"""Whatever refuses feedback, `oplt status` and the metrics say so."""

import pytest

from oplt_service.api import app
from oplt_service.api.refusals import TEACHING
from tests.service.processes import RedisServer, until
from tests.service.sites import MODEL, Site, example, run

LARGE = example(1, text="rye " * 50_000)


@pytest.fixture
def seen(capsys):
    def look(replica):
        """The command's exit code and output, and the gauge."""
        code = run("status", "--url", replica.url)
        is_set = 'oplt_refusing_feedback{model="default"} 1' in replica.http.get("/metrics").text
        assert code == is_set
        return " ".join(capsys.readouterr().out.split()) if code else None

    return look


def test_each_named_route_exists():
    routes = [route for router in (*app._STRICT, *app._LENIENT) for route in router.routes]
    assert {route.name for route in routes} >= TEACHING


@pytest.mark.parametrize("route", [f"{MODEL}/feedback", "/annif/v1/projects/default/learn"])
def test_a_full_sqlite_log(tmp_path, seen, route):
    body = [{"text": LARGE["text"], "subjects": [{"uri": "a"}]}] if "annif" in route else LARGE
    with Site(tmp_path) as site:
        replica = site.start()
        assert not seen(replica)
        with replica.replica.log.database.use() as db:
            db.execute("PRAGMA max_page_count = 1")
        assert replica.http.post(route, json=body).status_code == 503
        until(lambda: "\noplt_log_up 0" in replica.http.get("/metrics").text)
        assert "default refuses feedback" in seen(replica)
        assert "disk is full" in seen(replica)
        assert 'feedback_refused_total{model="default"} 1' in replica.http.get("/metrics").text
        with replica.replica.log.database.use() as db:
            db.execute("PRAGMA max_page_count = 1000000")
        until(lambda: "\noplt_log_up 1" in replica.http.get("/metrics").text)
        assert "latest was refused" in seen(replica)
        assert replica.http.post(route, json=body).is_success
        assert not seen(replica)


@pytest.mark.parametrize(
    ("setting", "cause"), [("maxmemory", "Redis is full"), ("min-replicas-to-write", "NOREPLICAS")]
)
def test_a_redis_that_takes_no_writes_shows_before_any_is_tried(tmp_path, seen, setting, cause):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        pairing = (replica := site.start()).replica.pairing
        redis.client.config_set(setting, 1)
        until(lambda: pairing.write_fault)
        assert cause in seen(replica)
        redis.client.config_set(setting, 0)
        until(lambda: not pairing.write_fault)
        assert not seen(replica)


def test_a_learner_that_is_behind(site, seen):
    replica = site.start(max_lag=1)
    with replica.served.paused():
        assert replica.http.post(f"{MODEL}/feedback", json=example(1)).status_code == 202
        assert "max_lag" in seen(replica)
    until(lambda: replica.served.lag == 0)
    assert replica.http.post(f"{MODEL}/feedback", json={"labels": 5}).status_code == 422
    assert not seen(replica)
