"""Upgrades as the manual says. Checks predictions, history, queue, rebuild and erasure."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.chaos.clients import Client
from tests.chaos.predictor import Predictor
from tests.service.processes import RedisServer, Service, settle, until
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import run
from tests.service.stored_bytes import files_with
from tests.upgrade import review

MARKER = "qzmarker"
PERSONAL = [
    {"id": f"p{n}", "text": f"{MARKER} w{n}x0", "labels": [MARKER], "source": "desk"}
    for n in range(20)
]
SPAM = [{"text": f"w{n}x1", "labels": ["spam"], "source": "bot"} for n in range(30)]
PROBES = [f"w{topic}x{topic % 8} w1x1" for topic in range(50)] + [MARKER]
SETTINGS = {"snapshot_seconds": 1, "lease_seconds": 5}


class Replica(Service):
    """It runs `program` until it is upgraded, and then this checkout."""

    program = None

    def command(self):
        return [self.program, "serve"] if self.program else super().command()

    def upgrade(self):
        assert self.stop() == 0
        self.program = None
        self.start()


def upgrade_on_sqlite(directory, program):
    with ExitStack() as running:
        [replica] = _start(running, 1, program, directory)
        reviewer = _review(running, [replica])
        clients = _fill(running, [replica], ["ids", "key"])
        taught = _finish(clients)
        before = _predictions(replica)
        replica.upgrade()
        _assert_alike(_predictions(replica), before)
        return _check([replica], taught, reviewer, directory)


def move_to_redis(directory, program):
    """The earlier release is killed, and its log is moved."""
    with ExitStack() as running:
        redis = running.enter_context(RedisServer(directory / "redis", rdbcompression="no"))
        [replica] = _start(running, 1, program, directory)
        reviewer = _review(running, [replica])
        taught = _finish(_fill(running, [replica], ["ids", "key"]))
        before = _predictions(replica)
        replica.kill()
        assert run("migrate", "--data-dir", str(directory / "data"), "--redis-url", redis.url) == 0
        replica.program, replica.settings["redis_url"] = None, redis.url
        _assert_alike(_predictions(replica.start()), before)
        return _check([replica], taught, reviewer, directory)


def upgrade_on_redis(directory, program):
    """One replica at a time, under load. The other stops learning, but goes on serving."""
    with ExitStack() as running:
        redis = running.enter_context(RedisServer(directory / "redis", rdbcompression="no"))
        new, old = replicas = _start(running, 2, program, directory, redis_url=redis.url)
        reviewer = _review(running, replicas)
        clients = _fill(running, replicas, ["ids", "key", "stream"], redis.client)
        (predictor := Predictor(replicas)).start()
        running.callback(predictor.finish.set)
        Model(old.http).start(epochs=3)  # It ends on the earlier release, around the upgrade.
        new.upgrade()
        assert until(lambda: Model(old.http).call("GET").json()["stopped"])["kind"] == "newer"
        assert Model(new.http).end()["state"] == "done"
        _go_on(clients)
        reviewer.go_on()
        assert Model(old.http).best("w1x0 w1x1") == "one"
        old.upgrade()
        _go_on(clients)
        report = _check(replicas, _finish(clients), reviewer, directory)
        assert not predictor.surprises
        return report | {"batches predicted meanwhile": predictor.answered}


def upgrade_together(directory, program):
    """Both are killed under load, and come back at once. One has workers, and is killed again."""
    with ExitStack() as running:
        redis = running.enter_context(RedisServer(directory / "redis", rdbcompression="no"))
        replicas = _start(running, 2, program, directory, redis_url=redis.url)
        reviewer = _review(running, replicas)
        clients = _fill(running, replicas, ["ids", "key", "stream"], redis.client)
        for replica, settings in zip(replicas, ({"workers": 2}, {"memory": "1MB"}), strict=True):
            replica.kill()
            replica.program, replica.settings = None, replica.settings | settings
        with ThreadPoolExecutor() as threads:
            restarted = threads.submit(replicas[1].start)
            replicas[0].start().kill()
            replicas[0].start()
            restarted.result()
        _go_on(clients)
        return _check(replicas, _finish(clients), reviewer, directory)


def _start(running, count, program, directory, **settings):
    replicas = [Replica(directory, **SETTINGS, **settings) for _ in range(count)]
    for replica in replicas:
        replica.program = program
        running.enter_context(replica)
    return replicas


def _review(running, replicas):
    running.callback((reviewer := review.Reviewer(replicas)).finish.set)
    reviewer.begin()
    reviewer.go_on()
    return reviewer


def _fill(running, replicas, ways, redis=None):
    """Leaves clients sending, after a life with an edit and a rebuild."""
    model = Model(replicas[0].http)
    model.teach(PERSONAL[:10], SPAM)
    clients = _load(running, replicas, ways, redis, "first")
    _go_on(clients)
    model.call("POST", "/predict", json={"text": PERSONAL[0]["text"], "remember": True})
    model.edit("rename", label="1", to="one")
    model.rebuild()
    model.teach(PERSONAL[10:])
    _go_on(clients)
    return clients


def _load(running, replicas, ways, redis, seed):
    clients = [Client(way, [one.url for one in replicas], redis, seed, most=2) for way in ways]
    for client in clients:
        client.start()
        running.callback(client.finish.set)
    return clients


def _go_on(clients):
    goal = sum(len(client.acknowledged) for client in clients) + 300
    until(lambda: sum(len(client.acknowledged) for client in clients) > goal)


def _finish(clients):
    for client in clients:
        client.finish.set()
    until(lambda: not any(client.is_alive() for client in clients))
    assert not [surprise for client in clients for surprise in client.surprises]
    return sum(len(client.acknowledged) for client in clients)


def _predictions(replica):
    model = Model(replica.http)
    model.teach([])  # Its reply comes once all that was logged before is learned.
    results = model.call("POST", "/predict-batch", json={"inputs": PROBES}).json()["results"]
    return [[(one["label"], one["score"]) for one in result["labels"]] for result in results]


def _assert_alike(now, before):
    """Events after the last snapshot are learned by today's rules, so close labels may swap."""
    for ranking, earlier in zip(now, before, strict=True):
        assert dict(earlier).get(ranking[0][0], 0) > earlier[0][1] - 0.15


def _assert_agreed(replicas):
    for model in (Model(replica.http) for replica in replicas):
        model.teach([])
        settle(lambda model=model: model.call("GET").json())
    assert all(_predictions(one) == _predictions(replicas[0]) for one in replicas)
    # A replica may still be logging the scores that it served.
    until(lambda: len({Model(replica.http).digest() for replica in replicas}) == 1)


def _check(replicas, taught, reviewer, directory):
    _assert_agreed(replicas)  # Before any rebuild, which would bring that about too.
    model = Model(replicas[0].http)
    info, history = model.call("GET").json(), model.call("GET", "/history/counts").json()
    assert info["examples"] == taught + len(PERSONAL) + len(SPAM)
    assert (history["taught"], history["incomplete"]) == (info["examples"], None)

    answered = reviewer.check()
    assert not files_with(review.MARKER.encode(), directory)

    assert files_with(MARKER.encode(), directory)
    erasure = model.erase(source="desk")
    assert (erasure["state"], erasure["counts"]["examples"]) == ("done", len(PERSONAL))
    assert not files_with(MARKER.encode(), directory)

    counts = model.rebuild(without={"source": "bot"})["counts"]
    assert (counts["examples"], counts["left_out"]) == (taught, len(SPAM))
    assert (model.best("w1x0 w1x1"), model.call("GET").json()["skipped"]) == ("one", 0)
    _assert_agreed(replicas)
    assert not [replica.output for replica in replicas if "Traceback" in replica.output]
    return {
        "examples acknowledged, learned once and listed": taught,
        "queued records answered, learned once and kept": answered,
        "erased": len(PERSONAL),
    }
