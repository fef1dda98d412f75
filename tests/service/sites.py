"""A log and a store of a test's own, on which it starts replicas and does damage."""

import json
import secrets
import threading
from contextlib import ExitStack, suppress

import pytest

from oplt import OPLT, Example
from oplt_command import main
from oplt_service.replica.snapshotter import _OvertakenError
from tests.service.inprocess import serving
from tests.service.processes import NEVER_IDLE, until

MODEL = "/v1/models/default"


def example(number, **fields):
    return {"text": f"word{number} topic{number % 7}", "labels": [f"l{number % 40}"]} | fields


def digest_after(numbers):
    """The digest of a model that learned these examples without any service."""
    model = OPLT()
    given = (one if isinstance(one, dict) else example(one) for one in numbers)
    model.learn_examples(list(map(Example.from_dict, given)))
    return model.digest()


def run(*arguments):
    """The exit code of the command."""
    with pytest.raises(SystemExit) as end:
        main(arguments)
    return end.value.code


class Site(ExitStack):
    """No snapshot is taken unasked, and no idle refit made, unless its settings say otherwise."""

    def __init__(self, directory, redis_server=None, **settings):
        super().__init__()
        self.directory, self.data = directory, directory / "data"
        self.settings = settings = NEVER_IDLE | settings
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
        self.served = self.replica.models.get("default")
        if self.served and self.replica.is_ready and not self.served.fault:
            served = self.served
            until(
                lambda: served.snapshot.cursor.ordinal or served.snapshot_error or not served.exists
            )
        # Keeps the replica's own rounds apart from those that a test asks for.
        self._snapshotting = threading.Lock()
        if snapshotter := self.replica.snapshotters.get("default"):
            snapshotter.run_if_due = self._one_at_a_time(snapshotter.run_if_due)

    def _one_at_a_time(self, run):
        def guarded(**reasons):
            with self._snapshotting:
                run(**reasons)

        return guarded

    def crash(self):
        """Stop without the last snapshot, the last counts, or a word about its rebuilds."""
        self.replica.loaded.log_traffic = self.replica.rebuilds._note = lambda *_: None
        for snapshotter in self.replica.snapshotters.values():
            snapshotter.run_if_due = lambda **_: None
        self.stop()

    def teach(self, numbers, model=MODEL):
        """One event for each example. Returns the last position, once it is learned."""
        for number in numbers:
            reply = self.http.post(f"{model}/feedback?wait=true", json=example(number))
            assert reply.status_code == 200, reply.text
        return reply.json()["position"]

    def snapshot(self):
        """One round of the snapshotter, now."""
        snapshotter = self.replica.snapshotters["default"]
        with self._snapshotting:
            until(snapshotter._take_lease)
            with suppress(_OvertakenError):
                snapshotter._take_snapshot()
                snapshotter._round(log_is_full=False)
            self.replica.log.leases.hold("default", self.replica.id, 0)

    def info(self, model=MODEL):
        return self.http.get(model).json()

    def best(self, number, model=MODEL, **options):
        """Unless `reviewed` is given, it leaves no trace in the model."""
        asked = {"text": f"word{number}", "reviewed": False} | options
        reply = self.http.post(f"{model}/predict", json=asked)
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
