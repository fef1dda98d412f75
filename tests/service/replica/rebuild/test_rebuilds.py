"""Asking for a rebuild, and what becomes of one whose replica fails."""

import json

import pytest

from oplt.model.pipeline import Pipeline
from oplt_command import main
from oplt_service.events import Rebuild, encode
from oplt_service.replica.rebuild.training import Training
from tests.service.processes import until
from tests.service.replica.rebuild.driving import (
    GOOD,
    JUNK,
    RECORDS,
    SPAM,
    WITHOUT_BOT,
    Model,
    jobs_have_ended,
    learned,
    rebuilt,
)


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ([], 422, "body"),
        ({"tre": "flat"}, 422, "tre"),
        ({"tree": "oak"}, 422, "tree"),
        ({"tree": "taxonomy"}, 422, "tree_options.taxonomy"),
        (
            {"tree": "taxonomy", "tree_options": {"taxonomy": {"\ud800": None}}},
            422,
            "tree_options.taxonomy",
        ),
        ({"tree": "parabel", "tree_options": {"width": 1}}, 422, "tree_options.width"),
        ({"tree_options": {"width": 4}}, 422, "tree_options"),
        ({"tree": "flat", "growth": "cpet"}, 409, "growth"),
        ({"epochs": 0}, 422, "epochs"),
        ({"regularization": float("nan")}, 422, "regularization"),
        ({"without": {}}, 422, "without"),
        ({"without": {"ids": "r1"}}, 422, "without.ids"),
        ({"without": {"source": "\ud800"}}, 422, "without.source"),
        ({"without": {"from": "yesterday"}}, 422, "without.from"),
        ({"without": {"from": "9-0", "to": "8-0"}}, 422, "without.from"),
    ],
)
def test_a_bad_request_names_its_field_and_starts_nothing(running, body, status, field):
    m = Model(running.http)
    reply = m.http.post(f"{m.path}/rebuild", content=json.dumps(body))
    assert (reply.status_code, reply.json()["detail"][: len(field)]) == (status, field)
    assert m.status()["state"] == "none"


def test_the_command_follows_a_rebuild_to_its_end(m, running, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["rebuild", "--model", m.name, "--url", running.url, *arguments])
        return exit.value.code, "".join(capsys.readouterr())

    m.teach(GOOD, SPAM)
    code, said = run("--without-source", "bot", "--without-id", "r0", "--arity", "4")
    assert (code, "199 examples: 41 left out" in said) == (0, True), said
    assert m.digest() == rebuilt(GOOD[1:], arity=4).digest()
    code, said = run("--cancel")
    assert (code, "No rebuild is running" in said) == (1, True), said


def test_a_rebuild_whose_replica_died_is_given_up_and_changes_nothing(site):
    replica = site.start()
    m = Model(replica.http)
    m.teach(RECORDS, JUNK)
    # All that a killed replica leaves: its order, and a lease that runs out.
    assert replica.replica.log.leases.hold("default/dead", "runner", 60)
    site.xadd(encode(Rebuild(token="dead", settings={"arity": 4})))
    assert m.status()["state"] == "running"
    replica.replica.log.leases.hold("default/dead", "runner", 0)
    status = m.end()
    assert (status["state"], "stopped" in status["detail"]) == ("failed", True)
    assert m.digest() == learned(RECORDS + JUNK).digest()
    m.rebuild(**WITHOUT_BOT)
    assert m.digest() == learned(RECORDS).digest()


def test_a_replica_that_dies_midway_keeps_the_old_model_and_says_so(alone, held):
    replica = alone.start()
    Model(replica.http).teach(RECORDS, JUNK)
    with held(Training, "first_pass") as training:
        Model(replica.http).start(**WITHOUT_BOT)
        training()
        replica.crash()
    until(jobs_have_ended)
    m = Model(alone.start().http)
    assert (m.end()["state"], m.status()["without"]) == ("failed", [])
    assert m.digest() == learned(RECORDS + JUNK).digest()


@pytest.mark.parametrize("has_peer", [False, True])
def test_a_rebuild_outlasts_the_replica_that_shuts_down(site, held, has_peer):
    replica, peer = site.start(), has_peer and site.start()
    Model(replica.http).teach(RECORDS, JUNK)
    with held(Training, "first_pass") as training:
        Model(replica.http).start(**WITHOUT_BOT)
        training()
        replica.stop()
    m = Model((peer or site.start()).http)
    assert m.end()["state"] == "done"
    assert m.digest() == learned(RECORDS).digest()


def test_a_planner_that_fails_leaves_the_old_model(alone, monkeypatch):
    def plan(self, history, planner, options):
        if list(history):
            raise MemoryError

    m = Model(alone.start().http)
    m.teach(RECORDS)
    monkeypatch.setattr(Pipeline, "plan", plan)
    m.start(tree="flat")
    assert (m.end()["state"], "MemoryError" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(RECORDS).digest()
