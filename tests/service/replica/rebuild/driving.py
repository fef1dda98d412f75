"""One model of a service, as the tests of rebuilds drive it."""

import io
import threading

from oplt import OPLT, Example
from tests.service.processes import until
from tests.service.sites import example

GOOD = [example(number, id=f"r{number}", source="staff") for number in range(200)]
SPAM = [example(number, labels=["spam", "l3"], source="bot") for number in range(0, 200, 5)]
RECORDS = [example(number, id=f"r{number}") for number in range(60)]
JUNK = [example(number, labels=["spam"], source="bot") for number in range(5)]
WITHOUT_BOT = {"without": {"source": "bot"}}


def jobs_have_ended():
    return not any(thread.name.startswith("rebuild ") for thread in threading.enumerate())


def learned(examples, **settings):
    """A model that learned these without any service."""
    model = OPLT(**settings)
    model.learn_examples([Example.from_dict(example) for example in examples])
    return model


def refitted(model):
    with model.loading():
        return model


def rebuilt(examples, **settings):
    """A model that was loaded with these, which ends in a refit."""
    with (model := OPLT(**settings)).loading():
        model.learn_examples([Example.from_dict(example) for example in examples])
    return model


def counts(examples, **others):
    return {"examples": examples, "left_out": 0, "repeats": 0, "replaced": 0, "refused": 0} | others


class Model:
    def __init__(self, http, name="default"):
        self.http, self.name, self.path = http, name, f"/v1/models/{name}"

    def call(self, method, path="", **options):
        reply = self.http.request(method, self.path + path, **options)
        assert reply.is_success, reply.text
        return reply

    def teach(self, *events, key=None):
        """Each argument is one event. Returns the reply to the last."""
        headers = {"Idempotency-Key": key} if key else {}
        for event in events:
            reply = self.call("POST", "/feedback?wait=true", json=event, headers=headers)
        return reply.json()

    def edit(self, kind, **body):
        self.call("POST", f"/labels/{kind}", json=body)

    def vocabulary(self, names, teach=False):
        terms = [{"label": label, "name": name} for label, name in names.items()]
        self.call("POST", "/vocabulary", json={"labels": terms, "teach": teach})

    def configure(self, **settings):
        self.call("PATCH", json=settings)

    def import_(self, model):
        model.save(file := io.BytesIO())
        self.call("PUT", "/file", content=file.getvalue())

    def export(self):
        return OPLT.load(io.BytesIO(self.call("GET", "/file").content))

    def start(self, **order):
        reply = self.call("POST", "/rebuild", json=order)
        assert reply.status_code == 202
        return reply.json()

    def status(self):
        return self.call("GET", "/rebuild").json()

    def end(self):
        return until(lambda: (status := self.status())["state"] != "running" and status, 240)

    def rebuild(self, **order):
        self.start(**order)
        status = self.end()
        assert status["state"] == "done", status
        return status

    def start_erasure(self, **named):
        return self.call("POST", "/erase", json=named).json()

    def erasure(self, started=None):
        params = {"position": started["position"]} if started else {}
        return self.call("GET", "/erase", params=params).json()

    def erasure_end(self, started=None):
        return until(lambda: (status := self.erasure(started))["state"] != "running" and status)

    def erase(self, **named):
        return self.erasure_end(self.start_erasure(**named))

    def digest(self):
        until(lambda: self.call("GET").json()["lag"] == 0)
        return self.call("GET", "/digest").json()["digest"]

    def labels(self):
        return {one["label"]: one for one in self.call("GET", "/labels").json()["labels"]}

    def examples_by_label(self):
        return {label: info["examples"] for label, info in self.labels().items()}

    def best(self, text, **options):
        reply = self.call("POST", "/predict", json={"text": text} | options)
        return reply.json()["labels"][0]["label"]
