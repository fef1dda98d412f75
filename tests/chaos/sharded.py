"""The trial on Redis Cluster: slots move and masters are killed while several models learn."""

import random
import time
from collections import Counter
from contextlib import ExitStack, closing

from oplt_service.events import START
from oplt_service.log.redis import RedisLog
from tests.chaos.clients import Client
from tests.chaos.eraser import Eraser
from tests.chaos.predictor import Predictor
from tests.chaos.reference import learn_undisturbed
from tests.chaos.trial import SOON_IDLE, await_mix, conclude, end_of, whole_log
from tests.service.cluster import RedisCluster
from tests.service.forked import ForkedService
from tests.service.processes import until

NAMES = "a", "b", "c"  # One on each master, to begin with.


def run_sharded_trial(directory, faults, seed, program="redis-server", **options):
    """Returns what happened, in counts. Raises AssertionError if a promise was broken."""
    data, report, chance = directory / "data", Counter(), random.Random(seed)
    keys = [f"oplt:{{{name}}}:events" for name in NAMES]
    with ExitStack() as running:
        cluster = running.enter_context(RedisCluster(directory, replicas=1, program=program))
        assert len(set(map(cluster.master_of, keys))) == 3
        settings = {"data_dir": data, "snapshot_seconds": 0.5, "lease_seconds": 0.5}
        settings |= {"redis_url": cluster.url, "redis_wait_replicas": 1} | SOON_IDLE | options
        replicas = [running.enter_context(ForkedService(directory, **settings)) for _ in range(2)]
        urls, clients = [replica.url for replica in replicas], []
        for name, way in zip(NAMES, ("ids", "key", "ids"), strict=True):
            replicas[0].http.put(f"/v1/models/{name}").raise_for_status()
            clients.append(Client(way, urls, None, f"{seed} {name}", name))
            clients[-1].start()
            running.callback(clients[-1].finish.set)
        # Redis's replicas rewrite their files only when told to, so those are not searched.
        eraser = Eraser(urls, [data], seed, NAMES[0])
        predictors = [Predictor(replicas, name) for name in NAMES[:2]]
        for caller in eraser, *predictors:
            caller.start()
            running.callback(caller.finish.set)
        for number in range(faults):
            before = [len(client.acknowledged) for client in clients]
            until(lambda: all(len(c.acknowledged) > n for c, n in zip(clients, before)))  # noqa: B023, B905
            key = chance.choice(
                [*keys, *keys, "oplt:models", "oplt:identity"] if number > 1 else keys
            )
            if number % 2:
                cluster.fail_over(key)
                report["masters killed"] += 1
            else:
                cluster.move(key, lambda: time.sleep(chance.uniform(0, 0.1)))
                report["slots moved"] += 1
        # A few faults can be over before each model has had the snapshots that allow a trim.
        with closing(RedisLog(cluster.url)) as log:
            until(lambda: all(log.events.read(n, START.position).head.removed for n in NAMES))
        await_mix(predictors, settings, NAMES[1])  # No erasure rewrites that one's archive.
        for client in (callers := [*clients, eraser, *predictors]):
            client.finish.set()
        until(lambda: not any(client.is_alive() for client in callers), 300)
        assert not [surprise for client in callers for surprise in client.surprises]
        report["erasures done, and no marker found"] = eraser.done
        ends = [[end_of(replica, name, may_fork=True) for replica in replicas] for name in NAMES]
        for replica in replicas:
            assert replica.stop() == 0
            assert "Traceback" not in replica.output
            report["returns to a snapshot"] += replica.output.count("has lost events")
        logs = [whole_log(RedisLog(cluster.url), data, report, name) for name in NAMES]
    for client, entries, end in zip(clients, logs, ends, strict=True):
        learned, repeats = learn_undisturbed(entries, report, end)
        assert learned == client.acknowledged
        report["examples acknowledged, and learned once"] += len(learned)
        report["examples logged again, and dropped"] += repeats
        report["requests retried"] += client.counts["retries"]
    return conclude(report, predictors, settings)
