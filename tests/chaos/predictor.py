"""A client that predicts throughout."""

import itertools
import threading

import httpx

from tests.chaos.clients import MODEL


class Predictor(threading.Thread):
    def __init__(self, urls, **options):
        super().__init__(daemon=True)
        self.urls, self.options = urls, options
        self.finish = threading.Event()
        self.answered = 0
        self.surprises = []

    def run(self):
        body = {"inputs": [{"text": f"w{topic}x0 w1x1"} for topic in range(64)], "k": 1}
        body |= self.options
        with httpx.Client(timeout=10, trust_env=False, verify=False) as http:
            for url in itertools.cycle(self.urls):
                if self.finish.wait(0.02):
                    break
                try:
                    reply = http.post(f"{url}{MODEL}/predict-batch", json=body)
                except httpx.TransportError:
                    continue
                self.answered += reply.status_code == 200
                if reply.status_code not in (200, 503):
                    self.surprises.append(reply.text)
