"""Leaving examples out."""

from datetime import UTC, datetime, timedelta

import pytest

from oplt_service.events import Position
from tests.service.monitoring.test_quality import stream
from tests.service.replica.rebuild.driving import (
    GOOD,
    JUNK,
    SPAM,
    WITHOUT_BOT,
    counts,
    learned,
    rebuilt,
)
from tests.service.sites import example


def test_without_a_source_it_is_the_model_that_never_saw_it(create):
    poisoned, clean = create(), create()
    # The bot overwrites a record, which is then put right, and gets ahead of another one.
    poisoned.teach(GOOD[:100], SPAM[:20], [SPAM[0] | {"id": "r7"}, GOOD[150] | {"source": "bot"}])
    poisoned.teach(GOOD[7], GOOD[100:], SPAM[20:])
    clean.teach(GOOD[:100], GOOD[7], GOOD[100:])
    assert "spam" in poisoned.labels()

    status = poisoned.rebuild(without={"source": "bot"})
    assert status["counts"] == counts(examples=200, left_out=42)
    clean.rebuild()
    assert poisoned.digest() == clean.digest() == rebuilt(GOOD).digest()
    for model in (poisoned, clean):
        assert model.teach([GOOD[7], GOOD[150], example(300)])["duplicates"] == 2
    assert poisoned.digest() == clean.digest()


def test_what_is_left_out_stays_out_until_it_is_reinstated(m):
    m.teach(GOOD[:50])
    first, last = m.teach(GOOD[50:60])["position"], m.teach(GOOD[60:70])["position"]
    m.teach(GOOD[70:], SPAM)
    m.rebuild(without={"from": first, "to": last})
    assert m.digest() == rebuilt(GOOD[:50] + GOOD[70:] + SPAM).digest()
    m.rebuild(without={"ids": ["r0", "r1", 7], "source": ["bot"]})
    assert [one["ids"] for one in m.rebuild()["without"]] == [0, 3]
    assert m.digest() == rebuilt(GOOD[2:50] + GOOD[70:]).digest()
    assert m.rebuild(reinstate=True)["without"] == []
    assert m.digest() == rebuilt(GOOD + SPAM).digest()


def test_a_rollback_covers_retries_by_key_but_not_what_is_sent_afresh(m):
    bad = m.teach(SPAM, key="k1")["position"]
    m.teach(GOOD[:9])
    assert m.teach(SPAM, key="k1")["duplicates"] == len(SPAM)
    m.rebuild(without={"to": bad, "ids": ["r0"]})
    assert m.teach(GOOD[0])["learned"] == 1
    assert m.rebuild()["counts"]["left_out"] == len(SPAM) + 1
    assert m.digest() == learned(GOOD[1:9] + GOOD[:1]).digest()


@pytest.mark.parametrize("batch", [JUNK, [one | {"source": "bot"} for one in GOOD[:5]]])
def test_what_was_undone_can_be_sent_and_undone_again(m, batch):
    for _ in range(2):
        assert m.teach(batch, key="k1")["learned"] == m.teach(batch, key="k1")["duplicates"] == 5
        assert m.call("POST", "/rebuild/preview", json=WITHOUT_BOT).json()["newly_left_out"] == 5
        m.rebuild(**WITHOUT_BOT)
        assert m.labels() == {}


def test_an_undo_keeps_the_tree_and_the_epochs_unless_it_gives_its_own(create):
    m, clean = create(), create()
    m.teach(GOOD[:20], JUNK)
    clean.teach(GOOD[:20])
    for model in m, clean:
        model.rebuild(tree="huffman", epochs=2)
    m.rebuild(**WITHOUT_BOT)
    assert m.digest() == clean.digest()
    m.rebuild(tree=None, **WITHOUT_BOT)
    assert m.digest() == learned(GOOD[:20]).digest()


def test_a_closed_vocabulary_had_the_labels_that_left_out_examples_brought(m):
    m.teach([example(number, source="bot") for number in range(3)])
    m.edit("rename", label="l1", to="first")
    m.configure(closed_vocabulary=True)
    m.teach([example(0), example(1, labels=["first"])])
    assert m.rebuild(without={"source": "bot"})["counts"] == counts(examples=2, left_out=3)
    # The label that only the bot used has gone, for later rebuilds too.
    assert m.http.post(f"{m.path}/feedback", json=example(2)).status_code == 422
    m.rebuild()
    assert m.examples_by_label() == {"l0": 1, "first": 1}


def test_what_a_rollback_gets_refused_is_listed(create):
    m = create(max_labels=1)
    m.teach(example(0, source="bot"), example(1), example(0, id="late"))
    assert m.rebuild(without={"source": "bot"})["counts"]["refused"] == 1
    assert "late" in [one["id"] for one in m.call("GET", "/skipped").json()["skipped"]]


def test_a_retry_by_id_goes_with_its_original(m):
    first = m.teach(GOOD[:5])["position"]
    m.teach(GOOD[:5], GOOD[5])
    assert m.rebuild(without={"from": first, "to": first})["counts"] == counts(1, left_out=5)
    assert m.teach(GOOD[0])["learned"] == 1
    m.rebuild()
    assert m.digest() == learned([GOOD[5], GOOD[0]]).digest()


@pytest.mark.parametrize(("batch", "key"), [(GOOD[:5], None), (SPAM[:5], "k")])
def test_a_range_that_holds_only_a_retry_leaves_the_original(m, batch, key):
    first, retry = (m.teach(batch, key=key)["position"] for _ in range(2))
    status = m.rebuild(without={"from": retry})
    assert status["counts"] == counts(5, repeats=5)
    assert m.digest() == learned(batch).digest()
    assert first in status["detail"] if key else status["detail"] is None
    status = m.rebuild(without={"from": first, "to": first})
    assert (status["counts"], status["detail"]) == (counts(0, left_out=5), None)


def test_the_counter_of_examples_does_not_fall(m):
    m.teach(GOOD)
    m.rebuild(without={"ids": ["r0"]})
    lines = m.http.get("/metrics").text.splitlines()
    assert f'oplt_examples_learned_total{{model="{m.name}"}} 200.0' in lines
    assert f'oplt_examples{{model="{m.name}"}} 199.0' in lines


@pytest.mark.slow
def test_a_rollback_ends_the_drift_that_the_bad_batch_raised(create):
    m = create(sample_every=1)
    m.teach([one.to_dict() for one in stream(3000, seed=2)])
    m.teach([one.to_dict() | {"source": "bot"} for one in stream(300, seed=1, shift=7)])
    m.rebuild()
    before = m.call("GET", "/quality").json()
    assert before["drifting"]
    m.rebuild(without={"source": "bot"})
    after = m.call("GET", "/quality").json()
    assert not after["drifting"]
    assert before["p@1"] < 0.7 < after["p@1"]
    assert (after["history"], after["alarms"]) == (before["history"], before["alarms"])


def test_a_preview_counts_what_the_rebuild_then_does_and_changes_nothing(m):
    m.teach(GOOD, SPAM, GOOD[1] | {"labels": ["l9"]})
    m.rebuild(without={"ids": ["r0"]})
    order, before = {"without": {"source": "bot"}}, m.status()
    preview = m.call("POST", "/rebuild/preview", json=order).json()
    assert (preview["newly_left_out"], m.status()) == (len(SPAM), before)
    assert preview["counts"] == m.rebuild(**order)["counts"]
    assert preview["counts"] == counts(199, left_out=len(SPAM) + 1, replaced=1)


def test_a_source_that_matches_nothing_is_refused(m):
    m.teach(GOOD[:3], example(1, source=7))
    for path in "/rebuild", "/rebuild/preview":
        reply = m.http.post(m.path + path, json={"without": {"source": [7, "staff", "Staff"]}})
        assert (reply.json()["code"], "'Staff'" in reply.json()["detail"]) == (
            "unknown_source",
            True,
        )
    assert m.status()["state"] == "none"


def test_a_range_takes_days_and_times(m):
    logged = Position.parse(m.teach(SPAM)["position"]).milliseconds
    moment = datetime.fromtimestamp(logged / 1000, UTC)
    day, a_day = moment.date(), timedelta(days=1)

    def left_out(first, last):
        order = {"without": {"from": first and first.isoformat(), "to": last and last.isoformat()}}
        return m.call("POST", "/rebuild/preview", json=order).json()["newly_left_out"]

    assert [left_out(day, day), left_out(None, day - a_day), left_out(day + a_day, None)] == [
        40,
        0,
        0,
    ]
    for typo in "27-12", "2026-1", "12-2026":
        assert m.http.post(f"{m.path}/rebuild", json={"without": {"from": typo}}).status_code == 422
    second = timedelta(seconds=1)
    assert [left_out(moment - second, moment + second), left_out(moment + second, None)] == [40, 0]
    assert m.rebuild(without={"from": str(day), "to": str(day)})["counts"]["left_out"] == 40
