"""A model whose review queue is worked on through an upgrade. Release 0.1.0 has no queue."""

import json
import random
import threading

import httpx

from tests.service.processes import until
from tests.service.replica.rebuild.driving import Model

NAME, MARKER = "reviewed", "qzqueued"
RECORDS = [{"id": f"r{n}", "text": f"w{n % 5}x{n % 8} n{n}"} for n in range(5000)]
PERSONAL = [{"id": f"p{n}", "text": f"{MARKER} p{n}", "source": "desk"} for n in range(3)]
ERASED = {"id": "erased", "text": "erased by the earlier release"}


class Reviewer(threading.Thread):
    """Answers record after record, with each request to any replica until one takes it."""

    def __init__(self, replicas):
        super().__init__(daemon=True)
        self.replicas, self.model = replicas, Model(replicas[0].http, NAME)
        self.model.call("PUT")
        self.finish = threading.Event()
        self.answers, self.held = {}, None

    def begin(self):
        """Leaves a record in each state, and starts. Does nothing if the release has no queue."""
        model = self.model
        if self.ident or model.http.get(f"{model.path}/queue").status_code == 404:
            return
        model.call("POST", "/queue", json=[*PERSONAL, ERASED])
        assert model.erase(ids=[ERASED["id"]])["state"] == "done"
        for record in PERSONAL:
            model.call("POST", "/queue/skip", json={"reviewer": "ann", "id": record["id"]})
        model.call("POST", "/queue", json=RECORDS)
        for id_ in "r0", "p0":
            model.call("POST", "/queue/answer", json={"reviewer": "ann", "id": id_, "labels": []})
        self.held = self._claim("ann")
        self.start()

    def run(self):
        with httpx.Client(timeout=30, trust_env=False, verify=False) as http:
            while not self.finish.wait(0.1):
                record = self._post(http, "claim")["record"]
                labels = [record["text"][:2]]
                self._post(http, "answer", id=record["id"], labels=labels)
                assert record["id"] not in self.answers
                self.answers[record["id"]] = labels

    def go_on(self):
        goal = len(self.answers) + 10
        until(lambda: not self.is_alive() or len(self.answers) > goal)

    def check(self):
        """Call it once every replica is upgraded. Returns how many records it had answered."""
        self.begin()
        self.go_on()
        assert self.is_alive()
        self.finish.set()
        self.join()
        model, answers = self.model, self.answers | {"r0": [], "p0": []}
        rows = [*map(json.loads, model.call("GET", "/queue/records").text.splitlines())]
        assert [row["id"] for row in rows] == [one["id"] for one in PERSONAL + RECORDS]
        assert {row["id"]: row["labels"] for row in rows if "labelled_by" in row} == answers
        assert model.call("GET", "/queue").json()["skipped"] == 2
        model.teach([])
        assert model.call("GET").json()["examples"] == len(answers)
        assert model.call("POST", "/queue", json=ERASED).json()["erased"] == 1
        assert self._claim("ann") == self.held or self.held in answers  # Its claim may have ended.

        model.call("POST", "/queue/take-back", json={"reviewer": "ann", "id": "r0"})
        by_machine = {"reviewer": "llm", "labelled_by": "machine", "labels": ["w0"]}
        model.call("POST", "/queue/answer", json=by_machine | {"id": "p1"})
        assert model.call("DELETE", "/queue/records?state=proposed").json()["removed"] == 1
        erasure = model.erase(source="desk")
        assert (erasure["state"], erasure["counts"]["examples"]) == ("done", 2)
        assert model.call("GET").json()["examples"] == len(self.answers)
        return len(self.answers)

    def _claim(self, reviewer):
        reply = self.model.call("POST", "/queue/claim", json={"reviewer": reviewer})
        return reply.json()["record"]["id"]

    def _post(self, http, route, **body):
        def attempt():
            url = f"{random.choice(self.replicas).url}{self.model.path}/queue/{route}"
            try:
                reply = http.post(url, json={"reviewer": "bob"} | body)
            except httpx.TransportError:
                return None
            assert reply.is_success or reply.status_code in (429, 503), reply.text
            return reply.is_success and reply.json()

        return until(attempt, 300)
