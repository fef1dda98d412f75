"""A log that is away or full."""

import pytest

from oplt_service.errors import SetupError
from tests.service.processes import RedisServer, until
from tests.service.sites import MODEL, Site, digest_after, example


def test_while_redis_is_down_predictions_go_on_and_feedback_comes_back_by_itself(tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        replica = site.start()
        replica.teach([1])
        redis.kill()
        refusal = replica.http.post(f"{MODEL}/feedback", json=example(2))
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert replica.best(1) == "l1"
        assert replica.http.get("/readyz").status_code == 200
        until(lambda: "Redis cannot be reached" in str(replica.info()["warnings"]))
        redis.start()
        until(lambda: replica.http.post(f"{MODEL}/feedback", json=example(2)).status_code == 202)
        assert replica.digest() == digest_after([1, 2])


@pytest.mark.slow
def test_a_full_redis_refuses_whole_requests_and_is_freed_by_trimming(tmp_path):
    with RedisServer(tmp_path / "redis", maxmemory="4mb") as redis, Site(tmp_path, redis) as site:
        replica, accepted = site.start(), 0
        batch = [example(1, text="rye" + " " * 10_000)] * 10
        with replica.served.paused():  # No snapshot, so no trim.
            while (reply := replica.http.post(f"{MODEL}/feedback", json=batch)).is_success:
                accepted += len(batch)
            assert (reply.status_code, "Redis is full" in reply.text) == (503, True)
            assert site.redis.xlen(site.stream) == 1 + accepted // len(batch)
        # One more may fit as soon as Redis frees a client's buffer. As many again need a trim.
        for _ in range(accepted // len(batch)):
            until(lambda: replica.http.post(f"{MODEL}/feedback?wait=true", json=batch).is_success)
        assert replica.info()["examples"] == 2 * accepted > 0
        assert site.segments()


def test_a_replica_that_starts_while_redis_is_down_predicts_from_its_snapshot(tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        replica = site.start()
        position = replica.teach([1])
        replica.stop()
        site.produce([2])
        redis.kill()
        replica = site.start(ready=False)
        until(replica.served.ready.is_set)
        assert (replica.best(1, after=position), replica.best(2)) == ("l1", None)
        assert replica.http.post(f"{MODEL}/feedback", json=example(3)).status_code == 503
        assert replica.http.get("/readyz").status_code == 503
        redis.start()
        until(lambda: replica.http.get("/readyz").status_code == 200)
        replica.teach([3])
        assert replica.digest() == digest_after([1, 2, 3])


def test_if_another_log_then_answers_it_is_neither_read_nor_written(tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        replica = site.start()
        replica.teach([1])
        replica.stop()
        site.produce([2])
        site.redis.set(f"{site.prefix}:identity", "another")
        redis.kill()
        replica = site.start(ready=False)
        redis.start()
        until(lambda: "belongs to another log" in str(replica.info().get("warnings")))
        assert replica.http.post(f"{MODEL}/feedback", json=example(3)).status_code == 503
        assert (replica.best(1), replica.best(2)) == ("l1", None)
        assert site.redis.xlen(site.stream) == 3


def test_a_first_start_needs_the_log_so_that_a_mistyped_address_is_told(tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        redis.kill()
        with pytest.raises(SetupError, match="cannot be reached"):
            site.start(startup_timeout=0.01)
