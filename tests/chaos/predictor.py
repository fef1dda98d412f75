"""A client that predicts throughout, and so has the scores that it is served logged."""

import itertools
import threading
from contextlib import suppress

import httpx

TEXTS = [f"w{topic}x0 w1x1" for topic in range(64)]
REQUEST = {"inputs": [{"text": text} for text in TEXTS], "k": 1}


class Predictor(threading.Thread):
    def __init__(self, replicas, name="default"):
        super().__init__(daemon=True)
        self.replicas, self.path = replicas, f"/v1/models/{name}"
        # A connection that is kept open stays with one worker.
        self.http = httpx.Client(timeout=10, trust_env=False, verify=False)
        self.finish = threading.Event()
        self.answered = 0
        self.fresh = 0
        """Answers of a worker that had gone on to a later position without a new model file."""
        self.surprises = []

    def run(self):
        with self.http:
            for replica in itertools.cycle(self.replicas):
                if self.finish.wait(0.02):
                    break
                with suppress(httpx.TransportError, FileNotFoundError, ProcessLookupError):
                    self._ask_twice(replica)

    def _ask_twice(self, replica):
        files = replica.model_files() if replica.settings.get("workers") else {}
        first = self._ask(replica)
        self.finish.wait(0.02)
        second = self._ask(replica)
        if first and second and first < second and any(files.values()):
            self.fresh += files == replica.model_files()

    def _ask(self, replica):
        """The position from which it is answered, if it is."""
        reply = self.http.post(f"{replica.url}{self.path}/predict-batch", json=REQUEST)
        self.answered += reply.status_code == 200
        if reply.status_code not in (200, 503):
            self.surprises.append(reply.text)
        return reply.json()["position"] if reply.status_code == 200 else None
