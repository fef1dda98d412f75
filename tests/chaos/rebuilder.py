"""An operator who poisons the model, rolls that back, and then rebuilds and erases in turns."""

import random
import threading
from contextlib import suppress

import httpx

from tests.chaos.clients import MODEL

POISON = "poison"


class Rebuilder(threading.Thread):
    """Only the first rebuild that succeeds is told what to leave out; the others must remember."""

    def __init__(self, urls, eraser, seed):
        super().__init__(daemon=True)
        self.eraser = eraser
        self.urls, self.random = urls, random.Random(f"{seed} rebuilds")
        self.http = httpx.Client(timeout=10, trust_env=False, verify=False)
        self.finish, self.has_rolled_back = threading.Event(), threading.Event()
        self.digests, self.surprises = set(), []
        # So many that a rebuild distrusts the scores that were served by the poisoned model.
        batch = [{"text": f"w{n}x0", "labels": ["spam"], "source": POISON} for n in range(30)]
        # Before the kills begin, so that it is logged once.
        self.http.post(f"{urls[0]}{MODEL}/feedback?wait=true", json=batch).raise_for_status()

    def run(self):
        while not self.finish.wait(self.random.uniform(0, 0.6)):
            with suppress(httpx.TransportError):
                self._turn(self.random.choice(self.urls))
        self.http.close()

    def _turn(self, url):
        status = self._call("GET", f"{url}{MODEL}/rebuild")
        if status is None or status["state"] == "running":
            return
        if status["without"]:
            if not self.eraser.done or self.random.random() < 0.5:
                self.eraser.turn()
            self.has_rolled_back.set()
        if seen := self._call("GET", f"{url}{MODEL}/digest", params={"after": self.eraser.ended}):
            self.digests.add((seen["position"], seen["digest"]))
        order = {} if status["without"] else {"without": {"source": POISON}}
        self._call("POST", f"{url}{MODEL}/rebuild", json=order)

    def _call(self, method, url, **options):
        reply = self.http.request(method, url, **options)
        if reply.status_code not in (200, 202, 409, 503) or "incomplete" in reply.text:
            self.surprises.append(reply.text)
        return reply.json() if reply.is_success else None
