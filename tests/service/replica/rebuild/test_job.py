"""A rebuild among other events and replicas."""

from functools import partial

import pytest

from oplt import Example
from oplt_service.archive import SNAPSHOT, ModelArchive
from oplt_service.events import Switch
from oplt_service.replica.rebuild.training import Training
from oplt_service.replica.state import write_snapshot
from tests.service.processes import until
from tests.service.replica.rebuild.driving import (
    JUNK,
    RECORDS,
    WITHOUT_BOT,
    Model,
    jobs_have_ended,
    learned,
    rebuilt,
)
from tests.service.sites import example


def test_every_replica_switches_and_no_event_is_missed_or_doubled(site, held):
    first, second = site.start(archive_days=1), site.start(archive_days=1)
    one, two = Model(first.http), Model(second.http)
    for part in (RECORDS[:10], JUNK, RECORDS[10:20]):
        one.teach(part)
        first.snapshot()
    assert site.segments()
    with held(ModelArchive, "put_file") as stored:
        with held(Training, "first_pass") as training:
            asked = one.start(**WITHOUT_BOT)
            training()
            until(lambda: two.status()["stage"] == "training")
            assert two.status()["counts"]["left_out"] == len(JUNK)
            assert two.http.post(f"{two.path}/rebuild").status_code == 409
            assert two.teach(RECORDS[15:30])["duplicates"] == 5
            assert "spam" in two.labels()
            assert two.best("word25", reviewed=False) == "l25"
        stored()
        # These are in no file: each replica learns them again, from the archive too.
        two.teach(RECORDS[25:40])
        two.edit("rename", label="l1", to="first")
        one.digest()
        first.snapshot()
        one.teach(RECORDS[40:50])
        first.snapshot()
    assert one.end() == two.end()
    assert (two.status()["state"], two.status()["position"]) == ("done", asked["position"])
    assert two.teach(RECORDS)["duplicates"] == 50
    expected = learned(RECORDS[:40])
    expected.rename_label("l1", "first")
    expected.learn_examples(map(Example.from_dict, RECORDS[40:]))
    third = Model(site.start().http)
    assert one.digest() == two.digest() == third.digest() == expected.digest()
    assert third.status() == one.status()


@pytest.mark.parametrize("change", ["cancel", "clear", "import", "delete"])
def test_a_late_switch_does_not_undo_what_came_meanwhile(alone, held, change):
    replica = alone.start()
    m = Model(replica.http, "books" if change == "delete" else "default")
    m.call("PUT")
    m.teach(RECORDS, JUNK)
    with held(ModelArchive, "put_file") as stored:
        m.start(**WITHOUT_BOT)
        stored()
        served = replica.replica.models[m.name]
        rebuild = served.state.rebuild
        if change == "import":
            m.import_(learned(JUNK))
        else:
            m.call("DELETE", "/rebuild" if change == "cancel" else "")
            m.call("PUT")
        # As if its replica had not yet seen the change.
        file, checksum = served.history.archive.put_file(
            partial(write_snapshot, served.state), SNAPSHOT
        )
        reaches = str(rebuild.position)
        late = Switch(file=file, checksum=checksum, reaches=reaches, rebuild=rebuild.token)
        replica.replica.writer.append(served, late)
    until(jobs_have_ended)
    kept = {"cancel": RECORDS + JUNK, "import": JUNK}.get(change, [])
    assert m.digest() == learned(kept).digest()
    status = m.status()
    assert (status["state"], status["without"]) == (
        "none" if m.name == "books" else "cancelled",
        [],
    )
    m.teach(example(99))
    m.rebuild()
    assert m.digest() == rebuilt([*kept, example(99)]).digest()


def test_a_setting_that_changes_meanwhile_is_the_later_word(alone, held):
    m = Model(alone.start().http)
    m.teach(RECORDS)
    with held(ModelArchive, "put_file") as stored:
        m.start(arity=4, search_limit=50, max_labels=500)
        stored()
        m.configure(search_limit=70, arity=None)
    assert m.end()["state"] == "done"
    assert m.digest() == learned(RECORDS, arity=4, search_limit=70, max_labels=500).digest()


@pytest.mark.parametrize("moment", [(Training, "first_pass"), (ModelArchive, "put_file")])
def test_what_comes_meanwhile_is_judged_as_the_old_model_judged_it(alone, held, moment):
    m = Model(alone.start().http)
    m.teach(RECORDS[:2], JUNK)
    with held(*moment) as reached:
        m.start(**WITHOUT_BOT, max_labels=1)
        reached()
        assert m.teach(RECORDS[2])["learned"] == 1
        assert m.http.post(f"{m.path}/labels/rename", json={"label": "l0", "to": "spam"}).is_error
        m.configure(max_labels=4)
        assert m.teach(RECORDS[3])["skipped"]
        m.configure(closed_vocabulary=True)
        assert m.teach(example(7, labels=["spam"]))["learned"] == 1
    assert m.end()["state"] == "done"
    kept = learned([*RECORDS[:3], example(7, labels=["spam"])], max_labels=4)
    kept.reconfigure(closed_vocabulary=True)
    assert m.digest() == kept.digest()
    assert m.call("GET").json()["skipped"] == 1


def test_no_switch_is_logged_that_a_forked_log_could_not_follow(site, held):
    m = Model(site.start().http)
    m.teach(RECORDS)
    with held(ModelArchive, "put_file") as stored:
        with held(Training, "first_pass") as training:
            m.start()
            training()
            m.teach(JUNK)
        stored()
        # As after a failover: the last event is gone, and another has its id.
        entries = site.redis.xrange(site.stream)
        fork = site.redis.pipeline().delete(site.stream)
        for id_, fields in [*entries[:-1], (entries[-1][0], {"json": "[]"})]:
            fork.xadd(site.stream, fields, id_)
        fork.execute()
        until(lambda: "spam" not in m.labels())
    assert (m.end()["state"], "lost events" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(RECORDS).digest()
