"""A log and a store of a test's own, on which it starts replicas and does damage."""

import json
import secrets
import threading
from contextlib import ExitStack

import pytest

from oplt import OPLT, Example
from oplt_command import main
from tests.service.inprocess import serving
from tests.service.processes import until

MODEL = "/v1/models/default"


def example(number, **fields):
    return {"text": f"word{number} topic{number % 7}", "labels": [f"l{number % 40}"]} | fields


def digest_after(numbers):
    """The digest of a model that learned these examples without any service."""
    model = OPLT()
    model.learn_examples([Example.from_dict(example(number)) for number in numbers])
    return model.digest()


def run(*arguments):
    """The exit code of the command."""
    with pytest.raises(SystemExit) as end:
        main(arguments)
    return end.value.code


class Site(ExitStack):
    """Snapshots are taken only when a test asks, unless its settings say otherwise."""

    def __init__(self, directory, redis_server=None, **settings):
        super().__init__()
        self.directory, self.data = directory, directory / "data"
        self.settings = settings
        if redis_server:
            self.redis, self.prefix = redis_server.client, f"t{secrets.token_hex(6)}"
            self.stream = f"{self.prefix}:{{default}}:events"
            self.settings = {"redis_url": redis_server.url, "redis_prefix": self.prefix} | settings

    def start(self, **settings):
        stack = self.enter_context(ExitStack())
        running = stack.enter_context(serving(self.directory, **self.settings | settings))
        return Handle(running, stack.close)

    def xadd(self, fields):
        return self.redis.xadd(self.stream, fields, nomkstream=True).decode()

    def produce(self, numbers):
        """Log examples as another program would. Returns their stream ids."""
        return [self.xadd({"json": json.dumps(example(number))}) for number in numbers]

    def snapshots(self, name="default"):
        return sorted((self.data / "models" / name / "snapshots").glob("*"))

    def segments(self, name="default"):
        return sorted((self.data / "models" / name / "events").glob("*"))

    def flush(self):
        self.redis.delete(*self.redis.keys(f"{self.prefix}:*"))


class Handle:
    def __init__(self, running, stop):
        self.url, self.http, self.replica = running.url, running.http, running.replica
        self.stop = stop
        self.follower = self.replica.followers.get("default")
        if self.follower and self.replica.is_ready and not self.follower.fault:
            keeper = self.replica.keepers["default"]
            until(lambda: keeper.snapshot or keeper.problem or not self.follower.exists)
        # Keeps the replica's own rounds apart from those that a test asks for.
        self._keeping = threading.Lock()
        if keeper := self.replica.keepers.get("default"):
            keeper.tend = self._one_at_a_time(keeper.tend)

    def _one_at_a_time(self, tend):
        def guarded(**reasons):
            with self._keeping:
                tend(**reasons)

        return guarded

    def crash(self):
        """Stop without the last snapshot."""
        for keeper in self.replica.keepers.values():
            keeper.tend = lambda **_: None
        self.stop()

    def teach(self, numbers, model=MODEL):
        """One event for each example. Returns the last position, once it is learned."""
        for number in numbers:
            reply = self.http.post(f"{model}/feedback?wait=true", json=example(number))
            assert reply.status_code == 200, reply.text
        return reply.json()["position"]

    def snapshot(self):
        """One round of the keeper, now."""
        keeper = self.replica.keepers["default"]
        with self._keeping:
            until(keeper._take_lease)
            keeper._take_snapshot()
            keeper._round(crowded=False)
            self.replica.log.release("default", self.replica.id)

    def info(self, model=MODEL):
        return self.http.get(model).json()

    def best(self, number, model=MODEL, **options):
        reply = self.http.post(f"{model}/predict", json={"text": f"word{number}"} | options)
        assert reply.status_code == 200, reply.text
        return next((scored["label"] for scored in reply.json()["labels"]), None)

    def digest(self, model=MODEL):
        def settled():
            info = self.info(model)
            return info.get("lag") == 0 and not info["stopped"]

        until(settled)
        return self.http.get(f"{model}/digest").json()["digest"]

    def stopped(self):
        return until(lambda: self.info()["stopped"])
