"""Rebuilding from a history that is incomplete, damaged or old."""

import pytest

from oplt import Example, FastXML
from oplt_service.archive import ModelArchive
from tests.service.processes import until
from tests.service.replica.rebuild.driving import (
    GOOD,
    JUNK,
    RECORDS,
    SPAM,
    WITHOUT_BOT,
    Model,
    counts,
    learned,
    rebuilt,
    refitted,
)
from tests.service.sites import example


def test_an_undo_starts_from_the_imported_model_however_many_snapshots_later(alone):
    replica = alone.start()
    m = Model(replica.http)
    imported = learned(GOOD[:100])
    imported.rename_label("l0", "zero")
    m.import_(imported)
    for examples in GOOD[100:150], SPAM, GOOD[150:]:
        m.teach(examples)
        replica.snapshot()
    m.edit("merge", labels=["l1"], into="zero")
    replica.stop()
    m = Model(alone.start().http)
    imported.learn_examples([*map(Example.from_dict, GOOD[100:])])
    imported.merge_labels(["l1"], "zero")
    refitted(imported)
    for order in WITHOUT_BOT, {}, {"accept_incomplete": True}:
        assert m.rebuild(**order)["counts"] == counts(100, left_out=len(SPAM))
        assert m.digest() == imported.digest()


def test_an_undo_after_an_import_keeps_a_closed_vocabulary_and_a_forest(m):
    forest = FastXML(trees=2, closed_vocabulary=False)
    forest.fit([one["text"] for one in GOOD], [one["labels"] for one in GOOD])
    m.import_(forest)
    m.configure(closed_vocabulary=True)
    m.teach(GOOD[:5])
    before = m.digest()
    m.teach(example(1, source="bot"))
    assert m.rebuild(**WITHOUT_BOT)["counts"] == counts(5, left_out=1)
    assert m.digest() == before


def test_what_is_sent_again_after_an_import_is_learned_once_also_in_a_rebuild(m):
    m.teach(GOOD)
    m.import_(learned([]))
    assert m.teach(JUNK, GOOD)["learned"] == m.teach(GOOD)["duplicates"] == len(GOOD)
    m.rebuild(**WITHOUT_BOT)
    assert m.digest() == rebuilt(GOOD).digest()


def test_a_lost_import_fails_the_rebuild_unless_accepted(alone):
    m = Model(alone.start().http)
    m.import_(learned(GOOD))
    m.teach(SPAM)
    [file] = (alone.data / "models/default/files").iterdir()
    file.unlink()
    m.start()
    assert (m.end()["state"], "imported" in m.end()["detail"]) == ("failed", True)
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(SPAM).digest()


def test_a_new_tree_after_an_import_needs_the_loss_accepted(m):
    m.teach(SPAM)
    imported = learned(GOOD[:3])
    imported.rename_label("l0", "zero")
    imported.load_vocabulary({"l1": "One"}, teach=False)
    m.import_(imported)
    m.teach([example(0), example(1)])
    refusal = m.http.post(f"{m.path}/rebuild", json={"tree": "huffman"})
    assert refusal.status_code == 409
    assert "imported" in refusal.text
    assert "accept_incomplete" in refusal.text
    assert m.status()["state"] == "none"
    assert m.rebuild(tree="huffman", accept_incomplete=True)["counts"]["examples"] == 2
    assert {label: info["name"] for label, info in m.labels().items()} == {
        "zero": None,
        "l1": "One",
    }


def test_a_rebuild_does_not_empty_an_imported_model_and_a_loss_is_accepted_once(m):
    m.import_(learned(GOOD))
    assert "200 examples" in m.http.post(f"{m.path}/rebuild", json={"seed": 1}).text
    m.start(seed=1, accept_incomplete=True)
    assert (m.end()["state"], "would empty it" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(GOOD).digest()
    m.teach(SPAM)
    m.rebuild(seed=1, accept_incomplete=True)
    m.rebuild()
    assert m.digest() == learned(SPAM, seed=1).digest()


def test_expired_history_is_refused_unless_accepted_and_edits_outlive_it(alone):
    replica = alone.start(archive_days=0)
    m = Model(replica.http)
    m.teach(RECORDS[:10])
    m.edit("rename", label="l1", to="first")
    replica.snapshot()
    m.teach(RECORDS[10:20])
    replica.snapshot()
    m.teach(RECORDS[41])
    refusal = m.http.post(f"{m.path}/rebuild")
    assert (refusal.status_code, "accept_incomplete" in refusal.text) == (409, True)
    assert m.rebuild(accept_incomplete=True)["counts"]["examples"] == 11
    assert set(m.labels()) == {"first", *(f"l{number}" for number in range(10, 20))}


def test_a_model_made_again_is_rebuilt_from_its_own_archive_alone(alone):
    m = Model(alone.start(snapshot_seconds=0.01).http, "books")
    m.call("PUT")
    m.teach(JUNK)
    m.call("DELETE")
    until(lambda: not alone.segments("books") and len(alone.snapshots("books")) == 1)
    m.call("PUT")
    sent = []
    while len(alone.segments("books")) < 2:
        sent.append(example(len(sent)))
        m.teach(sent[-1])
    m.rebuild()
    assert m.digest() == rebuilt(sent).digest()


def test_a_damaged_segment_fails_the_rebuild_unless_accepted(alone):
    replica = alone.start()
    m = Model(replica.http)
    for start in range(0, 60, 10):
        m.teach(RECORDS[start : start + 5], RECORDS[start + 5 : start + 10])
        replica.snapshot()
    segment = alone.segments()[2]
    segment.write_bytes(segment.read_bytes()[:-1])
    m.start()
    assert (m.end()["state"], "accept_incomplete" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(RECORDS).digest()
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(RECORDS[:10] + RECORDS[20:]).digest()


def test_the_archive_does_not_expire_under_a_rebuild(alone, held):
    replica = alone.start(archive_days=0)
    m = Model(replica.http)
    with held(ModelArchive, "put_file") as stored:
        m.start(accept_incomplete=True)
        stored()
        for start in range(0, 60, 20):
            m.teach(RECORDS[start : start + 10], RECORDS[start + 10 : start + 20])
            replica.snapshot()
    assert m.end()["state"] == "done"
    assert m.digest() == learned(RECORDS).digest()
    for number in range(2):
        m.teach(example(number))
        replica.snapshot()
    assert not alone.segments()


def test_an_event_that_an_operator_skipped_stays_skipped(site):
    replica = site.start()
    m = Model(replica.http)
    m.teach(RECORDS[:30])
    site.xadd({"v": "99", "json": "{}"})
    m.call("POST", "/skip", json={"position": replica.stopped()["position"]})
    m.teach(RECORDS[30:])
    m.rebuild()
    assert m.digest() == learned(RECORDS).digest()


def test_after_a_recovery_the_caller_must_accept_the_loss(site):
    replica = site.start()
    m = Model(replica.http)
    m.teach(RECORDS[:30])
    site.flush()
    replica.stopped()
    m.call("POST", "/recover")
    m.teach(RECORDS[30:])
    assert m.http.post(f"{m.path}/rebuild").status_code == 409
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(RECORDS[30:]).digest()


@pytest.mark.slow
@pytest.mark.parametrize("events", [1, 2, 3])
def test_a_stream_that_counts_from_zero_again_is_not_spliced_to_the_old_one(site, events):
    replica = site.start()
    m = Model(replica.http)
    for one in RECORDS[:6]:
        m.teach(one)
        replica.snapshot()
    site.flush()
    replica.stopped()
    m.call("POST", "/recover")
    for one in RECORDS[10 : 10 + events]:
        m.teach(one)
        replica.snapshot()
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(RECORDS[:5] + RECORDS[10 : 10 + events]).digest()


@pytest.mark.parametrize("loss", ["import", "expiry"])
def test_a_lost_vocabulary_keeps_the_entries_that_no_example_used(alone, loss):
    replica = alone.start(archive_days=0)
    m = Model(replica.http)
    m.vocabulary({"tea": "Green leaves", "old": "Out of use"}, teach=True)
    m.vocabulary({"l1": "One", "unused": "Unused", "banned": None, "old": None})
    m.configure(closed_vocabulary=True)
    before = m.export()
    if loss == "import":
        m.import_(before)
    for _ in range(3 if loss == "expiry" else 0):
        m.teach(example(1))
        replica.snapshot()
    m.teach(example(1))
    assert m.http.post(f"{m.path}/rebuild", json={"seed": 1}).status_code == 409
    for _ in range(2):
        m.rebuild(seed=1, accept_incomplete=True)
        assert m.export().concepts == before.concepts
        assert m.best("green leaves") == "tea"
        assert (m.labels()["old"]["name"], m.labels()["old"]["retired"]) == ("Out of use", True)
    assert m.teach(example(2, labels=["unused"]))["learned"] == 1
