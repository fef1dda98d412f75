"""The fault trial. The seed fixes the examples and the order of kills; timing stays free."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, suppress

from oplt_service.archive import ModelArchive
from oplt_service.archive.directory import DirectoryStore
from oplt_service.events import START
from oplt_service.log.redis import RedisLog
from oplt_service.log.sqlite import SqliteLog
from tests.chaos.clients import Client
from tests.chaos.eraser import Eraser
from tests.chaos.predictor import REQUEST, Predictor
from tests.chaos.rebuilder import POISON, Rebuilder
from tests.chaos.reference import End, learn_undisturbed
from tests.service.forked import ForkedService
from tests.service.processes import RedisServer, until

# The clients never pause for long, so any gap between two of their events has to count as idle.
SOON_IDLE = {"refit_seconds": 0.001}
# Every trial must have had these; the last only if it has workers.
MIX = "refit steps logged", "events with served counts", "answers of fresh workers"


def run_trial(directory, log, kills, seed, program="redis-server", **options):
    """Returns what happened, in counts. Raises AssertionError if a promise was broken."""
    data, report = directory / "data", Counter()
    settings = {"data_dir": data, "snapshot_seconds": 0.1, "lease_seconds": 0.5}
    settings |= SOON_IDLE | options
    with ExitStack() as running:
        redis = None
        if log == "redis":
            redis = running.enter_context(
                RedisServer(directory / "redis", program, rdbcompression="no")
            )
            settings["redis_url"] = redis.url
        replicas = [
            running.enter_context(ForkedService(directory, **settings))
            for _ in range(2 if redis else 1)
        ]
        urls = [replica.url for replica in replicas]
        ways = ["ids", "key", "stream"] if redis else ["ids", "key"]
        clients = [Client(way, urls, redis and redis.client, seed) for way in ways]
        eraser = Eraser(urls, [data, directory / "redis"], seed)
        rebuilder, predictor = Rebuilder(urls, eraser, seed), Predictor(replicas)
        callers = [*clients, rebuilder, predictor]
        for client in callers:
            client.start()
            running.callback(client.finish.set)
        _kill_at_random(random.Random(seed), kills, replicas, redis, data, report)
        until(rebuilder.has_rolled_back.is_set, 300)
        rebuilder.finish.set()  # Each rebuild puts the next refit off.
        until(lambda: not rebuilder.is_alive(), 300)
        await_mix([predictor], settings, "default")
        for client in callers:
            client.finish.set()
        until(lambda: not any(client.is_alive() for client in callers), 300)
        assert not [surprise for client in [*callers, eraser] for surprise in client.surprises]

        ends = [end_of(replica) for replica in replicas]
        for replica in replicas:
            assert replica.stop() == 0
            assert "Traceback" not in replica.output
            assert "has lost events" not in replica.output
            assert "is not used" not in replica.output
            report["snapshots"] += replica.output.count("snapshot at")
        ends.append(end_of(replicas[0].start()))
        assert replicas[0].stop() == 0
        entries = whole_log(RedisLog(redis.url) if redis else SqliteLog(data), data, report)

    acknowledged = set().union(*(client.acknowledged for client in clients))
    # A rebuild would cure a fault from before it, so the end alone proves too little.
    learned, repeats = learn_undisturbed(entries, report, ends, rebuilder.digests, POISON)
    report["digests checked on the way"] = len(rebuilder.digests)
    assert learned == acknowledged
    assert ends[-1].position == str(entries[-1].position)
    report["examples acknowledged, and learned once"] = len(acknowledged)
    report["examples logged again, and dropped"] = repeats
    report["erasures done, and no marker found"] = eraser.done
    report["erasures given up after ten kills, and repeated"] = eraser.incomplete
    report["requests retried"] = sum(client.counts["retries"] for client in clients)
    return conclude(report, [predictor], settings)


def await_mix(predictors, settings, name):
    """A few faults can be over before the model has had a refit, or a worker a quiet moment."""

    def has_archived_a_refit():
        archive, cursor = ModelArchive(DirectoryStore(settings["data_dir"]), name), START
        while entries := archive.entries_after(cursor):
            if any(entry.fields.get(b"type") == b"refit" for entry in entries):
                return True
            cursor = cursor.past(entries[-1], len(entries))
        return False

    until(has_archived_a_refit, 300)
    until(lambda: any(one.fresh for one in predictors) or not settings.get("workers"), 300)


def conclude(report, predictors, settings):
    report["batches predicted"] = sum(predictor.answered for predictor in predictors)
    report["answers of fresh workers"] = sum(predictor.fresh for predictor in predictors)
    for name in MIX if settings.get("workers") else MIX[:-1]:
        assert report[name], f"the trial had no {name}"
    return dict(sorted(report.items()))


def _kill_at_random(chance, kills, replicas, redis, data, report):
    choices = [[replica] for replica in replicas]
    if redis:
        choices = [*choices, *choices, [redis], [redis], replicas, [redis, *replicas]]
    moments = {
        "kills at a random moment": None,
        "kills as a snapshot or segment is written": data / "tmp",
        "kills between archiving and trimming, or just after": data / "models/default/events",
        "kills as a rebuild switches": data / "models/default/files",
    }
    for _ in range(kills):
        victims, moment = chance.choice(choices), chance.choice(list(moments))
        time.sleep(chance.uniform(0, 0.6))
        if moments[moment] and not _await_new_file(moments[moment]):
            moment = "kills at a random moment"
        workers = (
            victims[-1].children() if getattr(victims[-1], "settings", {}).get("workers") else []
        )
        # A service whose first learner dies takes that for a set-up that cannot work.
        if len(workers) > 1 and chance.random() < 0.7:
            with suppress(ProcessLookupError):
                os.kill(chance.choice(workers), signal.SIGKILL)
            report["processes killed: a learner or a worker"] += 1
            continue
        for victim in victims:
            assert victim.process.poll() is None, victim.output
            victim.process.kill()
        report[moment] += 1
        for victim in victims:
            victim.kill()
            report["processes killed: " + ("Redis" if victim is redis else "replicas")] += 1
        time.sleep(chance.uniform(0, 0.2))
        for victim in victims:
            victim.launch()
        # Otherwise the next kill may fall on a process that is still starting.
        if chance.random() < 0.7:
            for victim in victims:
                victim.wait_until_up()
    for server in filter(None, [redis, *replicas]):
        server.wait_until_up()


def _await_new_file(folder):
    def files():
        return set(folder.iterdir()) if folder.is_dir() else set()

    # A rebuild has the whole history to learn first.
    before, deadline = files(), time.monotonic() + (6 if folder.name == "files" else 2)
    while time.monotonic() < deadline:
        if files() - before:
            return True
        time.sleep(0.0005)
    return False


def end_of(replica, name="default", may_fork=False):
    path = f"/v1/models/{name}"

    def at_rest():
        """All replies are of one position, or a rebuild could begin between them."""
        info = replica.http.get(path).json()
        assert info.get("stopped") is None, info
        warnings = [
            one for one in info.get("warnings", ()) if not (may_fork and "has lost events" in one)
        ]
        if info.get("lag", True) or info["refit"] or warnings:
            return None
        rebuild = replica.http.get(f"{path}/rebuild")
        if rebuild.status_code == 503 or rebuild.json()["state"] == "running":
            return None
        asked = REQUEST | {"reviewed": False, "after": (position := info["position"])}
        answer = replica.http.post(f"{path}/predict-batch", json=asked).json()
        seen = replica.http.get(f"{path}/digest").json()
        assert info["skipped"] == 0
        if not answer.get("position") == seen.get("position") == position:
            return None
        rankings = [[(y["label"], y["score"]) for y in one["labels"]] for one in answer["results"]]
        return End(position, seen["digest"], info["examples"], rankings)

    return until(at_rest)


def whole_log(log, data, report, name="default"):
    """Every entry ever logged: the archive's, and then those that are still in the log."""
    archive, entries, cursor = ModelArchive(DirectoryStore(data), name), [], START
    while True:
        page = log.events.read(name, cursor.position)
        some = page.entries if page.follows(cursor) else archive.entries_after(cursor)
        if not some:
            break
        entries += some
        cursor = cursor.past(some[-1], len(some))
    log.close()
    assert len(entries) == page.head.added, "the archive has a hole"
    assert page.head.removed > 0, "the log was never trimmed"
    report.update({"events logged": page.head.added, "events trimmed": page.head.removed})
    return entries
