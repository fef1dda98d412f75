"""Clients that retry each batch until it is acknowledged, as production ones should."""

import itertools
import json
import random
import threading
import time
from collections import Counter

import httpx
import redis

MODEL = "/v1/models/default"


class Client(threading.Thread):
    """`way` is how it makes retries safe: "ids", a "key", or a key in the "stream" itself.

    A batch has up to `most` examples. With many, the history soon outgrows a rebuild between kills.
    """

    def __init__(self, way, urls, redis_client, seed, name="default", most=3):
        super().__init__(daemon=True)
        self.way, self.urls, self.redis, self.most = way, urls, redis_client, most
        self.path, self.prefix = f"/v1/models/{name}", f"{seed}-{way}"
        self.random = random.Random(f"{seed} {way}")
        self.http = httpx.Client(timeout=10, trust_env=False, verify=False)
        self.finish = threading.Event()
        self.acknowledged = set()
        self.counts = Counter()
        self.surprises = []

    def run(self):
        sent = []
        for number in itertools.count():
            if self.finish.wait(self.random.uniform(0, 0.04)):
                break
            # Now and then an old batch is sent again, as if its reply had been lost.
            again = sent and self.random.random() < 0.1
            key, batch = self.random.choice(sent) if again else self._batch(number)
            while not self._send(key, batch):
                self.counts["retries"] += 1
                time.sleep(0.03)
            sent.append((key, batch))
            self.acknowledged.update(example["source"] for example in batch)
        self.http.close()

    def _batch(self, number):
        """Each example has a serial number in `source`, which the service does not compare."""
        batch = []
        for index in range(self.random.randint(1, self.most)):
            topics = {int(self.random.paretovariate(0.4)) % 500 for _ in range(3)}
            words = [f"w{topic}x{self.random.randrange(8)}" for topic in sorted(topics) * 3]
            serial = f"{self.prefix}-{number}-{index}"
            example = {"text": " ".join(words), "labels": sorted(topics), "source": serial}
            batch.append(example | {"id": serial} if self.way == "ids" else example)
        return f"{self.prefix}-{number}", batch

    def _send(self, key, batch):
        try:
            if self.way == "stream":
                fields = {"json": json.dumps(batch), "key": key}
                return self.redis.xadd("oplt:{default}:events", fields, nomkstream=True)
            headers = {"Idempotency-Key": key} if self.way == "key" else {}
            url = f"{self.random.choice(self.urls)}{self.path}/feedback"
            reply = self.http.post(url, json=batch, headers=headers)
        except (httpx.TransportError, redis.RedisError):
            return False
        if reply.status_code not in (202, 429, 503):
            self.surprises.append(reply.text)
        return reply.status_code == 202
