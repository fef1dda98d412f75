"""An operator who has personal data learned, erases it, and searches the files for it."""

import json
import random
import threading
import time

import httpx

from tests.service.stored_bytes import files_with


class Eraser(threading.Thread):
    """`folders` must hold no marker from the moment at which an erasure is said to be done."""

    def __init__(self, urls, folders, seed, name="default"):
        super().__init__(daemon=True)
        self.urls, self.folders, self.path = urls, folders, f"/v1/models/{name}"
        self.random = random.Random(f"{seed} erasures")
        self.http = httpx.Client(timeout=10, trust_env=False, verify=False)
        self.finish = threading.Event()
        self.done, self.incomplete, self.surprises = 0, 0, []
        self.ended = "0-0"
        """From this position on, until the next turn, the model holds nothing personal."""

    def run(self):
        while not self.finish.wait(self.random.uniform(0, 2) * bool(self.done)):
            self.turn()

    def turn(self):
        marker = f"personal{self.done}x"
        batch = [
            {"text": f"{marker} w{n}x0", "labels": [marker, n], "source": marker} for n in range(9)
        ]
        key = {"Idempotency-Key": str(self.done)}
        self._call("POST", "/feedback", json=batch, headers=key)
        while (status := self._erase(marker))["state"] == "incomplete":
            # Only ten kills in a row may keep the model from being rebuilt.
            self.incomplete += 1
            if "The replica that ran it stopped" not in str(status["problems"]):
                self.surprises.append(json.dumps(status))
                break
        # A killed Redis leaves its unfinished rewrite behind, as the manual says.
        found = files_with(marker.encode(), *self.folders)
        self.surprises += [f"{marker} in {name}" for name in found if not name.startswith("temp-")]
        again = self._call("POST", "/feedback?wait=true", json=batch, headers=key)
        if again.get("learned") or again.get("duplicates"):
            self.surprises.append(f"sent again: {again}")
        self.done, self.ended = self.done + 1, status["ended"]

    def _erase(self, source):
        status = self._call("POST", "/erase", json={"source": source})
        while status["state"] == "running":
            time.sleep(0.1)
            at = status["position"]
            status = self._call("GET", "/erase", params={"position": at, "after": at})
        return status

    def _call(self, method, path, **options):
        while True:
            url = self.random.choice(self.urls) + self.path + path
            try:
                reply = self.http.request(method, url, **options)
                if reply.is_success:
                    return reply.json()
                if reply.status_code not in (429, 503):
                    self.surprises.append(reply.text)
            except httpx.TransportError:
                pass
            time.sleep(0.05)
